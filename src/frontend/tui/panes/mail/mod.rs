//! The Mail pane: the network's threads, and zoomed also their letters, search and writing.
//!
//! Only the human's own copies are ever marked read, and only once they have been on the screen.

mod compose;
mod input;
mod listing;
mod reader;
mod threads;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use self::compose::Draft;
use self::listing::Listing;
use self::reader::Reader;
use self::threads::Threads;
use super::parts::{paint_find, paint_top};
use super::{Pane, Showing};
use crate::capability::network::HUMAN;
use crate::frontend::tui::app::Effect;
use crate::frontend::tui::text::figures::ago;
use crate::frontend::tui::text::highlight::{Coloured, Job};
use crate::frontend::tui::text::{Row, spread};
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Field, Menu, Room, list_and_detail, paint};
use crate::protocol::text::{counted, one_line};
use crate::protocol::{Command, Event, EventKind, Letter, MailCommand, MailEvent, NetworkEvent};

const NAME: &str = "Mail";
/// In place of counts, which are not known yet.
const LOADING: &str = "reading";
/// Between the drafts that are kept for the next run. It cannot be typed or pasted.
const DRAFT_END: &str = "\0";
const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;

#[derive(Default)]
enum Mode {
    #[default]
    Browsing,
    /// The thread has the whole pane.
    Reading,
    Searching,
    /// `None` stands for the whole network.
    PickingAgent(Box<Menu<Option<String>>>),
    Writing(Box<Draft>),
}

#[derive(Default)]
pub struct Mail {
    threads: Threads,
    listing: Listing,
    reader: Reader,
    mode: Mode,
    search: Field,
    /// The query or the mail has changed. The next frame asks again, so a burst costs one search.
    is_search_stale: bool,
    agents: BTreeSet<String>,
    /// Drafts that were left unsent.
    kept: Vec<Draft>,
    /// The thread whose letters were in the last frame.
    being_read: Option<usize>,
    /// Each letter is marked once, even if that fails.
    marked: HashSet<String>,
    /// When the latest letter was sent.
    latest: Option<i64>,
}

impl Mail {
    pub fn new() -> Self {
        Self::default()
    }

