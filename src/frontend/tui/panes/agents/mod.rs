//! The Agents pane: the network as a live tree, and zoomed as a graph beside the selected agent.

mod detail;
mod graph;
mod input;
mod links;
mod review;
mod roster;
mod tree;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use self::detail::Facts;
use self::graph::Graph;
use self::links::Links;
use self::review::{Review, Stage};
use self::roster::{Node, Roster};
use super::parts::{paint_bottom, paint_find, paint_top};
use super::{Pane, Showing};
use crate::frontend::tui::app::Effect;
use crate::frontend::tui::text::{Row, hang};
use crate::frontend::tui::theme::{Look, Theme};
use crate::frontend::tui::widgets::{Field, List, Room, Scroll, list_and_detail, paint};
use crate::protocol::text::one_line;
use crate::protocol::{AgentInfo, AgentState, Event, EventKind, Level, NetworkEvent};

const NAME: &str = "Agents";

enum Mode {
    Browsing,
    Finding(Box<Field>),
    /// Waits for a yes about the agent with this name.
    Destroying(String),
    Reviewing(Box<Review>),
}

pub struct Agents {
    roster: Roster,
    links: Links,
    graph: Graph,
    /// The rows of the compact tree, which start at the second node.
    list: List,
    facts: Scroll,
    facts_area: Rect,
    mode: Mode,
    /// The name of the node that the user selected. Until then it is the agent on show.
    picked: Option<String>,
    visited: String,
    /// The workbench's own agent.
    home: String,
}

impl Agents {
    pub fn new() -> Self {
        Self {
            roster: Roster::of(&[]),
            links: Links::default(),
            graph: Graph::default(),
            list: List::default(),
            facts: Scroll::from_start(),
            facts_area: Rect::ZERO,
            mode: Mode::Browsing,
            picked: None,
            visited: String::new(),
            home: String::new(),
        }
    }

    fn selected(&self) -> usize {
        let mut names = self.picked.iter().chain([&self.visited]);
        names.find_map(|name| self.roster.find(name)).unwrap_or(1).min(self.roster.nodes.len() - 1)
    }

    fn node(&self) -> &Node {
        &self.roster.nodes[self.selected()]
    }

    fn count(&self, is: fn(&AgentInfo) -> bool) -> usize {
        self.roster.agents().filter(|agent| is(agent)).count()
    }

    fn select(&mut self, node: usize) {
        self.picked = self.roster.nodes.get(node).map(|node| node.name.clone());
        self.facts = Scroll::from_start();
    }

    fn enrol(&mut self, agents: &[AgentInfo]) {
        let before = std::mem::replace(&mut self.roster, Roster::of(agents));
        let has_moved = !self.roster.has_shape_of(&before);
        if has_moved {
            self.graph.outdate();
        }
        let mut pairs = self.roster.agents().zip(before.agents());
        if has_moved || pairs.any(|(now, before)| now.contacts != before.contacts) {
            self.links.outdate();
        }
    }

    /// The question before an agent is destroyed, if one is open.
    fn question(&self, width: usize, theme: &Theme) -> Vec<Row> {
        let Mode::Destroying(agent) = &self.mode else { return Vec::new() };
        let spans = [
            Span::styled(format!("Destroy {}? (y/n) ", one_line(agent, 64)), theme.warning),
            "Its memory, mail and worktree are deleted for good.".into(),
        ];
        hang(Span::styled("? ", theme.warning), &spans, width)
    }

    fn draw_tree(&mut self, buffer: &mut Buffer, area: Rect, showing: Showing, theme: &Theme) {
        // The human has no row here, so what a key would act on must be a node that has.
        self.picked.take_if(|name| self.roster.find(name) == Some(0));
        self.list.at = self.selected().saturating_sub(1);
        let shown = self.list.window(area, self.roster.nodes.len() - 1);
        let nodes = shown.start + 1..shown.end + 1;
        paint(
            buffer,
            area,
            &tree::rows(&self.roster, nodes, &self.visited, area.width.into(), theme),
        );
        if showing.has_keys && !shown.is_empty() {
            self.list.mark(buffer, theme);
        }
    }

    fn draw_graph(&mut self, buffer: &mut Buffer, area: Rect, look: &Look) {
        let (theme, selected) = (&look.theme, self.selected());
        let percent = if area.width > 180 { 78 } else { 72 };
        let [drawing, mut side] = list_and_detail(buffer, area, percent, theme);
        self.graph.draw(buffer, drawing, (&self.roster, &mut self.links), selected, look);

        let width = usize::from(side.width);
        let mut head = vec![detail::head(&self.roster, selected, width, theme)];
        head.extend((side.height > 10).then(Row::default));
        paint_top(buffer, &mut side, &head);
        if matches!(self.mode, Mode::Browsing) {
            let offers = look.keys.in_panes.hints(self, self.offers());
            paint_bottom(buffer, &mut side, &detail::key_rows(&offers, width, theme));
        }
        let facts = Facts::of(&self.roster, selected, self.links.all(&self.roster));
        let room = Room::of(side).less(usize::from(side.height > 3));
        let mut rows = self.facts.window(&facts, room, look);
        rows.extend(self.facts.has_more.then(|| Span::styled("↓ more (PgDn)", theme.muted).into()));
        paint(buffer, side, &rows);
        self.facts_area = side;
    }
}

