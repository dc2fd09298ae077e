//! The Trace pane: each request to the model and each call, on the timeline of its turn.

mod detail;
mod timeline;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use self::timeline::{Kind, Timeline};
use super::{Controls, Pane, Pointer, Showing};
use crate::frontend::tui::app::Effect;
use crate::frontend::tui::keys;
use crate::frontend::tui::text::{Break, wrap};
use crate::frontend::tui::theme::{Look, Theme};
use crate::frontend::tui::widgets::{
    Field, Hints, List, Move, Pager, Room, list_and_detail, movement, paint,
};
use crate::protocol::text::counted;
use crate::protocol::{Command, Event, EventKind};

const NAME: &str = "Trace";
const EMPTY: &str = "Requests to the model and tool calls show here, with their time and tokens.";

#[derive(Default)]
pub struct Trace {
    timeline: Timeline,
    list: List,
    /// The user has moved off the newest step, so the selection stays.
    is_held: bool,
    filter: Field,
    /// The steps that pass, while there is a filter.
    passing: Option<Vec<usize>>,
    mode: Mode,
    detail: Option<Detail>,
    /// In the last frame it was zoomed, or off the newest step.
    is_looking_back: bool,
}

#[derive(Default, PartialEq)]
enum Mode {
    #[default]
    Browsing,
    Filtering,
    /// The detail has the whole pane.
    Reading,
    /// The body is `None` until it has come.
    Request {
        seq: u64,
        body: Option<String>,
        is_exact: bool,
    },
}

/// The pager on show, and what it was made from.
struct Detail {
    step: usize,
    theme: Theme,
    is_stale: bool,
    pager: Pager,
}

impl Trace {
    fn count(&self) -> usize {
        self.passing.as_ref().map_or(self.timeline.steps.len(), Vec::len)
    }

    fn step_at(&self, row: usize) -> Option<usize> {
        let all = || (row < self.timeline.steps.len()).then_some(row);
        self.passing.as_ref().map_or_else(all, |passing| passing.get(row).copied())
    }

    fn apply_filter(&mut self) {
        let words = self.filter.text().to_lowercase();
        let steps = &self.timeline.steps;
        let passes = |at: &usize| words.split_whitespace().all(|word| steps[*at].has(word));
        self.passing =
            (!words.trim().is_empty()).then(|| (0..steps.len()).filter(passes).collect());
        self.follow();
    }

    fn follow(&mut self) {
        if !self.is_held && matches!(self.mode, Mode::Browsing | Mode::Filtering) {
            self.list.go(Move::End, self.count());
        }
    }

    fn moved(&mut self) {
        self.is_held = self.list.at + 1 < self.count();
    }

    fn set_mode(&mut self, mode: Mode) {
        (self.mode, self.detail) = (mode, None);
    }

    fn read(&mut self, effects: &mut Vec<Effect>) {
        match self.step_at(self.list.at).map(|at| &self.timeline.steps[at].kind) {
            Some(&Kind::Request { seq, .. }) => {
                effects.push(Effect::Send(Command::ShowRequest { step: seq }));
                self.set_mode(Mode::Request { seq, body: None, is_exact: false });
            }
            Some(_) => self.set_mode(Mode::Reading),
            None => {}
        }
    }

    fn copy(&self) -> Option<Effect> {
        let text = match (&self.mode, &self.timeline.steps[self.step_at(self.list.at)?].kind) {
            (Mode::Request { body, .. }, _) => body.as_ref()?,
            (_, Kind::Call(call)) => &call.output,
            _ => return None,
        };
        Some(Effect::Copy(text.clone()))
    }

    fn scroll_detail(&mut self, movement: Move) {
        self.detail.iter_mut().for_each(|detail| detail.pager.scroll.go(movement));
    }

    fn draw_list(&mut self, buffer: &mut Buffer, area: Rect, is_marked: bool, look: &Look) {
        let steps = self.list.window(area, self.count()).filter_map(|row| self.step_at(row));
        let rows: Vec<_> = steps.map(|at| self.timeline.row(at, area.width.into(), look)).collect();
        paint(buffer, area, &rows);
        if rows.is_empty() {
            paint(buffer, area, &[Span::styled("No step matches", look.theme.muted).into()]);
        } else if is_marked {
            self.list.mark(buffer, &look.theme);
        }
    }

