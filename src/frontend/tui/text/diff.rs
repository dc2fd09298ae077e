//! Lays out changes to files, a line at a time.

use ratatui::text::Span;

use super::{Break, Row, spread, wrap};
use crate::frontend::tui::theme::Theme;
use crate::protocol::FileDiff;
use crate::protocol::text::{clip_middle, is_unprintable, one_line};

const MAX_LINE_BYTES: usize = 8000;

#[derive(Debug, Clone)]
pub enum DiffLine {
    File {
        path: String,
        added: usize,
        removed: usize,
    },
    /// Lines that did not change are left out here.
    Skip,
    /// `number` counts in the new file, or for a removed line in the old one.
    Code {
        sign: char,
        number: usize,
        text: String,
    },
    /// Such as that the diff was cut short.
    Remark(String),
}

/// The file's name, then its lines.
pub fn lines(diff: &FileDiff) -> Vec<DiffLine> {
    let FileDiff { path, hunks, added, removed } = diff;
    let mut lines =
        vec![DiffLine::File { path: spelled_out(path), added: *added, removed: *removed }];
    let (mut old, mut new) = (0_usize, 0_usize);
    for line in hunks.lines() {
        if let Some(ranges) = line.strip_prefix("@@ -") {
            let start = |range: &str| range.split([',', ' ']).next()?.parse().ok();
            old = start(ranges).unwrap_or(0);
            new = ranges.split_once('+').and_then(|(_, range)| start(range)).unwrap_or(0);
            lines.extend((lines.len() > 1).then_some(DiffLine::Skip));
        } else if let Some(sign @ ('+' | '-' | ' ')) = line.chars().next() {
            let text = spelled_out(&clip_middle(&line[1..], MAX_LINE_BYTES));
            lines.push(DiffLine::Code { sign, number: if sign == '-' { old } else { new }, text });
            old = old.saturating_add((sign != '+').into());
            new = new.saturating_add((sign != '-').into());
        } else {
            lines.push(DiffLine::Remark(one_line(line.trim_start_matches('\\'), 200)));
        }
    }
    if hunks.is_empty() {
        lines.push(DiffLine::Remark("no text to show: binary, hidden or empty".into()));
    }
    lines
}

/// Dropping an escape sequence would hide part of the change.
fn spelled_out(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// "+3 -1".
pub fn tally(added: usize, removed: usize, theme: &Theme) -> Vec<Span<'static>> {
    vec![
        Span::styled(format!("+{added}"), theme.added),
        Span::styled(format!(" -{removed}"), theme.removed),
    ]
}

impl DiffLine {
    pub fn rows(&self, width: usize, theme: &Theme) -> Vec<Row> {
        match self {
            Self::File { path, added, removed } => {
                let name = Span::styled(path, theme.strong);
                vec![spread(&[name], &tally(*added, *removed, theme), width)]
            }
            Self::Skip => vec![Span::styled("   ⋮", theme.muted).into()],
            Self::Remark(text) => wrap(&[Span::styled(text, theme.muted)], width, Break::Words),
            Self::Code { sign, number, text } => {
                let style = match sign {
                    '+' => theme.added,
                    '-' => theme.removed,
                    _ => theme.muted,
                };
                let mut gutter = format!("{number:>4} ");
                let room = width.saturating_sub(gutter.len() + 2);
                let mut rows = wrap(&[Span::styled(text, style)], room, Break::Anywhere);
                for row in &mut rows {
                    let blank = " ".repeat(gutter.len());
                    let number = Span::styled(std::mem::replace(&mut gutter, blank), theme.muted);
                    row.spans.splice(..0, [number, Span::styled(format!("{sign} "), style)]);
                }
                rows
            }
        }
    }
}
