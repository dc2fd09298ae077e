//! Searching the workspace's earlier prompts.

use std::collections::HashSet;

use super::picker::Picker;
use crate::frontend::tui::app::{App, Effect};
use crate::frontend::tui::chores::Done;
use crate::frontend::tui::widgets::Choice;

pub fn open(app: &mut App, words: &str) {
    app.effects.extend(app.composer.ask_for_history().map(Effect::Chore));
    let mut picker = Picker::new("Earlier prompts", "edit", choices(app), |app, it| app.draft(it));
    picker.refill = |done, app| matches!(done, Done::History(_)).then(|| choices(app));
    picker.menu.paste(words);
    app.open(picker);
}

fn choices(app: &App) -> Vec<Choice<String>> {
    let mut seen = HashSet::new();
    let prompts = app.composer.earlier().filter(|prompt| seen.insert(*prompt));
    prompts.map(|prompt| Choice::new(prompt.clone(), prompt, "")).collect()
}
