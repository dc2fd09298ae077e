//! /context: what fills the model's window, part by part.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Span;

use super::{Dialog, Reaction, waiting};
use crate::frontend::tui::app::App;
use crate::frontend::tui::text::figures::tokens;
use crate::frontend::tui::text::{Row, fit, spread};
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Panel, Room};
use crate::protocol::{Command, ContextReport, EventKind, Level};

const TITLE: &str = "Context";

struct Context(Option<ContextReport>);

pub fn open(app: &mut App, _: &str) {
    app.send(Command::ShowContext);
    app.open(Context(None));
}

impl Dialog for Context {
    fn key(&mut self, key: KeyEvent, _: &mut App) -> Reaction {
        if key.code == KeyCode::Enter { Reaction::Close } else { Reaction::Stay }
    }

    fn hear(&mut self, event: &EventKind, _: &mut App) -> Reaction {
        match event {
            EventKind::Context(report) => self.0 = Some(report.clone()),
            // With no model there is no report, only the reason.
            EventKind::SetupNeeded { .. } | EventKind::Notice { level: Level::Error, .. }
                if self.0.is_none() =>
            {
                return Reaction::Close;
            }
            _ => {}
        }
        Reaction::Stay
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        let Some(ContextReport { window, molts_at, parts }) = &self.0 else {
            return waiting(TITLE, "Counting, once this step has ended", look);
        };
        let (theme, cells) = (&look.theme, room.width / 2);
        let used = parts.iter().fold(0, |sum: u64, part| sum.saturating_add(part.tokens));
        let whole = used.max(window.unwrap_or(0).into()).max(1);
        let bar = |name: Span<'_>, count: u64, rest: &str| {
            let full = (count as f64 / whole as f64 * cells as f64).ceil() as usize;
            let right = [
                format!("{} ", tokens(count)).into(),
                Span::styled("▰".repeat(full), theme.accent),
                Span::styled(rest.repeat(cells.saturating_sub(full)), theme.border),
            ];
            spread(&[name], &right, room.width)
        };
        let total =
            window.map_or("In all".into(), |size| format!("In all, of {}", tokens(size.into())));
        let mut rows = vec![bar(Span::styled(total, theme.strong), used, "▱"), Row::default()];
        rows.extend(parts.iter().map(|part| bar(part.name.as_str().into(), part.tokens, " ")));
        if let Some(limit) = molts_at {
            let note = format!("troop molts at {}. /molt does it now.", tokens(*limit));
            rows.extend([Row::default(), fit(&[Span::styled(note, theme.muted)], room.width)]);
        }
        Panel::new(TITLE, rows, vec![("Esc", "close")])
    }
}
