//! Panes: each folds events into something to look at.
//!
//! The workbench draws a pane's border and title, and the pane draws what is inside. A pane does no
//! I/O, and lays out only what is on the screen.

mod agents;
mod conversation;
mod goal;
mod mail;
mod parts;
pub mod reach;
mod trace;

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

pub use conversation::Conversation;

use super::app::Effect;
use super::text::highlight::{Coloured, Job};
use super::theme::Look;
use super::widgets::{Hints, Move};
use crate::protocol::{Event, ToolStatus};

/// The upper side panes. They fold the session on show, and send their commands to it. Each visit
/// and each rewind starts with new ones.
pub fn of_the_agent() -> Vec<Box<dyn Pane>> {
    vec![Box::new(goal::Goal::new()), Box::new(trace::Trace::default())]
}

/// The lower side panes. They keep to the workbench's own session, whoever is on show.
pub fn of_the_network() -> Vec<Box<dyn Pane>> {
    vec![Box::new(mail::Mail::new()), Box::new(agents::Agents::new())]
}

/// How a pane is on the screen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Showing {
    /// It has the whole screen: the view with list and detail, not the compact one.
    pub is_zoomed: bool,
    /// It gets the keys, so it marks its selection.
    pub has_keys: bool,
}

/// What the mouse did inside a pane. Positions are the screen's, as are the areas given to `draw`.
#[derive(Debug, Clone, Copy)]
pub enum Pointer {
    Click(Position),
    /// Follows the `Click` of its first half.
    DoubleClick(Position),
    Wheel(Position, Move),
}

pub trait Pane: Controls {
    fn name(&self) -> &'static str;

    /// A few words after the name in its title.
    fn summary(&self, _look: &Look) -> Vec<Span<'static>> {
        Vec::new()
    }

    /// What matters most of that, in a cell or two, for a tab with no room for more.
    fn badge(&self, _look: &Look) -> Option<Span<'static>> {
        None
    }

    fn fold(&mut self, event: &Event, effects: &mut Vec<Effect>);

    /// Before the first event of a stored session: it need not hold what comes before this step.
    fn skip_to(&mut self, _step: u64) {}

    /// Answers its [`Effect::Recall`] with the stored events that come before a step.
    fn recall(&mut self, _before: u64, _events: &[Event], _look: &Look) {}

    /// While it has nothing to show: how to fill it, in at most 28 characters. Beside the
    /// conversation it is then one line and `draw` is not called. As a tab or zoomed, it is drawn.
    fn vacancy(&self) -> Option<&'static str>;

    /// It waits for what it is to show, so frames are not held back as they are for a stream.
    fn is_loading(&self) -> bool {
        false
    }

    /// The rows that its compact view could fill. It may get more or fewer.
    fn wanted_rows(&self, _width: usize) -> usize {
        usize::MAX
    }

    /// Draws into `area`, which is blank, inside the border, and never empty. Gives the caret, if
    /// text is being typed.
    fn draw(
        &mut self,
        buffer: &mut Buffer,
        area: Rect,
        showing: Showing,
        look: &Look,
    ) -> Option<Position>;

    /// It has just been zoomed: the time to ask for what only that view shows.
    fn zoomed(&mut self, _effects: &mut Vec<Effect>) {}

    /// It was in the frame that has just been drawn.
    fn drawn(&mut self, _effects: &mut Vec<Effect>) {}

    /// It was not.
    fn out_of_sight(&mut self) {}

    /// For the code that it had on the screen in the last frame.
    fn code_to_colour(&self) -> Vec<Job> {
        Vec::new()
    }

    /// Takes the colours if they are its own.
    fn take_colours(&mut self, _block: &mut Coloured) {}

    /// What the user has written in a pane of the network and not sent, to keep for the next run.
    fn unsent(&self) -> Option<String> {
        None
    }

    /// Takes back what [`Self::unsent`] gave in an earlier run.
    fn recover(&mut self, _unsent: &str) {}

    /// Tells a pane of the network who is on show from now on.
    fn visiting(&mut self, _agent: &str) {}

    /// In how many milliseconds from `look.now` it looks different with no event, as a clock or a
    /// spinner does. Asked only while it is on the screen. An idle pane must say `None`.
    fn changes_in(&self, _showing: Showing, _look: &Look) -> Option<i64> {
        None
    }
}

/// What keys and the mouse do in a pane. They get how it was last drawn, and a list to add effects to.
pub trait Controls {
    /// Says whether it took the key. Of those that it leaves, Enter zooms, Esc goes back, Tab goes
    /// to the next pane and a character starts a message. Outside a text field, leave `/`.
    fn key(&mut self, _key: KeyEvent, _showing: Showing, _effects: &mut Vec<Effect>) -> bool {
        false
    }

    /// Letters are text or an answer now, and not the keys that the user can rebind.
    fn takes_text(&self) -> bool {
        false
    }

    /// Says whether it took the text. If not, the composer does.
    fn paste(&mut self, _text: &str) -> bool {
        false
    }

    fn point(&mut self, _pointer: Pointer, _showing: Showing, _effects: &mut Vec<Effect>) {}

    /// For the status line, most useful first. The workbench adds zooming and going back.
    fn hints(&self, _showing: Showing) -> Hints {
        Vec::new()
    }
}

/// How a call or a request stands, in one cell. `None` is still running.
fn mark(status: Option<ToolStatus>, look: &Look) -> Span<'static> {
    let theme = &look.theme;
    match status {
        None => Span::styled(look.spinner(), theme.accent),
        Some(ToolStatus::Ok) => Span::styled("✓", theme.ok),
        Some(ToolStatus::Failed) => Span::styled("✗", theme.error),
        Some(ToolStatus::Refused) => Span::styled("⊘", theme.warning),
        Some(ToolStatus::Interrupted) => Span::styled("■", theme.warning),
    }
}
