//! A window on content of any length.
//!
//! The position is a place in the content and not a count of rows, so it stays on the same text when
//! more arrives or the width changes, and nothing off the screen has to be laid out.

use super::Room;
use crate::frontend::tui::text::Row;
use crate::frontend::tui::theme::Look;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub section: usize,
    pub part: usize,
}

pub trait Content {
    fn sections(&self) -> usize;

    /// Each part must be cheap to lay out.
    fn parts(&self, _section: usize, _look: &Look) -> usize {
        1
    }

    fn rows(&self, place: Place, width: usize, look: &Look) -> Vec<Row>;
}

#[derive(Debug, Clone, Copy)]
pub enum Move {
    Rows(isize),
    Pages(isize),
    Start,
    End,
}

/// A place and a row of it.
type Anchor = (Place, usize);
type Parts = Vec<(Place, Vec<Row>)>;

#[derive(Debug, Default)]
pub struct Scroll {
    /// `None` keeps the end in view.
    top: Option<Anchor>,
    /// Once at the end, it stays there as the content grows.
    follows: bool,
    /// Rows to move by, which takes a width and so waits for the next frame.
    pending: isize,
    height: usize,
    first_shown: Anchor,
    /// The place of each row on the screen.
    pub shown: Vec<Place>,
    pub has_more: bool,
}

impl Scroll {
    pub fn following() -> Self {
        Self { follows: true, ..Self::default() }
    }

    pub fn from_start() -> Self {
        Self { top: Some(Anchor::default()), ..Self::default() }
    }

    pub fn is_at_start(&self) -> bool {
        self.top == Some(Anchor::default())
    }

    /// It stays at the end as the content grows.
    pub fn is_following(&self) -> bool {
        self.top.is_none() && self.pending == 0
    }

    /// Stays on its text when sections were added before it, or with a negative count removed.
    pub fn shift(&mut self, sections: isize) {
        let anchors = self.top.iter_mut().chain([&mut self.first_shown]);
        for place in anchors.map(|(place, _)| place).chain(&mut self.shown) {
            place.section = place.section.saturating_add_signed(sections);
        }
    }

    pub fn go(&mut self, movement: Move) {
        match movement {
            Move::Rows(rows) => self.pending += rows,
            Move::Pages(pages) => self.pending += pages * (self.height as isize - 2).max(1),
            Move::Start => (self.top, self.pending) = (Some(Anchor::default()), 0),
            Move::End => (self.top, self.pending) = (None, 0),
        }
    }

    /// Puts a row of a place at the top.
    pub fn show(&mut self, place: Place, row: usize) {
        (self.top, self.pending) = (Some((place, row)), 0);
    }

    /// Stays on the text that is in view, even at the end.
    pub fn hold(&mut self) {
        self.top = Some(self.first_shown);
    }

    pub fn window(&mut self, content: &impl Content, room: Room, look: &Look) -> Vec<Row> {
        let walk = Walk { content, width: room.width, look };
        let (end, mut parts) = walk.back_from(walk.past_end(), room.height);
        let mut top = self.top.map_or(end, |top| walk.clamp(top).min(end));
        let pending = std::mem::take(&mut self.pending);
        if pending < 0 {
            top = walk.back_from(top, pending.unsigned_abs()).0;
        } else if pending > 0 {
            top = walk.on_from(top, pending.unsigned_abs() + 1).0.min(end);
        }
        if top < end {
            parts = walk.on_from(top, room.height).1;
        }
        (self.height, self.has_more, self.first_shown) = (room.height, top < end, top);
        self.top = Some(top).filter(|_| self.has_more || !self.follows);
        self.shown = parts.iter().flat_map(|(place, rows)| rows.iter().map(|_| *place)).collect();
        parts.into_iter().flat_map(|(_, rows)| rows).collect()
    }
}

struct Walk<'a, C> {
    content: &'a C,
    width: usize,
    look: &'a Look,
}

