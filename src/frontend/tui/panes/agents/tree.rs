//! The compact view: a row for each agent and worker. The human has none.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::Span;

use super::roster::Roster;
use crate::frontend::tui::panes::parts::column;
use crate::frontend::tui::text::{Row, cells, spread};
use crate::frontend::tui::theme::Theme;

/// Deeper levels are not indented any further.
const MAX_DEPTH: usize = 6;
/// From here up a resting agent's row has its mission.
const ROOMY_COLUMNS: usize = 56;

pub fn rows(
    roster: &Roster,
    nodes: Range<usize>,
    visited: &str,
    width: usize,
    theme: &Theme,
) -> Vec<Row> {
    let name = |at: usize| {
        let (node, standing) = (&roster.nodes[at], roster.nodes[at].standing(theme));
        vec![
            Span::styled(rails(roster, at), theme.border),
            Span::styled(format!("{} ", standing.mark), standing.style),
            Span::styled(
                node.label.clone(),
                if node.name == visited { theme.strong } else { Style::new() },
            ),
        ]
    };
    let names: Vec<_> = nodes.clone().map(name).collect();
    let name_width = names.iter().map(|name| cells(name)).max().unwrap_or(0).min(width / 2);
    let nodes = &roster.nodes[nodes];
    let words = nodes.iter().map(|node| node.standing(theme).word.len());
    let word_width = words.max().filter(|_| width >= ROOMY_COLUMNS).unwrap_or(0);
    let rows = nodes.iter().zip(names).map(|(node, name)| {
        let standing = node.standing(theme);
        let mut left = column(&name, name_width);
        left.push(Span::styled(format!("  {:word_width$}", standing.word), standing.style));
        left.extend(match node.doing() {
            Some(doing) => Some(format!(" {doing}").into()),
            None => (width >= ROOMY_COLUMNS)
                .then(|| Span::styled(format!(" {}", node.line()), theme.muted)),
        });
        spread(&left, &[Span::styled(node.spend(), theme.muted)], width)
    });
    rows.collect()
}

/// The lines that lead from a node's ancestors to it.
fn rails(roster: &Roster, node: usize) -> String {
    let line = std::iter::successors(Some(node), |at| Some(roster.nodes[*at].parent));
    let rails = line.take_while(|at| roster.nodes[*at].parent != 0).take(MAX_DEPTH).map(|at| {
        let is_last = roster.nodes[roster.nodes[at].parent].children.last() == Some(&at);
        match (at == node, is_last) {
            (true, true) => "╰─",
            (true, false) => "├─",
            (false, true) => "  ",
            (false, false) => "│ ",
        }
    });
    rails.collect::<Vec<_>>().into_iter().rev().collect()
}