    fn add<'a>(&mut self, letters: impl IntoIterator<Item = &'a Arc<Letter>>) {
        for letter in letters {
            self.threads.put(letter);
            self.latest = self.latest.max(Some(letter.at));
        }
        self.listing.outdate();
    }

    fn hear(&mut self, event: &MailEvent, effects: &mut Vec<Effect>) {
        match event {
            MailEvent::MailLoading { letters } | MailEvent::MailLoaded { letters, .. } => {
                let picked =
                    self.listing.picked.and_then(|it| self.threads.get(it).last().cloned());
                (self.reader, self.latest) = Default::default();
                self.threads = Threads::with_room(letters.len());
                self.threads.are_loaded = matches!(event, MailEvent::MailLoaded { .. });
                self.add(letters);
                self.listing.start_over();
                self.listing.picked = picked.and_then(|it| self.threads.with_letter(&it.id));
                self.is_search_stale = true;
            }
            MailEvent::MailChanged { arrived, updated, removed, .. } => {
                removed.iter().for_each(|id| self.threads.remove(id));
                self.add(arrived.iter().chain(updated));
                self.is_search_stale |= !arrived.is_empty();
            }
            MailEvent::MailFound { query, ids } if query == self.search.text().trim() => {
                self.listing.found = Some(ids.iter().cloned().collect());
                self.listing.outdate();
            }
            MailEvent::MailSent { .. } => {
                self.kept.retain(|draft| !draft.is_sending);
                if matches!(&self.mode, Mode::Writing(draft) if draft.is_sending) {
                    (self.mode, self.reader) = Default::default();
                    self.listing.start_over();
                }
                effects.push(Effect::Hint("Sent".into()));
            }
            MailEvent::MailFailed { reason } => match &mut self.mode {
                Mode::Writing(draft) if draft.is_sending => draft.fail(reason),
                _ => {
                    let sending = self.kept.iter_mut().filter(|draft| draft.is_sending);
                    sending.for_each(|draft| draft.fail(reason));
                    effects.push(Effect::Hint(reason.clone()));
                }
            },
            MailEvent::MailFound { .. } | MailEvent::MailToHuman { .. } => {}
        }
    }

    fn draw_browser(
        &mut self,
        buffer: &mut Buffer,
        mut area: Rect,
        showing: Showing,
        look: &Look,
    ) -> Option<Position> {
        let (theme, count) = (&look.theme, self.listing.count(&self.threads));
        let is_searching = matches!(self.mode, Mode::Searching);
        let mut caret = None;
        if is_searching || !self.search.text().is_empty() {
            caret = paint_find(buffer, &mut area, &self.search, theme);
        }
        if !showing.is_zoomed {
            self.listing.draw(buffer, area, &self.threads, showing, look);
            return None;
        }
        let selected = self.listing.selected(&self.threads);
        if !matches!(self.mode, Mode::Reading) || selected.is_none() {
            let snug = (count + 1).saturating_mul(100).div_ceil(area.height.max(1).into());
            let percent = if area.width >= 110 { 45 } else { snug.min(40) as u16 };
            let [mut list, detail] = match selected {
                Some(_) => list_and_detail(buffer, area, percent, theme),
                None => [area, Rect::ZERO],
            };
            let whose =
                self.listing.agent.as_ref().map_or("Whole network".into(), |it| names([it]));
            let whose = [Span::styled(whose, theme.heading), Span::styled("  (a)", theme.muted)];
            let count = if self.is_loading() { LOADING.into() } else { counted(count, "thread") };
            let count = Span::styled(count, theme.muted);
            let mut head = vec![spread(&whose, &[count], list.width.into())];
            head.extend((area.width >= 110 && area.height > 12).then(Row::default));
            paint_top(buffer, &mut list, &head);
            self.listing.draw(buffer, list, &self.threads, showing, look);
            area = detail;
        }
        if let Some(thread) = selected {
            self.reader.open(thread, self.threads.get(thread), self.listing.reader());
            self.reader.draw(buffer, area, self.threads.get(thread), look);
            self.being_read = selected.filter(|_| !is_searching);
        }
        caret.filter(|_| is_searching)
    }
}

