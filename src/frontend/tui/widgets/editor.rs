//! Several lines of input, wrapped to the width, with the terminal's own cursor as the caret.

use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::Widget;
use ratatui_textarea::{TextArea, WrapMode};

use super::Room;
use crate::frontend::tui::text::Row;

pub struct Editor {
    pub area: TextArea<'static>,
    /// The width that `area` is wrapped to.
    width: u16,
}

impl Default for Editor {
    fn default() -> Self {
        Self::holding("")
    }
}

impl Editor {
    /// The caret is at the end.
    pub fn holding(text: &str) -> Self {
        let mut area = TextArea::default();
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_cursor_style(Style::new());
        area.set_cursor_line_style(Style::new());
        area.set_selection_style(Style::new().reversed());
        area.insert_str(text);
        Self { area, width: 0 }
    }

    pub fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    /// The rows that the text takes at this width, up to `most`.
    pub fn height(&mut self, width: u16, most: u16) -> u16 {
        if std::mem::replace(&mut self.width, width) != width {
            // The text area learns its width only by being drawn.
            let scratch = Rect::new(0, 0, width, most.max(1));
            self.draw(&mut Buffer::empty(scratch), scratch);
        }
        let start = |row: u16| self.area.screen_to_data(row.into(), 0);
        (1..most).find(|row| start(*row) == start(row - 1)).unwrap_or(most).max(1)
    }

    /// Gives the caret, which can be one column past `area`.
    pub fn draw(&self, buffer: &mut Buffer, area: Rect) -> Option<Position> {
        if area.is_empty() {
            return None;
        }
        self.area.render(area, buffer);
        let (caret, (top, _)) = (self.area.screen_cursor(), self.area.scroll_offset());
        let row = caret.row.saturating_sub(top.into()).min(usize::from(area.height) - 1);
        Some(Position::new(area.x + caret.col.min(area.width.into()) as u16, area.y + row as u16))
    }

    /// The same for a dialog, with the column and the row of the caret.
    pub fn rows(&self, room: Room) -> (Vec<Row>, Option<(usize, usize)>) {
        let area = Rect::new(0, 0, room.width.saturating_sub(1) as u16, room.height as u16);
        let mut buffer = Buffer::empty(area);
        let caret = self.draw(&mut buffer, area).map(|at| (at.x.into(), at.y.into()));
        let row = |y| {
            let (mut row, mut x) = (Row::default(), 0);
            while let Some(cell) = buffer.cell((x, y)) {
                row.push_span(Span::styled(cell.symbol().to_owned(), cell.style()));
                x += cell.symbol().cell_width().max(1);
            }
            row
        };
        ((0..area.height).map(row).collect(), caret)
    }
}
