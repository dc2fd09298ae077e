//! /permissions: the grants in force, to revoke.

use crossterm::event::{KeyCode, KeyEvent};

use super::{Dialog, Reaction, waiting};
use crate::frontend::tui::app::App;
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Choice, Menu, Panel, Room};
use crate::protocol::{Command, EventKind, Grant, HeldGrant};

const TITLE: &str = "Permissions";

struct Permissions(Option<Menu<Grant>>);

pub fn open(app: &mut App, _: &str) {
    app.send(Command::ListGrants);
    app.open(Permissions(None));
}

impl Dialog for Permissions {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        if let Some(menu) = &mut self.0
            && !menu.step(key.code)
            && matches!(key.code, KeyCode::Enter | KeyCode::Delete)
            && let Some(grant) = menu.selected().cloned()
        {
            app.hint = Some(format!("Revoked {grant}"));
            app.send(Command::Revoke { grant });
        }
        Reaction::Stay
    }

    fn hear(&mut self, event: &EventKind, _: &mut App) -> Reaction {
        if let EventKind::Grants { grants } = event {
            self.0 = Some(Menu::new(grants.iter().map(|HeldGrant { grant, always }| {
                let span = if *always { "always in this workspace" } else { "this session" };
                Choice::new(grant.clone(), &grant.to_string(), span)
            })));
        }
        Reaction::Stay
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        match &mut self.0 {
            None => waiting(TITLE, "Reading the grants", look),
            Some(menu) if menu.is_empty() => {
                waiting(TITLE, "Nothing is granted beyond the sandbox.", look)
            }
            Some(menu) => Panel::new(
                TITLE,
                menu.rows(room, &look.theme),
                vec![("Enter", "revoke"), ("Esc", "close")],
            ),
        }
    }
}
