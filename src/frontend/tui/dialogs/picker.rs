//! A dialog that is one menu.

use crossterm::event::{KeyCode, KeyEvent};

use super::{Dialog, Reaction};
use crate::frontend::tui::app::App;
use crate::frontend::tui::chores::Done;
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Choice, Menu, Panel, Room};

pub struct Picker<T> {
    pub title: &'static str,
    /// What Enter does.
    pub verb: &'static str,
    pub menu: Menu<T>,
    pub pick: fn(&mut App, &T),
    /// Gives new choices if a chore has brought any.
    pub refill: fn(&Done, &App) -> Option<Vec<Choice<T>>>,
}

impl<T> Picker<T> {
    pub fn new(
        title: &'static str,
        verb: &'static str,
        choices: impl IntoIterator<Item = Choice<T>>,
        pick: fn(&mut App, &T),
    ) -> Self {
        Self { title, verb, menu: Menu::new(choices), pick, refill: |_, _| None }
    }
}

impl<T> Dialog for Picker<T> {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        if let (KeyCode::Enter, Some(choice)) = (key.code, self.menu.selected()) {
            (self.pick)(app, choice);
            return Reaction::Close;
        }
        self.menu.key(key);
        Reaction::Stay
    }

    fn paste(&mut self, text: &str, _: &mut App) -> bool {
        self.menu.paste(text);
        true
    }

    fn receive(&mut self, done: &Done, app: &mut App) -> Reaction {
        (self.refill)(done, app).into_iter().for_each(|choices| self.menu.fill(choices));
        Reaction::Stay
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        self.menu.panel(self.title, vec![("Enter", self.verb), ("Esc", "close")], room, &look.theme)
    }
}
