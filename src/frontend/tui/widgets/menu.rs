//! A list to pick from, narrowed by typing.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::{Field, Hints, Panel, Room};
use crate::frontend::tui::text::{Row, fit};
use crate::frontend::tui::theme::Theme;
use crate::protocol::text::one_line;

const MAX_LABEL_CHARS: usize = 200;
const PAGE: isize = 10;
const PANEL_ROWS: usize = 20;

pub struct Choice<T> {
    pub value: T,
    label: String,
    detail: String,
}

impl<T> Choice<T> {
    pub fn new(value: T, label: &str, detail: &str) -> Self {
        let [label, detail] = [label, detail].map(|text| one_line(text, MAX_LABEL_CHARS));
        Self { value, label, detail }
    }
}

pub struct Menu<T> {
    choices: Vec<Choice<T>>,
    pub filter: Field,
    /// Counts among the choices that pass the filter.
    at: usize,
    first_shown: usize,
}

impl<T> Menu<T> {
    pub fn new(choices: impl IntoIterator<Item = Choice<T>>) -> Self {
        let choices = choices.into_iter().collect();
        Self { choices, filter: Field::default(), at: 0, first_shown: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.choices.is_empty()
    }

    pub fn selected(&self) -> Option<&T> {
        self.passing().nth(self.at).map(|choice| &choice.value)
    }

    /// Says whether the key was one that moves the selection.
    pub fn step(&mut self, key: KeyCode) -> bool {
        let count = self.passing().count().max(1);
        self.at = match key {
            KeyCode::Up => (self.at + count - 1) % count,
            KeyCode::Down => (self.at + 1) % count,
            KeyCode::PageUp => self.at.saturating_add_signed(-PAGE),
            KeyCode::PageDown => self.at.saturating_add_signed(PAGE).min(count - 1),
            _ => return false,
        };
        true
    }

    /// Moves the selection or edits the filter.
    pub fn key(&mut self, key: KeyEvent) {
        if !self.step(key.code) {
            self.filter.key(key);
            self.at = 0;
        }
    }

    pub fn paste(&mut self, text: &str) {
        self.filter.paste(text);
        self.at = 0;
    }

    pub fn rows(&mut self, room: Room, theme: &Theme) -> Vec<Row> {
        let lowest = (self.at + 1).saturating_sub(room.height.max(1));
        self.first_shown = self.first_shown.clamp(lowest, self.at);
        let widest = self.passing().map(|choice| choice.label.width()).max().unwrap_or(0);
        let row = |(at, choice): (usize, &Choice<T>)| {
            let (marker, style) =
                if at == self.at { ("❯ ", theme.selected) } else { ("  ", Style::new()) };
            let limit = if choice.detail.is_empty() { room.width } else { room.width * 2 / 3 };
            let mut row = fit(&[Span::styled(format!("{marker}{}", choice.label), style)], limit);
            if !choice.detail.is_empty() {
                row.push_span(" ".repeat((widest + 2).min(limit).saturating_sub(row.width()) + 2));
                row.push_span(Span::styled(choice.detail.clone(), theme.muted));
            }
            fit(&row.spans, room.width)
        };
        self.passing().enumerate().skip(self.first_shown).take(room.height).map(row).collect()
    }

    /// The filter, then the choices.
    pub fn panel(&mut self, title: &str, hints: Hints, room: Room, theme: &Theme) -> Panel {
        let (filter, caret) = self.filter.row(Span::styled("Filter: ", theme.muted), room.width);
        let mut rows = vec![filter, Row::default()];
        rows.extend(self.rows(Room { height: room.less(2).height.min(PANEL_ROWS), ..room }, theme));
        if self.selected().is_none() {
            rows.push(Span::styled("  Nothing matches", theme.muted).into());
        }
        let title = format!("{title}  ({})", self.passing().count());
        Panel { caret: Some((caret, 0)), ..Panel::new(title, rows, hints) }
    }

    /// Keeps what was typed while the choices were on their way.
    pub fn fill(&mut self, choices: impl IntoIterator<Item = Choice<T>>) {
        *self = Self { filter: std::mem::take(&mut self.filter), ..Self::new(choices) };
    }

    /// Those that have every word of the filter, in any case.
    fn passing(&self) -> impl Iterator<Item = &Choice<T>> {
        let filter = self.filter.text().to_lowercase();
        self.choices.iter().filter(move |choice| {
            filter.split_whitespace().all(|word| choice.label.to_lowercase().contains(word))
        })
    }
}
