//! The one table behind key bindings, slash commands, their completion, the palette and the help.

mod moving;
mod session;

use super::app::{App, Effect};
use super::dialogs::{
    branch, context, copy, diff, help, history, layout, memory, models, palette, permissions,
    providers, quit, restore, rewind, sandbox, search, sessions, themes,
};
use super::layout::{heighten, widen_side};
use super::mouse::toggle_zoom;
use super::slash::{When, submit};
use super::widgets::Move;
use crate::protocol::{Command, GoalCommand, MemoryCommand, RestoreTarget};
use crate::runtime::Resume;

pub struct Action {
    /// One that starts with a slash can be typed as a command.
    pub name: &'static str,
    /// Unless the user has bound others.
    pub keys: &'static [&'static str],
    pub help: &'static str,
    /// Gets what followed the slash command.
    pub run: fn(&mut App, &str),
}

const fn action(
    name: &'static str,
    keys: &'static [&'static str],
    help: &'static str,
    run: fn(&mut App, &str),
) -> Action {
    Action { name, keys, help, run }
}

#[rustfmt::skip]
pub static ACTIONS: &[Action] = &[
    action("/help", &["F1"], "Show keys and commands", help::open),
    action("/goal", &[], "Work until a check passes, or zoom the goal", session::goal),
    action("/sessions", &["Ctrl+S"], "Find, open, rename, fork or delete a session", sessions::open),
    action("/model", &[], "Pick a model, or name one", models::open),
    action("/provider", &[], "Pick, add or edit a provider", providers::open),
    action("/diff", &[], "Show the last turn's changes, or all", diff::open),
    action("/undo", &[], "Take back the last turn's changes", |app, _| restore::open(app, RestoreTarget::Undo)),
    action("/redo", &[], "Bring back what undo took", |app, _| restore::open(app, RestoreTarget::Redo)),
    action("/rewind", &[], "Go back to an earlier turn", rewind::open),
    action("/edit", &[], "Edit an earlier message, in a fork", branch::open),
    action("/btw", &[], "Ask a question that stays out of the history", session::aside),
    action("/stop", &[], "Stop the goal or the turn", |app, _| app.send(Command::Goal(GoalCommand::StopGoal))),
    action("/detach", &[], "Quit, and let the work go on", |app, _| app.send_home(Command::Detach)),
    action("/spawn", &[], "Start another agent: NAME MISSION", session::spawn),
    action("/cron", &[], "List jobs, or add one: in 5m TEXT", super::dialogs::cron::open),
    action("/trace", &["Ctrl+T"], "Zoom in on the trace, and out", |app, _| moving::zoom(app, "Trace")),
    action("/mail", &[], "Zoom in on the mail", |app, _| moving::zoom(app, "Mail")),
    action("/agents", &[], "Zoom in on the agents", |app, _| moving::zoom(app, "Agents")),
    action("/visit", &[], "Show an agent's session, or your own again", session::visit),
    action("/search", &["Ctrl+F"], "Search the conversation", search::open),
    action("/copy", &[], "Copy a message or a code block", copy::open),
    action("/save", &[], "Write what was last copied to a file", session::save),
    action("/export", &[], "Write the session to a Markdown file", session::export),
    action("/unfold", &["Ctrl+O"], "Unfold thinking and output, or fold", moving::unfold),
    action("/plan", &["Shift+Tab"], "Switch to read-only, and back", session::toggle_read_only),
    action("/sandbox", &[], "Show the sandbox level and its gaps", sandbox::open),
    action("/permissions", &[], "List and revoke grants", permissions::open),
    action("/context", &[], "Show what fills the model's window", context::open),
    action("/molt", &[], "Shed the context, keeping a handover", |app, _| app.send(Command::Molt)),
    action("/compact", &[], "The same as /molt", |app, _| app.send(Command::Molt)),
    action("/memory", &[], "Browse and edit the agent's memory", memory::open),
    action("/remember", &[], "Add what follows to the memory", session::remember),
    action("/init", &[], "Draft an AGENTS.md", |app, _| app.send(Command::Memory(MemoryCommand::Init))),
    action("/theme", &[], "Try and pick a colour theme", themes::open),
    action("/layout", &[], "Hide, show and resize the panes", layout::open),
    action("/mouse", &[], "Leave the mouse to the terminal, and back", moving::toggle_mouse),
    action("/palette", &["Ctrl+P"], "Find any command", palette::open),
    action("/history", &["Ctrl+R"], "Search earlier prompts", history::open),
    action("/editor", &["Ctrl+G"], "Write the draft in $EDITOR", |app, _| app.effects.push(Effect::EditDraft)),
    action("/setup", &[], "Get Ollama and a model", |app, _| app.effects.push(Effect::SetUp)),
    action("/mcp", &[], "Show, restart and sign in to MCP servers", super::dialogs::mcp::open),
    action("/new", &[], "Start a new session", |app, _| app.effects.push(Effect::Open(Resume::No))),
    action("/rename", &[], "Give this session a title", session::rename),
    action("/fork", &[], "Go on in a copy of this session", session::fork),
    action("/quit", &[], "Save and quit", |app, _| quit::ask(app)),
    action("/resume", &[], "The same as /sessions", sessions::open),
    action("/clear", &[], "The same as /new", |app, _| app.effects.push(Effect::Open(Resume::No))),
    action("/exit", &[], "The same as /quit", |app, _| quit::ask(app)),
    action("send", &["Enter"], "Send; during a turn, join its next step", |app, _| submit(app, When::Now)),
    action("queue", &["Alt+Enter"], "Send when the turn has ended", |app, _| submit(app, When::AfterTheTurn)),
    action("new-line", &["Ctrl+J", "Shift+Enter"], "Add a line", moving::add_line),
    action("up", &["Up"], "Line above, then earlier prompts", moving::up),
    action("down", &["Down"], "Line below, then later prompts", |app, _| app.composer.down()),
    action("back", &["Esc"], "Close or interrupt; twice, edit an earlier message", moving::back_out),
    action("cancel", &["Ctrl+C"], "Clear the draft, interrupt, or twice to quit", moving::cancel),
    action("delete-or-quit", &["Ctrl+D"], "Quit, if the draft is empty", moving::delete_or_quit),
    action("next-pane", &["Tab"], "Complete, or go to the next pane", moving::advance),
    action("pane-1", &["Alt+1"], "Go to the conversation", |app, _| app.focus_on(0)),
    action("pane-2", &["Alt+2"], "Go to the goal", |app, _| app.focus_on(1)),
    action("pane-3", &["Alt+3"], "Go to the trace", |app, _| app.focus_on(2)),
    action("pane-4", &["Alt+4"], "Go to the mail", |app, _| app.focus_on(3)),
    action("pane-5", &["Alt+5"], "Go to the agents", |app, _| app.focus_on(4)),
    action("zoom", &["F2", "Alt+Z"], "Zoom in on the focused pane, and out", |app, _| toggle_zoom(app, app.focus)),
    action("hide", &["Alt+X"], "Hide the focused side pane", moving::hide),
    action("widen-side", &["Alt+Shift+Left"], "Widen the side panes", |app, _| widen_side(app, 4)),
    action("narrow-side", &["Alt+Shift+Right"], "Narrow the side panes", |app, _| widen_side(app, -4)),
    action("taller", &["Alt+Shift+Down"], "Make the focused side pane taller", |app, _| heighten(app, app.focus, 2)),
    action("shorter", &["Alt+Shift+Up"], "Make the focused side pane shorter", |app, _| heighten(app, app.focus, -2)),
    action("page-up", &["PgUp"], "Scroll up", |app, _| moving::scroll(app, Move::Pages(-1))),
    action("page-down", &["PgDn"], "Scroll down", |app, _| moving::scroll(app, Move::Pages(1))),
    action("top", &["Ctrl+Home"], "Scroll to the start", |app, _| moving::scroll(app, Move::Start)),
    action("bottom", &["Ctrl+End"], "Scroll to the end and follow it", |app, _| moving::scroll(app, Move::End)),
    action("repaint", &["Ctrl+L"], "Draw the screen anew", |app, _| app.effects.push(Effect::Repaint)),
    action("suspend", &["Ctrl+Z"], "Suspend to the shell", |app, _| app.effects.push(Effect::Suspend)),
];
