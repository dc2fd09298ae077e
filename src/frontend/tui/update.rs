//! How input changes the state. No I/O happens here.

use crossterm::event::{Event as Input, KeyCode, KeyEvent, KeyEventKind};

use super::app::{App, Effect, Message};
use super::chores::Done;
use super::dialogs::{Dialog, Reaction};
use super::{completion, hearing, keys, mouse};
use crate::protocol::{Command, Level};
use crate::runtime::Resume;

pub fn update(app: &mut App, message: Message, now: i64) -> Vec<Effect> {
    app.look.now = now;
    match message {
        Message::Input(Input::Key(key)) if key.kind != KeyEventKind::Release => {
            press(app, keys::normalised(key));
        }
        Message::Input(Input::Paste(text)) => paste(app, &text),
        Message::Input(Input::Mouse(event)) => mouse::point(app, event),
        Message::Input(_) => app.mouse.selection = None,
        Message::Event(event) => hearing::hear_home(app, &event),
        Message::Opening(events) => hearing::hear_opening(app, &events),
        Message::Visited(event) => hearing::hear_visited(app, &event),
        Message::Frame => {
            if app.could_answer()
                && let Some(approval) = app.approvals.front_mut()
            {
                approval.take_keys_if_quiet(app.last_key_at, now);
            }
        }
        Message::Drawn => after_frame(app),
        Message::Coloured(mut blocks) => {
            app.is_highlighting = false;
            for pane in &mut app.network_panes {
                blocks.iter_mut().for_each(|block| pane.take_colours(block));
            }
            app.scene.conversation.colour(blocks);
        }
        Message::Done(done) => receive(app, done),
        Message::SetUp(Ok(model)) => {
            app.notice(Level::Info, &format!("Ollama is ready, with {model}"));
            app.send_home(Command::SetModel {
                provider: Some("ollama".into()),
                model: Some(model),
            });
            if std::mem::take(&mut app.home_mut().status.turn_needs_setup) {
                // The turn that failed may still be saving, and would swallow a prompt.
                app.send_home(Command::FollowUp { text: String::new() });
            }
        }
        Message::SetUp(Err(error)) => app.notice(Level::Error, &error),
    }
    std::mem::take(&mut app.effects)
}

fn after_frame(app: &mut App) {
    // A session that is still opening cannot be asked for anything.
    let first = if app.scene.status.session.is_some() { 0 } else { 1 + app.scene.panes.len() };
    for at in first..app.panes().count() {
        match app.mouse.body_of(at) {
            Some(_) => app.tell_pane(at, |pane, _, effects| pane.drawn(effects)),
            None => app.tell_pane(at, |pane, _, _| pane.out_of_sight()),
        }
    }
    if !app.is_highlighting {
        let conversation = &app.scene.conversation;
        let is_passing = app.is_flooded && !conversation.scroll.has_more;
        let mut jobs = if is_passing { Vec::new() } else { conversation.highlight_jobs() };
        jobs.extend(app.network_panes.iter().flat_map(|pane| pane.code_to_colour()));
        app.is_highlighting = !jobs.is_empty();
        app.effects.extend(app.is_highlighting.then_some(Effect::Highlight(jobs)));
    }
}

/// A key goes to the first of these that takes it: a dialog, an approval, the completions, the
/// focused pane, an action, the composer.
pub fn press(app: &mut App, key: KeyEvent) {
    let name = keys::name(key);
    let action = app.look.keys.action(&name);
    let action_name = action.map(|action| action.name);
    (app.hint, app.mouse.selection, app.last_key_at) = (None, None, app.look.now);
    app.armed.take_if(|armed| Some(*armed) != action_name);
    let is_taken = match name.as_str() {
        _ if matches!(action_name, Some("suspend" | "repaint")) => false,
        "Esc" | "Ctrl+C" if app.dialog.is_some() => tell_dialog(app, |it, app| it.back(app)),
        _ if app.dialog.is_some() => tell_dialog(app, |it, app| it.key(key, app)),
        _ => answer(app, key) || completion::step(app, key.code) || tell_pane(app, key),
    };
    match action {
        _ if is_taken => {}
        Some(action) => (action.run)(app, ""),
        None if app.pane_has_keys && keys::typed(key).is_none() => {}
        None => {
            app.start_typing();
            app.composer.key(key);
            completion::suggest(app);
        }
    }
}

