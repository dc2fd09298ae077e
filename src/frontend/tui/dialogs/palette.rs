//! The palette: every action, found by its name or by what it does.

use super::picker::Picker;
use crate::frontend::tui::actions::{ACTIONS, Action};
use crate::frontend::tui::app::App;
use crate::frontend::tui::widgets::Choice;

pub fn open(app: &mut App, words: &str) {
    let keys = app.look.keys;
    let choices = ACTIONS.iter().map(|action| {
        let key = keys.keys(action.name).first().map_or("", String::as_str);
        Choice::new(action, action.name, action.help).with_key(key)
    });
    let mut picker = Picker::new("Commands", "run", choices, |app, it: &&Action| (it.run)(app, ""));
    picker.menu.searches_details = true;
    picker.menu.paste(words);
    app.open(picker);
}
