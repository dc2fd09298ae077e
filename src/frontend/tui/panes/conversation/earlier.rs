//! Dropping the start of a long conversation, and bringing it back.

use std::collections::VecDeque;

use super::Conversation;
use crate::frontend::tui::app::Effect;
use crate::frontend::tui::panes::Pane;
use crate::frontend::tui::panes::reach::{Reach, surplus};
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::Move;
use crate::protocol::{Event, EventKind};

/// With fewer entries than this above the screen, the rest are read before the user gets there.
const NEAR_THE_TOP: usize = 30;
const MOST_UNSTORED: usize = 1000;

#[derive(Default)]
pub struct Earlier {
    pub reach: Reach,
    /// The `seq` and the first entry of each step that is held.
    pub steps: Vec<(u64, usize)>,
    /// The user has asked for the very start.
    pub is_bound_for_start: bool,
    pub last_seq: u64,
    /// What the history cannot bring back, each with the `seq` that it came after.
    unstored: VecDeque<(u64, EventKind)>,
}

impl Earlier {
    pub fn keep_unstored(&mut self, kind: EventKind) {
        if self.unstored.len() == MOST_UNSTORED {
            self.unstored.pop_front();
        }
        self.unstored.push_back((self.last_seq, kind));
    }
}

impl Conversation {
    pub fn is_whole(&self) -> bool {
        self.earlier.reach.from == 0
    }

    pub fn ask_for_all(&mut self, effects: &mut Vec<Effect>) {
        self.earlier.reach.want_all(true, self.name(), effects);
    }

    pub(super) fn ask_if_looking_back(&mut self, effects: &mut Vec<Effect>) {
        let is_near = self.scroll.shown.first().is_some_and(|top| top.section < NEAR_THE_TOP);
        let is_wanted = self.search.is_some() || is_near && !self.scroll.is_following();
        self.earlier.reach.want_all(is_wanted, self.name(), effects);
    }

    /// Nothing is dropped while the user reads or searches.
    pub(super) fn drop_surplus(&mut self) {
        let is_watched = self.search.is_some() || !self.scroll.is_following();
        let Some(steps) = surplus(self.earlier.steps.len()).filter(|_| !is_watched) else { return };
        let (from, entries) = self.earlier.steps[steps];
        self.earlier.reach.from = from;
        self.earlier.steps.drain(..steps);
        self.transcript.entries.drain(..entries);
        self.transcript.entries.shrink_to_fit();
        self.shift(-entries.cast_signed());
    }

    pub(super) fn put_back(&mut self, before: u64, events: &[Event], look: &Look) {
        if before != self.earlier.reach.from {
            return;
        }
        let mut start = Self::new();
        let mut unstored = self.earlier.unstored.iter().peekable();
        for event in events.iter().map(Some).chain([None]) {
            let next = event.map_or(before, |event| event.seq);
            while let Some((seq, kind)) = unstored.next_if(|(seq, _)| *seq < next) {
                start.take_in(&Event { kind: kind.clone(), seq: *seq, agent: "".into(), at: 0 });
            }
            event.into_iter().for_each(|event| start.take_in(event));
        }
        self.shift(start.transcript.entries.len().cast_signed());
        self.transcript.entries.splice(..0, start.transcript.entries);
        self.earlier.steps.splice(..0, start.earlier.steps);
        self.earlier.reach.from = 0;
        if std::mem::take(&mut self.earlier.is_bound_for_start) && !self.scroll.is_following() {
            self.scroll.go(Move::Start);
        }
        self.search_again(look);
    }

    /// Renumbers all that points at an entry.
    fn shift(&mut self, by: isize) {
        let firsts = self.earlier.steps.iter_mut().map(|(_, first)| first);
        firsts.chain([&mut self.step_start]).for_each(|at| *at = at.saturating_add_signed(by));
        let opened = self.transcript.opened.iter();
        self.transcript.opened = opened.filter_map(|at| at.checked_add_signed(by)).collect();
        self.search.iter_mut().for_each(|search| search.shift(by));
        self.scroll.shift(by);
    }
}