impl Pane for Mail {
    fn name(&self) -> &'static str {
        NAME
    }

    fn summary(&self, look: &Look) -> Vec<Span<'static>> {
        let (Threads { unread, held, .. }, theme) = (&self.threads, &look.theme);
        let letters = self.threads.letters();
        if self.is_loading() && letters > 0 {
            return vec![Span::styled(LOADING, theme.muted)];
        }
        let parts = [
            self.listing.agent.as_ref().map(|agent| Span::raw(format!("of {}", names([agent])))),
            (*unread > 0).then(|| Span::styled(format!("{unread} unread"), theme.keyword)),
            (!self.kept.is_empty())
                .then(|| Span::styled(counted(self.kept.len(), "draft"), theme.accent)),
            (*held > 0).then(|| Span::styled(format!("{held} held"), theme.warning)),
            (*unread == 0 && letters > 0)
                .then(|| Span::styled(counted(letters, "letter"), theme.muted)),
        ];
        parts.into_iter().flatten().flat_map(|part| ["  ".into(), part]).skip(1).collect()
    }

    fn badge(&self, look: &Look) -> Option<Span<'static>> {
        match self.threads {
            Threads { are_loaded: false, .. } => None,
            Threads { held: held @ 1.., .. } => {
                Some(Span::styled(format!("⊘{held}"), look.theme.warning))
            }
            Threads { unread: 0, .. } => None,
            Threads { unread, .. } => Some(Span::styled(format!("●{unread}"), look.theme.keyword)),
        }
    }

    fn fold(&mut self, event: &Event, effects: &mut Vec<Effect>) {
        match &event.kind {
            EventKind::Mail(event) => self.hear(event, effects),
            EventKind::Network(NetworkEvent::Agents { agents }) => {
                self.agents = agents.iter().map(|agent| agent.name.clone()).collect();
            }
            _ => {}
        }
    }

    fn vacancy(&self) -> Option<&'static str> {
        let invitation =
            if self.kept.is_empty() { "/mail writes to an agent" } else { "/mail has your draft" };
        (self.threads.letters() == 0).then_some(invitation)
    }

    fn unsent(&self) -> Option<String> {
        let open = if let Mode::Writing(draft) = &self.mode { Some(&**draft) } else { None };
        let drafts = open.filter(|it| it.is_worth_keeping()).into_iter().chain(&self.kept);
        Some(drafts.map(|draft| draft.to_text() + DRAFT_END).collect())
    }

    fn recover(&mut self, unsent: &str) {
        self.kept.extend(unsent.split_terminator(DRAFT_END).map(Draft::from_text));
    }

    fn is_loading(&self) -> bool {
        !self.threads.are_loaded
    }

    fn wanted_rows(&self, _: usize) -> usize {
        self.threads.count() + usize::from(!self.search.text().is_empty())
    }

    fn draw(
        &mut self,
        buffer: &mut Buffer,
        mut area: Rect,
        showing: Showing,
        look: &Look,
    ) -> Option<Position> {
        self.reader.area = Rect::ZERO;
        if !showing.is_zoomed {
            self.leave_mode();
        }
        match &mut self.mode {
            Mode::Writing(draft) => {
                let Some(id) = &draft.answers else {
                    return draft.draw(buffer, area, &self.agents, &look.theme);
                };
                let thread = self.threads.with_letter(id).filter(|_| area.height > 14);
                if let Some(thread) = thread {
                    let [letters, form] = list_and_detail(buffer, area, 45, &look.theme);
                    self.reader.open(thread, self.threads.get(thread), HUMAN);
                    self.reader.draw(buffer, letters, self.threads.get(thread), look);
                    (area, self.being_read) = (form, Some(thread));
                }
                draft.draw(buffer, area, &self.agents, &look.theme)
            }
            Mode::PickingAgent(menu) => {
                let row = paint_top(buffer, &mut area, &[Row::default(), Row::default()]);
                paint(buffer, area, &menu.rows(Room::of(area), &look.theme));
                menu.filter.draw(buffer, row, Span::styled("Mail of: ", look.theme.accent))
            }
            _ => self.draw_browser(buffer, area, showing, look),
        }
    }

    fn drawn(&mut self, effects: &mut Vec<Effect>) {
        let query = self.search.text().trim();
        if std::mem::take(&mut self.is_search_stale) && !query.is_empty() {
            effects.push(send(MailCommand::SearchMail { query: query.into() }));
        }
        let Some(thread) = self.being_read.take() else { return };
        let shown = self.reader.in_view().filter_map(|at| self.threads.get(thread).get(at));
        let unread = shown.filter(|letter| letter.is_unread_by(HUMAN)).map(|it| it.id.clone());
        let ids: Vec<_> = unread.filter(|id| self.marked.insert(id.clone())).collect();
        effects.extend((!ids.is_empty()).then(|| send(MailCommand::MarkMailRead { ids })));
    }

    fn code_to_colour(&self) -> Vec<Job> {
        self.reader.code_to_colour(&self.threads)
    }

    fn take_colours(&mut self, block: &mut Coloured) {
        self.reader.take_colours(block);
    }

    fn changes_in(&self, _: Showing, look: &Look) -> Option<i64> {
        let step =
            if look.now.saturating_sub(self.latest?) <= HOUR + MINUTE { MINUTE } else { HOUR };
        Some(step - look.now.rem_euclid(step))
    }
}

fn send(command: MailCommand) -> Effect {
    Effect::Send(Command::Mail(command))
}

/// Ages move on together at each full minute, so that they cost no more than one frame in it.
fn age(at: i64, look: &Look) -> String {
    match (look.now - look.now.rem_euclid(MINUTE)).saturating_sub(at) {
        ..MINUTE => "now".into(),
        ms => ago(ms),
    }
}

fn names(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| one_line(name.as_ref(), 64)).collect();
    names.join(", ")
}
