//! How a goal stands, in a title, in a few rows, or in full.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use crate::frontend::tui::panes::parts::words;
use crate::frontend::tui::text::figures::{clock, tokens};
use crate::frontend::tui::text::{Row, cells, fit, hang, spread};
use crate::frontend::tui::theme::{Look, Theme};
use crate::frontend::tui::widgets::gauge;
use crate::protocol::text::{counted, one_line};
use crate::protocol::{Agenda, CheckRun, Goal, GoalOutcome, GoalPhase, ItemStatus, Risk};

const MAX_TEXT_CHARS: usize = 1500;
/// The runs of the checks that one row has room for.
const RECENT_RUNS: usize = 4;

type Spans = Vec<Span<'static>>;

pub fn summary(agenda: &Agenda, look: &Look) -> Spans {
    let Some(goal) = &agenda.goal else {
        let done = agenda.items.iter().filter(|item| item.status == ItemStatus::Done).count();
        let count = format!("{done}/{} done", agenda.items.len());
        let count = (!agenda.items.is_empty()).then(|| Span::styled(count, look.theme.muted));
        return count.into_iter().collect();
    };
    let time = clock(milliseconds(goal.elapsed_ms(look.now)));
    vec![
        Span::styled(goal.state(), state(goal, &look.theme).1),
        Span::styled(format!("  {time}"), look.theme.muted),
    ]
}

pub fn title(goal: &Goal, width: usize, theme: &Theme) -> Row {
    fit(&[Span::styled(one_line(&goal.text, MAX_TEXT_CHARS), theme.strong)], width)
}

/// How many rows [`standing`] gives.
pub fn standing_rows(goal: &Goal) -> usize {
    2 + usize::from(!goal.flags.is_empty())
}

/// The most telling row comes first.
pub fn standing(goal: &Goal, width: usize, theme: &Theme) -> Vec<Row> {
    let (spend, limits) = (goal.spend, goal.limits);
    let round = Span::styled(format!("round {}/{}", spend.rounds, limits.rounds), theme.muted);
    let mut spent = gauge(spend.tokens, limits.tokens, 5, theme);
    let figures = format!(" {}/{} tok", tokens(spend.tokens), tokens(limits.tokens));
    spent.push(Span::styled(figures, theme.muted));
    let rows = [checks(goal, width, theme), spread(&[round], &spent, width)];
    flags(goal, width, theme).into_iter().chain(rows).collect()
}

/// All that stands above the items in `area`.
pub fn in_full(goal: &Goal, area: Rect, look: &Look) -> Vec<Row> {
    let (theme, width) = (&look.theme, usize::from(area.width));
    let gap = (area.height > 18).then(Row::default);
    let mut rows = words(&one_line(&goal.text, MAX_TEXT_CHARS), theme.strong, width);
    rows.truncate((usize::from(area.height) / 6).max(1));
    if let Some(verdict) = verdict(goal) {
        let (mark, style) = state(goal, theme);
        let spans = [Span::styled(goal.state(), style), format!("  {verdict}").into()];
        rows.extend(gap.clone());
        rows.extend(hang(Span::styled(format!("{mark} "), style), &spans, width));
    }
    rows.extend(gap.clone());
    rows.extend(budgets(goal, width, look));
    rows.extend(gap);
    rows.push(checks(goal, width, theme));
    rows.extend(flags(goal, width, theme));
    rows.push(Row::default());
    rows.push(spread(&[Span::styled("Plan", theme.heading)], &risk(goal, theme), width));
    rows
}

pub fn state(goal: &Goal, theme: &Theme) -> (&'static str, Style) {
    match goal.report.as_ref().map(|report| report.outcome) {
        Some(GoalOutcome::Verified) => ("✓", theme.ok.patch(theme.strong)),
        Some(GoalOutcome::Blocked | GoalOutcome::BudgetSpent) => ("✗", theme.error),
        Some(GoalOutcome::NeedsReview | GoalOutcome::Unverified) => ("⊘", theme.warning),
        None if goal.running && goal.phase == GoalPhase::Approval => ("?", theme.warning),
        None if goal.running => ("●", theme.accent),
        None | Some(GoalOutcome::Stopped) => ("■", theme.warning),
    }
}

