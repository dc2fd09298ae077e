//! Framed boxes, and putting rows on the screen.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use crate::frontend::tui::text::{Row, cells, decoration, fit};
use crate::frontend::tui::theme::Theme;

/// Keys, each with what it does now.
pub type Hints = Vec<(&'static str, &'static str)>;

/// The cells that a box has for its content.
#[derive(Debug, Clone, Copy)]
pub struct Room {
    pub width: usize,
    pub height: usize,
}

impl Room {
    pub fn inside(outer: Rect) -> Self {
        Self::of(inner(outer))
    }

    pub fn of(area: Rect) -> Self {
        Self { width: area.width.into(), height: area.height.into() }
    }

    pub fn less(self, rows: usize) -> Self {
        Self { height: self.height.saturating_sub(rows), ..self }
    }
}

/// A dialog as it looks now.
#[derive(Default)]
pub struct Panel {
    pub title: String,
    pub rows: Vec<Row>,
    pub hints: Hints,
    /// The column and the row of the caret.
    pub caret: Option<(usize, usize)>,
    /// The rows that are choices, and the one of them that is selected.
    pub choices: Option<(Range<usize>, usize)>,
}

impl Panel {
    pub fn new(title: impl Into<String>, rows: Vec<Row>, hints: Hints) -> Self {
        Self { title: title.into(), rows, hints, ..Self::default() }
    }

    pub fn height(&self) -> u16 {
        u16::try_from(self.rows.len() + 2).unwrap_or(u16::MAX)
    }

    /// Gives the place of the caret.
    pub fn draw(
        &self,
        buffer: &mut Buffer,
        area: Rect,
        border: Style,
        theme: &Theme,
    ) -> Option<Position> {
        Clear.render(area, buffer);
        let title = [Span::styled(self.title.as_str(), theme.strong)];
        let hints = hint_spans(&self.hints, Room::inside(area).width, theme);
        let inner = frame(buffer, area, border, &title, &hints);
        paint(buffer, inner, &self.rows);
        let (column, row) = self.caret?;
        let caret = Position::new(inner.x + column as u16, inner.y + row as u16);
        inner.contains(caret).then_some(caret)
    }
}

fn inner(outer: Rect) -> Rect {
    outer.inner(Margin::new(2, 1))
}

/// Draws a border with text in its top left and bottom right. Gives the area for the content.
pub fn frame(
    buffer: &mut Buffer,
    area: Rect,
    border: Style,
    title: &[Span<'_>],
    foot: &[Span<'_>],
) -> Rect {
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(decoration(border))
        .render(area, buffer);
    let inner = inner(area);
    for (spans, is_foot) in [(title, false), (foot, true)] {
        if spans.is_empty() || inner.is_empty() {
            continue;
        }
        let row = fit(spans, inner.width.into());
        let width = (row.width() as u16).min(inner.width);
        let (x, y) =
            if is_foot { (inner.right() - width, inner.bottom()) } else { (inner.x, area.y) };
        Clear.render(Rect::new(x - 1, y, width + 2, 1), buffer);
        paint(buffer, Rect::new(x, y, width, 1), &[row]);
    }
    inner
}

pub fn paint(buffer: &mut Buffer, area: Rect, rows: &[Row]) {
    let area = area.intersection(buffer.area);
    for (y, row) in (area.top()..area.bottom()).zip(rows) {
        buffer.set_line(area.x, y, row, area.width);
    }
}

/// As many as fit. The last is the way out or to more, so it is kept before all but the first.
pub fn hint_spans(
    hints: &[(&'static str, &'static str)],
    width: usize,
    theme: &Theme,
) -> Vec<Span<'static>> {
    let spans = |(key, what): &(&'static str, &str)| {
        let what = Span::styled(format!(" {what}"), theme.muted);
        ["  ".into(), Span::styled(*key, theme.accent), what]
    };
    let mut hints: Vec<[Span<'static>; 3]> = hints.iter().map(spans).collect();
    while cells(hints.as_flattened()) > width + 2 {
        hints.remove(hints.len() - if hints.len() > 2 { 2 } else { 1 });
    }
    hints.into_iter().flatten().skip(1).collect()
}

/// How much of a limit is used.
pub fn gauge(used: u64, limit: u64, cells: usize, theme: &Theme) -> Vec<Span<'static>> {
    let full = used.min(limit).saturating_mul(cells as u64).div_ceil(limit.max(1)) as usize;
    vec![
        Span::styled("▰".repeat(full), if full == cells { theme.error } else { theme.accent }),
        Span::styled("▱".repeat(cells - full), theme.border),
    ]
}
