//! Small things that the Goal, Mail and Agents panes share.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use crate::frontend::tui::text::{Break, Row, fit, padded, wrap};
use crate::frontend::tui::theme::Theme;
use crate::frontend::tui::widgets::{Field, paint};

/// Keys with Ctrl or Alt are the workbench's.
pub fn is_plain(key: KeyEvent) -> bool {
    !key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT)
}

/// A plain key, or Ctrl+F, which finds in a pane as `f` does.
pub fn is_for_a_list(key: KeyEvent) -> bool {
    is_plain(key) || (key.code, key.modifiers) == (KeyCode::Char('f'), KeyModifiers::CONTROL)
}

/// Esc or Ctrl+C, which both leave a text field.
pub fn is_cancel(key: KeyEvent) -> bool {
    matches!(
        (key.code, key.modifiers),
        (KeyCode::Esc, _) | (KeyCode::Char('c'), KeyModifiers::CONTROL)
    )
}

/// Paints the rows at the top of `area`, which keeps the rest. Gives where they are.
pub fn paint_top(buffer: &mut Buffer, area: &mut Rect, rows: &[Row]) -> Rect {
    let top = Rect { height: rows.len().min(area.height.into()) as u16, ..*area };
    (area.y, area.height) = (top.bottom(), area.height - top.height);
    paint(buffer, top, rows);
    top
}

/// The same at the bottom.
pub fn paint_bottom(buffer: &mut Buffer, area: &mut Rect, rows: &[Row]) -> Rect {
    let height = rows.len().min(area.height.into()) as u16;
    area.height -= height;
    let bottom = Rect { y: area.bottom(), height, ..*area };
    paint(buffer, bottom, rows);
    bottom
}

/// Takes the last row of `area` for a search, and gives its caret.
pub fn paint_find(
    buffer: &mut Buffer,
    area: &mut Rect,
    field: &Field,
    theme: &Theme,
) -> Option<Position> {
    let row = paint_bottom(buffer, area, &[Row::default()]);
    field.draw(buffer, row, Span::styled("Find: ", theme.accent))
}

pub fn words(text: &str, style: Style, width: usize) -> Vec<Row> {
    wrap(&[Span::styled(text, style)], width, Break::Words)
}

/// Cut or padded to exactly `width` cells.
pub fn column(spans: &[Span<'_>], width: usize) -> Vec<Span<'static>> {
    padded(fit(spans, width), width, Style::new()).spans
}
