//! What keys and the mouse do in the Agents pane.

use crossterm::event::{KeyCode, KeyEvent};

use super::review::{Review, Stage};
use super::roster::{Node, Who};
use super::{Agents, Mode, NAME};
use crate::frontend::tui::app::Effect;
use crate::frontend::tui::panes::parts::{is_cancel, is_for_a_list, is_plain};
use crate::frontend::tui::panes::{Controls, Pointer, Showing};
use crate::frontend::tui::widgets::{Field, Hints, Move, movement};
use crate::protocol::AgentState::{Active, Asleep, Idle, Stuck, Suspended};
use crate::protocol::{Act, AgentState, Command, NetworkCommand, Runtime};

/// Each key, its word, and the states in which it is offered. The runtime has the last word.
#[rustfmt::skip]
const LIFECYCLE: [(&str, &str, Act, &[AgentState]); 6] = [
    ("i", "interrupt", Act::Interrupt, &[Active, Stuck]),
    ("s", "sleep", Act::Sleep, &[Active, Idle, Stuck]),
    ("w", "wake", Act::Wake, &[Idle, Asleep]),
    ("S", "suspend", Act::Suspend, &[Active, Idle, Stuck, Asleep]),
    ("r", "revive", Act::Revive, &[Suspended]),
    ("D", "destroy", Act::Destroy, &[Active, Idle, Stuck, Asleep, Suspended]),
];

impl Controls for Agents {
    fn key(&mut self, key: KeyEvent, showing: Showing, effects: &mut Vec<Effect>) -> bool {
        match (&mut self.mode, key.code) {
            (_, KeyCode::F(_)) => return false,
            (Mode::Browsing, _) => return self.browse(key, showing, effects),
            (Mode::Destroying(agent), KeyCode::Char('y')) if is_plain(key) => {
                effects.push(act(agent, Act::Destroy));
                self.mode = Mode::Browsing;
            }
            (Mode::Destroying(_), _) | (Mode::Finding(_), KeyCode::Enter | KeyCode::Tab) => {
                self.mode = Mode::Browsing;
            }
            _ if is_cancel(key) => self.mode = Mode::Browsing,
            (Mode::Finding(_), KeyCode::Down) => self.find(self.selected() + 1, true),
            (Mode::Finding(_), KeyCode::Up) => self.find(self.selected(), false),
            (Mode::Finding(field), _) => {
                field.key(key);
                self.find(0, true);
            }
            (Mode::Reviewing(review), KeyCode::Char('M'))
                if is_plain(key) && review.can_merge() =>
            {
                review.stage = Stage::Merging;
                effects.push(act(&review.agent, Act::Merge));
            }
            (Mode::Reviewing(_), KeyCode::Char('/') | KeyCode::Tab) => return false,
            (Mode::Reviewing(review), _) => {
                review.pager.key(key);
                return is_plain(key);
            }
        }
        true
    }

    fn takes_text(&self) -> bool {
        matches!(self.mode, Mode::Finding(_) | Mode::Destroying(_))
    }

    fn paste(&mut self, text: &str) -> bool {
        let Mode::Finding(field) = &mut self.mode else { return false };
        field.paste(text);
        self.find(0, true);
        true
    }

    fn point(&mut self, pointer: Pointer, showing: Showing, effects: &mut Vec<Effect>) {
        let rows = self.roster.nodes.len() - 1;
        match (&mut self.mode, pointer) {
            (Mode::Reviewing(review), Pointer::Wheel(_, movement)) => {
                review.pager.scroll.go(movement)
            }
            (Mode::Reviewing(_) | Mode::Destroying(_), _) => {}
            (_, Pointer::Wheel(_, movement)) if !showing.is_zoomed => self.step(movement),
            (_, Pointer::Wheel(at, movement)) if self.facts_area.contains(at) => {
                self.facts.go(movement)
            }
            (_, Pointer::Wheel(_, movement)) => self.graph.scroll(movement),
            (_, Pointer::Click(at) | Pointer::DoubleClick(at)) => {
                let node = match showing.is_zoomed {
                    true => self.graph.click(at),
                    false => self.list.click(at, rows).then_some(self.list.at + 1),
                };
                node.into_iter().for_each(|node| self.select(node));
                if let (Some(_), Pointer::DoubleClick(_)) = (node, pointer) {
                    effects.push(visit(self.node()));
                }
            }
        }
    }

    fn hints(&self, showing: Showing) -> Hints {
        match &self.mode {
            Mode::Browsing if showing.is_zoomed => {
                let lifecycle = LIFECYCLE.map(|(key, word, ..)| (key, word));
                let first = [("Enter", "visit"), ("n", "spawn"), ("f", "find"), ("1-3", "layers")];
                first.into_iter().chain(lifecycle).chain([("d", "review worktree")]).collect()
            }
            Mode::Browsing => {
                let mut hints = self.offers();
                hints.insert(hints.len().min(1), ("z", "graph"));
                hints
            }
            Mode::Finding(_) => vec![("↑↓", "other matches"), ("Enter", "done")],
            Mode::Destroying(_) => vec![("y", "destroy"), ("n", "keep")],
            Mode::Reviewing(review) if review.can_merge() => vec![("M", "merge"), ("↑↓", "scroll")],
            Mode::Reviewing(_) => Vec::new(),
        }
    }
}

