//! /memory: the agent's memory files, with a preview.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Span;

use super::{Dialog, Reaction, memory_file, waiting};
use crate::frontend::tui::app::App;
use crate::frontend::tui::text::{Break, wrap};
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Choice, Menu, Panel, Room};
use crate::protocol::{Command, EventKind, MemoryCommand, MemoryEvent, MemoryFile};

const TITLE: &str = "Memory";
const PREVIEW_ROWS: usize = 8;

struct Memory(Menu<MemoryFile>);

pub fn open(app: &mut App, filter: &str) {
    let mut menu = Menu::new([]);
    menu.paste(filter);
    app.send(Command::Memory(MemoryCommand::ListMemory));
    app.open(Memory(menu));
}

impl Dialog for Memory {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        if let (KeyCode::Enter, Some(file)) = (key.code, self.0.selected()) {
            memory_file::open(app, file.clone());
            return Reaction::Close;
        }
        self.0.key(key);
        Reaction::Stay
    }

    fn paste(&mut self, text: &str, _: &mut App) -> bool {
        self.0.paste(text);
        true
    }

    fn hear(&mut self, event: &EventKind, _: &mut App) -> Reaction {
        if let EventKind::Memory(MemoryEvent::Memory { files }) = event {
            self.0
                .fill(files.iter().map(|file| Choice::new(file.clone(), &file.name, &file.about)));
        }
        Reaction::Stay
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        if self.0.is_empty() {
            return waiting(TITLE, "Reading the files", look);
        }
        let (theme, preview_rows) = (&look.theme, PREVIEW_ROWS.min(room.height / 3));
        let hints = vec![("Enter", "edit"), ("Esc", "close")];
        let mut panel = self.0.panel(TITLE, hints, room.less(preview_rows + 1), theme);
        if let Some(MemoryFile { text, .. }) = self.0.selected() {
            let start = match &text[..text.floor_char_boundary(room.width * preview_rows * 4)] {
                "" => Span::styled("Empty", theme.muted),
                start => start.into(),
            };
            let mut preview = wrap(&[start], room.width, Break::Words);
            preview.resize(preview_rows, Default::default());
            panel.rows.push(Span::styled("─".repeat(room.width), theme.border).into());
            panel.rows.extend(preview);
        }
        panel
    }
}
