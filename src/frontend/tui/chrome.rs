//! The header, the status line and the line that says what the agent is doing.

use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::app::App;
use super::dialogs::Approval;
use super::panes::Pane;
use super::status::Status;
use super::text::figures::{clock, tokens};
use super::text::{Row, cells, fit, spread};
use super::theme::Theme;
use super::widgets::{Hints, gauge, hint_spans};
use crate::protocol::{SandboxMode, SandboxRoute, SandboxStatus};

const BRAND: &str = " troop ";
const GAUGE_CELLS: usize = 8;
const ROOMY: usize = 100;

type Spans = Vec<Span<'static>>;

/// Where room is short, the sandbox level is the last to go.
pub fn header(app: &App, width: usize) -> Row {
    let (status, theme) = (&app.scene.status, &app.look.theme);
    let model = match &status.model {
        _ if status.needs_setup => vec![Span::styled("no model: /setup", theme.error)],
        Some(model) => {
            let provider = Span::styled(format!("  {}", model.provider), theme.muted);
            let name = fit(&[Span::styled(model.name.as_str(), theme.strong)], width / 3).spans;
            name.into_iter().chain((width >= ROOMY || !model.local).then_some(provider)).collect()
        }
        None => vec![Span::styled("no model yet", theme.muted)],
    };
    let mut right = vec![" ".into()];
    if let Some(sandbox) = &status.sandbox {
        right.splice(..0, sandbox_level(sandbox, theme));
        right.insert(0, Span::styled("   sandbox: ", theme.muted));
    }
    if cells(&model) + cells(&right) + BRAND.len() < width {
        right.splice(..0, model);
    }
    let room = width.saturating_sub(cells(&right) + BRAND.len() + 3);
    let (parent, name) =
        app.workspace.split_at(app.workspace.rfind(['/', '\\']).map_or(0, |at| at + 1));
    let mut place = vec![Span::styled(name.to_owned(), theme.strong)];
    if app.away_from.is_some() {
        place.insert(0, Span::styled(format!("visiting {}  ", status.agent), theme.warning));
    }
    let repository = app.repository.as_ref().map(|it| match it.changed {
        0 => format!(" ({})", it.branch),
        count => format!(" ({}, {count}{} changed)", it.branch, if it.has_more { "+" } else { "" }),
    });
    let fits = |place: &Spans, text: &str| cells(place) + text.width() <= room;
    place.extend(repository.filter(|it| fits(&place, it)).map(|it| Span::styled(it, theme.muted)));
    if fits(&place, parent) {
        place.insert(app.away_from.is_some().into(), Span::styled(parent.to_owned(), theme.muted));
    }
    let left = [vec![" ".into(), Span::styled(BRAND, theme.brand), " ".into()], place].concat();
    spread(if room > 0 { &left } else { &[] }, &right, width)
}

/// The level really in force.
pub fn sandbox_level(sandbox: &SandboxStatus, theme: &Theme) -> Spans {
    let level = sandbox.mode.to_string();
    let alarm = |text: String| vec![Span::styled(text, theme.error.patch(theme.strong))];
    match (sandbox.mode, sandbox.route) {
        (SandboxMode::Off, _) => alarm(level),
        (_, SandboxRoute::Unenforced) => alarm(format!("{level}, not enforced")),
        (mode, route) => {
            let style = if mode == SandboxMode::ReadOnly { theme.selected } else { theme.ok };
            let weaker =
                (route == SandboxRoute::Landlock).then(|| Span::styled(" (Landlock)", theme.muted));
            [Span::styled(level, style)].into_iter().chain(weaker).collect()
        }
    }
}

