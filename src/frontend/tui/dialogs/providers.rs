//! /provider: the profiles and the presets.

use crossterm::event::{KeyCode, KeyEvent};

use super::{Dialog, Reaction, models, profile, waiting};
use crate::frontend::tui::app::App;
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Choice, Menu, Panel, Room};
use crate::protocol::{
    Command, EventKind, KeySource, ProfileCommand, ProfileEvent, ProfileSummary,
};

const TITLE: &str = "Providers";

/// `None` is the entry for a new profile.
struct Providers(Menu<Option<ProfileSummary>>);

pub fn open(app: &mut App, filter: &str) {
    let mut menu = Menu::new([]);
    menu.paste(filter);
    app.send(Command::Profile(ProfileCommand::ListProfiles));
    app.open(Providers(menu));
}

impl Dialog for Providers {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        match (key.code, self.0.selected()) {
            (KeyCode::Enter, Some(Some(profile))) if profile.key != KeySource::Missing => {
                let provider = Some(profile.name.clone());
                match profile.model {
                    Some(_) => models::switch(app, provider, None),
                    None => models::list(app, provider),
                }
            }
            (KeyCode::Enter | KeyCode::Tab, Some(profile)) => profile::open(app, profile.as_ref()),
            _ => {
                self.0.key(key);
                return Reaction::Stay;
            }
        }
        Reaction::Close
    }

    fn paste(&mut self, text: &str, _: &mut App) -> bool {
        self.0.paste(text);
        true
    }

    fn hear(&mut self, event: &EventKind, app: &mut App) -> Reaction {
        if let EventKind::Profile(ProfileEvent::Profiles { profiles }) = event {
            let choices = profiles.iter().map(|profile| {
                let in_use = (app.scene.status.provider.as_ref() == Some(&profile.name))
                    .then(|| "in use".into());
                let fallback = profile.fallback.then(|| "fallback".into());
                let facts =
                    [in_use, profile.model.clone(), Some(profile.key.to_string()), fallback];
                let facts: Vec<String> = facts.into_iter().flatten().collect();
                Choice::new(Some(profile.clone()), &profile.name, &facts.join(", "))
            });
            self.0.fill(choices.chain([Choice::new(None, "Add another", "any compatible server")]));
        }
        Reaction::Stay
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        if self.0.is_empty() {
            return waiting(TITLE, "Reading the profiles", look);
        }
        self.0.panel(
            TITLE,
            vec![("Enter", "use"), ("Tab", "edit"), ("Esc", "close")],
            room,
            &look.theme,
        )
    }
}