    fn draw_detail(&mut self, buffer: &mut Buffer, area: Rect, look: &Look) {
        let (theme, Some(step)) = (look.theme, self.step_at(self.list.at)) else { return };
        let is_current = |it: &Detail| !it.is_stale && (it.step, it.theme) == (step, theme);
        if !self.detail.as_ref().is_some_and(is_current) {
            let mut pager = match &self.mode {
                Mode::Request { body: Some(body), is_exact, .. } => {
                    detail::request(body, *is_exact, &theme)
                }
                Mode::Request { body: None, .. } => {
                    let waiting = Span::styled("Putting the request together", theme.muted);
                    return paint(buffer, area, &[waiting.into()]);
                }
                _ => detail::of(&self.timeline.steps, step, look),
            };
            if let Some(before) = self.detail.take().filter(|before| before.step == step) {
                pager.scroll = before.pager.scroll;
            }
            self.detail = Some(Detail { step, theme, is_stale: false, pager });
        }
        if let Some(Detail { pager, .. }) = &mut self.detail {
            paint(buffer, area, &pager.rows(Room::of(area), look));
        }
    }
}

impl Pane for Trace {
    fn name(&self) -> &'static str {
        NAME
    }

    fn summary(&self, look: &Look) -> Vec<Span<'static>> {
        let Timeline { calls, failed, .. } = self.timeline;
        let calls = (calls > 0).then(|| Span::styled(counted(calls, "call"), look.theme.muted));
        let failed =
            (failed > 0).then(|| Span::styled(format!("  {failed} failed"), look.theme.error));
        calls.into_iter().chain(failed).collect()
    }

    fn fold(&mut self, event: &Event, _: &mut Vec<Effect>) {
        if let EventKind::Request { step, body: sent } = &event.kind
            && let Mode::Request { seq, body, .. } = &mut self.mode
            && seq == step
        {
            *body = Some(sent.clone());
            if sent.is_empty() {
                self.set_mode(Mode::Browsing);
            }
        }
        if self.timeline.fold(event) {
            let is_fixed = matches!(self.mode, Mode::Request { .. });
            self.detail.iter_mut().for_each(|detail| detail.is_stale |= !is_fixed);
            if !self.is_looking_back && self.timeline.drop_surplus() {
                self.is_held = false;
                self.set_mode(Mode::Browsing);
            }
            self.apply_filter();
        }
    }

    fn skip_to(&mut self, step: u64) {
        self.timeline.reach.from = step;
    }

    fn recall(&mut self, before: u64, events: &[Event], _: &Look) {
        if before != self.timeline.reach.from {
            return;
        }
        let selected = self.step_at(self.list.at);
        let added = self.timeline.put_back(events);
        self.detail = None;
        self.apply_filter();
        if self.is_held || !matches!(self.mode, Mode::Browsing | Mode::Filtering) {
            // From the top, the user was on the way to the very first step.
            let step = selected.filter(|step| *step > 0).map_or(0, |step| step + added);
            let row = self.passing.as_ref().map(|it| it.partition_point(|at| *at < step));
            self.list.at = row.unwrap_or(step);
        }
    }

    fn drawn(&mut self, effects: &mut Vec<Effect>) {
        self.timeline.reach.want_all(self.is_looking_back, NAME, effects);
    }

    fn out_of_sight(&mut self) {
        self.is_looking_back = false;
    }

    fn vacancy(&self) -> Option<&'static str> {
        self.timeline.steps.is_empty().then_some("Each step shows here, timed")
    }

    fn draw(
        &mut self,
        buffer: &mut Buffer,
        mut area: Rect,
        showing: Showing,
        look: &Look,
    ) -> Option<Position> {
        if self.timeline.steps.is_empty() {
            let text = [Span::styled(EMPTY, look.theme.muted)];
            paint(buffer, area, &wrap(&text, area.width.into(), Break::Words));
            return None;
        }
        if !showing.is_zoomed && (self.mode != Mode::Browsing || self.passing.is_some()) {
            self.filter = Field::default();
            self.set_mode(Mode::Browsing);
            self.apply_filter();
        }
        self.is_looking_back = showing.is_zoomed || self.is_held;
        let mut caret = None;
        if matches!(self.mode, Mode::Reading | Mode::Request { .. }) {
            self.draw_detail(buffer, area, look);
        } else if showing.is_zoomed {
            if self.mode == Mode::Filtering || self.passing.is_some() {
                caret = self.filter.draw(buffer, area, Span::styled("Filter: ", look.theme.accent));
                area = Rect { y: area.y + 1, height: area.height - 1, ..area };
            }
            let [list, detail] = list_and_detail(buffer, area, 50, &look.theme);
            self.draw_list(buffer, list, true, look);
            self.draw_detail(buffer, detail, look);
        } else {
            self.draw_list(buffer, area, showing.has_keys, look);
        }
        caret.filter(|_| self.mode == Mode::Filtering)
    }
}