impl<C: Content> Walk<'_, C> {
    fn past_end(&self) -> Anchor {
        (Place { section: self.content.sections(), part: 0 }, 0)
    }

    fn parts(&self, section: usize) -> usize {
        if section < self.content.sections() { self.content.parts(section, self.look) } else { 0 }
    }

    fn rows(&self, place: Place) -> Vec<Row> {
        let exists = place.part < self.parts(place.section);
        if exists { self.content.rows(place, self.width, self.look) } else { Vec::new() }
    }

    /// The content may have been folded, and the width may have grown.
    fn clamp(&self, (place, row): Anchor) -> Anchor {
        let part = if place.part < self.parts(place.section) { place.part } else { 0 };
        let place = Place { part, ..place };
        (place, row.min(self.rows(place).len().saturating_sub(1)))
    }

    /// Up to `count` rows before an anchor, and the anchor of the first.
    fn back_from(&self, (mut place, row): Anchor, mut count: usize) -> (Anchor, Parts) {
        let (mut first, mut parts) = ((place, row), Vec::new());
        let mut rows = self.rows(place);
        rows.truncate(row);
        while count > 0 {
            if !rows.is_empty() {
                let skipped = rows.len().saturating_sub(count);
                count -= rows.len() - skipped;
                first = (place, skipped);
                parts.push((place, rows.split_off(skipped)));
            }
            place = match place {
                _ if count == 0 => break,
                Place { section: 0, part: 0 } => break,
                Place { section, part: 0 } => {
                    Place { section: section - 1, part: self.parts(section - 1).saturating_sub(1) }
                }
                Place { section, part } => Place { section, part: part - 1 },
            };
            rows = self.rows(place);
        }
        parts.reverse();
        (first, parts)
    }

    /// Up to `count` rows from an anchor on, and the anchor of the last.
    fn on_from(&self, (mut place, mut row): Anchor, mut count: usize) -> (Anchor, Parts) {
        let (mut last, mut parts) = ((place, row), Vec::new());
        while count > 0 && place.section < self.content.sections() {
            let rows: Vec<_> = self.rows(place).into_iter().skip(row).take(count).collect();
            if !rows.is_empty() {
                count -= rows.len();
                last = (place, row + rows.len() - 1);
                parts.push((place, rows));
            }
            (place.part, row) = (place.part + 1, 0);
            if place.part >= self.parts(place.section) {
                place = Place { section: place.section + 1, part: 0 };
            }
        }
        (last, parts)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::frontend::tui::tests::look;

    /// Sections of three parts of two rows, which counts the parts that it lays out.
    struct Counting(usize, Cell<usize>);

    impl Content for Counting {
        fn sections(&self) -> usize {
            self.0
        }

        fn parts(&self, _: usize, _: &Look) -> usize {
            3
        }

        fn rows(&self, Place { section, part }: Place, _: usize, _: &Look) -> Vec<Row> {
            self.1.update(|count| count + 1);
            [0, 1].map(|row| (section * 6 + part * 2 + row).to_string().into()).into()
        }
    }

    fn after(sections: usize, moves: &[Move]) -> (String, usize) {
        let (content, mut scroll) = (Counting(sections, Cell::new(0)), Scroll::following());
        let mut rows = Vec::new();
        for movement in moves {
            scroll.go(*movement);
            rows = scroll.window(&content, Room { width: 9, height: 5 }, &look());
        }
        (rows.iter().map(Row::to_string).collect::<Vec<_>>().join(" "), content.1.get())
    }

    #[test]
    fn it_moves_by_rows_and_stops_at_both_ends() {
        assert_eq!(after(10, &[Move::End]).0, "55 56 57 58 59");
        assert_eq!(after(10, &[Move::Rows(-8), Move::Rows(1)]).0, "48 49 50 51 52");
        assert_eq!(after(10, &[Move::Rows(-99), Move::Pages(1)]).0, "3 4 5 6 7");
        assert_eq!(after(10, &[Move::Start, Move::Rows(99)]).0, "55 56 57 58 59");
    }

    #[test]
    fn a_frame_lays_out_as_much_of_long_content_as_of_short() {
        let moves = [Move::End, Move::Pages(-2), Move::Start, Move::Pages(1)];
        assert_eq!(after(10, &moves).1, after(10_000, &moves).1);
    }
}
