//! The Goal pane: the plan, the budgets and the checks, and zoomed also the context, flags and diff.

mod overview;
mod pages;
mod plan;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use self::pages::Pages;
use self::plan::Plan;
use super::parts::{is_plain, paint_bottom, paint_top, words};
use super::{Controls, Pane, Pointer, Showing};
use crate::frontend::tui::app::Effect;
use crate::frontend::tui::text::Row;
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Hints, list_and_detail};
use crate::protocol::{Agenda, Command, Event, EventKind, GoalCommand, GoalEvent, GoalOutcome};

const NAME: &str = "Goal";
/// From here up the plan stays beside the other pages.
const BESIDE_COLUMNS: u16 = 110;
const INVITATION: &str = "No goal yet. /goal TEXT has the agent work until the project's tests \
    pass, or a command that you name with --check.";

pub struct Goal {
    agenda: Agenda,
    plan: Plan,
    pages: Pages,
}

impl Goal {
    pub fn new() -> Self {
        Self { agenda: Agenda::default(), plan: Plan::default(), pages: Pages::new() }
    }

    fn shows_plan(&self, showing: Showing) -> bool {
        !(showing.is_zoomed && self.agenda.goal.is_some() && self.pages.hides_plan())
    }

    fn is_running(&self) -> bool {
        self.agenda.goal.as_ref().is_some_and(|goal| goal.running)
    }

    fn can_resume(&self) -> bool {
        self.agenda.goal.as_ref().is_some_and(|goal| {
            let outcome = goal.report.as_ref().map(|report| report.outcome);
            !goal.running && outcome != Some(GoalOutcome::Verified)
        })
    }

    /// The goal's text above the items, and how it stands below. The items give way last.
    fn draw_around_plan(&self, buffer: &mut Buffer, area: &mut Rect, look: &Look) {
        let Some(goal) = &self.agenda.goal else { return };
        let items = self.plan.rows(&self.agenda.items);
        let mut standing = overview::standing(goal, area.width.into(), &look.theme);
        if usize::from(area.height) > items + standing.len() {
            let title = overview::title(goal, area.width.into(), &look.theme);
            paint_top(buffer, area, &[title]);
        }
        let spare = usize::from(area.height).saturating_sub(items.min(3));
        standing.truncate(spare.max(usize::from(area.height > 1)));
        area.height = area.height.min(u16::try_from(items + standing.len()).unwrap_or(u16::MAX));
        paint_bottom(buffer, area, &standing);
    }

    /// Gives the room for the plan, unless another page has all of it.
    fn draw_pages(&mut self, buffer: &mut Buffer, mut area: Rect, look: &Look) -> Option<Rect> {
        let (Some(goal), theme) = (&self.agenda.goal, &look.theme) else { return Some(area) };
        if area.width >= BESIDE_COLUMNS {
            let percent = if area.width > 180 { 33 } else { 42 };
            let [left, mut right] = list_and_detail(buffer, area, percent, theme);
            self.pages.draw_tabs(buffer, &mut right, goal, true, theme);
            self.pages.draw(buffer, right, goal, look);
            area = left;
        } else {
            self.pages.draw_tabs(buffer, &mut area, goal, false, theme);
            if self.pages.hides_plan() {
                self.pages.draw(buffer, area, goal, look);
                return None;
            }
        }
        let mut head = overview::in_full(goal, area, look);
        let items = self.plan.rows(&self.agenda.items).clamp(1, 4);
        head.truncate(usize::from(area.height).saturating_sub(items));
        paint_top(buffer, &mut area, &head);
        Some(area)
    }
}