impl Pane for Agents {
    fn name(&self) -> &'static str {
        NAME
    }

    fn summary(&self, look: &Look) -> Vec<Span<'static>> {
        let theme = &look.theme;
        if self.vacancy().is_some() {
            return Vec::new();
        }
        let alarms = [
            (self.count(|agent| agent.status.asking.is_some()), "asking", theme.warning),
            (self.count(|agent| agent.state == AgentState::Stuck), "stuck", theme.error),
            (self.roster.left_out, "not shown", theme.warning),
        ];
        let alarms = alarms.into_iter().filter(|(count, ..)| *count > 0);
        let alarms =
            alarms.map(|(count, what, style)| Span::styled(format!("{count} {what}  "), style));
        let active = self.count(|agent| agent.state == AgentState::Active);
        let active = format!("{active} of {} active", self.count(|_| true));
        alarms.chain([Span::styled(active, theme.muted)]).collect()
    }

    fn badge(&self, look: &Look) -> Option<Span<'static>> {
        match self.count(|agent| agent.state == AgentState::Stuck) {
            _ if self.vacancy().is_some() => None,
            0 => Some(Span::styled(self.count(|_| true).to_string(), look.theme.muted)),
            stuck => Some(Span::styled(format!("⊘{stuck}"), look.theme.error)),
        }
    }

    fn fold(&mut self, event: &Event, _: &mut Vec<Effect>) {
        let review = match &mut self.mode {
            Mode::Reviewing(review) => Some(review),
            _ => None,
        };
        match (&event.kind, review) {
            (EventKind::Mail(mail), _) => self.links.fold(mail, event.at),
            (EventKind::Network(NetworkEvent::Agents { agents }), _) => {
                self.home = event.agent.to_string();
                self.enrol(agents);
            }
            (EventKind::Network(NetworkEvent::Worktree { name, diffs }), Some(review))
                if review.agent == *name && review.stage == Stage::Comparing =>
            {
                review.show(diffs);
            }
            (EventKind::Notice { level: Level::Error, text }, Some(review))
                if review.stage == Stage::Comparing =>
            {
                review.fail(text);
            }
            (EventKind::Network(NetworkEvent::Acted { name, succeeded, text }), review) => {
                match review.filter(|review| review.agent == *name && review.stage != Stage::Shown)
                {
                    Some(review) if !succeeded => review.fail(text),
                    Some(review) if review.stage == Stage::Merging => self.mode = Mode::Browsing,
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn visiting(&mut self, agent: &str) {
        self.visited = agent.to_owned();
    }

    fn vacancy(&self) -> Option<&'static str> {
        let is_alone = self.roster.nodes.len() <= 2 && matches!(self.mode, Mode::Browsing);
        is_alone.then_some("/spawn NAME MISSION adds one")
    }

    fn wanted_rows(&self, width: usize) -> usize {
        let asked = match &self.mode {
            Mode::Destroying(_) => 90_usize.div_ceil(width.max(1)),
            Mode::Finding(_) => 1,
            Mode::Browsing | Mode::Reviewing(_) => 0,
        };
        self.roster.nodes.len() - 1 + asked
    }

    fn draw(
        &mut self,
        buffer: &mut Buffer,
        mut area: Rect,
        showing: Showing,
        look: &Look,
    ) -> Option<Position> {
        let (theme, mut caret) = (&look.theme, None);
        match &mut self.mode {
            Mode::Reviewing(review) if showing.is_zoomed => {
                review.draw(buffer, area, look);
                return None;
            }
            Mode::Finding(field) if showing.has_keys => {
                caret = paint_find(buffer, &mut area, field, theme);
            }
            Mode::Destroying(_) if showing.has_keys => {
                let question = self.question(area.width.into(), theme);
                paint_bottom(buffer, &mut area, &question);
            }
            _ => self.mode = Mode::Browsing,
        }
        if showing.is_zoomed {
            self.draw_graph(buffer, area, look);
        } else {
            self.draw_tree(buffer, area, showing, theme);
        }
        caret
    }

    fn changes_in(&self, showing: Showing, look: &Look) -> Option<i64> {
        let shows_graph = showing.is_zoomed && !matches!(self.mode, Mode::Reviewing(_));
        self.graph.changes_in(&self.links, look).filter(|_| shows_graph)
    }
}