pub fn status_line(app: &App, width: usize) -> Row {
    let (status, theme) = (&app.scene.status, &app.look.theme);
    let mut left = vec![" ".into()];
    if app.hint.is_none() && app.pane_has_keys && app.dialog.is_none() && width < ROOMY {
        left.extend(hint_spans(&hints(app), width.saturating_sub(2), theme));
        return left.into();
    }
    left.extend(context(status, theme));
    let speed = status
        .tokens_per_second
        .map(|rate| format!("   {rate:.0$} tok/s", usize::from(rate < 10.0)));
    let cost =
        status.cost.map(|dollars| format!("   ${dollars:.0$}", if dollars < 1.0 { 4 } else { 2 }));
    for figure in speed.into_iter().chain(cost).map(Span::raw) {
        left.extend((cells(&left) + figure.width() < width).then_some(figure));
    }

    let room = width.saturating_sub(cells(&left) + 3);
    let mut right = match &app.hint {
        Some(hint) if hint.width() > room || hint.contains('\n') => {
            return fit(&[Span::styled(format!(" {hint}"), theme.selected)], width);
        }
        Some(hint) => vec![Span::styled(hint.clone(), theme.selected)],
        // A dialog names its own keys.
        None if app.dialog.is_some() => Vec::new(),
        None => hint_spans(&hints(app), room, theme),
    };
    right.push(" ".into());
    spread(&left, &right, width)
}

/// The keys that are of most use now.
fn hints(app: &App) -> Hints {
    let key = |action| app.look.key(action);
    if app.pane_has_keys {
        let own = |pane: &dyn Pane| pane.hints(app.showing(app.focus));
        let pane = app.panes().nth(app.focus).map(|it| app.look.keys.in_panes.hints(it, own(it)));
        let pane = pane.unwrap_or_default();
        let is_free = |hint: &(&str, &str)| pane.iter().all(|(key, _)| *key != hint.0);
        let zoom = Some(("Enter", "zoom")).filter(|hint| !app.is_zoomed && is_free(hint));
        let after = [(key("next-pane"), "next pane"), (key("back"), "back")];
        let after = after.into_iter().filter(is_free);
        return zoom.into_iter().chain(pane.iter().copied()).chain(after).collect();
    }
    let first = match &app.scene.status.activity {
        _ if app.focus != 0 => (key("back"), "back"),
        _ if app.away_from.is_some() => (key("back"), "end the visit"),
        Some(_) => (key("back"), "interrupt"),
        None => ("/", "commands"),
    };
    let fold = (key("unfold"), if app.look.unfolded { "fold" } else { "unfold" });
    let second = if app.composer.is_empty() {
        (key("next-pane"), "panes")
    } else {
        (key("new-line"), "new line")
    };
    vec![first, (key("palette"), "palette"), second, fold, (key("help"), "help")]
}

fn context(status: &Status, theme: &Theme) -> Spans {
    let (label, used) = (Span::styled("context ", theme.muted), status.context_tokens);
    let window = status.model.as_ref().and_then(|model| model.window).filter(|size| *size > 0);
    let Some(window) = window.map(u64::from) else { return vec![label, tokens(used).into()] };
    let figures = format!(" {}/{}", tokens(used), tokens(window));
    [vec![label], gauge(used, window, GAUGE_CELLS, theme), vec![figures.into()]].concat()
}

/// Between turns, how long the last one took, if that was to be noticed.
pub fn activity(app: &App) -> Spans {
    let (look, theme) = (&app.look, &app.look.theme);
    let is_own = |approval: &Approval| match &approval.other_agent {
        Some(agent) => *agent == app.scene.status.agent,
        None => app.away_from.is_none(),
    };
    match &app.scene.status.activity {
        Some(_) if app.approvals.iter().any(is_own) => {
            vec![Span::styled("Waiting for your answer", theme.muted)]
        }
        Some(activity) => vec![
            Span::styled(look.spinner(), theme.accent),
            format!(" {} ", activity.what).into(),
            Span::styled(clock(look.now - activity.since), theme.muted),
        ],
        None => match app.scene.status.last_turn_ms {
            ..1000 => Vec::new(),
            ms => vec![Span::styled(format!("The last turn took {}", clock(ms)), theme.muted)],
        },
    }
}
