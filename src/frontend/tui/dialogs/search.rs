//! The bar that searches the conversation.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Span;

use super::{Dialog, Placement, Reaction};
use crate::frontend::tui::app::App;
use crate::frontend::tui::chores::Done;
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Field, Move, Panel, Room};

#[derive(Default)]
struct Search {
    field: Field,
    count: Option<(usize, usize)>,
    /// The start of the conversation is still being read from the history.
    is_partial: bool,
}

impl Search {
    fn take_count(&mut self, app: &App) -> Reaction {
        let conversation = &app.scene.conversation;
        (self.count, self.is_partial) = (conversation.match_count(), !conversation.is_whole());
        Reaction::Stay
    }
}

pub fn open(app: &mut App, words: &str) {
    let mut search = Search::default();
    app.show_conversation();
    search.paste(words, app);
    app.open(search);
}

impl Dialog for Search {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        let conversation = &mut app.scene.conversation;
        match key.code {
            KeyCode::Enter | KeyCode::Up => conversation.step_match(1),
            KeyCode::Down => conversation.step_match(-1),
            KeyCode::PageUp => conversation.scroll.go(Move::Pages(-1)),
            KeyCode::PageDown => conversation.scroll.go(Move::Pages(1)),
            _ => {
                self.field.key(key);
                conversation.find(self.field.text(), &app.look);
            }
        }
        self.take_count(app)
    }

    fn receive(&mut self, _: &Done, app: &mut App) -> Reaction {
        self.take_count(app)
    }

    fn back(&mut self, app: &mut App) -> Reaction {
        app.scene.conversation.find("", &app.look);
        Reaction::Close
    }

    fn paste(&mut self, text: &str, app: &mut App) -> bool {
        self.field.paste(text);
        app.scene.conversation.find(self.field.text(), &app.look);
        self.take_count(app);
        true
    }

    fn placement(&self) -> Placement {
        Placement::Low
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        let title = match self.count {
            None => "Search".into(),
            Some(_) if self.is_partial => "Search  reading earlier messages".into(),
            Some((_, 0)) => "Search  no match".into(),
            Some((at, all)) => format!("Search  {at} of {all}"),
        };
        let (row, column) = self.field.row(Span::styled("› ", look.theme.accent), room.width);
        let hints = vec![("↑", "older"), ("↓", "newer"), ("Esc", "close")];
        Panel { caret: Some((column, 0)), ..Panel::new(title, vec![row], hints) }
    }
}
