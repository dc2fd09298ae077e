//! Dialogs. One is open at a time, and Esc closes it. An action in the table opens each.

mod approval;
pub mod branch;
pub mod context;
pub mod copy;
pub mod cron;
pub mod diff;
pub mod help;
pub mod history;
pub mod layout;
pub mod mcp;
pub mod memory;
mod memory_file;
pub mod models;
pub mod palette;
pub mod permissions;
mod picker;
mod profile;
pub mod providers;
pub mod quit;
pub mod restore;
pub mod rewind;
pub mod sandbox;
pub mod search;
pub mod sessions;
mod setup;
pub mod themes;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Span;

pub use approval::Approval;
pub use setup::Setup;

use super::app::App;
use super::chores::Done;
use super::theme::Look;
use super::widgets::{Pager, Panel, Room};
use crate::protocol::{Command, EventKind, UndoCommand};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reaction {
    Stay,
    Close,
    /// Stay, and let the composer have the key.
    Pass,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// Over the panes, which fade.
    Middle,
    Wide,
    /// Just above the composer, so that what it does to the panes can be seen.
    Low,
}

pub trait Dialog {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction;

    /// Esc or Ctrl+C was pressed.
    fn back(&mut self, _app: &mut App) -> Reaction {
        Reaction::Close
    }

    /// Says whether it took the text. If not, the composer does.
    fn paste(&mut self, _text: &str, _app: &mut App) -> bool {
        false
    }

    fn hear(&mut self, _event: &EventKind, _app: &mut App) -> Reaction {
        Reaction::Stay
    }

    /// A chore has ended.
    fn receive(&mut self, _done: &Done, _app: &mut App) -> Reaction {
        Reaction::Stay
    }

    fn placement(&self) -> Placement {
        Placement::Middle
    }

    /// What the wheel scrolls. Without one, it moves the selection.
    fn pager(&mut self) -> Option<&mut Pager> {
        None
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel;
}

/// A dialog that is only read.
struct Reading {
    title: &'static str,
    pager: Pager,
}

impl Dialog for Reading {
    fn key(&mut self, key: KeyEvent, _: &mut App) -> Reaction {
        self.pager.key(key);
        match key.code {
            KeyCode::Enter | KeyCode::Char('q') | KeyCode::F(1) => Reaction::Close,
            _ => Reaction::Stay,
        }
    }

    fn pager(&mut self) -> Option<&mut Pager> {
        Some(&mut self.pager)
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        Panel::new(self.title, self.pager.rows(room, look), vec![("Esc", "close")])
    }
}

/// Stands in for a dialog until its answer comes.
fn waiting(title: &str, what: &'static str, look: &Look) -> Panel {
    Panel::new(title, vec![Span::styled(what, look.theme.muted).into()], vec![("Esc", "close")])
}

/// Says whether it was sent. During a turn it would wait, and be about other files by then.
fn ask_about_turns(app: &mut App, command: UndoCommand) -> bool {
    app.is_between_turns().then(|| app.send(Command::Undo(command))).is_some()
}
