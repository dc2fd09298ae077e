//! Actions on the session and its agent.

use super::moving::zoom;
use crate::frontend::tui::app::App;
use crate::frontend::tui::chores::Chore;
use crate::protocol::{Command, MemoryCommand, SandboxMode, Spawn};

/// Starts the draft with a command that lacks something, and says what.
fn ask_for(app: &mut App, start: &str, what: &str) {
    app.draft(start);
    app.hint = Some(what.into());
}

pub fn goal(app: &mut App, words: &str) {
    match words.parse() {
        _ if words.is_empty() => zoom(app, "Goal"),
        Ok(command) => {
            app.send(Command::Goal(command));
            app.show_the_end();
        }
        Err::<_, String>(problem) => ask_for(app, &format!("/goal {words}"), &problem),
    }
}

pub fn spawn(app: &mut App, words: &str) {
    let Some(spawn) = spawn_in(words) else {
        let start = format!("/spawn {words}");
        let usage = "NAME MISSION [--worktree] [--deep] [--provider P] [--model M]";
        return ask_for(app, &format!("{} ", start.trim_end()), usage);
    };
    app.send_home(Command::Spawn(spawn));
    app.show_the_end();
}

/// An option may stand anywhere. The first other word is the name, and the rest the mission.
fn spawn_in(typed: &str) -> Option<Spawn> {
    let (mut spawn, mut prose) = (Spawn::default(), String::new());
    let mut words = typed.split_inclusive(char::is_whitespace);
    while let Some(word) = words.next() {
        let (option, given) = word.trim().split_once('=').unwrap_or((word.trim(), ""));
        let mut value = || {
            let mut rest = std::iter::once(given).chain(words.by_ref().map(str::trim));
            rest.find(|word| !word.is_empty()).map(String::from)
        };
        match option {
            "--deep" => spawn.deep = true,
            "--worktree" => spawn.worktree = true,
            "--provider" => spawn.provider = Some(value()?),
            "--model" => spawn.model = Some(value()?),
            _ => prose += word,
        }
    }
    let (name, mission) = prose.trim().split_once(char::is_whitespace)?;
    Some(Spawn { name: name.into(), mission: mission.trim().into(), ..spawn })
}

pub fn visit(app: &mut App, agent: &str) {
    match agent {
        "" if app.away_from.is_some() => app.go_home(),
        "" => ask_for(app, "/visit ", "Name an agent. /agents shows them"),
        agent => app.visit(agent),
    }
}

pub fn aside(app: &mut App, question: &str) {
    if question.is_empty() {
        return ask_for(app, "/btw ", "Add a question. Neither it nor its answer is kept");
    }
    app.hint = app.scene.status.activity.as_ref().map(|_| "It is answered after this step".into());
    app.send(Command::Aside { question: question.into() });
    app.show_the_end();
}

pub fn remember(app: &mut App, text: &str) {
    match text {
        "" => ask_for(app, "/remember ", "Add what to remember"),
        text => app.send(Command::Memory(MemoryCommand::Remember { text: text.into() })),
    }
}

pub fn toggle_read_only(app: &mut App, _: &str) {
    if !app.is_at_home() {
        return;
    }
    let in_force = app.scene.status.sandbox.as_ref().map(|sandbox| sandbox.mode);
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

/// The id of the session on show, if anything of it is stored.
fn stored(app: &mut App) -> Option<String> {
    let session = app.scene.status.session.clone().filter(|_| app.scene.status.has_history);
    if session.is_none() {
        app.hint = Some("This session has no message yet".into());
    }
    session
}

pub fn rename(app: &mut App, title: &str) {
    match stored(app) {
        Some(_) if title.is_empty() => ask_for(app, "/rename ", "Add a title"),
        Some(id) => app.start(Chore::Rename { id, title: title.into() }),
        None => {}
    }
}

pub fn fork(app: &mut App, _: &str) {
    if app.is_at_home()
        && app.is_between_turns()
        && let Some(id) = stored(app)
    {
        app.start(Chore::Fork { id, from: None });
    }
}

pub fn export(app: &mut App, file: &str) {
    if let Some(id) = stored(app) {
        let file = if file.is_empty() { format!("troop-{id}.md") } else { file.into() };
        app.start(Chore::Export { id, file });
    }
}

pub fn save(app: &mut App, file: &str) {
    match app.last_copied.clone() {
        None => app.hint = Some("Copy something first: /copy, or drag over it".into()),
        Some(_) if file.is_empty() => ask_for(app, "/save ", "Name a new file"),
        Some(text) => app.start(Chore::Save { text, file: file.into() }),
    }
}
