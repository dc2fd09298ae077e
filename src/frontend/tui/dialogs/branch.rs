//! Editing an earlier message. The session is forked just before it, so nothing is lost.

use super::picker::Picker;
use crate::frontend::tui::app::App;
use crate::frontend::tui::chores::Chore;
use crate::frontend::tui::widgets::Choice;

pub fn open(app: &mut App, _: &str) {
    if !app.is_at_home() || !app.is_between_turns() {
        return;
    }
    let prompts = app.scene.conversation.prompts();
    let choices: Vec<_> = prompts.map(|(seq, text)| Choice::new(seq, text, "")).collect();
    if choices.is_empty() {
        app.hint = Some("There is no earlier message".into());
    } else {
        app.open(Picker::new(
            "Edit an earlier message",
            "fork there; files stay as they are",
            choices,
            fork,
        ));
    }
}

fn fork(app: &mut App, turn: &u64) {
    let prompt = app.scene.conversation.prompts().find(|(seq, _)| seq == turn);
    let from = prompt.map(|(seq, text)| (seq, text.to_owned()));
    if let (Some(id), Some(_)) = (app.scene.status.session.clone(), &from) {
        app.start(Chore::Fork { id, from });
    }
}
