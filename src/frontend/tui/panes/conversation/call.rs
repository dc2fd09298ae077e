//! A tool call in the conversation: one row, then its diff or its output.

use std::ops::Range;

use ratatui::text::Span;

use super::entry::{beside, fold_hint, restyled};
use crate::frontend::tui::panes::mark;
use crate::frontend::tui::text::diff::{self, DiffLine};
use crate::frontend::tui::text::figures::{clock, duration};
use crate::frontend::tui::text::{Document, Row, cells, fit, hang, spread};
use crate::frontend::tui::theme::Look;
use crate::protocol::text::{counted, one_line};
use crate::protocol::{FileDiff, ToolResult, ToolStatus};

/// The name and the id of the call that stands for a run of a goal's checks.
pub const CHECK: &str = "check";

/// Its result is the list that the Goal pane shows.
pub const PLAN: &str = "plan";

const FOLDED_OUTPUT_LINES: usize = 5;
const FOLDED_DIFF_LINES: usize = 20;
/// Live output beyond twice this is cut to this, from the start.
const LIVE_OUTPUT_BYTES: usize = 64 << 10;
/// What these find is for the model, so folded they show none of it.
const LOOKING_TOOLS: [&str; 3] = ["read", "grep", "glob"];
/// With these, it is the end of the output that matters.
const COMMAND_TOOLS: [&str; 3] = ["shell", "run_validation", CHECK];

pub struct Call {
    id: String,
    name: String,
    title: String,
    /// `None` while it waits for an approval.
    pub started: Option<i64>,
    end: Option<(ToolStatus, u64)>,
    output: Document,
    /// Shown in place of the output.
    diff: Vec<DiffLine>,
    tally: (usize, usize),
}

impl Call {
    pub fn new(id: &str, name: &str, title: &str, started: i64) -> Self {
        Self {
            id: id.into(),
            name: one_line(name, 40),
            title: title.into(),
            started: Some(started),
            end: None,
            output: Document::plain(""),
            diff: Vec::new(),
            tally: (0, 0),
        }
    }

    pub fn is_running(&self, id: &str) -> bool {
        self.end.is_none() && self.id == id
    }

    pub fn add_output(&mut self, text: &str) {
        self.output.push(text);
        let all = self.output.source();
        if all.len() > 2 * LIVE_OUTPUT_BYTES {
            self.output =
                Document::plain(&all[all.ceil_char_boundary(all.len() - LIVE_OUTPUT_BYTES)..]);
        }
    }

    pub fn finish(&mut self, result: &ToolResult, diffs: &[FileDiff], elapsed_ms: u64) {
        self.end = Some((result.status, elapsed_ms));
        self.output = Document::plain(result.text.trim_end());
        // The call's own row names a single file.
        let is_named = matches!(diffs, [only] if self.title.contains(&only.path));
        self.diff = diffs.iter().flat_map(diff::lines).skip(is_named.into()).collect();
        self.tally = diffs.iter().fold((0, 0), |sum, it| (sum.0 + it.added, sum.1 + it.removed));
    }

    /// The text of a part, unfolded.
    pub fn text(&self, part: usize) -> &str {
        match part.checked_sub(1).map(|line| (line, self.diff.get(line))) {
            None => &self.title,
            Some((_, Some(DiffLine::Code { text, .. } | DiffLine::File { path: text, .. }))) => {
                text
            }
            Some((_, Some(_))) => "",
            Some((line, None)) => self.output.piece(line),
        }
    }

    pub fn parts(&self, look: &Look) -> usize {
        let (shown, hidden) = self.shown(look);
        1 + shown.len() + usize::from(hidden > 0)
    }

    pub fn rows(&self, part: usize, width: usize, look: &Look) -> Vec<Row> {
        let Some(part) = part.checked_sub(1) else { return self.head(width, look) };
        let (theme, inner) = (&look.theme, width.saturating_sub(4));
        let (shown, _) = self.shown(look);
        let line = (shown.start + part).checked_sub((shown.start > 0).into());
        let rows = match line.filter(|line| shown.contains(line)) {
            None => vec![fold_hint(self.lines() - shown.len(), inner, look)],
            Some(line) if self.diff.is_empty() => {
                let mut rows = restyled(self.output.rows(line, inner, theme), theme.muted);
                if !look.unfolded && rows.len() > 3 {
                    rows[2] = fit(&[rows[2].spans.as_slice(), &["\n…".into()]].concat(), inner);
                    rows.truncate(3);
                }
                rows
            }
            Some(line) => self.diff[line].rows(inner, theme),
        };
        beside(Span::styled("  │ ", theme.border), rows)
    }

    fn lines(&self) -> usize {
        if self.diff.is_empty() { self.output.pieces() } else { self.diff.len() }
    }

    /// The lines on show, and how many a hint stands for.
    fn shown(&self, look: &Look) -> (Range<usize>, usize) {
        let lines = self.lines();
        let most = if self.diff.is_empty() { FOLDED_OUTPUT_LINES } else { FOLDED_DIFF_LINES };
        match self.end {
            _ if look.unfolded => (0..lines, 0),
            Some((ToolStatus::Ok, _)) if LOOKING_TOOLS.contains(&&*self.name) => (0..0, 0),
            Some((ToolStatus::Ok, _)) if self.name == PLAN && self.title != "set" => (0..0, 0),
            _ if lines <= most + 1 => (0..lines, 0),
            Some(_) if !COMMAND_TOOLS.contains(&&*self.name) => (0..most, lines - most),
            _ => (lines - most..lines, lines - most),
        }
    }

    fn head(&self, width: usize, look: &Look) -> Vec<Row> {
        let theme = &look.theme;
        let muted = |text: String| vec![Span::styled(text, theme.muted)];
        let right = match self.end {
            None => muted(
                self.started
                    .map_or("asks you".into(), |at| format!("running {}", clock(look.now - at))),
            ),
            Some((ToolStatus::Ok, _)) if !self.diff.is_empty() => {
                diff::tally(self.tally.0, self.tally.1, theme)
            }
            Some((ToolStatus::Ok, _)) if LOOKING_TOOLS.contains(&&*self.name) => {
                muted(counted(self.lines(), "line"))
            }
            Some((ToolStatus::Ok, _)) if self.name == PLAN => Vec::new(),
            Some((ToolStatus::Ok, ms)) => muted(duration(ms as i64)),
            Some((ToolStatus::Failed, _)) => vec![Span::styled("failed", theme.error)],
            Some((ToolStatus::Refused, _)) => muted("refused".into()),
            Some((ToolStatus::Interrupted, _)) => muted("interrupted".into()),
        };
        let mut marker = match (self.end, self.started) {
            (None, None) => Span::styled("?", theme.warning),
            (end, _) => mark(end.map(|(status, _)| status), look),
        };
        marker.content.to_mut().push(' ');
        let left =
            [Span::styled(format!("{} ", self.name), theme.strong), self.title.as_str().into()];
        let room = width.saturating_sub(cells(&right) + 1);
        let mut rows = hang(marker, &left, room);
        rows[0] = spread(&rows[0].spans, &right, width);
        rows
    }
}
