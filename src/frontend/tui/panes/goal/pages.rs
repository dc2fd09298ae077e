//! The zoomed goal's pages. The diff is asked for only while it is on the screen.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::overview::milliseconds;
use crate::frontend::tui::dialogs::restore::list_changes;
use crate::frontend::tui::panes::Pointer;
use crate::frontend::tui::panes::parts::paint_top;
use crate::frontend::tui::text::figures::duration;
use crate::frontend::tui::text::{Document, Row, cells, fit};
use crate::frontend::tui::theme::{Look, Theme};
use crate::frontend::tui::widgets::{Pager, Room, movement, paint};
use crate::protocol::{CheckRun, EventKind, FileChange, FileDiff, Goal, GoalCommand, GoalEvent};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Page {
    Plan,
    Checks,
    Context,
    Flags,
    Diff,
}

const PAGES: [Page; 5] = [Page::Plan, Page::Checks, Page::Context, Page::Flags, Page::Diff];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Freshness {
    Current,
    Outdated,
    /// Files may change again before the answer comes.
    Asked {
        is_outdated: bool,
    },
}

type Changes = (Vec<FileChange>, Vec<FileDiff>);

pub struct Pages {
    page: Page,
    /// The plan has a place of its own, and so no tab.
    is_beside_plan: bool,
    tabs: Vec<(Page, Rect)>,
    pager: Pager,
    /// What `pager` was filled with. `None` once that is out of date.
    filled: Option<Theme>,
    /// Where the page was in the last frame, if it was.
    area: Option<Rect>,
    shows_diff: bool,
    diff: Option<Result<Changes, String>>,
    freshness: Freshness,
}

impl Pages {
    pub fn new() -> Self {
        Self {
            page: Page::Plan,
            is_beside_plan: false,
            tabs: Vec::new(),
            pager: Pager::new(),
            filled: None,
            area: None,
            shows_diff: false,
            diff: None,
            freshness: Freshness::Outdated,
        }
    }

    pub fn hides_plan(&self) -> bool {
        !self.is_beside_plan && self.page != Page::Plan
    }

    pub fn is_shown(&self) -> bool {
        self.area.is_some()
    }

    pub fn fold(&mut self, event: &EventKind) {
        let diff = match (event, self.freshness) {
            (EventKind::Goal(GoalEvent::GoalDiff { files, diffs }), _) => {
                Ok((files.clone(), diffs.clone()))
            }
            (EventKind::Goal(GoalEvent::GoalRefused { reason }), Freshness::Asked { .. }) => {
                Err(reason.clone())
            }
            (EventKind::Goal(step), _) => {
                self.diff.take_if(|_| matches!(step, GoalEvent::GoalStart { .. }));
                self.filled.take_if(|_| self.page != Page::Diff);
                return self.outdate_diff();
            }
            (EventKind::ToolResult { .. }, _) => return self.outdate_diff(),
            _ => return,
        };
        let is_outdated = self.freshness == Freshness::Asked { is_outdated: true };
        self.freshness = if is_outdated { Freshness::Outdated } else { Freshness::Current };
        (self.diff, self.filled) = (Some(diff), None);
    }

    pub fn outdate_diff(&mut self) {
        self.freshness = match self.freshness {
            Freshness::Asked { .. } => Freshness::Asked { is_outdated: true },
            _ => Freshness::Outdated,
        };
    }

    /// What the frame that was just drawn lacked.
    pub fn wanted(&mut self) -> Option<GoalCommand> {
        let asks = std::mem::take(&mut self.shows_diff) && self.freshness == Freshness::Outdated;
        asks.then(|| {
            self.freshness = Freshness::Asked { is_outdated: false };
            GoalCommand::DiffGoal
        })
    }

    pub fn key(&mut self, key: KeyEvent) -> bool {
        let pages = self.choices();
        let at = pages.iter().position(|page| *page == self.in_view()).unwrap_or(0);
        match (key.code, movement(key)) {
            (KeyCode::Right | KeyCode::Char('l'), _) => self.turn_to(pages[(at + 1) % pages.len()]),
            (KeyCode::Left | KeyCode::Char('h'), _) => {
                self.turn_to(pages[(at + pages.len() - 1) % pages.len()]);
            }
            (KeyCode::Char('d'), _) => self.turn_to(Page::Diff),
            (_, Some(movement)) => self.pager.scroll.go(movement),
            _ => return false,
        }
        true
    }

    /// Says whether the pointer was on a tab or on the page.
    pub fn point(&mut self, pointer: Pointer) -> bool {
        let is_on_page = |at: Position| self.area.is_some_and(|area| area.contains(at));
        match pointer {
            Pointer::Wheel(at, movement) if is_on_page(at) => self.pager.scroll.go(movement),
            Pointer::Wheel(..) => return false,
            Pointer::Click(at) | Pointer::DoubleClick(at) => {
                match self.tabs.iter().find(|(_, tab)| tab.contains(at)) {
                    Some(&(page, _)) => self.turn_to(page),
                    None => return is_on_page(at),
                }
            }
        }
        true
    }

