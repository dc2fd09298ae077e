//! All that is known about the selected node, beside the graph.

use ratatui::text::Span;

use super::links::{Layer, Link};
use super::roster::{Roster, Who};
use crate::frontend::tui::text::figures::tokens;
use crate::frontend::tui::text::{Row, cells, hang, spread};
use crate::frontend::tui::theme::{Look, Theme};
use crate::frontend::tui::widgets::{Content, Place, hint_spans};
use crate::protocol::Runtime;
use crate::protocol::text::clip_middle;

const MAX_FACT_BYTES: usize = 8000;

/// Each has a label, which is empty where it goes on from the one before.
pub struct Facts(Vec<(&'static str, String)>);

pub fn head(roster: &Roster, at: usize, width: usize, theme: &Theme) -> Row {
    let (node, standing) = (&roster.nodes[at], roster.nodes[at].standing(theme));
    let kind = match &node.who {
        Who::Worker(_) => "worker",
        Who::Agent(agent) if agent.runtime == Runtime::Lingtai => "LingTai",
        Who::Agent(agent) if agent.runtime == Runtime::Node => "node",
        Who::Agent(agent) if agent.parent.is_some() => "avatar",
        Who::Agent(_) | Who::Human => "",
    };
    let left = [
        Span::styled(format!("{} ", standing.mark), standing.style),
        Span::styled(node.label.as_str(), theme.heading),
        Span::styled(format!("  {}", standing.word), standing.style),
    ];
    spread(&left, &[Span::styled(kind, theme.muted)], width)
}

impl Facts {
    pub fn of(roster: &Roster, at: usize, links: &[Link]) -> Self {
        let (node, agent) = (&roster.nodes[at], roster.nodes[at].agent());
        let doing = match agent.map(|agent| &agent.status) {
            Some(status) if status.asking.is_some() => "asks",
            Some(status) if status.tool.is_none() => "why",
            _ => "runs",
        };
        let usage = node.usage();
        let spend = (!node.spend().is_empty()).then(|| {
            let cost = usage.cost.map(|dollars| format!(", ${dollars:.2}")).unwrap_or_default();
            format!("{} in, {} out{cost}", tokens(usage.input_tokens), tokens(usage.output_tokens))
        });
        let facts = [
            (doing, node.doing()),
            (if agent.is_some() { "mission" } else { "task" }, Some(node.purpose().to_owned())),
            ("spend", spend),
            ("model", agent.and_then(|agent| agent.status.model.clone())),
            ("parent", (node.parent > 0).then(|| roster.nodes[node.parent].label.clone())),
            (
                "worktree",
                agent.and_then(|agent| Some(agent.worktree.as_ref()?.display().to_string())),
            ),
            ("contacts", agent.map(|agent| agent.contacts.join(", "))),
        ];
        let known = facts.into_iter().filter_map(|(label, text)| Some((label, text?)));
        let known = known.filter(|(_, text)| !text.trim().is_empty());
        let mail = links.iter().filter(|link| link.layer == Layer::Mail && link.ends.contains(&at));
        let mail = mail.enumerate().map(|(nth, link)| {
            let other = usize::from(link.ends[0] == at);
            let (name, sent, got) = (
                &roster.nodes[link.ends[other]].label,
                link.arriving[other],
                link.arriving[1 - other],
            );
            let counts = match (sent, got) {
                (_, 0) => format!("{sent} to"),
                (0, _) => format!("{got} from"),
                _ => format!("{sent} to, {got} from"),
            };
            (if nth == 0 { "mail" } else { "" }, format!("{counts} {name}"))
        });
        Self(known.chain(mail).collect())
    }
}

impl Content for Facts {
    fn sections(&self) -> usize {
        self.0.len()
    }

    fn rows(&self, place: Place, width: usize, look: &Look) -> Vec<Row> {
        let (label, text) = &self.0[place.section];
        let text = clip_middle(text.trim(), MAX_FACT_BYTES);
        hang(Span::styled(format!("{label:9}"), look.theme.muted), &[Span::raw(text)], width)
    }
}

/// As many rows as it takes, with no key parted from its word.
pub fn key_rows(hints: &[(&'static str, &'static str)], width: usize, theme: &Theme) -> Vec<Row> {
    let (mut rows, mut rest) = (Vec::new(), hints);
    while !rest.is_empty() {
        let uncut = |count: usize| hint_spans(&rest[..count], u16::MAX.into(), theme);
        let fits = |count: &usize| cells(&uncut(*count)) <= width;
        let (row, more) = rest.split_at((1..=rest.len()).rfind(fits).unwrap_or(1));
        rows.push(Row::from(hint_spans(row, width, theme)));
        rest = more;
    }
    rows
}
