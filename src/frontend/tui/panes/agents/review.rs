//! The changes in an avatar's worktree, to read before they are merged.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::frontend::tui::panes::parts::{paint_bottom, paint_top};
use crate::frontend::tui::text::diff::tally;
use crate::frontend::tui::text::{Row, hang, spread};
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Pager, Room, paint};
use crate::protocol::FileDiff;
use crate::protocol::text::{counted, one_line};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Comparing,
    Shown,
    Merging,
}

pub struct Review {
    pub agent: String,
    pub stage: Stage,
    pub pager: Pager,
    /// Files, added lines and removed lines.
    size: (usize, usize, usize),
    problem: Option<String>,
}

impl Review {
    pub fn of(agent: &str) -> Self {
        let (agent, pager) = (agent.to_owned(), Pager::new());
        Self { agent, stage: Stage::Comparing, pager, size: (0, 0, 0), problem: None }
    }

    pub fn show(&mut self, diffs: &[FileDiff]) {
        let sum = |of: fn(&FileDiff) -> usize| diffs.iter().map(of).sum();
        self.size = (diffs.len(), sum(|diff| diff.added), sum(|diff| diff.removed));
        self.stage = Stage::Shown;
        self.pager.diffs(diffs);
    }

    pub fn fail(&mut self, reason: &str) {
        (self.stage, self.problem) = (Stage::Shown, Some(one_line(reason, 600)));
    }

    /// Only what the user has seen can be merged.
    pub fn can_merge(&self) -> bool {
        self.stage == Stage::Shown && self.size.0 > 0
    }

    pub fn draw(&mut self, buffer: &mut Buffer, mut area: Rect, look: &Look) {
        let (theme, width, (files, added, removed)) = (&look.theme, area.width.into(), self.size);
        let title =
            Span::styled(format!("Worktree of {}", one_line(&self.agent, 64)), theme.heading);
        let mut size = tally(added, removed, theme);
        size.insert(0, Span::styled(format!("{}  ", counted(files, "file")), theme.muted));
        let size = if files > 0 { size.as_slice() } else { &[] };
        paint_top(buffer, &mut area, &[spread(&[title], size, width), Row::default()]);
        let (mark, note) = match (self.stage, &self.problem) {
            (Stage::Comparing, _) => (Span::default(), "Comparing files"),
            (Stage::Merging, _) => (Span::default(), "Merging"),
            (Stage::Shown, Some(problem)) => (Span::styled("✗ ", theme.error), problem.as_str()),
            (Stage::Shown, None) if files == 0 => (Span::default(), "There is nothing to merge."),
            (Stage::Shown, None) => {
                (Span::styled("M ", theme.selected), "merges these changes into the workspace.")
            }
        };
        let note = hang(mark, &[note.into()], width);
        let paint_note = if files > 0 { paint_bottom } else { paint_top };
        paint_note(buffer, &mut area, &note);
        paint(buffer, area, &self.pager.rows(Room::of(area), look));
    }
}
