//! The offer to get a server and a model.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Span;

use super::{Dialog, Reaction};
use crate::frontend::tui::app::{App, Effect};
use crate::frontend::tui::completion;
use crate::frontend::tui::text::{Break, wrap};
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Panel, Room};
use crate::protocol::EventKind;

const OFFER: &str = "Setup gets Ollama running with a model that suits this machine, and asks \
    before it installs anything. For another provider, type /provider.";

pub struct Setup {
    pub reason: String,
}

impl Dialog for Setup {
    /// It opens unasked, so what is being typed goes on to the draft.
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        match key.code {
            KeyCode::Enter => {
                app.effects.push(Effect::SetUp);
                Reaction::Close
            }
            KeyCode::Char('/') if app.composer.is_empty() => {
                app.composer.key(key);
                completion::suggest(app);
                Reaction::Close
            }
            _ => Reaction::Pass,
        }
    }

    fn hear(&mut self, event: &EventKind, _: &mut App) -> Reaction {
        if matches!(event, EventKind::Model(_)) { Reaction::Close } else { Reaction::Stay }
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        let text =
            [Span::styled(self.reason.as_str(), look.theme.muted), "\n\n".into(), OFFER.into()];
        let hints = vec![("Enter", "set up"), ("Esc", "not now")];
        Panel::new("Set up a model?", wrap(&text, room.width, Break::Words), hints)
    }
}
