//! /rewind: which turn to go back to, and what goes back.

use crossterm::event::{KeyCode, KeyEvent};

use super::{Dialog, Reaction, ask_about_turns, restore, waiting};
use crate::frontend::tui::app::App;
use crate::frontend::tui::text::figures::clock;
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Choice, Menu, Panel, Room};
use crate::protocol::text::counted;
use crate::protocol::{EventKind, RestoreTarget, RewindScope, UndoCommand, UndoEvent};

const TITLE: &str = "Rewind to just before";
const SCOPES: [(RewindScope, &str); 3] = [
    (RewindScope::Both, "Files and conversation"),
    (RewindScope::Files, "Files only"),
    (RewindScope::Conversation, "Conversation only"),
];

enum Rewind {
    Listing,
    Turn(Menu<u64>),
    Scope(Menu<RestoreTarget>),
}

pub fn open(app: &mut App, _: &str) {
    if ask_about_turns(app, UndoCommand::ListTurns) {
        app.open(Rewind::Listing);
    }
}

impl Dialog for Rewind {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        match (&mut *self, key.code) {
            (Self::Turn(turns), KeyCode::Enter) => {
                if let Some(&turn) = turns.selected() {
                    let choice = |(scope, text)| {
                        Choice::new(RestoreTarget::Rewind { turn, scope }, text, "")
                    };
                    *self = Self::Scope(Menu::new(SCOPES.map(choice)));
                }
            }
            (Self::Scope(scopes), KeyCode::Enter) => {
                scopes.selected().into_iter().for_each(|target| restore::open(app, *target));
                return Reaction::Close;
            }
            (Self::Turn(turns), _) => turns.key(key),
            (Self::Scope(scopes), code) => _ = scopes.step(code),
            (Self::Listing, _) => {}
        }
        Reaction::Stay
    }

    fn paste(&mut self, text: &str, _: &mut App) -> bool {
        if let Self::Turn(turns) = self {
            turns.paste(text);
        }
        true
    }

    fn hear(&mut self, event: &EventKind, app: &mut App) -> Reaction {
        match event {
            EventKind::Undo(UndoEvent::Turns { turns }) => {
                *self = Self::Turn(Menu::new(turns.iter().rev().map(|turn| {
                    let age = clock(app.look.now - turn.at);
                    let detail = format!("{age} ago, {}", counted(turn.files, "change"));
                    Choice::new(turn.seq, &turn.title, &detail)
                })));
                Reaction::Stay
            }
            EventKind::Undo(UndoEvent::UndoFailed { .. }) => Reaction::Close,
            _ => Reaction::Stay,
        }
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        match self {
            Self::Listing => waiting(TITLE, "Listing the turns", look),
            Self::Turn(turns) if turns.is_empty() => waiting(TITLE, "There is no turn yet.", look),
            Self::Turn(turns) => {
                turns.panel(TITLE, vec![("Enter", "pick"), ("Esc", "cancel")], room, &look.theme)
            }
            Self::Scope(scopes) => {
                let hints = vec![("Enter", "preview"), ("Esc", "cancel")];
                Panel::new("What goes back?", scopes.rows(room, &look.theme), hints)
            }
        }
    }
}
