//! Editing one memory file.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Span;

use super::{Dialog, Reaction, memory};
use crate::frontend::tui::app::App;
use crate::frontend::tui::keys;
use crate::frontend::tui::text::{Break, wrap};
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Editor, Panel, Room, edit, pasted};
use crate::protocol::{Command, EventKind, MemoryCommand, MemoryEvent, MemoryFile};

const MOST_ROWS: usize = 24;
const UNSAVED: &str = "Not saved. Ctrl+S saves, and Esc again drops the changes";

struct Editing {
    file: MemoryFile,
    editor: Editor,
    /// Shown until the next key.
    problem: Option<String>,
}

pub fn open(app: &mut App, file: MemoryFile) {
    app.open(Editing { editor: Editor::holding(&file.text), file, problem: None });
}

impl Dialog for Editing {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        self.problem = None;
        if keys::name(key) == "Ctrl+S" {
            let MemoryFile { name, text: before, .. } = self.file.clone();
            let text = self.editor.text();
            app.send(Command::Memory(MemoryCommand::SaveMemory { name, before, text }));
        } else {
            let adds_line = keys::name(key) == "Ctrl+J";
            edit(&mut self.editor.area, if adds_line { KeyCode::Enter.into() } else { key });
        }
        Reaction::Stay
    }

    fn back(&mut self, app: &mut App) -> Reaction {
        let is_same = self.editor.text().lines().eq(self.file.text.lines());
        if !is_same && self.problem.replace(UNSAVED.into()).as_deref() != Some(UNSAVED) {
            return Reaction::Stay;
        }
        memory::open(app, "");
        Reaction::Close
    }

    fn paste(&mut self, text: &str, _: &mut App) -> bool {
        self.problem = None;
        self.editor.area.insert_str(pasted(text));
        true
    }

    fn hear(&mut self, event: &EventKind, app: &mut App) -> Reaction {
        let EventKind::Memory(MemoryEvent::MemorySaved { name, error }) = event else {
            return Reaction::Stay;
        };
        self.problem.clone_from(error);
        if error.is_some() {
            return Reaction::Stay;
        }
        app.hint = Some(format!("Saved {name}"));
        memory::open(app, "");
        Reaction::Close
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        let note = match &self.problem {
            Some(problem) => Span::styled(format!("✗ {problem}"), look.theme.error),
            None => Span::styled(self.file.path.display().to_string(), look.theme.muted),
        };
        let note = wrap(&[note], room.width, Break::Words);
        let height = room.less(note.len()).height.min(MOST_ROWS);
        let (mut rows, caret) = self.editor.rows(Room { height, ..room });
        rows.extend(note);
        Panel {
            caret,
            ..Panel::new(&self.file.name, rows, vec![("Ctrl+S", "save"), ("Esc", "back")])
        }
    }
}