impl Agents {
    /// What can be done with the selected node as it stands.
    pub(super) fn offers(&self) -> Hints {
        let node = self.node();
        let Some(agent) = node.agent().filter(|agent| agent.runtime != Runtime::Human) else {
            let is_worker = matches!(node.who, Who::Worker(_));
            return vec![if is_worker { ("Enter", "visit") } else { ("n", "spawn") }];
        };
        let acts = LIFECYCLE.iter().filter(|(_, _, act, states)| {
            let ends_workbench =
                agent.name == self.home && matches!(act, Act::Suspend | Act::Destroy);
            states.contains(&agent.state) && !ends_workbench
        });
        let visit = (agent.runtime == Runtime::Troop).then_some(("Enter", "visit"));
        let review = agent.worktree.is_some().then_some(("d", "review"));
        visit.into_iter().chain(acts.map(|(key, word, ..)| (*key, *word))).chain(review).collect()
    }

    fn browse(&mut self, key: KeyEvent, showing: Showing, effects: &mut Vec<Effect>) -> bool {
        if !is_for_a_list(key) {
            return false;
        }
        match (key.code, movement(key), showing.is_zoomed) {
            (KeyCode::Enter, ..) => effects.push(visit(self.node())),
            (KeyCode::Char('n'), ..) => effects.push(Effect::Draft("/spawn ".into())),
            (KeyCode::Char('f'), ..) => self.mode = Mode::Finding(Box::<Field>::default()),
            (KeyCode::Char('z'), _, false) => effects.push(Effect::Zoom(NAME)),
            (KeyCode::Char('d'), ..) => self.review(showing, effects),
            (KeyCode::Char(layer @ '1'..='3'), _, true) => {
                self.graph.toggle(layer as usize - '1' as usize)
            }
            (KeyCode::Left | KeyCode::Char('h'), _, true) => self.walk((-1, 0)),
            (KeyCode::Right | KeyCode::Char('l'), _, true) => self.walk((1, 0)),
            (_, Some(Move::Rows(down)), true) => self.walk((0, down as i32)),
            (_, Some(pages @ Move::Pages(_)), true) => self.facts.go(pages),
            (_, Some(movement), _) => self.step(movement),
            (KeyCode::Char(letter), ..) => {
                let Some(&(_, _, chosen, _)) = LIFECYCLE.iter().find(|it| it.0.starts_with(letter))
                else {
                    return false;
                };
                // The act may end a visit, and the next key must not go to another agent.
                self.select(self.selected());
                match (self.node().agent(), chosen) {
                    (None, _) => effects.push(Effect::Hint("Select an agent first".into())),
                    (Some(agent), Act::Destroy) => self.mode = Mode::Destroying(agent.name.clone()),
                    (Some(agent), _) => effects.push(act(&agent.name, chosen)),
                }
            }
            _ => return false,
        }
        true
    }

    fn review(&mut self, showing: Showing, effects: &mut Vec<Effect>) {
        let Some(agent) = self.node().agent().filter(|agent| agent.worktree.is_some()) else {
            return effects
                .push(Effect::Hint(format!("{} has no worktree of its own", self.node().label)));
        };
        let agent = agent.name.clone();
        self.mode = Mode::Reviewing(Box::new(Review::of(&agent)));
        effects.push(Effect::Send(Command::Network(NetworkCommand::ReviewWorktree { agent })));
        effects.extend((!showing.is_zoomed).then_some(Effect::Zoom(NAME)));
    }

    /// Moves in the order of the tree.
    fn step(&mut self, movement: Move) {
        self.list.at = self.selected().saturating_sub(1);
        self.list.go(movement, self.roster.nodes.len() - 1);
        self.select(self.list.at + 1);
    }

    /// Moves across the graph.
    fn walk(&mut self, direction: (i32, i32)) {
        if let Some(node) = self.graph.neighbour(self.selected(), direction) {
            self.select(node);
        }
    }

    /// Selects the next node from `start` on whose name has the typed text, or the last before it.
    fn find(&mut self, start: usize, is_forwards: bool) {
        let Mode::Finding(field) = &self.mode else { return };
        let (text, nodes) = (field.text().trim().to_lowercase(), &self.roster.nodes);
        let around = (0..nodes.len()).map(|step| (start + step) % nodes.len());
        let mut found = around.filter(|at| nodes[*at].name.to_lowercase().contains(&text));
        let exact = self.roster.find(field.text().trim()).filter(|_| start == 0 && is_forwards);
        let next = if is_forwards { found.next() } else { found.next_back() };
        if let Some(node) = exact.or(next).filter(|_| !text.is_empty()) {
            self.select(node);
        }
    }
}

fn act(agent: &str, act: Act) -> Effect {
    Effect::Send(Command::Network(NetworkCommand::Act { agent: agent.to_owned(), act }))
}

fn visit(node: &Node) -> Effect {
    match &node.who {
        Who::Human => Effect::Zoom("Mail"),
        Who::Agent(agent) if agent.runtime != Runtime::Troop => {
            Effect::Hint(format!("{} is not run by troop. /mail writes to it", node.label))
        }
        Who::Agent(_) | Who::Worker(_) => Effect::Visit(node.name.clone()),
    }
}
