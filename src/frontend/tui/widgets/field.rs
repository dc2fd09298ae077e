//! One line of input, and the editing keys that all input shares.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;
use ratatui_textarea::TextArea;
use unicode_width::UnicodeWidthChar;

use super::paint;
use crate::frontend::tui::text::{Row, fit};
use crate::protocol::text::{is_unprintable, printable};

const MAX_PASTE_BYTES: usize = 16 << 10;

pub fn edit(area: &mut TextArea<'_>, key: KeyEvent) {
    const ALT_GR: KeyModifiers = KeyModifiers::CONTROL.union(KeyModifiers::ALT);

    match (key.code, key.modifiers) {
        (KeyCode::Char(c), _) if is_unprintable(c) => {}
        (KeyCode::Char(c), ALT_GR) if !c.is_ascii_alphabetic() => area.insert_char(c),
        // As in a shell. The text area's own meaning is undo.
        (KeyCode::Char('u'), KeyModifiers::CONTROL) => _ = area.delete_line_by_head(),
        (KeyCode::Char('7' | '_' | '-'), KeyModifiers::CONTROL) => _ = area.undo(),
        (KeyCode::Backspace, KeyModifiers::CONTROL) => _ = area.delete_word(),
        _ => _ = area.input(key),
    }
}

/// Terminals send the line ends of a paste as carriage returns.
pub fn pasted(text: &str) -> String {
    printable(&text.replace("\r\n", "\n").replace('\r', "\n")).into_owned()
}

#[derive(Default)]
pub struct Field {
    area: TextArea<'static>,
    is_hidden: bool,
}

impl Field {
    pub fn holding(text: &str) -> Self {
        let mut field = Self::default();
        field.paste(text);
        field
    }

    /// Shows a dot for each character.
    pub fn hidden() -> Self {
        Self { is_hidden: true, ..Self::default() }
    }

    pub fn text(&self) -> &str {
        self.area.lines().first().map_or("", String::as_str)
    }

    pub fn key(&mut self, key: KeyEvent) {
        edit(&mut self.area, key);
        if self.area.lines().len() > 1 {
            self.area.undo();
        }
    }

    pub fn paste(&mut self, text: &str) {
        let text = pasted(&text[..text.floor_char_boundary(MAX_PASTE_BYTES)]);
        self.area.insert_str(text.trim().replace(['\n', '\t'], " "));
    }

    /// Gives the caret.
    pub fn draw(&self, buffer: &mut Buffer, area: Rect, label: Span<'static>) -> Option<Position> {
        let (row, column) = self.row(label, area.width.into());
        paint(buffer, area, &[row]);
        Some(Position::new(area.x + column as u16, area.y)).filter(|caret| area.contains(*caret))
    }

    /// The part around the caret, after `label`, and the caret's column.
    pub fn row(&self, label: Span<'static>, width: usize) -> (Row, usize) {
        let chars: Vec<_> =
            self.text().chars().map(|c| if self.is_hidden { '•' } else { c }).collect();
        let room = width.saturating_sub(label.width() + 2);
        let (mut first, mut column) = (self.area.cursor().1.min(chars.len()), 0);
        while let Some(cells) = chars[..first].last().map(|c| c.width().unwrap_or(0))
            && column + cells <= room
        {
            (first, column) = (first - 1, column + cells);
        }
        column += label.width();
        (fit(&[label, String::from_iter(&chars[first..]).into()], width), column)
    }
}
