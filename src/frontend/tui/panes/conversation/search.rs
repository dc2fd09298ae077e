//! Finding text in the conversation, folded or not.

use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::Rect;
use regex::{Regex, RegexBuilder};

use super::Conversation;
use crate::frontend::tui::theme::{Look, Theme};
use crate::frontend::tui::widgets::{Content, Move, Place, Room};

pub struct Search {
    pattern: Regex,
    /// The parts that have the text, newest first.
    matches: Vec<Place>,
    at: usize,
    /// The window has yet to move to it.
    is_new: bool,
    /// The entry that is unfolded only to show the match.
    opened: Option<usize>,
}

impl Search {
    pub fn shift(&mut self, by: isize) {
        self.opened = self.opened.and_then(|at| at.checked_add_signed(by));
    }
}

impl Conversation {
    /// Goes to the newest part that has the text, in any letter case. An empty text ends the search.
    pub fn find(&mut self, text: &str, look: &Look) {
        let opened = self.search.take().and_then(|search| search.opened);
        let pattern = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build();
        let Some(pattern) = pattern.ok().filter(|_| !text.is_empty()) else { return };
        self.search = Some(Search { pattern, matches: Vec::new(), at: 0, is_new: true, opened });
        self.search_again(look);
    }

    /// The window moves only if there was no match so far.
    pub(super) fn search_again(&mut self, look: &Look) {
        let Some(Search { pattern, matches, is_new, .. }) = &mut self.search else { return };
        let unfolded = Look { unfolded: true, ..*look };
        *is_new |= std::mem::take(matches).is_empty();
        for (section, entry) in self.transcript.entries.iter().enumerate().rev() {
            let parts = (0..entry.parts(&unfolded)).rev();
            let parts = parts.filter(|part| pattern.is_match(entry.text(*part)));
            matches.extend(parts.map(|part| Place { section, part }));
        }
    }

    /// Older for a positive step, and round again at the ends.
    pub fn step_match(&mut self, step: isize) {
        if let Some(search) = &mut self.search {
            let count = search.matches.len().max(1) as isize;
            (search.at, search.is_new) =
                ((search.at as isize + step).rem_euclid(count) as usize, true);
        }
    }

    /// Which match is on show, from 1, and how many there are.
    pub fn match_count(&self) -> Option<(usize, usize)> {
        self.search.as_ref().map(|search| (search.at + 1, search.matches.len()))
    }

    pub(super) fn reveal_match(&mut self, room: Room, look: &Look) {
        let Some(search) = self.search.as_mut().filter(|search| search.is_new) else { return };
        let Some(&place) = search.matches.get(search.at) else { return };
        let transcript = &mut self.transcript;
        search.opened.iter().for_each(|section| _ = transcript.opened.remove(section));
        search.opened = transcript.opened.insert(place.section).then_some(place.section);
        search.is_new = false;
        // What was streaming may have been replaced since.
        if place.section < transcript.sections()
            && place.part < transcript.parts(place.section, look)
        {
            let rows = transcript.rows(place, room.width, look);
            let row = rows.iter().position(|row| search.pattern.is_match(&row.to_string()));
            self.scroll.show(place, row.unwrap_or(0));
            self.scroll.go(Move::Rows(-(room.height as isize / 3)));
        }
    }

    pub(super) fn mark_matches(&self, buffer: &mut Buffer, area: Rect, theme: &Theme) {
        let Some(search) = &self.search else { return };
        for (row, place) in area.rows().zip(&self.scroll.shown) {
            let (mut text, mut starts, mut x) = (String::new(), Vec::new(), row.x);
            while x < row.right() {
                let symbol = buffer[(x, row.y)].symbol();
                starts.push((text.len(), x));
                text += symbol;
                x += symbol.cell_width().max(1);
            }
            let is_current = search.matches.get(search.at) == Some(place);
            let style = if is_current { theme.found } else { theme.selected.underlined() };
            for found in search.pattern.find_iter(&text) {
                let cells = starts.iter().filter(|(at, _)| found.range().contains(at));
                cells.for_each(|(_, x)| _ = buffer[(*x, row.y)].set_style(style));
            }
        }
    }
}
