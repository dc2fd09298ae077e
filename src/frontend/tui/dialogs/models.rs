//! /model: the models that a provider lists.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Span;

use super::{Dialog, Reaction};
use crate::frontend::tui::app::App;
use crate::frontend::tui::text::{Break, wrap};
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Choice, Menu, Panel, Room};
use crate::protocol::{Command, EventKind, ProfileCommand, ProfileEvent};

struct Models {
    /// `None` until the default one is known.
    provider: Option<String>,
    menu: Menu<String>,
    /// Whether the list has come, and why it is empty if it is.
    listed: Option<Option<String>>,
}

pub fn open(app: &mut App, name: &str) {
    match name {
        "" => list(app, app.scene.status.provider.clone()),
        name => switch(app, app.scene.status.provider.clone(), Some(name.into())),
    }
}

pub fn list(app: &mut App, provider: Option<String>) {
    app.send(Command::Profile(match provider.clone() {
        Some(provider) => ProfileCommand::ListModels { provider },
        None => ProfileCommand::ListProfiles,
    }));
    app.open(Models { provider, menu: Menu::new([]), listed: None });
}

pub fn switch(app: &mut App, provider: Option<String>, model: Option<String>) {
    app.hint =
        app.scene.status.activity.as_ref().map(|_| "The model changes when this turn ends".into());
    app.send(Command::SetModel { provider, model });
}

impl Dialog for Models {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        if key.code != KeyCode::Enter {
            self.menu.key(key);
            return Reaction::Stay;
        }
        // Some servers list no models, or not all of them.
        let typed = Some(self.menu.filter.text().trim()).filter(|name| !name.is_empty());
        match self.menu.selected().map(String::as_str).or(typed) {
            Some(model) if self.listed.is_some() => {
                switch(app, self.provider.clone(), Some(model.into()));
                Reaction::Close
            }
            _ => Reaction::Stay,
        }
    }

    fn paste(&mut self, text: &str, _: &mut App) -> bool {
        self.menu.paste(text);
        true
    }

    fn hear(&mut self, event: &EventKind, app: &mut App) -> Reaction {
        match event {
            EventKind::Profile(ProfileEvent::Profiles { profiles }) if self.provider.is_none() => {
                if let Some(profile) = profiles.iter().find(|it| it.default).or(profiles.first()) {
                    let provider = self.provider.insert(profile.name.clone()).clone();
                    app.send(Command::Profile(ProfileCommand::ListModels { provider }));
                }
            }
            EventKind::Profile(ProfileEvent::Models { provider, models, error })
                if self.provider.as_ref() == Some(provider) =>
            {
                let current =
                    app.scene.status.model.as_ref().filter(|model| model.provider == *provider);
                let untagged = |name: &str| name.trim_end_matches(":latest").to_owned();
                let current = current.map(|model| untagged(&model.name));
                self.menu.fill(models.iter().map(|name| {
                    let detail = if Some(untagged(name)) == current { "in use" } else { "" };
                    Choice::new(name.clone(), name, detail)
                }));
                self.listed = Some(error.clone());
            }
            _ => {}
        }
        Reaction::Stay
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        let (theme, provider) = (&look.theme, self.provider.as_deref().unwrap_or("the provider"));
        let hints = vec![("Enter", "use"), ("Esc", "close")];
        let mut panel = self.menu.panel(&format!("Models of {provider}"), hints, room, theme);
        if self.menu.selected().is_none() {
            let advice = Span::styled("None is listed. Enter uses the name as typed.", theme.muted);
            let note = match &self.listed {
                None => vec![Span::styled("Asking the server", theme.muted)],
                Some(None) => vec![advice],
                Some(Some(error)) => vec![Span::styled(format!("{error}\n"), theme.error), advice],
            };
            panel.rows.pop();
            panel.rows.extend(wrap(&note, room.width, Break::Words));
        }
        panel
    }
}
