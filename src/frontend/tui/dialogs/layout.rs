//! /layout: arranging the side panes with keys that every terminal sends.

use crossterm::event::{KeyCode, KeyEvent};

use super::{Dialog, Placement, Reaction};
use crate::frontend::tui::app::App;
use crate::frontend::tui::layout::{Layout, heighten, toggle_hidden, widen_side};
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Choice, Menu, Panel, Room};

struct Arranging(Menu<usize>);

pub fn open(app: &mut App, _: &str) {
    app.is_zoomed = false;
    app.show_conversation();
    app.open(Arranging(menu(app)));
}

fn menu(app: &App) -> Menu<usize> {
    Menu::new(app.panes().enumerate().skip(1).map(|(at, pane)| {
        let state = if app.layout.hidden.contains(pane.name()) { "hidden" } else { "shown" };
        Choice::new(at, pane.name(), state)
    }))
}

impl Dialog for Arranging {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        let pane = self.0.selected().copied().unwrap_or(0);
        match key.code {
            KeyCode::Char(' ') | KeyCode::Enter => toggle_hidden(app, pane),
            KeyCode::Left => widen_side(app, 4),
            KeyCode::Right => widen_side(app, -4),
            KeyCode::Char('+' | '=') => heighten(app, pane, 2),
            KeyCode::Char('-') => heighten(app, pane, -2),
            KeyCode::Char('r') => app.layout = Layout::default(),
            code => {
                self.0.step(code);
                return Reaction::Stay;
            }
        }
        self.0 = menu(app);
        self.0.select(|at| *at == pane);
        Reaction::Stay
    }

    fn placement(&self) -> Placement {
        Placement::Low
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        let hints = vec![
            ("Space", "hide"),
            ("←→", "width"),
            ("+ -", "height"),
            ("r", "reset"),
            ("Esc", "done"),
        ];
        let mut panel = Panel::new("Layout", Vec::new(), hints);
        self.0.add_to(&mut panel, room, &look.theme);
        panel
    }
}
