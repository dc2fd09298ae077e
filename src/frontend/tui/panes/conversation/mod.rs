//! The Conversation pane: what was said and done, in order.

mod call;
mod card;
mod changes;
mod earlier;
mod entry;
mod fold;
mod search;
mod welcome;

use std::collections::BTreeSet;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use self::earlier::Earlier;
use self::entry::{Entry, Voice};
use self::search::Search;
use super::{Controls, Pane, Pointer, Showing};
use crate::frontend::tui::app::Effect;
use crate::frontend::tui::picture::Picture;
use crate::frontend::tui::text::highlight::{Coloured, Job};
use crate::frontend::tui::text::{Document, Row, spread};
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Content, Move, Place, Room, Scroll, paint};
use crate::protocol::text::one_line;
use crate::protocol::{Agenda, Event, EventKind, Level, MailEvent};

pub struct Conversation {
    pub scroll: Scroll,
    /// Something has arrived since the end was last in view.
    pub has_news: bool,
    transcript: Transcript,
    earlier: Earlier,
    /// The first entry of the step that is running.
    step_start: usize,
    /// The id of the call that waits for an approval.
    asking: String,
    model: Option<String>,
    agenda: Agenda,
    /// The `seq` of each turn that a prompt began, and that prompt.
    turns: Vec<(u64, String)>,
    /// A turn that has no prompt so far.
    new_turn: Option<u64>,
    /// Notices of what the next prompt's mentions attached, which is told before it.
    attachments: Vec<Entry>,
    search: Option<Search>,
    /// The screen row at which it was last drawn.
    top: u16,
}

#[derive(Default)]
struct Transcript {
    entries: Vec<Entry>,
    /// Prompts that wait. They are the last section.
    queued: Vec<String>,
    /// Those that wait for the next turn, not the next step.
    follow_ups: Vec<String>,
    /// Entries that are unfolded while the rest are folded.
    opened: BTreeSet<usize>,
}

impl Conversation {
    pub fn new() -> Self {
        Self {
            scroll: Scroll::following(),
            has_news: false,
            transcript: Transcript::default(),
            earlier: Earlier::default(),
            step_start: 0,
            asking: String::new(),
            model: None,
            agenda: Agenda::default(),
            turns: Vec::new(),
            new_turn: None,
            attachments: Vec::new(),
            search: None,
            top: 0,
        }
    }

    /// Says what no stored event does.
    pub fn notice(&mut self, level: Level, text: &str) {
        self.earlier.keep_unstored(EventKind::Notice { level, text: text.into() });
        self.add_notice(level, text);
    }

    /// The same text twice in a row is said once.
    fn add_notice(&mut self, level: Level, text: &str) {
        let entries = &mut self.transcript.entries;
        if !matches!(entries.last(), Some(Entry::Notice(_, last)) if last == text) {
            entries.push(Entry::Notice(level, text.into()));
        }
    }

    pub fn expect_follow_up(&mut self, text: &str) {
        self.transcript.follow_ups.push(text.into());
    }

    pub fn close_entries(&mut self) {
        self.transcript.opened.clear();
    }

    /// The `seq` and the prompt of each turn that a prompt began, newest first.
    pub fn prompts(&self) -> impl Iterator<Item = (u64, &str)> {
        self.turns.iter().rev().map(|(seq, text)| (*seq, text.as_str()))
    }

    /// What each is and its text, newest first.
    pub fn messages(&self) -> impl Iterator<Item = (&'static str, &Document)> {
        self.transcript.entries.iter().rev().filter_map(|entry| match entry {
            Entry::Prompt(text) => Some(("your message", text)),
            Entry::Said(said) if said.voice == Voice::Answer => Some(("answer", &said.text)),
            Entry::Card(card) => Some((card.kind, &card.body)),
            _ => None,
        })
    }

    /// Those that were on the screen in the last frame.
    pub fn pictures(&self) -> impl Iterator<Item = &Picture> {
        let shown = self.scroll.shown.chunk_by(|a, b| a == b);
        shown.filter_map(|rows| match self.transcript.entries.get(rows[0].section)? {
            Entry::Picture(picture) => Some(picture),
            _ => None,
        })
    }

    /// For the code that was on the screen in the last frame.
    pub fn highlight_jobs(&self) -> Vec<Job> {
        let mut jobs: Vec<Job> = Vec::new();
        for place in self.scroll.shown.chunk_by(|a, b| a == b).map(|rows| rows[0]) {
            if let Some(Entry::Said(said)) = self.transcript.entries.get(place.section)
                && let Some(job) =
                    said.piece(place.part).and_then(|at| said.text.job(at, jobs.last()))
            {
                jobs.push(job);
            }
        }
        jobs
    }

