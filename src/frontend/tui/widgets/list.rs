//! A selection in a list of one row an item, and the layout of a list beside its detail.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use super::{Move, paint};
use crate::frontend::tui::text::{Row, decoration};
use crate::frontend::tui::theme::Theme;

/// From here up the detail stands beside the list, and below it under the list.
const BESIDE_COLUMNS: u16 = 110;

/// What a key means in a list or a text: the arrows and pages, and j, k, g and G as in vi.
pub fn movement(key: KeyEvent) -> Option<Move> {
    if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) {
        return None;
    }
    Some(match key.code {
        KeyCode::Up | KeyCode::Char('k') => Move::Rows(-1),
        KeyCode::Down | KeyCode::Char('j') => Move::Rows(1),
        KeyCode::PageUp => Move::Pages(-1),
        KeyCode::PageDown => Move::Pages(1),
        KeyCode::Home | KeyCode::Char('g') => Move::Start,
        KeyCode::End | KeyCode::Char('G') => Move::End,
        _ => return None,
    })
}

#[derive(Debug, Default)]
pub struct List {
    pub at: usize,
    first_shown: usize,
    /// Where it was in the last frame.
    pub area: Rect,
}

impl List {
    pub fn go(&mut self, movement: Move, count: usize) {
        let page = (self.area.height as isize - 1).max(1);
        let at = match movement {
            Move::Rows(rows) => self.at.saturating_add_signed(rows),
            Move::Pages(pages) => self.at.saturating_add_signed(pages * page),
            Move::Start => 0,
            Move::End => count,
        };
        self.at = at.min(count.saturating_sub(1));
    }

    /// Moves the window with the selection, as a wheel does.
    pub fn scroll(&mut self, movement: Move, count: usize) {
        if let Move::Rows(rows) = movement {
            self.first_shown = self.first_shown.saturating_add_signed(rows);
        }
        self.go(movement, count);
    }

    /// Selects the item under the pointer, and says whether there is one.
    pub fn click(&mut self, pointer: Position, count: usize) -> bool {
        let at = self.first_shown + usize::from(pointer.y.saturating_sub(self.area.y));
        let is_hit = self.area.contains(pointer) && at < count;
        self.at = if is_hit { at } else { self.at };
        is_hit
    }

    /// The items to draw in `area` so that the selection shows.
    pub fn window(&mut self, area: Rect, count: usize) -> Range<usize> {
        let height = usize::from(area.height);
        (self.area, self.at) = (area, self.at.min(count.saturating_sub(1)));
        let lowest = (self.at + 1).saturating_sub(height.max(1));
        self.first_shown =
            self.first_shown.min(count.saturating_sub(height)).clamp(lowest, self.at);
        self.first_shown..count.min(self.first_shown + height)
    }

    /// Marks the selected row, in the padding to its left too. Call it after painting the rows.
    pub fn mark(&self, buffer: &mut Buffer, theme: &Theme) {
        let y = self.area.y + self.at.saturating_sub(self.first_shown) as u16;
        let row = Rect::new(self.area.x.saturating_sub(1), y, self.area.width + 2, 1);
        if y < self.area.bottom() {
            buffer.set_style(row, theme.cursor);
            paint(buffer, row, &[Span::styled("▌", decoration(theme.accent)).into()]);
        }
    }
}

/// Draws a rule through `area`, and gives the list's side, about `percent` of it, and the detail's.
pub fn list_and_detail(buffer: &mut Buffer, area: Rect, percent: u16, theme: &Theme) -> [Rect; 2] {
    let share = |cells: u16| (u32::from(cells) * u32::from(percent.min(90)) / 100) as u16;
    if area.width >= BESIDE_COLUMNS {
        let width = share(area.width);
        let rule = vec![Row::from(Span::styled("│", theme.border)); area.height.into()];
        paint(buffer, Rect { x: area.x + width + 1, width: 1, ..area }, &rule);
        let detail = Rect { x: area.x + width + 3, width: area.width - width - 3, ..area };
        return [Rect { width, ..area }, detail];
    }
    let list = Rect { height: share(area.height).max(1).min(area.height), ..area };
    let rest = Rect { y: list.bottom(), height: area.height - list.height, ..area };
    paint(buffer, rest, &[Span::styled("─".repeat(area.width.into()), theme.border).into()]);
    [list, Rect { y: rest.y + rest.height.min(1), height: rest.height.saturating_sub(1), ..rest }]
}
