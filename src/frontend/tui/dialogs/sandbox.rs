//! /sandbox: the level in force, and what it does not cover.

use ratatui::style::Style;
use ratatui::text::Span;

use super::Reading;
use crate::frontend::tui::app::App;
use crate::frontend::tui::chrome::sandbox_level;
use crate::frontend::tui::widgets::Pager;
use crate::protocol::{SandboxMode, SandboxRoute};

pub fn open(app: &mut App, _: &str) {
    let Some(sandbox) = &app.scene.status.sandbox else {
        app.hint = Some("The sandbox is still starting. Try again".into());
        return;
    };
    let meaning = match sandbox.mode {
        SandboxMode::ReadOnly => "The agent may look and run commands, but change nothing.",
        SandboxMode::Workspace => {
            "The agent may change the workspace. Writing elsewhere and using the network ask first."
        }
        SandboxMode::Off => "Commands can do all that you can.",
    };
    let route = match sandbox.route {
        SandboxRoute::Namespaces => "Linux namespaces",
        SandboxRoute::Landlock => "Landlock and seccomp",
        SandboxRoute::Seatbelt => "Seatbelt",
        SandboxRoute::Unenforced => "nothing",
    };
    let (theme, mut pager) = (app.look.theme, Pager::new());
    pager.item(Span::styled("Level        ", theme.muted), sandbox_level(sandbox, &theme));
    pager.item(Span::styled("Enforced by  ", theme.muted), vec![route.into()]);
    pager.gap();
    pager.text(meaning, Style::new());
    if !sandbox.gaps.is_empty() {
        pager.gap();
        pager.text("Not covered", theme.strong);
    }
    for gap in &sandbox.gaps {
        pager.item(Span::styled("! ", theme.warning), vec![gap.clone().into()]);
    }
    pager.gap();
    pager.text("Shift+Tab switches to read-only and back. /permissions lists grants.", theme.muted);
    app.open(Reading { title: "Sandbox", pager });
}
