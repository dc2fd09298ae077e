//! The list of threads: whose they are, what was searched for, and which is selected.

use std::collections::HashSet;
use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::threads::Threads;
use super::{age, names};
use crate::capability::network::HUMAN;
use crate::frontend::tui::panes::Showing;
use crate::frontend::tui::panes::parts::{column, words};
use crate::frontend::tui::text::{Row, cells, spread};
use crate::frontend::tui::theme::{Look, Theme};
use crate::frontend::tui::widgets::{List, Move, paint};
use crate::protocol::Letter;
use crate::protocol::text::one_line;

/// From here up a row also has the start of the body.
const ROOMY_COLUMNS: usize = 64;

#[derive(Default)]
pub struct Listing {
    /// `None` is the whole network.
    pub agent: Option<String>,
    /// The ids of the letters that the search found.
    pub found: Option<HashSet<String>>,
    /// `None` once the mail, the agent or the search has changed.
    listed: Option<Vec<usize>>,
    list: List,
    /// The selection stays on this thread as mail arrives. Without one it is on the latest.
    pub picked: Option<usize>,
}

impl Listing {
    pub fn outdate(&mut self) {
        self.listed = None;
    }

    pub fn start_over(&mut self) {
        (self.listed, self.picked, self.list.at) = (None, None, 0);
    }

    /// Whose unread marks show.
    pub fn reader(&self) -> &str {
        self.agent.as_deref().unwrap_or(HUMAN)
    }

    pub fn count(&mut self, threads: &Threads) -> usize {
        self.listed(threads).len()
    }

    /// Also keeps the selection there from now on.
    pub fn selected(&mut self, threads: &Threads) -> Option<usize> {
        self.listed(threads);
        self.picked = self.listed.as_ref()?.get(self.list.at).copied();
        self.picked
    }

    pub fn go(&mut self, movement: Move, threads: &Threads) {
        let count = self.count(threads);
        self.list.go(movement, count);
        self.selected(threads);
    }

    pub fn click(&mut self, pointer: Position, threads: &Threads) -> bool {
        let count = self.count(threads);
        self.list.click(pointer, count) && self.selected(threads).is_some()
    }

    pub fn draw(
        &mut self,
        buffer: &mut Buffer,
        area: Rect,
        threads: &Threads,
        showing: Showing,
        look: &Look,
    ) {
        let (count, width) = (self.count(threads), usize::from(area.width));
        let is_marked = showing.has_keys || showing.is_zoomed;
        if is_marked {
            self.selected(threads);
        } else {
            (self.picked, self.list.at) = (None, 0);
        }
        let range = self.list.window(area, count);
        let shown = self.listed.iter().flat_map(|listed| &listed[range.clone()]);
        let shown: Vec<_> = shown.map(|thread| threads.get(*thread)).collect();
        let widest = shown.iter().filter_map(|it| Some(cells(&parties(it.last()?, &look.theme))));
        let parties_width = widest.max().unwrap_or(0).min((width * 2 / 5).max(12));
        let rows = shown.iter().filter_map(|thread| self.row(thread, parties_width, width, look));
        paint(buffer, area, &rows.collect::<Vec<_>>());
        if count == 0 {
            let text = match (&self.found, &self.agent) {
                _ if !threads.are_loaded => "Reading the mail",
                (Some(_), _) => "Nothing matches.",
                (None, Some(_)) => "This agent has no mail.",
                (None, None) => "No mail yet. What agents write shows here. Press c to write.",
            };
            paint(buffer, area, &words(text, look.theme.muted, width));
        } else if is_marked {
            self.list.mark(buffer, &look.theme);
        }
    }

    fn listed(&mut self, threads: &Threads) -> &[usize] {
        self.listed.get_or_insert_with(|| {
            let listed = threads.list(self.agent.as_deref(), self.found.as_ref());
            let picked = listed.iter().position(|thread| Some(*thread) == self.picked);
            self.list.at = picked.unwrap_or(self.list.at.min(listed.len().saturating_sub(1)));
            listed
        })
    }

    fn row(
        &self,
        thread: &[Arc<Letter>],
        parties_width: usize,
        width: usize,
        look: &Look,
    ) -> Option<Row> {
        let (theme, last) = (&look.theme, thread.last()?);
        let is_unread = thread.iter().any(|letter| letter.is_unread_by(self.reader()));
        let mark = if thread.iter().any(|letter| !letter.held_for.is_empty()) {
            Span::styled("⊘ ", theme.warning)
        } else if is_unread {
            Span::styled("● ", theme.accent)
        } else if self.agent.is_none() && !last.unread_by.is_empty() {
            Span::styled("○ ", theme.muted)
        } else {
            "  ".into()
        };
        let mut left = vec![mark];
        left.extend(column(&parties(last, theme), parties_width));
        let [topic, start] = [last.topic(), &last.body].map(|text| one_line(text, width));
        let start = start.replace("**", "").replace('`', "");
        let style = if is_unread { theme.strong } else { Style::new() };
        let has_both = width >= ROOMY_COLUMNS && !topic.is_empty();
        left.push(Span::styled(
            format!("  {}", if topic.is_empty() { &start } else { &topic }),
            style,
        ));
        left.extend(has_both.then(|| Span::styled(format!("  {start}"), theme.muted)));
        let count = if thread.len() > 1 { format!("({}) ", thread.len()) } else { String::new() };
        let right = Span::styled(format!("{count}{:>3}", age(last.at, look)), theme.muted);
        Some(spread(&left, &[right], width))
    }
}

fn parties(letter: &Letter, theme: &Theme) -> Vec<Span<'static>> {
    let first = letter.recipients().next().unwrap_or_default();
    let more = Some(letter.recipients().count()).filter(|count| *count > 1);
    vec![
        names([&letter.from]).into(),
        Span::styled(" › ", theme.muted),
        names([first]).into(),
        Span::styled(more.map(|count| format!(" +{}", count - 1)).unwrap_or_default(), theme.muted),
    ]
}
