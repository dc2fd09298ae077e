//! /copy: a message or a code block, as it was written.

use super::picker::Picker;
use crate::frontend::tui::app::App;
use crate::frontend::tui::widgets::Choice;
use crate::protocol::text::counted;

const MOST_MESSAGES: usize = 200;

pub fn open(app: &mut App, words: &str) {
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
    if choices.is_empty() {
        app.hint = Some("There is nothing to copy yet".into());
        return;
    }
    let mut picker = Picker::new("Copy", "copy", choices, |app, text| app.copy(text.clone()));
    picker.menu.searches_details = true;
    picker.menu.paste(words);
    app.open(picker);
}
