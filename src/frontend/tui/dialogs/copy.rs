//! /copy: a message or a code block, as it was written.

use super::picker::Picker;
use crate::frontend::tui::app::App;
use crate::frontend::tui::chores::Done;
use crate::frontend::tui::widgets::Choice;
use crate::protocol::text::counted;

const MOST_MESSAGES: usize = 200;

pub fn open(app: &mut App, words: &str) {
    let (found, conversation) = (choices(app), &mut app.scene.conversation);
    if found.is_empty() && conversation.is_whole() {
        app.hint = Some("There is nothing to copy yet".into());
        return;
    }
    if conversation.messages().count() < MOST_MESSAGES {
        let mut effects = Vec::new();
        conversation.ask_for_all(&mut effects);
        app.take_effects(effects, false);
    }
    let mut picker = Picker::new("Copy", "copy", found, |app, text| app.copy(text.clone()));
    picker.refill = |done, app| matches!(done, Done::Recalled { .. }).then(|| choices(app));
    picker.menu.searches_details = true;
    picker.menu.paste(words);
    app.open(picker);
}

fn choices(app: &App) -> Vec<Choice<String>> {
    let mut choices = Vec::new();
    for (kind, message) in app.scene.conversation.messages().take(MOST_MESSAGES) {
        let blocks = message.code_blocks().into_iter();
        let blocks = blocks.map(|(language, code)| (format!("{language} code"), code));
        for (kind, text) in
            [(kind.to_owned(), message.source().trim().into())].into_iter().chain(blocks)
        {
            let detail = format!("{kind}, {}", counted(text.lines().count(), "line"));
            choices.push(Choice::new(text.clone(), &text, &detail));
        }
    }
    choices
}
