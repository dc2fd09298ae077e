//! /theme: the whole screen takes on the selected theme, and Enter keeps it.

use crossterm::event::{KeyCode, KeyEvent};

use super::{Dialog, Placement, Reaction};
use crate::frontend::tui::app::App;
use crate::frontend::tui::chores::{Chore, Done};
use crate::frontend::tui::theme::{Look, Theme};
use crate::frontend::tui::widgets::{Choice, Menu, Panel, Room};

struct Themes {
    menu: Menu<(String, Result<Theme, String>)>,
    before: Theme,
    /// The theme that the command named, which needs no picking.
    named: String,
}

pub fn open(app: &mut App, name: &str) {
    let mut menu = Menu::new([]);
    menu.paste(name);
    app.start(Chore::ListThemes);
    app.open(Themes { menu, before: app.look.theme, named: name.into() });
}

impl Themes {
    fn preview(&self, app: &mut App) {
        let selected = self.menu.selected().map(|(_, theme)| theme.as_ref());
        app.look.theme = selected.and_then(Result::ok).copied().unwrap_or(self.before);
        app.hint = selected.and_then(Result::err).cloned();
    }

    fn keep(&self, app: &mut App) -> Reaction {
        self.preview(app);
        let Some((name, Ok(_))) = self.menu.selected() else { return Reaction::Stay };
        app.theme_name.clone_from(name);
        app.start(Chore::SaveTheme(name.clone()));
        Reaction::Close
    }
}

impl Dialog for Themes {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        if key.code == KeyCode::Enter {
            return self.keep(app);
        }
        self.menu.key(key);
        self.preview(app);
        Reaction::Stay
    }

    fn back(&mut self, app: &mut App) -> Reaction {
        app.look.theme = self.before;
        Reaction::Close
    }

    fn paste(&mut self, text: &str, app: &mut App) -> bool {
        self.menu.paste(text);
        self.preview(app);
        true
    }

    fn receive(&mut self, done: &Done, app: &mut App) -> Reaction {
        let Done::Themes(themes) = done else { return Reaction::Stay };
        self.menu.fill(themes.iter().map(|(name, loaded)| {
            let about = loaded.as_ref().map_or("has a mistake", |(_, about)| about);
            let theme = loaded.as_ref().map(|(theme, _)| *theme).map_err(String::clone);
            let choice = Choice::new((name.clone(), theme), name, about);
            choice.with_key(if *name == app.theme_name { "in use" } else { "" })
        }));
        let is_unfiltered = self.menu.filter.text().is_empty();
        let wanted = if is_unfiltered { &app.theme_name } else { &self.named };
        self.menu.select(|(name, _)| name.eq_ignore_ascii_case(wanted));
        if self.menu.selected().is_some_and(|(name, _)| name.eq_ignore_ascii_case(&self.named)) {
            return self.keep(app);
        }
        self.preview(app);
        Reaction::Stay
    }

    fn placement(&self) -> Placement {
        Placement::Low
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        let hints = vec![("Enter", "keep"), ("↑↓", "try"), ("Esc", "cancel")];
        self.menu.panel("Themes", hints, room, &look.theme)
    }
}