/// Why it does not move on by itself.
fn verdict(goal: &Goal) -> Option<String> {
    match &goal.report {
        Some(report) => Some(one_line(&report.reason, MAX_TEXT_CHARS)),
        None if !goal.running => Some("It was cut off. Press r to go on.".into()),
        None if goal.phase == GoalPhase::Approval => {
            Some("No work starts until you answer.".into())
        }
        None => None,
    }
}

fn risk(goal: &Goal, theme: &Theme) -> Spans {
    let Some(risk) = goal.risk else { return Vec::new() };
    let style = if risk == Risk::High && !goal.approved { theme.warning } else { theme.muted };
    let approved = if goal.approved { ", approved" } else { "" };
    vec![Span::styled(format!("{risk} risk{approved}"), style)]
}

fn budgets(goal: &Goal, width: usize, look: &Look) -> Vec<Row> {
    let (spend, limits, theme) = (goal.spend, goal.limits, &look.theme);
    let cost = spend.cost.map(|dollars| format!("  ${dollars:.2}")).unwrap_or_default();
    let time = |ms| clock(milliseconds(ms));
    let budget = |name: &str, used, limit, show: &dyn Fn(u64) -> String, more: &str| {
        let mut spans = vec![Span::styled(format!("{name:7}"), theme.muted)];
        spans.extend(gauge(used, limit, width.saturating_sub(30).clamp(4, 20), theme));
        spans.push(format!(" {}", show(used)).into());
        spans.push(Span::styled(format!(" of {}{more}", show(limit)), theme.muted));
        fit(&spans, width)
    };
    vec![
        budget("rounds", spend.rounds.into(), limits.rounds.into(), &|n| n.to_string(), ""),
        budget("time", goal.elapsed_ms(look.now), limits.seconds.saturating_mul(1000), &time, ""),
        budget("tokens", spend.tokens, limits.tokens, &tokens, &cost),
    ]
}

/// Such as "cargo test   failing 5 › 2 › 1".
fn checks(goal: &Goal, width: usize, theme: &Theme) -> Row {
    let Some(first) = goal.checks.first() else {
        return fit(&[Span::styled("no check, so no proof", theme.warning)], width);
    };
    let more = Some(goal.checks.len() - 1).filter(|more| *more > 0);
    let more = more.map(|more| format!(" +{more}")).unwrap_or_default();
    let mut history = match goal.runs.last() {
        None => vec![Span::styled("not run yet", theme.muted)],
        Some(CheckRun { failed: None, .. }) => vec![Span::styled("passing ", theme.ok)],
        Some(_) => vec![Span::styled("failing ", theme.error)],
    };
    let recent = &goal.runs[goal.runs.len().saturating_sub(RECENT_RUNS)..];
    for (at, run) in recent.iter().enumerate() {
        history.extend((at > 0).then(|| Span::styled(" › ", theme.muted)));
        history.push(match (&run.failed, run.tests.filter(|tests| tests.failed > 0)) {
            (None, _) => Span::styled("✓", theme.ok),
            (Some(_), None) => Span::styled("✗", theme.error),
            (Some(_), Some(tests)) => tests.failed.to_string().into(),
        });
    }
    let command = [Span::styled("check ", theme.muted), one_line(first, 200).into(), more.into()];
    let has_room = cells(&command) + cells(&history) < width;
    spread(&command[usize::from(!has_room)..], &history, width)
}

fn flags(goal: &Goal, width: usize, theme: &Theme) -> Option<Row> {
    let first = goal.flags.first()?;
    let count = Span::styled(format!("⊘ {} ", counted(goal.flags.len(), "flag")), theme.warning);
    Some(fit(&[count, one_line(&first.reason, 300).into()], width))
}

pub fn milliseconds(ms: u64) -> i64 {
    ms.try_into().unwrap_or(i64::MAX)
}