    pub fn colour(&mut self, blocks: Vec<Coloured>) {
        let shown = &self.scroll.shown;
        for mut block in blocks {
            for place in shown.chunk_by(|a, b| a.section == b.section) {
                if let Some(Entry::Said(said)) = self.transcript.entries.get_mut(place[0].section) {
                    said.text.colour(&mut block);
                }
            }
        }
    }
}

impl Pane for Conversation {
    fn name(&self) -> &'static str {
        "Conversation"
    }

    fn fold(&mut self, event: &Event, _: &mut Vec<Effect>) {
        self.earlier.last_seq = event.seq;
        if let EventKind::Aside { .. } | EventKind::Mail(MailEvent::MailToHuman { .. }) = event.kind
        {
            self.earlier.keep_unstored(event.kind.clone());
        }
        self.take_in(event);
        if let EventKind::StepStart { .. } = event.kind {
            self.drop_surplus();
        }
    }

    fn skip_to(&mut self, step: u64) {
        self.earlier.reach.from = step;
        self.transcript.entries.clear();
    }

    fn recall(&mut self, before: u64, events: &[Event], look: &Look) {
        self.put_back(before, events, look);
    }

    fn drawn(&mut self, effects: &mut Vec<Effect>) {
        self.ask_if_looking_back(effects);
    }

    fn vacancy(&self) -> Option<&'static str> {
        None
    }

    fn draw(
        &mut self,
        buffer: &mut Buffer,
        area: Rect,
        _: Showing,
        look: &Look,
    ) -> Option<Position> {
        let room = Room::of(area);
        if self.transcript.entries.is_empty() && self.transcript.queued.is_empty() {
            paint(buffer, area, &welcome::rows(room, look));
            return None;
        }
        self.reveal_match(room, look);
        paint(buffer, area, &self.scroll.window(&self.transcript, room, look));
        self.mark_matches(buffer, area, &look.theme);
        self.top = area.y;
        self.has_news &= self.scroll.has_more;
        None
    }
}

impl Controls for Conversation {
    /// A click unfolds one entry, or folds it again.
    fn point(&mut self, pointer: Pointer, _: Showing, _: &mut Vec<Effect>) {
        match pointer {
            Pointer::Wheel(_, movement) => {
                self.earlier.is_bound_for_start =
                    matches!(movement, Move::Start) && !self.is_whole();
                self.scroll.go(movement);
            }
            Pointer::Click(at) => {
                let row = usize::from(at.y.saturating_sub(self.top));
                if let Some(&Place { section, .. }) = self.scroll.shown.get(row) {
                    if !self.transcript.opened.remove(&section) {
                        self.transcript.opened.insert(section);
                    }
                    self.scroll.hold();
                }
            }
            Pointer::DoubleClick(_) => {}
        }
    }
}

impl Transcript {
    fn look_of(&self, section: usize, look: &Look) -> Look {
        Look { unfolded: look.unfolded || self.opened.contains(&section), ..*look }
    }

    fn queued_row(&self, text: &String, width: usize, look: &Look) -> Row {
        let is_later = self.follow_ups.contains(text);
        let state = if is_later { "queued: next turn" } else { "queued: next step" };
        let text = Span::styled(format!("❯ {}", one_line(text, width)), look.theme.muted);
        spread(&[text], &[Span::styled(state, look.theme.muted)], width)
    }
}

impl Content for Transcript {
    fn sections(&self) -> usize {
        self.entries.len() + 1
    }

    fn parts(&self, section: usize, look: &Look) -> usize {
        let entry = self.entries.get(section);
        entry.map_or(self.queued.len(), |entry| entry.parts(&self.look_of(section, look)))
    }

    fn rows(&self, Place { section, part }: Place, width: usize, look: &Look) -> Vec<Row> {
        let entry = self.entries.get(section);
        let mut rows = match entry {
            Some(entry) => entry.rows(part, width, &self.look_of(section, look)),
            None => vec![self.queued_row(&self.queued[part], width, look)],
        };
        let joins = |before: usize| {
            entry.is_some_and(|it| it.joins(&self.entries[before], &self.look_of(before, look)))
        };
        if part == 0 && section > 0 && !joins(section - 1) {
            rows.insert(0, Row::default());
        }
        rows
    }
}
