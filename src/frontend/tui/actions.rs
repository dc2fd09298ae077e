//! The one table behind key bindings, slash commands, their completion and the help.

use crossterm::event::KeyCode;

use super::app::{App, Effect};
use super::dialogs::{
    context, diff, help, memory, models, permissions, providers, restore, rewind, sandbox,
};
use super::slash::{complete, submit, suggest};
use super::widgets::Move;
use crate::protocol::{Command, MemoryCommand, RestoreTarget, SandboxMode};

pub struct Action {
    /// Its slash command, or empty.
    pub command: &'static str,
    pub keys: &'static [&'static str],
    pub help: &'static str,
    /// Gets what followed the slash command.
    pub run: fn(&mut App, &str),
}

const fn action(
    command: &'static str,
    keys: &'static [&'static str],
    help: &'static str,
    run: fn(&mut App, &str),
) -> Action {
    Action { command, keys, help, run }
}

#[rustfmt::skip]
pub static ACTIONS: &[Action] = &[
    action("/help", &["F1"], "Show keys and commands", help::open),
    action("/model", &[], "Pick a model, or name one", models::open),
    action("/provider", &[], "Pick, add or edit a provider", providers::open),
    action("/diff", &[], "Show the last turn's changes, or all", diff::open),
    action("/undo", &[], "Take back the last turn's changes", |app, _| restore::open(app, RestoreTarget::Undo)),
    action("/redo", &[], "Bring back what undo took", |app, _| restore::open(app, RestoreTarget::Redo)),
    action("/rewind", &[], "Go back to an earlier turn", rewind::open),
    action("/plan", &["Shift+Tab"], "Switch to read-only, and back", toggle_read_only),
    action("/sandbox", &[], "Show the sandbox level and its gaps", sandbox::open),
    action("/permissions", &[], "List and revoke grants", permissions::open),
    action("/context", &[], "Show what fills the model's window", context::open),
    action("/molt", &[], "Shed the context, keeping a handover", |app, _| app.send(Command::Molt)),
    action("/compact", &[], "The same as /molt", |app, _| app.send(Command::Molt)),
    action("/memory", &[], "Browse and edit the agent's memory", memory::open),
    action("/remember", &[], "Add what follows to the memory", remember),
    action("/init", &[], "Draft an AGENTS.md", |app, _| app.send(Command::Memory(MemoryCommand::Init))),
    action("/trace", &["Ctrl+T"], "Zoom in on the trace, and out", |app, _| zoom(app, "Trace")),
    action("/unfold", &["Ctrl+O"], "Unfold thinking and output, or fold", |app, _| app.look.unfolded ^= true),
    action("/mouse", &[], "Free the mouse to select text, and back", toggle_mouse),
    action("/setup", &[], "Get Ollama and a model", |app, _| app.effects.push(Effect::SetUp)),
    action("/new", &[], "Start a new session", |app, _| app.effects.push(Effect::NewSession)),
    action("/quit", &[], "Save and quit", |app, _| app.effects.push(Effect::Quit)),
    action("", &["Enter"], "Send; during a turn, join its next step", submit),
    action("", &["Ctrl+J", "Shift+Enter", "Alt+Enter"], "Add a line", |app, _| app.composer.add_line()),
    action("", &["Up"], "Line above, then earlier prompts", |app, _| app.effects.extend(app.composer.up())),
    action("", &["Down"], "Line below, then later prompts", |app, _| app.composer.down()),
    action("", &["Tab"], "Complete a command, or go to the next pane", advance),
    action("", &["Esc"], "Close, or interrupt the turn", back_out),
    action("", &["PgUp"], "Scroll up", |app, _| scroll(app, Move::Pages(-1))),
    action("", &["PgDn"], "Scroll down", |app, _| scroll(app, Move::Pages(1))),
    action("", &["Ctrl+Home"], "Scroll to the start", |app, _| scroll(app, Move::Start)),
    action("", &["Ctrl+End"], "Scroll to the end and follow it", |app, _| scroll(app, Move::End)),
    action("", &["Ctrl+C"], "Clear the draft, interrupt, or twice to quit", cancel),
    action("", &["Ctrl+D"], "Quit, if the draft is empty", delete_or_quit),
    action("", &["Ctrl+L"], "Draw the screen anew", |app, _| app.effects.push(Effect::Repaint)),
    action("", &["Ctrl+Z"], "Suspend to the shell", |app, _| app.effects.push(Effect::Suspend)),
];

