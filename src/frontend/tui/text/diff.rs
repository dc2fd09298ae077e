//! Lays out changes to files, a line at a time.

use ratatui::style::Style;
use ratatui::text::Span;
use similar::DiffTag;

use super::{Break, Row, decoration, padded, spread, wrap};
use crate::frontend::tui::theme::Theme;
use crate::protocol::text::{clip_middle, is_unprintable, one_line};
use crate::protocol::{FileDiff, difference};

const MAX_LINE_BYTES: usize = 8000;
/// Words are compared in each frame, so only in lines up to this long.
const MAX_COMPARED_BYTES: usize = 400;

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
        /// The line that this one replaces, or is replaced by.
        other: Option<String>,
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
            let number = if sign == '-' { old } else { new };
            lines.push(DiffLine::Code { sign, number, text, other: None });
            old = old.saturating_add((sign != '+').into());
            new = new.saturating_add((sign != '-').into());
        } else {
            lines.push(DiffLine::Remark(one_line(line.trim_start_matches('\\'), 200)));
        }
    }
    if hunks.is_empty() {
        lines.push(DiffLine::Remark("no text to show: binary, hidden or empty".into()));
    }
    pair_up(&mut lines);
    lines
}

/// Pairs each run of removed lines with the added ones after it, in order.
fn pair_up(lines: &mut [DiffLine]) {
    let has =
        |line: &DiffLine, wanted| matches!(line, DiffLine::Code { sign, .. } if *sign == wanted);
    let goes_on = |a: &DiffLine, b: &DiffLine| {
        has(a, '-') && has(b, '-') || (has(a, '-') || has(a, '+')) && has(b, '+')
    };
    for change in lines.chunk_by_mut(goes_on) {
        let (removed, added) = change.split_at_mut(change.partition_point(|line| has(line, '-')));
        for pair in removed.iter_mut().zip(added) {
            if let (
                DiffLine::Code { text: old, other: after, .. },
                DiffLine::Code { text: new, other: before, .. },
            ) = pair
                && old.len().max(new.len()) <= MAX_COMPARED_BYTES
            {
                (*after, *before) = (Some(new.clone()), Some(old.clone()));
            }
        }
    }
}

/// The text, with the words that `other` lacks in `marked`, unless that would be most of both.
fn marked_words<'a>(text: &'a str, other: &str, plain: Style, marked: Style) -> Vec<Span<'a>> {
    fn words(text: &str) -> Vec<&str> {
        let is_letter = |c: char| c.is_alphanumeric() || c == '_';
        let starts = text
            .char_indices()
            .filter(|(at, c)| !is_letter(*c) || !text[..*at].ends_with(is_letter));
        let starts: Vec<_> = starts.map(|(at, _)| at).chain([text.len()]).collect();
        starts.windows(2).map(|ends| &text[ends[0]..ends[1]]).collect()
    }

    let ours = words(text);
    let (mut spans, mut kept) = (Vec::new(), 0);
    for change in difference::steps(&ours, &words(other)) {
        let (is_kept, part) = (change.tag() == DiffTag::Equal, ours[change.old_range()].concat());
        kept += if is_kept { part.trim().len() } else { 0 };
        spans.push(Span::styled(part, if is_kept { plain } else { marked }));
    }
    let is_alike = kept * 2 >= text.trim().len().min(other.trim().len());
    if is_alike { spans } else { vec![Span::styled(text, plain)] }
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
        Span::styled(format!("+{added}"), Style { bg: None, ..theme.added }),
        Span::styled(format!(" -{removed}"), Style { bg: None, ..theme.removed }),
    ]
}

impl DiffLine {
    pub fn rows(&self, width: usize, theme: &Theme) -> Vec<Row> {
        match self {
            Self::File { path, added, removed } => {
                let name = Span::styled(path, theme.strong);
                vec![spread(&[name], &tally(*added, *removed, theme), width)]
            }
            Self::Skip => vec![Span::styled("   ⋮", decoration(theme.muted)).into()],
            Self::Remark(text) => wrap(&[Span::styled(text, theme.muted)], width, Break::Words),
            Self::Code { sign, number, text, other } => {
                let (style, marked) = match sign {
                    '+' => (theme.added, theme.added_word),
                    '-' => (theme.removed, theme.removed_word),
                    _ => (theme.muted, theme.muted),
                };
                let spans = match other {
                    Some(other) => marked_words(text, other, style, marked),
                    None => vec![Span::styled(text, style)],
                };
                let mut gutter = format!("{number:>4} ");
                let rows = wrap(&spans, width.saturating_sub(gutter.len() + 2), Break::Code);
                let beside_gutter = |mut row: Row| {
                    let blank = " ".repeat(gutter.len());
                    let number = std::mem::replace(&mut gutter, blank);
                    let margin = [(number, theme.muted), (format!("{sign} "), style)];
                    let margin = margin.map(|(text, style)| Span::styled(text, decoration(style)));
                    row.spans.splice(..0, margin);
                    if style.bg.is_some() { padded(row, width, style) } else { row }
                };
                rows.into_iter().map(beside_gutter).collect()
            }
        }
    }
}