impl Controls for Trace {
    fn key(&mut self, key: KeyEvent, showing: Showing, effects: &mut Vec<Effect>) -> bool {
        let (letter, is_filter_key) = (keys::typed(key), keys::name(key) == "Ctrl+F");
        match (&mut self.mode, key.code) {
            (Mode::Filtering, KeyCode::Enter) => self.mode = Mode::Browsing,
            (Mode::Filtering | Mode::Browsing, KeyCode::Esc) => {
                let had_filter =
                    std::mem::take(&mut self.mode) == Mode::Filtering || self.passing.is_some();
                let selected = self.step_at(self.list.at);
                (self.filter, self.passing) = Default::default();
                self.list.at = selected.unwrap_or(self.count().saturating_sub(1));
                return had_filter;
            }
            (Mode::Filtering, code) if !matches!(code, KeyCode::Up | KeyCode::Down) => {
                self.filter.key(key);
                self.is_held = false;
                self.apply_filter();
            }
            (Mode::Reading | Mode::Request { .. }, KeyCode::Esc | KeyCode::Enter) => {
                self.set_mode(Mode::Browsing);
                self.moved();
            }
            (Mode::Request { is_exact, .. }, _) if letter == Some('e') => {
                *is_exact ^= true;
                self.detail = None;
            }
            _ if letter == Some('y') => effects.extend(self.copy()),
            (Mode::Reading | Mode::Request { .. }, _) => {
                let page = (letter == Some(' ')).then_some(Move::Pages(1));
                return movement(key).or(page).map(|it| self.scroll_detail(it)).is_some();
            }
            (_, KeyCode::Enter) if showing.is_zoomed => self.read(effects),
            _ if letter == Some('f') || is_filter_key => {
                self.mode = Mode::Filtering;
                effects.push(Effect::Zoom(self.name()));
            }
            _ if letter == Some('J') => self.scroll_detail(Move::Rows(3)),
            _ if letter == Some('K') => self.scroll_detail(Move::Rows(-3)),
            (_, KeyCode::PageUp | KeyCode::PageDown)
                if showing.is_zoomed
                    && self.detail.as_ref().is_some_and(|it| it.pager.overflows()) =>
            {
                self.scroll_detail(Move::Pages(if key.code == KeyCode::PageUp { -1 } else { 1 }));
            }
            _ => {
                let Some(movement) = movement(key) else { return false };
                self.list.go(movement, self.count());
                self.moved();
            }
        }
        true
    }

    fn takes_text(&self) -> bool {
        self.mode == Mode::Filtering
    }

    fn paste(&mut self, text: &str) -> bool {
        if self.mode == Mode::Filtering {
            self.filter.paste(text);
            self.apply_filter();
        }
        self.mode == Mode::Filtering
    }

    fn point(&mut self, pointer: Pointer, showing: Showing, effects: &mut Vec<Effect>) {
        let is_listing = matches!(self.mode, Mode::Browsing | Mode::Filtering);
        match pointer {
            Pointer::Wheel(at, movement) if is_listing && self.list.area.contains(at) => {
                self.list.scroll(movement, self.count());
            }
            Pointer::Wheel(_, movement) => self.scroll_detail(movement),
            Pointer::Click(at) if is_listing => _ = self.list.click(at, self.count()),
            Pointer::DoubleClick(_) if !showing.is_zoomed => {
                effects.push(Effect::Zoom(self.name()))
            }
            Pointer::DoubleClick(at) if is_listing && self.list.area.contains(at) => {
                self.read(effects)
            }
            _ => {}
        }
        self.moved();
    }

    fn hints(&self, showing: Showing) -> Hints {
        match self.mode {
            Mode::Filtering => vec![("Enter", "keep the filter"), ("Esc", "clear")],
            Mode::Reading => vec![("↑↓", "scroll"), ("y", "copy the output")],
            Mode::Request { is_exact, .. } => {
                vec![
                    ("e", if is_exact { "lay out" } else { "exact bytes" }),
                    ("y", "copy"),
                    ("↑↓", "scroll"),
                ]
            }
            Mode::Browsing if showing.is_zoomed => vec![
                ("Enter", "open"),
                ("f", "filter"),
                ("↑↓", "select"),
                ("J/K", "scroll the detail"),
                ("y", "copy the output"),
            ],
            Mode::Browsing => vec![("↑↓", "select"), ("f", "filter")],
        }
    }
}