    /// Takes the top of `area`.
    pub fn draw_tabs(
        &mut self,
        buffer: &mut Buffer,
        area: &mut Rect,
        goal: &Goal,
        is_beside_plan: bool,
        theme: &Theme,
    ) {
        (self.is_beside_plan, self.area) = (is_beside_plan, None);
        self.tabs.clear();
        let (mut names, mut rule) = (Vec::new(), Vec::new());
        for &page in self.choices() {
            let is_flagged = page == Page::Flags && !goal.flags.is_empty();
            let count = if is_flagged { format!(" {}", goal.flags.len()) } else { String::new() };
            let (style, line) = match page == self.in_view() {
                true => (theme.selected, ("━", theme.accent)),
                false => {
                    (if is_flagged { theme.warning } else { theme.muted }, ("─", theme.border))
                }
            };
            let name = Span::styled(format!("{page:?}{count}"), style);
            let tab = Rect::new(area.x + cells(&names) as u16, area.y, name.width() as u16, 2);
            self.tabs.push((page, tab));
            rule.push(Span::styled(line.0.repeat(name.width()), line.1));
            rule.push(Span::styled("──", theme.border));
            names.extend([name, "  ".into()]);
        }
        names.pop();
        rule.push(Span::styled("─".repeat(area.width.into()), theme.border));
        paint_top(buffer, area, &[fit(&names, area.width.into()), Row::from(rule)]);
    }

    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect, goal: &Goal, look: &Look) {
        let theme = &look.theme;
        if self.filled.replace(*theme) != Some(*theme) {
            let mut pager = Pager::new();
            match (self.page, &self.diff) {
                (Page::Plan | Page::Checks, _) => checks(&mut pager, goal, theme),
                (Page::Context, _) => context(&mut pager, goal, theme),
                (Page::Flags, _) => flags(&mut pager, goal, theme),
                (Page::Diff, None) => pager.text("Comparing files", theme.muted),
                (Page::Diff, Some(Err(reason))) => pager.text(reason.as_str(), theme.error),
                (Page::Diff, Some(Ok((files, diffs)))) => {
                    list_changes(&mut pager, files, &[], theme);
                    pager.diffs(diffs);
                }
            }
            pager.scroll = std::mem::take(&mut self.pager.scroll);
            self.pager = pager;
        }
        (self.area, self.shows_diff) = (Some(area), self.page == Page::Diff);
        paint(buffer, area, &self.pager.rows(Room::of(area), look));
    }

    fn choices(&self) -> &'static [Page] {
        &PAGES[usize::from(self.is_beside_plan)..]
    }

    fn in_view(&self) -> Page {
        if self.is_beside_plan && self.page == Page::Plan { Page::Checks } else { self.page }
    }

    fn turn_to(&mut self, page: Page) {
        (self.page, self.pager, self.filled) = (page, Pager::new(), None);
    }
}

fn checks(pager: &mut Pager, goal: &Goal, theme: &Theme) {
    for command in &goal.checks {
        pager.item(Span::styled("$ ", theme.muted), vec![command.clone().into()]);
    }
    match (goal.checks.is_empty(), goal.detected) {
        (true, _) => pager.text("This goal has no check. --check COMMAND gives one.", theme.muted),
        (false, true) => pager.text("  The project's own test command.", theme.muted),
        (false, false) => {}
    }
    pager.gap();
    for run in &goal.runs {
        let (mark, style) =
            if run.failed.is_some() { ("✗", theme.error) } else { ("✓", theme.ok) };
        let name = if run.round == 0 { "baseline".into() } else { format!("round {}", run.round) };
        let went_back = if goal.retreated_to == Some(run.round) { "  went back here" } else { "" };
        let note = format!("  {}{went_back}", duration(milliseconds(run.elapsed_ms)));
        let spans = vec![result(run).into(), Span::styled(note, theme.muted)];
        pager.item(Span::styled(format!("{mark} {name:10}"), style), spans);
    }
    if let Some(run) = goal.runs.last().filter(|run| !run.output.trim().is_empty()) {
        pager.gap();
        pager.text("Latest output", theme.heading);
        pager.document(Document::plain(&run.output));
    }
}

fn result(run: &CheckRun) -> String {
    let tests = run.tests.unwrap_or_default();
    let counts = [(tests.failed, "failed"), (tests.passed, "passed"), (tests.skipped, "skipped")];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts.map(|(count, what)| format!("{count} {what}")).collect();
    match &run.failed {
        Some(command) if tests.failed == 0 => format!("{command} failed"),
        None if counts.is_empty() => "passed".into(),
        _ => counts.join(", "),
    }
}

fn context(pager: &mut Pager, goal: &Goal, theme: &Theme) {
    let legend = match goal.context.is_empty() {
        true => "No file was chosen for the agent to start with.",
        false => "The agent started with the text of ● and the name of ○.",
    };
    pager.text(legend, theme.muted);
    pager.gap();
    for file in &goal.context {
        let mark = Span::styled(if file.included { "● " } else { "○ " }, theme.accent);
        pager.item(mark, vec![Span::styled(file.path.clone(), theme.strong)]);
        pager.item("  ".into(), vec![Span::styled(file.reason.clone(), theme.muted)]);
    }
}

fn flags(pager: &mut Pager, goal: &Goal, theme: &Theme) {
    match goal.flags.is_empty() {
        true => pager.text("No change was found that weakens the checks.", theme.muted),
        false => pager.text("These changes may have made the checks easier to pass.", Style::new()),
    }
    for flag in &goal.flags {
        pager.gap();
        pager.item(Span::styled("⊘ ", theme.warning), vec![flag.reason.clone().into()]);
        pager.diffs(flag.diff.as_slice());
    }
}