pub fn bound_to(key: &str) -> Option<&'static Action> {
    ACTIONS.iter().find(|action| action.keys.contains(&key))
}

fn advance(app: &mut App, _: &str) {
    if complete(app) {
        return;
    }
    match &mut app.approval {
        Some(approval) => approval.has_keys ^= true,
        None => app.focus = (app.focus + 1) % app.panes().count(),
    }
}

fn back_out(app: &mut App, _: &str) {
    if app.completions.is_some() {
        app.completions = None;
    } else if app.is_zoomed {
        app.show_conversation();
    } else if app.status.activity.is_some() {
        interrupt(app);
    } else {
        app.show_conversation();
        scroll(app, Move::End);
    }
}

fn cancel(app: &mut App, _: &str) {
    if !app.composer.is_empty() {
        app.composer.put_aside();
        (app.completions, app.hint) = (None, Some("Up brings the draft back".into()));
    } else if app.status.activity.is_some() {
        interrupt(app);
    } else if std::mem::replace(&mut app.is_about_to_quit, true) {
        app.effects.push(Effect::Quit);
    } else {
        app.hint = Some("Press Ctrl+C again to quit".into());
    }
}

fn interrupt(app: &mut App) {
    app.send(Command::Interrupt);
    // Unlike a turn, it ends with no event.
    app.status.end_errand();
}

fn delete_or_quit(app: &mut App, _: &str) {
    if app.composer.is_empty() {
        app.effects.push(Effect::Quit);
    } else {
        app.composer.key(KeyCode::Delete.into());
        suggest(app);
    }
}

fn scroll(app: &mut App, movement: Move) {
    let focus = app.focus;
    match app.approval.as_mut().filter(|approval| approval.pager.overflows()) {
        Some(approval) => approval.pager.scroll.go(movement),
        None => app.panes().skip(focus).take(1).for_each(|pane| pane.window().scroll.go(movement)),
    }
}

fn zoom(app: &mut App, name: &str) {
    let pane = app.panes().position(|pane| pane.name() == name).unwrap_or(0);
    if app.is_zoomed && app.focus == pane {
        app.show_conversation();
    } else {
        (app.focus, app.is_zoomed) = (pane, true);
    }
}

fn toggle_read_only(app: &mut App, _: &str) {
    let in_force = app.status.sandbox.as_ref().map(|sandbox| sandbox.mode);
    let mode = match app.sandbox_asked.or(in_force) {
        Some(SandboxMode::ReadOnly) => app.sandbox_before,
        other => {
            app.sandbox_before = other.unwrap_or(app.sandbox_before);
            SandboxMode::ReadOnly
        }
    };
    app.sandbox_asked = Some(mode);
    app.send(Command::SetSandbox { mode });
}

fn remember(app: &mut App, text: &str) {
    if text.is_empty() {
        app.composer.set("/remember ");
        app.hint = Some("Add what to remember".into());
    } else {
        app.send(Command::Memory(MemoryCommand::Remember { text: text.into() }));
    }
}

fn toggle_mouse(app: &mut App, _: &str) {
    app.captures_mouse ^= true;
    app.effects.push(Effect::CaptureMouse(app.captures_mouse));
    let hint = if app.captures_mouse { "The wheel scrolls" } else { "The mouse selects text" };
    app.hint = Some(hint.into());
}
