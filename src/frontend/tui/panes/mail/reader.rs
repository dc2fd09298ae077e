//! The letters of one thread. A body is parsed when it first comes into view.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::threads::Threads;
use super::{age, names};
use crate::capability::network::HUMAN;
use crate::frontend::tui::panes::parts::{paint_bottom, paint_top};
use crate::frontend::tui::text::highlight::{Coloured, Job};
use crate::frontend::tui::text::{Document, Row, decoration, fit, hang, spread};
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Content, Place, Room, Scroll, paint};
use crate::protocol::Letter;
use crate::protocol::text::{counted, one_line};

const GUTTER: usize = 2;

#[derive(Default)]
pub struct Reader {
    /// The number of the thread that `scroll` and `bodies` are about.
    thread: Option<usize>,
    pub scroll: Scroll,
    /// Where it was in the last frame.
    pub area: Rect,
    /// By the id of the letter.
    bodies: RefCell<HashMap<String, Document>>,
}

impl Reader {
    /// A thread opens at the first letter that `reader` has not read, or else at the last.
    pub fn open(&mut self, number: usize, letters: &[Arc<Letter>], reader: &str) {
        if self.thread != Some(number) {
            *self = Self { thread: Some(number), scroll: Scroll::from_start(), ..Self::default() };
            let unread = letters.iter().position(|letter| letter.is_unread_by(reader));
            let section = unread.unwrap_or(letters.len().saturating_sub(1));
            self.scroll.show(Place { section, part: 0 }, 0);
        }
    }

    /// The places of the letters that were in the last frame.
    pub fn in_view(&self) -> impl Iterator<Item = usize> {
        self.scroll.shown.chunk_by(|a, b| a.section == b.section).map(|parts| parts[0].section)
    }

    pub fn code_to_colour(&self, threads: &Threads) -> Vec<Job> {
        let letters = self.thread.map_or(&[][..], |thread| threads.get(thread));
        let (bodies, mut jobs) = (self.bodies.borrow(), Vec::new());
        for Place { section, part } in &self.scroll.shown {
            let body = letters.get(*section).and_then(|letter| bodies.get(&letter.id));
            let job = body.zip(part.checked_sub(1)).and_then(|(it, at)| it.job(at, jobs.last()));
            jobs.extend(job);
        }
        jobs
    }

    pub fn take_colours(&mut self, block: &mut Coloured) {
        self.bodies.get_mut().values_mut().for_each(|body| body.colour(block));
    }

    pub fn draw(
        &mut self,
        buffer: &mut Buffer,
        mut area: Rect,
        letters: &[Arc<Letter>],
        look: &Look,
    ) {
        let (theme, width) = (&look.theme, usize::from(area.width));
        self.area = area;
        let topic = letters.first().map(|first| one_line(first.topic(), 300));
        let topic = topic.filter(|topic| !topic.is_empty()).unwrap_or("No subject".into());
        let count = Span::styled(counted(letters.len(), "letter"), theme.muted);
        let mut head = vec![spread(&[Span::styled(topic, theme.heading)], &[count], width)];
        head.extend((area.height > 12).then(Row::default));
        paint_top(buffer, &mut area, &head);

        let content = Letters { letters, bodies: &self.bodies };
        let rows = self.scroll.window(&content, Room::of(area).less(1), look);
        paint(buffer, area, &rows);
        let more = match (self.scroll.has_more, self.scroll.is_at_start()) {
            (true, _) => Span::styled("↓ more below (PgDn)", theme.selected),
            (false, false) => Span::styled("↑ more above (PgUp)", theme.muted),
            (false, true) => return,
        };
        paint_bottom(buffer, &mut area, &[more.into()]);
    }
}

/// Each letter is its head, the pieces of its body, and its foot.
struct Letters<'a> {
    letters: &'a [Arc<Letter>],
    bodies: &'a RefCell<HashMap<String, Document>>,
}

impl Letters<'_> {
    fn with_body<T>(&self, letter: &Letter, read: impl FnOnce(&Document) -> T) -> T {
        let parse = || Document::of_markdown(&letter.body);
        read(self.bodies.borrow_mut().entry(letter.id.clone()).or_insert_with(parse))
    }
}

impl Content for Letters<'_> {
    fn sections(&self) -> usize {
        self.letters.len()
    }

    fn parts(&self, section: usize, _: &Look) -> usize {
        2 + self.with_body(&self.letters[section], Document::pieces)
    }

    fn rows(&self, Place { section, part }: Place, width: usize, look: &Look) -> Vec<Row> {
        let (letter, theme) = (&self.letters[section], &look.theme);
        let (inner, is_foot) =
            (width.saturating_sub(GUTTER), part + 1 == self.parts(section, look));
        let mut rows = match part {
            0 => head(letter, inner, look),
            _ if is_foot => foot(letter, inner, look),
            _ => self.with_body(letter, |body| body.rows(part - 1, inner, theme)),
        };
        // The bar keeps a body from passing for the head of another letter.
        let bar = match (part, letter.from == HUMAN) {
            (0, _) => ("▸ ", theme.accent),
            (_, true) => ("│ ", theme.accent),
            (_, false) => ("│ ", theme.border),
        };
        let bar = Span::styled(bar.0, decoration(bar.1));
        rows.iter_mut().for_each(|row| row.spans.insert(0, bar.clone()));
        rows.extend((is_foot && section + 1 < self.letters.len()).then(Row::default));
        rows
    }
}

fn head(letter: &Letter, width: usize, look: &Look) -> Vec<Row> {
    let theme = &look.theme;
    let mut spans = vec![Span::styled(names([&letter.from]), theme.strong)];
    for (label, list) in [(" › ", &letter.to), ("  cc ", &letter.cc), ("  bcc ", &letter.bcc)] {
        if !list.is_empty() {
            spans.extend([Span::styled(label, theme.muted), names(list).into()]);
        }
    }
    let age = age(letter.at, look);
    let mut rows = hang(Span::default(), &spans, width.saturating_sub(age.len() + 1)).into_iter();
    let first =
        spread(&rows.next().unwrap_or_default().spans, &[Span::styled(age, theme.muted)], width);
    std::iter::once(first).chain(rows).collect()
}

fn foot(letter: &Letter, width: usize, look: &Look) -> Vec<Row> {
    let theme = &look.theme;
    let attached = letter.attachments.iter().map(|path| {
        let path = one_line(&path.to_string_lossy(), 400);
        hang(Span::styled("attached ", theme.muted), &[Span::styled(path, theme.link)], width)
    });
    let mut rows: Vec<_> = attached.flatten().collect();
    if !letter.held_for.is_empty() {
        let who = names(&letter.held_for);
        let text = format!("Did not wake {who}: too many letters with no human. Press w to wake.");
        rows.extend(hang(Span::styled("⊘ ", theme.warning), &[text.into()], width));
    }
    let unread = names(letter.unread_by.iter().filter(|name| *name != HUMAN));
    if !unread.is_empty() {
        rows.push(fit(&[Span::styled(format!("○ not read by {unread}"), theme.muted)], width));
    }
    rows
}
