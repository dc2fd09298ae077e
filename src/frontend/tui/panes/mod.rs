//! Panes: each folds the session's events into something to look at.

mod conversation;
mod trace;

use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

pub use conversation::Conversation;

use super::text::Row;
use super::theme::Look;
use super::widgets::{Room, Scroll};
use crate::protocol::{Event, ToolStatus};

/// From top to bottom.
pub fn beside_the_conversation() -> Vec<Box<dyn Pane>> {
    vec![Box::new(trace::Trace::new())]
}

pub trait Pane {
    fn name(&self) -> &'static str;

    /// A few words for its title.
    fn summary(&self) -> String {
        String::new()
    }

    fn fold(&mut self, event: &Event);

    fn window(&mut self) -> &mut Window;

    fn rows(&mut self, room: Room, look: &Look) -> Vec<Row>;
}

/// The part of a pane that is on the screen.
pub struct Window {
    pub scroll: Scroll,
    /// Where it was in the last frame.
    pub area: Rect,
    /// Something has arrived since the end was last in view.
    pub has_news: bool,
}

impl Window {
    fn new() -> Self {
        Self { scroll: Scroll::following(), area: Rect::ZERO, has_news: false }
    }

    pub fn under(&mut self, pointer: Position) -> Option<&mut Scroll> {
        self.area.contains(pointer).then_some(&mut self.scroll)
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