fn answer(app: &mut App, key: KeyEvent) -> bool {
    let mut commands = Vec::new();
    let is_taken = app.approvals.front_mut().is_some_and(|it| it.key(key, &mut commands));
    commands.into_iter().for_each(|command| app.send_home(command));
    is_taken
}

fn tell_pane(app: &mut App, key: KeyEvent) -> bool {
    if !app.showing(app.focus).has_keys {
        return false;
    }
    let keys = &app.look.keys.in_panes;
    if app.tell_pane(app.focus, |pane, showing, effects| {
        keys.usual(pane, key).is_some_and(|key| pane.key(key, showing, effects))
    }) {
        return true;
    }
    if key.code == KeyCode::Enter && !app.is_zoomed {
        app.zoom(app.focus);
    }
    // These must not act on a draft that does not have the keys.
    matches!(key.code, KeyCode::Enter | KeyCode::Up | KeyCode::Down) && key.modifiers.is_empty()
}

fn paste(app: &mut App, text: &str) {
    app.last_key_at = app.look.now;
    let is_taken = if app.dialog.is_some() {
        tell_dialog(
            app,
            |it, app| if it.paste(text, app) { Reaction::Stay } else { Reaction::Pass },
        )
    } else {
        app.approvals.front_mut().is_some_and(|approval| approval.paste(text))
            || app.pane_has_keys && app.tell_pane(app.focus, |pane, _, _| pane.paste(text))
    };
    if !is_taken {
        app.start_typing();
        app.hint = app.composer.paste(text).then(|| "Paste it again to edit it here".into());
        completion::suggest(app);
    }
}

fn receive(app: &mut App, mut done: Done) {
    if let Done::History(prompts) = &mut done {
        app.composer.add_earlier(std::mem::take(prompts));
    }
    if let Done::Recalled { id, pane, before, events } = &done
        && app.scene.status.session.as_ref() == Some(id)
        && let Some(pane) = app.pane_named(pane)
    {
        let look = app.look;
        app.tell_pane(pane, |pane, _, _| pane.recall(*before, events, &look));
    }
    tell_dialog(app, |dialog, app| dialog.receive(&done, app));
    match done {
        Done::Files(query, files) => completion::learn_files(app, query, files),
        Done::Repository(repository) => app.repository = repository,
        Done::Forked { id, draft } => {
            draft.iter().for_each(|draft| app.draft(draft));
            app.effects.push(Effect::Open(Resume::Id(id)));
        }
        Done::Edited(text) => app.composer.set(text.trim_end()),
        Done::Recovered(text) if app.composer.is_empty() => {
            app.composer.set(&text);
            let clear = app.look.key("cancel");
            app.hint = Some(format!("This draft was never sent. {clear} clears it"));
        }
        Done::Recovered(text) => app.composer.remember(text),
        Done::Said(text) | Done::Changed(text) => app.hint = Some(text),
        Done::Failed(error) if app.dialog.is_some() => app.hint = Some(error),
        Done::Failed(error) => app.notice(Level::Error, &error),
        Done::History(_)
        | Done::Sessions { .. }
        | Done::Recalled { .. }
        | Done::Preview { .. }
        | Done::Themes(_) => {}
    }
}

/// Says whether a dialog took it. A dialog may open another in its place.
pub fn tell_dialog(
    app: &mut App,
    tell: impl FnOnce(&mut dyn Dialog, &mut App) -> Reaction,
) -> bool {
    let Some(mut dialog) = app.dialog.take() else { return false };
    let reaction = tell(&mut *dialog, app);
    if reaction != Reaction::Close {
        app.dialog = Some(dialog);
    }
    reaction != Reaction::Pass
}
