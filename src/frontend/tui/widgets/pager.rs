//! Text and diffs to read in a dialog.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::style::Style;
use ratatui::text::Span;

use super::{Content, Move, Place, Room, Scroll, movement};
use crate::frontend::tui::text::diff::{self, DiffLine};
use crate::frontend::tui::text::{Break, Document, Row, hang, wrap};
use crate::frontend::tui::theme::Look;
use crate::protocol::FileDiff;

enum Item {
    Text { marker: Span<'static>, spans: Vec<Span<'static>> },
    Exact(Vec<Span<'static>>),
    Diff(DiffLine),
    Document(Box<Document>),
}

pub struct Pager {
    items: Vec<Item>,
    pub scroll: Scroll,
}

impl Pager {
    pub fn new() -> Self {
        Self { items: Vec::new(), scroll: Scroll::from_start() }
    }

    pub fn text(&mut self, text: impl Into<String>, style: Style) {
        self.item(Span::default(), vec![Span::styled(text.into(), style)]);
    }

    pub fn item(&mut self, marker: Span<'static>, spans: Vec<Span<'static>>) {
        self.items.push(Item::Text { marker, spans });
    }

    /// A line that loses no space where it wraps.
    pub fn exact(&mut self, spans: Vec<Span<'static>>) {
        self.items.push(Item::Exact(spans));
    }

    pub fn document(&mut self, document: Document) {
        self.items.push(Item::Document(Box::new(document)));
    }

    /// A blank row, unless nothing is above it.
    pub fn gap(&mut self) {
        if !self.items.is_empty() {
            self.text("", Style::new());
        }
    }

    pub fn diffs(&mut self, diffs: &[FileDiff]) {
        for diff in diffs {
            self.gap();
            self.items.extend(diff::lines(diff).into_iter().map(Item::Diff));
        }
    }

    pub fn key(&mut self, key: KeyEvent) {
        let page = (key.code == KeyCode::Char(' ')).then_some(Move::Pages(1));
        movement(key).or(page).into_iter().for_each(|movement| self.scroll.go(movement));
    }

    /// It did not all fit in the last frame.
    pub fn overflows(&self) -> bool {
        self.scroll.has_more || !self.scroll.is_at_start()
    }

    /// If it does not all fit, the last row says so.
    pub fn rows(&mut self, room: Room, look: &Look) -> Vec<Row> {
        let room = if room.height > 1 { room.less(1) } else { room };
        let mut rows = self.scroll.window(&self.items, room, look);
        if self.scroll.has_more {
            rows.push(Span::styled("↓ more below (PgDn)", look.theme.selected).into());
        } else if self.overflows() {
            rows.push(Span::styled("↑ more above (PgUp)", look.theme.muted).into());
        }
        rows
    }
}

impl Content for Vec<Item> {
    fn sections(&self) -> usize {
        self.len()
    }

    fn parts(&self, section: usize, _: &Look) -> usize {
        match &self[section] {
            Item::Document(document) => document.pieces(),
            _ => 1,
        }
    }

    fn rows(&self, place: Place, width: usize, look: &Look) -> Vec<Row> {
        match &self[place.section] {
            Item::Text { marker, spans } => hang(marker.clone(), spans, width),
            Item::Exact(spans) => wrap(spans, width, Break::Anywhere),
            Item::Diff(line) => line.rows(width, &look.theme),
            Item::Document(document) => document.rows(place.part, width, &look.theme),
        }
    }
}
