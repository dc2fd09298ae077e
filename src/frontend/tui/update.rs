//! How the state changes. No I/O happens here.

use crossterm::event::{Event as Input, KeyEvent, KeyEventKind, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::app::{App, Effect, Message};
use super::dialogs::{Approval, Dialog, Reaction, Setup};
use super::widgets::Move;
use super::{actions, keys, slash};
use crate::protocol::{Command, Event, EventKind, Level, SkillEvent, UndoEvent};

const WHEEL_ROWS: isize = 3;

pub fn update(app: &mut App, message: Message, now: i64) -> Vec<Effect> {
    app.look.now = now;
    match message {
        Message::Input(Input::Key(key)) if key.kind != KeyEventKind::Release => {
            press(app, keys::normalised(key));
        }
        Message::Input(Input::Paste(text)) => paste(app, &text),
        Message::Input(Input::Mouse(mouse)) => point(app, mouse),
        Message::Input(_) => {}
        Message::Event(event) => hear(app, event),
        Message::Frame => {
            let last_key_at = app.last_key_at;
            if app.could_answer()
                && let Some(approval) = &mut app.approval
            {
                approval.take_keys_if_quiet(last_key_at, now);
            }
        }
        Message::Drawn if app.is_highlighting => {}
        Message::Drawn => {
            let jobs = app.conversation.highlight_jobs();
            app.is_highlighting = !jobs.is_empty();
            app.effects.extend(app.is_highlighting.then_some(Effect::Highlight(jobs)));
        }
        Message::Coloured(blocks) => {
            app.is_highlighting = false;
            app.conversation.colour(blocks);
        }
        Message::History(Ok(prompts)) => app.composer.add_earlier(prompts),
        Message::History(Err(error)) => app.conversation.notice(Level::Warning, &error),
        Message::SetUp(Ok(model)) => {
            app.send(Command::SetModel { provider: Some("ollama".into()), model: Some(model) });
            if std::mem::take(&mut app.status.turn_needs_setup) {
                app.send(Command::prompt(""));
            }
        }
        Message::SetUp(Err(error)) => app.conversation.notice(Level::Error, &error),
    }
    std::mem::take(&mut app.effects)
}

fn press(app: &mut App, key: KeyEvent) {
    let name = keys::name(key);
    (app.hint, app.last_key_at) = (None, app.look.now);
    app.is_about_to_quit &= name == "Ctrl+C";
    let is_taken = match name.as_str() {
        "Ctrl+Z" | "Ctrl+L" => false,
        "Esc" | "Ctrl+C" if app.dialog.is_some() => {
            tell_dialog(app, |dialog, app| dialog.back(app))
        }
        _ if app.dialog.is_some() => tell_dialog(app, |dialog, app| dialog.key(key, app)),
        _ => app.approval.as_mut().is_some_and(|approval| approval.key(key, &mut app.effects)),
    };
    if is_taken || app.completions.as_mut().is_some_and(|menu| menu.step(key.code)) {
        return;
    }
    match actions::bound_to(&name) {
        Some(action) => (action.run)(app, ""),
        None => {
            app.composer.key(key);
            slash::suggest(app);
        }
    }
}

fn paste(app: &mut App, text: &str) {
    app.last_key_at = app.look.now;
    let is_taken = match &mut app.dialog {
        Some(dialog) => dialog.paste(text),
        None => app.approval.as_mut().is_some_and(|approval| approval.paste(text)),
    };
    if !is_taken {
        app.hint = app.composer.paste(text).then(|| "Paste it again to edit it here".into());
        slash::suggest(app);
    }
}

fn point(app: &mut App, mouse: MouseEvent) {
    let movement = match mouse.kind {
        MouseEventKind::ScrollUp => Move::Rows(-WHEEL_ROWS),
        MouseEventKind::ScrollDown => Move::Rows(WHEEL_ROWS),
        _ => return,
    };
    let pointer = Position::new(mouse.column, mouse.row);
    if let Some(dialog) = &mut app.dialog {
        dialog.pager().into_iter().for_each(|pager| pager.scroll.go(movement));
    } else if let Some(pane) = app.panes().find_map(|pane| pane.window().under(pointer)) {
        pane.go(movement);
    } else if let Some(approval) = &mut app.approval {
        approval.pager.scroll.go(movement);
    }
}

fn hear(app: &mut App, event: Event) {
    if let EventKind::Rewound { .. } = event.kind {
        app.empty_panes();
    }
    app.status.fold(&event);
    app.panes().for_each(|pane| pane.fold(&event));
    tell_dialog(app, |dialog, app| dialog.hear(&event.kind, app));
    match event.kind {
        // Only a resumed session's prompts come before its start.
        EventKind::User { text, .. } if app.status.session.is_none() => app.composer.remember(text),
        EventKind::Approval { id, question, .. } => {
            app.approval = Some(Approval::new(id, &event.agent, &question, &app.look));
        }
        EventKind::Answered { id, .. } => _ = app.approval.take_if(|approval| approval.id == id),
        EventKind::SetupNeeded { reason } if app.dialog.is_none() => app.open(Setup { reason }),
        EventKind::Skill(SkillEvent::Skills { skills }) => slash::learn_skills(app, skills),
        EventKind::Undo(UndoEvent::Restore(report)) if !report.preview => {
            if let Some(prompt) = report.prompt {
                app.composer.put_aside();
                app.composer.set(&prompt);
            }
        }
        EventKind::SessionEnd { error, .. } => {
            app.effects.push(error.map_or(Effect::Quit, Effect::Fail))
        }
        _ => {}
    }
}

/// Says whether a dialog took it. A dialog may open another in its place.
fn tell_dialog(app: &mut App, tell: impl FnOnce(&mut dyn Dialog, &mut App) -> Reaction) -> bool {
    let Some(mut dialog) = app.dialog.take() else { return false };
    let reaction = tell(&mut *dialog, app);
    if reaction != Reaction::Close {
        app.dialog = Some(dialog);
    }
    reaction != Reaction::Pass
}
