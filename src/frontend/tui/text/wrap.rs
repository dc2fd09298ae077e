//! Fitting styled text to a width. All that leaves here is printable.

use std::ops::Range;

use ratatui::buffer::CellWidth;
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;

use super::Row;
use super::copy::continuing;
use crate::protocol::text::printable;

const TAB: &str = "    ";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Break {
    /// At spaces, which are dropped there, and between wide characters.
    Words,
    /// At the edge, dropping nothing.
    Anywhere,
    /// After a space or a sign, dropping nothing.
    Code,
}

/// How wide they are side by side.
pub fn cells(spans: &[Span<'_>]) -> usize {
    spans.iter().map(Span::width).sum()
}

/// Gives at least one row. A line feed starts a new one.
pub fn wrap(spans: &[Span<'_>], width: usize, breaks: Break) -> Vec<Row> {
    let mut text = String::new();
    let mut styled = Vec::with_capacity(spans.len());
    for span in spans {
        let start = text.len();
        text += &printable(&span.content).replace('\t', TAB);
        styled.push((start..text.len(), span.style));
    }
    let row = |range: Range<usize>| {
        let first = styled.partition_point(|(span, _)| span.end <= range.start);
        let within = styled[first..].iter().take_while(|(span, _)| span.start < range.end);
        let cut = |span: &Range<usize>| span.start.max(range.start)..span.end.min(range.end);
        let spans = within.map(|(span, style)| Span::styled(text[cut(span)].to_owned(), *style));
        let mut row: Row = spans.collect();
        let before = &text[..range.start];
        if let Some(span) = row.spans.iter_mut().find(|span| !span.content.is_empty())
            && !before.is_empty()
            && !before.ends_with('\n')
        {
            let spaces = before.bytes().rev().take(u8::MAX.into()).take_while(|it| *it == b' ');
            span.style = continuing(span.style, spaces.count() as u8);
        }
        row
    };
    row_ranges(&text, width.max(1), breaks).into_iter().map(row).collect()
}

fn row_ranges(text: &str, width: usize, breaks: Break) -> Vec<Range<usize>> {
    if text.len() <= width && !text.contains('\n') {
        return std::iter::once(0..text.len()).collect();
    }
    let mut rows = Vec::new();
    let (mut start, mut used) = (0, 0);
    // Where the current word starts, and the cells before it.
    let mut word = (0, 0);
    for (at, grapheme) in text.grapheme_indices(true) {
        let end = at + grapheme.len();
        let is_gap = breaks == Break::Words && grapheme == " ";
        if grapheme == "\n" || (is_gap && used >= width) {
            let has_just_ended = start == at && text[..at].ends_with(' ');
            rows.extend((!has_just_ended).then_some(start..at));
            (start, used, word) = (end, 0, (end, 0));
            continue;
        }
        let size = usize::from(grapheme.cell_width());
        if breaks == Break::Anywhere || size > 1 {
            word = (at, used);
        }
        while used + size > width && used > 0 {
            let (next, before) = if word.1 > 0 { word } else { (at, used) };
            rows.push(start..next);
            (start, used, word) = (next, used - before, (next, 0));
        }
        used += size;
        if is_gap || breaks == Break::Code && !grapheme.starts_with(char::is_alphanumeric) {
            word = (end, used);
        }
    }
    if start < text.len() || rows.is_empty() {
        rows.push(start..text.len());
    }
    rows
}

/// Wraps words beside `marker`, which only the first row shows.
pub fn hang(marker: Span<'static>, spans: &[Span<'_>], width: usize) -> Vec<Row> {
    let indent = marker.width();
    let mut rows = wrap(spans, width.saturating_sub(indent), Break::Words);
    for (at, row) in rows.iter_mut().enumerate() {
        row.spans.insert(0, if at == 0 { marker.clone() } else { Span::raw(" ".repeat(indent)) });
    }
    rows
}

/// One row, with an ellipsis if it had to be cut.
pub fn fit(spans: &[Span<'_>], width: usize) -> Row {
    let first_row = |width| {
        let mut rows = wrap(spans, width, Break::Anywhere).into_iter();
        (rows.next().unwrap_or_default(), rows.next().is_some())
    };
    match first_row(width) {
        (row, false) if row.width() <= width => row,
        _ if width < 3 => Row::raw("…".repeat(width.min(1))),
        _ => {
            let (mut row, _) = first_row(width - 1);
            let style = row.spans.last().map(|span| span.style).unwrap_or_default();
            row.push_span(Span::styled("…", style));
            row
        }
    }
}

/// Fills the row up to the width, so that a background reaches the edge.
pub fn padded(mut row: Row, width: usize, style: Style) -> Row {
    row.push_span(Span::styled(" ".repeat(width.saturating_sub(row.width())), style));
    row
}

/// One row with text at both ends. The left gives way first.
pub fn spread(left: &[Span<'_>], right: &[Span<'_>], width: usize) -> Row {
    let right = fit(right, width);
    let room = width.saturating_sub(right.width());
    let mut row = fit(left, room.saturating_sub(usize::from(room < width)));
    row.push_span(" ".repeat(room.saturating_sub(row.width())));
    row.spans.extend(right.spans);
    row
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str, width: usize, breaks: Break) -> Vec<String> {
        wrap(&[Span::raw(text)], width, breaks).iter().map(Row::to_string).collect()
    }

    #[test]
    fn rows_break_between_words_and_wide_characters() {
        assert_eq!(rows("one two three", 7, Break::Words), ["one two", "three"]);
        assert_eq!(rows("a looooong", 5, Break::Words), ["a ", "loooo", "ong"]);
        assert_eq!(rows("a한국어 b", 4, Break::Words), ["a한", "국어", "b"]);
        assert_eq!(rows("abc \nd\n\ne", 3, Break::Words), ["abc", "d", "", "e"]);
    }

    #[test]
    fn breaking_anywhere_drops_nothing() {
        assert_eq!(rows("rm  -rf e\u{301}", 3, Break::Anywhere), ["rm ", " -r", "f e\u{301}"]);
    }

    #[test]
    fn code_keeps_its_words_whole_and_its_spaces() {
        assert_eq!(rows("  self.store  values", 9, Break::Code), ["  self.", "store  ", "values"]);
    }

    #[test]
    fn a_cut_row_says_so_and_keeps_to_its_width() {
        let row = spread(&["한국어 파일.rs".into()], &["2ms".into()], 10);
        assert_eq!(row.to_string(), "한국…  2ms");
    }
}