impl Pane for Goal {
    fn name(&self) -> &'static str {
        NAME
    }

    fn summary(&self, look: &Look) -> Vec<Span<'static>> {
        overview::summary(&self.agenda, look)
    }

    fn badge(&self, look: &Look) -> Option<Span<'static>> {
        let (mark, style) = overview::state(self.agenda.goal.as_ref()?, &look.theme);
        Some(Span::styled(mark, style))
    }

    fn fold(&mut self, event: &Event, effects: &mut Vec<Effect>) {
        self.agenda.apply(event);
        self.pages.fold(&event.kind);
        if let EventKind::Goal(GoalEvent::GoalRefused { reason }) = &event.kind {
            effects.push(Effect::Hint(reason.clone()));
        }
    }

    fn vacancy(&self) -> Option<&'static str> {
        let is_empty = self.agenda.goal.is_none() && self.plan.rows(&self.agenda.items) == 0;
        is_empty.then_some("/goal TEXT sets one")
    }

    fn wanted_rows(&self, _: usize) -> usize {
        let about = self.agenda.goal.as_ref().map_or(0, |goal| 1 + overview::standing_rows(goal));
        about + self.plan.rows(&self.agenda.items)
    }

    fn draw(
        &mut self,
        buffer: &mut Buffer,
        mut area: Rect,
        showing: Showing,
        look: &Look,
    ) -> Option<Position> {
        if self.vacancy().is_some() {
            let rows: Vec<Row> = words(INVITATION, look.theme.muted, area.width.into());
            paint_top(buffer, &mut area, &rows);
            return None;
        }
        if showing.is_zoomed {
            area = self.draw_pages(buffer, area, look)?;
        } else {
            self.draw_around_plan(buffer, &mut area, look);
        }
        self.plan.draw(buffer, area, &self.agenda.items, showing, &look.theme)
    }

    fn zoomed(&mut self, _: &mut Vec<Effect>) {
        // The user may have changed files too.
        self.pages.outdate_diff();
    }

    fn drawn(&mut self, effects: &mut Vec<Effect>) {
        effects.extend(self.pages.wanted().map(send));
    }

    fn changes_in(&self, _: Showing, look: &Look) -> Option<i64> {
        let goal = self.agenda.goal.as_ref().filter(|goal| goal.running)?;
        Some(1000 - (goal.elapsed_ms(look.now) % 1000) as i64)
    }
}

impl Controls for Goal {
    fn key(&mut self, key: KeyEvent, showing: Showing, effects: &mut Vec<Effect>) -> bool {
        if self.plan.is_editing() {
            return self.plan.edit(key, effects);
        }
        if !is_plain(key) {
            return false;
        }
        let has_pages = showing.is_zoomed && self.agenda.goal.is_some();
        let is_paging = matches!(key.code, KeyCode::PageUp | KeyCode::PageDown);
        let is_for_plan =
            self.shows_plan(showing) && !(has_pages && is_paging && self.pages.is_shown());
        match key.code {
            KeyCode::Char('S') if self.is_running() => effects.push(send(GoalCommand::StopGoal)),
            KeyCode::Char('r') if self.can_resume() => effects.push(send(GoalCommand::ResumeGoal)),
            _ if is_for_plan && self.plan.key(key, &mut self.agenda.items, effects) => {}
            _ => return has_pages && self.pages.key(key),
        }
        true
    }

    fn takes_text(&self) -> bool {
        self.plan.is_editing()
    }

    fn paste(&mut self, text: &str) -> bool {
        self.plan.paste(text)
    }

    fn point(&mut self, pointer: Pointer, showing: Showing, _: &mut Vec<Effect>) {
        if !(showing.is_zoomed && self.pages.point(pointer)) && self.shows_plan(showing) {
            self.plan.point(pointer, &self.agenda.items);
        }
    }

    fn hints(&self, showing: Showing) -> Hints {
        if self.plan.is_editing() {
            return vec![("Enter", "save"), ("Esc", "cancel")];
        }
        let shows_plan = self.shows_plan(showing);
        let hints = [
            (showing.is_zoomed, ("←→", "page")),
            (self.can_resume(), ("r", "resume")),
            (shows_plan, ("a", "add")),
            (shows_plan, ("e", "edit")),
            (shows_plan, ("s", "skip")),
            (shows_plan, ("J/K", "move")),
            (self.is_running(), ("S", "stop")),
            (showing.is_zoomed, ("PgDn", "scroll")),
        ];
        hints.into_iter().filter(|(applies, _)| *applies).map(|(_, hint)| hint).collect()
    }
}

fn send(command: GoalCommand) -> Effect {
    Effect::Send(Command::Goal(command))
}
