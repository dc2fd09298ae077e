//! The form that adds or changes a provider profile. The key is never drawn.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Span;

use super::{Dialog, Reaction, models};
use crate::frontend::tui::app::App;
use crate::frontend::tui::text::{Break, Row, wrap};
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Field, Panel, Room};
use crate::protocol::{
    Command, EventKind, KeySource, ProfileCommand, ProfileEvent, ProfileForm, ProfileSummary,
    Secret,
};

/// The label of each field, and what to put in it.
const FIELDS: [(&str, &str); 5] = [
    ("Name", "What --provider and /provider call it."),
    ("Kind", "The API it speaks: openai, responses, anthropic, gemini or ollama."),
    ("URL", "Its base address, such as http://localhost:8080/v1."),
    ("Model", "Leave it empty to pick from the server's list."),
    ("Key", "Stored encrypted. Leave it empty to keep the one there is, or if none is needed."),
];

struct Form {
    fields: [Field; FIELDS.len()],
    at: usize,
    is_saving: bool,
    error: Option<String>,
}

pub fn open(app: &mut App, profile: Option<&ProfileSummary>) {
    let texts = profile.map_or(["", "openai", "", ""], |it| {
        [&it.name, &it.kind, it.url.as_deref().unwrap_or(""), it.model.as_deref().unwrap_or("")]
    });
    let [name, kind, url, model] = texts.map(Field::holding);
    let needs_key = profile.is_some_and(|profile| profile.key == KeySource::Missing);
    let at = if needs_key { FIELDS.len() - 1 } else { 0 };
    let fields = [name, kind, url, model, Field::hidden()];
    app.open(Form { fields, at, is_saving: false, error: None });
}

impl Form {
    fn values(&self) -> ProfileForm {
        let [name, kind, url, model, key] =
            self.fields.each_ref().map(|it| it.text().trim().to_owned());
        ProfileForm { name, kind, url, model, key: Secret(key) }
    }
}

impl Dialog for Form {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        match key.code {
            _ if self.is_saving => {}
            KeyCode::Enter if self.at == FIELDS.len() - 1 => {
                (self.is_saving, self.error) = (true, None);
                app.send(Command::Profile(ProfileCommand::SaveProfile(self.values())));
            }
            KeyCode::Enter | KeyCode::Tab | KeyCode::Down => self.at = (self.at + 1) % FIELDS.len(),
            KeyCode::BackTab | KeyCode::Up => self.at = (self.at + FIELDS.len() - 1) % FIELDS.len(),
            _ => self.fields[self.at].key(key),
        }
        Reaction::Stay
    }

    fn paste(&mut self, text: &str, _: &mut App) -> bool {
        self.fields[self.at].paste(text);
        true
    }

    fn hear(&mut self, event: &EventKind, app: &mut App) -> Reaction {
        let EventKind::Profile(ProfileEvent::ProfileSaved { name, error }) = event else {
            return Reaction::Stay;
        };
        if error.is_some() {
            (self.is_saving, self.error) = (false, error.clone());
            return Reaction::Stay;
        }
        match self.values().model.as_str() {
            "" => models::list(app, Some(name.clone())),
            _ => models::switch(app, Some(name.clone()), None),
        }
        Reaction::Close
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        let theme = &look.theme;
        let enter = if self.at == FIELDS.len() - 1 { "save and use" } else { "next" };
        let hints = vec![("↑↓", "field"), ("Enter", enter), ("Esc", "cancel")];
        let mut panel = Panel::new("Provider profile", Vec::new(), hints);
        for (at, (field, (label, _))) in self.fields.iter().zip(FIELDS).enumerate() {
            let (marker, style) =
                if at == self.at { ('❯', theme.selected) } else { (' ', theme.muted) };
            let (row, column) =
                field.row(Span::styled(format!("{marker} {label:7}"), style), room.width);
            panel.caret = panel.caret.or((at == self.at).then_some((column, at)));
            panel.rows.push(row);
        }
        let note = match &self.error {
            Some(error) => Span::styled(format!("✗ {error}"), theme.error),
            None => {
                Span::styled(if self.is_saving { "Saving" } else { FIELDS[self.at].1 }, theme.muted)
            }
        };
        panel.rows.push(Row::default());
        panel.rows.extend(wrap(&[note], room.width, Break::Words));
        panel
    }
}
