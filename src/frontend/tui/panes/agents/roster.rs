//! The network as a tree: the human, the agents under whoever spawned them, and their workers.
//!
//! The files that name parents are not to be trusted: an agent whose parent is unknown, or is its
//! own descendant, stands under the human.

use std::collections::HashMap;

use ratatui::style::Style;

use crate::capability::network::{HUMAN, tree_order};
use crate::frontend::tui::text::figures::tokens;
use crate::frontend::tui::theme::Theme;
use crate::protocol::text::one_line;
use crate::protocol::{AgentInfo, AgentState, Outcome, Runtime, Usage, WorkerInfo};

/// Keeps the graph's coordinates and the depth of its walks in bounds.
const MAX_NODES: usize = 2000;
const MAX_DOING_CHARS: usize = 300;

pub enum Who {
    Human,
    Agent(Box<AgentInfo>),
    Worker(Box<WorkerInfo>),
}

pub struct Node {
    /// Its address.
    pub name: String,
    /// Its name as it is drawn.
    pub label: String,
    pub who: Who,
    pub parent: usize,
    pub children: Vec<usize>,
}

/// How a node stands. Each state has a mark of its own, in ASCII too.
pub struct Standing {
    pub mark: &'static str,
    pub word: &'static str,
    pub style: Style,
}

pub struct Roster {
    /// The human is the first, and its own parent. Each node comes before its descendants.
    pub nodes: Vec<Node>,
    by_name: HashMap<String, usize>,
    /// The agents and workers past the limit.
    pub left_out: usize,
}

impl Roster {
    pub fn of(agents: &[AgentInfo]) -> Self {
        let mut roster = Self { nodes: Vec::new(), by_name: HashMap::new(), left_out: 0 };
        roster.add(HUMAN, Who::Human, 0);
        // The latest node at each depth.
        let mut ancestors = Vec::new();
        for (depth, agent) in tree_order(agents) {
            ancestors.truncate(depth);
            let parent = ancestors.last().copied().unwrap_or(0);
            let at = match agent.name.as_str() {
                HUMAN => Some(0),
                name => roster.add(name, Who::Agent(Box::new(agent.clone())), parent),
            };
            let Some(at) = at else { break };
            for worker in &agent.status.workers {
                roster.add(&worker.name, Who::Worker(Box::new(worker.clone())), at);
            }
            ancestors.push(at);
        }
        let count =
            |agent: &AgentInfo| usize::from(agent.name != HUMAN) + agent.status.workers.len();
        let with_human = 1 + agents.iter().map(count).sum::<usize>();
        roster.left_out = with_human.saturating_sub(MAX_NODES);
        roster
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    pub fn has_shape_of(&self, other: &Self) -> bool {
        let links = |(a, b): (&Node, &Node)| a.name == b.name && a.parent == b.parent;
        self.nodes.len() == other.nodes.len() && self.nodes.iter().zip(&other.nodes).all(links)
    }

    pub fn agents(&self) -> impl Iterator<Item = &AgentInfo> {
        self.nodes.iter().filter_map(Node::agent)
    }

    fn add(&mut self, name: &str, who: Who, parent: usize) -> Option<usize> {
        let at = Some(self.nodes.len()).filter(|at| *at < MAX_NODES)?;
        self.nodes.get_mut(parent).into_iter().for_each(|parent| parent.children.push(at));
        // A worker cannot take the name of an agent that is already known.
        self.by_name.entry(name.to_owned()).or_insert(at);
        let label = one_line(name.rsplit('/').next().unwrap_or(name), 64);
        self.nodes.push(Node { name: name.to_owned(), label, who, parent, children: Vec::new() });
        Some(at)
    }
}

impl Node {
    pub fn agent(&self) -> Option<&AgentInfo> {
        match &self.who {
            Who::Agent(agent) => Some(agent),
            Who::Human | Who::Worker(_) => None,
        }
    }

    pub fn standing(&self, theme: &Theme) -> Standing {
        let (mark, word, style) = match &self.who {
            Who::Human => ("@", "you", theme.accent),
            Who::Agent(agent) if agent.runtime == Runtime::Human => ("@", "human", theme.accent),
            Who::Agent(agent) if agent.status.asking.is_some() => ("?", "asks", theme.warning),
            Who::Agent(agent) => match agent.state {
                AgentState::Active => ("●", "active", theme.ok),
                AgentState::Idle => ("○", "idle", Style::new()),
                AgentState::Stuck => ("⊘", "stuck", theme.error),
                AgentState::Asleep => ("◐", "asleep", theme.muted),
                AgentState::Suspended => ("■", "suspended", theme.muted),
            },
            Who::Worker(worker) => match worker.outcome {
                None => ("▸", "working", theme.ok),
                Some(Outcome::Done) => ("✓", "done", theme.muted),
                Some(Outcome::Failed) => ("✗", "failed", theme.error),
                Some(_) => ("✗", "stopped", theme.muted),
            },
        };
        Standing { mark, word, style }
    }

    /// What it asks for, runs, or is held up by.
    pub fn doing(&self) -> Option<String> {
        let text = match &self.who {
            Who::Human => None,
            Who::Agent(agent) => {
                let asking = agent.status.asking.as_ref().map(|asking| &asking.question.action);
                asking.or(agent.status.tool.as_ref()).or(agent.status.reason.as_ref())
            }
            Who::Worker(worker) => worker.tool.as_ref(),
        };
        text.map(|text| one_line(text, MAX_DOING_CHARS))
    }

    /// Its mission or its task.
    pub fn purpose(&self) -> &str {
        match &self.who {
            Who::Human => "",
            Who::Agent(agent) => &agent.mission,
            Who::Worker(worker) => &worker.task,
        }
    }

    /// What it is doing, or else what it is for, or else its model.
    pub fn line(&self) -> String {
        let model = self.agent().and_then(|agent| agent.status.model.as_deref());
        let about = model.filter(|_| self.purpose().is_empty()).unwrap_or(self.purpose());
        self.doing().unwrap_or_else(|| one_line(about, MAX_DOING_CHARS))
    }

    pub fn usage(&self) -> Usage {
        match &self.who {
            Who::Human => Usage::default(),
            Who::Agent(agent) => agent.status.usage,
            Who::Worker(worker) => worker.usage,
        }
    }

    /// Its tokens in a few characters, or nothing if it has used none.
    pub fn spend(&self) -> String {
        let Usage { input_tokens, output_tokens, .. } = self.usage();
        let spent = Some(input_tokens.saturating_add(output_tokens)).filter(|spent| *spent > 0);
        spent.map(tokens).unwrap_or_default()
    }
}
