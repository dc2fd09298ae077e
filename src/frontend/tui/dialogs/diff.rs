//! /diff: what the last turn or the whole session changed.

use crossterm::event::{KeyCode, KeyEvent};

use super::restore::{list_changes, list_left_out};
use super::{Dialog, Reaction, ask_about_turns, waiting};
use crate::frontend::tui::app::App;
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Pager, Panel, Room};
use crate::protocol::{DiffSpan, EventKind, UndoCommand, UndoEvent};

struct Diff {
    span: DiffSpan,
    pager: Option<Pager>,
}

pub fn open(app: &mut App, words: &str) {
    show(app, if words.is_empty() { DiffSpan::LastTurn } else { DiffSpan::Session });
}

fn show(app: &mut App, span: DiffSpan) {
    if ask_about_turns(app, UndoCommand::Diff { span }) {
        app.open(Diff { span, pager: None });
    }
}

impl Dialog for Diff {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        match (key.code, self.span) {
            (KeyCode::Tab, DiffSpan::LastTurn) => show(app, DiffSpan::Session),
            (KeyCode::Tab, DiffSpan::Session) => show(app, DiffSpan::LastTurn),
            (KeyCode::Enter | KeyCode::Char('q'), _) => {}
            _ => {
                self.pager.iter_mut().for_each(|pager| pager.key(key));
                return Reaction::Stay;
            }
        }
        Reaction::Close
    }

    fn hear(&mut self, event: &EventKind, app: &mut App) -> Reaction {
        match event {
            EventKind::Undo(UndoEvent::Diff { span, files, diffs, left_out })
                if *span == self.span =>
            {
                let (theme, pager) = (&app.look.theme, self.pager.insert(Pager::new()));
                list_changes(pager, files, &[], theme);
                list_left_out(pager, left_out, theme);
                pager.diffs(diffs);
                Reaction::Stay
            }
            EventKind::Undo(UndoEvent::UndoFailed { .. }) => Reaction::Close,
            _ => Reaction::Stay,
        }
    }

    fn pager(&mut self) -> Option<&mut Pager> {
        self.pager.as_mut()
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        let (title, other) = match self.span {
            DiffSpan::LastTurn => ("Changes of the last turn", "whole session"),
            DiffSpan::Session => ("Changes of this session", "last turn"),
        };
        match &mut self.pager {
            Some(pager) => {
                Panel::new(title, pager.rows(room, look), vec![("Tab", other), ("Esc", "close")])
            }
            None => waiting(title, "Comparing files", look),
        }
    }
}
