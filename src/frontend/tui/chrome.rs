//! The header, the status line and the line that says what the agent is doing.

use ratatui::text::Span;

use super::app::App;
use super::status::Status;
use super::text::figures::{clock, tokens};
use super::text::{Row, cells, fit, spread};
use super::theme::Theme;
use super::widgets::hint_spans;
use crate::protocol::{SandboxMode, SandboxRoute, SandboxStatus};

const BRAND: &str = " troop ";
const GAUGE_CELLS: u64 = 8;
const ROOMY: usize = 100;

type Spans = Vec<Span<'static>>;

/// Where room is short, the sandbox level is the last to go.
pub fn header(status: &Status, width: usize, theme: &Theme) -> Row {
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
        status.workspace.split_at(status.workspace.rfind(['/', '\\']).map_or(0, |at| at + 1));
    let parent = if status.workspace.chars().count() <= room { parent } else { "" };
    let left = [
        " ".into(),
        Span::styled(BRAND, theme.brand),
        Span::styled(format!(" {parent}"), theme.muted),
        Span::styled(name, theme.strong),
    ];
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
    let (status, theme) = (&app.status, &app.look.theme);
    if let Some(hint) = &app.hint {
        return fit(&[Span::styled(format!(" {hint}"), theme.selected)], width);
    }
    let mut left = vec![" ".into()];
    left.extend(context(status, theme));
    let speed = status
        .tokens_per_second
        .map(|rate| format!("   {rate:.0$} tok/s", usize::from(rate < 10.0)));
    let cost =
        status.cost.map(|dollars| format!("   ${dollars:.0$}", if dollars < 1.0 { 4 } else { 2 }));
    for figure in speed.into_iter().chain(cost).map(Span::raw) {
        left.extend((cells(&left) + figure.width() < width).then_some(figure));
    }

    let first = match (&status.activity, app.is_zoomed) {
        (_, true) => ("Esc", "back"),
        (Some(_), _) => ("Esc", "interrupt"),
        (None, _) => ("/", "commands"),
    };
    let fold = ("Ctrl+O", if app.look.unfolded { "fold" } else { "unfold" });
    let mut hints = vec![first, ("Ctrl+J", "new line"), fold, ("F1", "help")];
    let room = width.saturating_sub(cells(&left) + 3);
    while !hints.is_empty() && cells(&hint_spans(&hints, theme)) > room {
        // The first is the last to go, and the help goes just before it.
        hints.remove(if hints.len() > 2 { hints.len() - 2 } else { hints.len() - 1 });
    }
    let mut right = hint_spans(&hints, theme);
    right.push(" ".into());
    spread(&left, &right, width)
}

fn context(status: &Status, theme: &Theme) -> Spans {
    let (label, used) = (Span::styled("context ", theme.muted), status.context_tokens);
    let window = status.model.as_ref().and_then(|model| model.window).filter(|size| *size > 0);
    let Some(window) = window.map(u64::from) else { return vec![label, tokens(used).into()] };
    let full = (used.min(window) * GAUGE_CELLS).div_ceil(window);
    vec![
        label,
        Span::styled(
            "▰".repeat(full as usize),
            if full == GAUGE_CELLS { theme.error } else { theme.accent },
        ),
        Span::styled("▱".repeat((GAUGE_CELLS - full) as usize), theme.muted),
        format!(" {}/{}", tokens(used), tokens(window)).into(),
    ]
}

/// Empty between turns.
pub fn activity(app: &App) -> Spans {
    let (look, theme) = (&app.look, &app.look.theme);
    match &app.status.activity {
        Some(_) if app.approval.is_some() => {
            vec![Span::styled("Waiting for your answer", theme.muted)]
        }
        Some(activity) => vec![
            Span::styled(look.spinner(), theme.accent),
            format!(" {} ", activity.what).into(),
            Span::styled(clock(look.now - activity.since), theme.muted),
        ],
        None => Vec::new(),
    }
}
