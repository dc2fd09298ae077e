//! The draft of the next message.

use crossterm::event::KeyEvent;
use ratatui_textarea::CursorMove;

use super::chores::Chore;
use super::history::History;
use super::widgets::{Editor, edit, pasted};
use crate::protocol::text::counted;

/// A paste beyond either of these is shown as a label.
const FOLD_LINES: usize = 20;
const FOLD_BYTES: usize = 4000;
/// Every key wraps the whole draft again, so more than this always stays a label.
const MAX_EDITED_BYTES: usize = 50_000;

#[derive(Default)]
pub struct Composer {
    pub editor: Editor,
    /// Labels in the draft, and the text that each stands for.
    folds: Vec<(String, String)>,
    history: History,
    has_asked_for_history: bool,
    /// Up was pressed with nothing to show yet.
    awaits_history: bool,
}

impl Composer {
    pub fn is_empty(&self) -> bool {
        self.editor.area.is_empty()
    }

    /// The caret is after all of the text, and nothing is selected.
    pub fn is_at_end(&self) -> bool {
        let (area, caret) = (&self.editor.area, self.editor.area.cursor());
        let is_last = |line: &String| caret.1 == line.chars().count();
        !area.is_selecting() && matches!(&area.lines()[caret.0..], [line] if is_last(line))
    }

    pub fn only_line(&self) -> Option<&str> {
        match self.editor.area.lines() {
            [line] => Some(line),
            _ => None,
        }
    }

    /// With each folded paste in its place.
    pub fn text(&self) -> String {
        let draft = self.editor.text();
        self.folds.iter().rev().fold(draft, |draft, (label, text)| draft.replace(label, text))
    }

    pub fn clear(&mut self) {
        (self.editor, self.folds, self.awaits_history) = Default::default();
    }

    pub fn set(&mut self, text: &str) {
        self.clear();
        let text = pasted(text);
        if text.len() > MAX_EDITED_BYTES {
            self.fold(text)
        } else {
            _ = self.editor.area.insert_str(text)
        }
    }

    /// Moves the draft to the history.
    pub fn put_aside(&mut self) {
        self.remember(self.text());
        self.clear();
    }

    pub fn remember(&mut self, prompt: String) {
        self.history.add(prompt);
    }

    pub fn key(&mut self, key: KeyEvent) {
        self.awaits_history = false;
        edit(&mut self.editor.area, key);
    }

    pub fn add_line(&mut self) {
        self.editor.area.insert_newline();
    }

    /// Says whether it was folded and can be unfolded by pasting it again.
    pub fn paste(&mut self, text: &str) -> bool {
        let text = pasted(text);
        let is_editable = text.len() <= MAX_EDITED_BYTES;
        let draft = self.editor.text();
        let is_again = |(label, held): &(String, String)| *held == text && draft.contains(label);
        if let Some(at) = self.folds.iter().position(is_again).filter(|_| is_editable) {
            let folds = std::mem::take(&mut self.folds);
            self.set(&draft.replace(&folds[at].0, &text));
            self.folds = folds;
        } else if text.len() > FOLD_BYTES || text.lines().count() > FOLD_LINES {
            self.fold(text);
            return is_editable;
        } else {
            self.editor.area.insert_str(text);
        }
        false
    }

    fn fold(&mut self, text: String) {
        let label =
            format!("[paste {}: {}]", self.folds.len() + 1, counted(text.lines().count(), "line"));
        self.editor.area.insert_str(&label);
        self.folds.push((label, text));
    }

    /// What has been typed of the `@` mention that ends at the caret.
    pub fn mention(&self) -> Option<&str> {
        let caret = self.editor.area.cursor();
        let line = self.editor.area.lines().get(caret.0)?;
        let end = line.char_indices().nth(caret.1).map_or(line.len(), |(at, _)| at);
        line[..end].rsplit(char::is_whitespace).next()?.strip_prefix('@')
    }

    pub fn complete_mention(&mut self, path: &str) {
        for _ in 0..self.mention().map_or(0, |typed| typed.chars().count()) {
            self.editor.area.delete_char();
        }
        let quote = if path.contains(char::is_whitespace) { "\"" } else { "" };
        self.editor.area.insert_str(pasted(&format!("{quote}{path}{quote} ")));
    }

    /// Adds text after the draft, on a line of its own.
    pub fn take_back(&mut self, text: &str) {
        let draft = self.text();
        self.set(&if draft.is_empty() { text.into() } else { format!("{draft}\n{text}") });
    }

    /// Newest first.
    pub fn earlier(&self) -> impl Iterator<Item = &String> {
        self.history.prompts.iter()
    }

    /// Only the first time.
    pub fn ask_for_history(&mut self) -> Option<Chore> {
        (!std::mem::replace(&mut self.has_asked_for_history, true)).then_some(Chore::LoadHistory)
    }

    pub fn up(&mut self) -> Option<Chore> {
        if self.moves(CursorMove::Up) {
            return None;
        }
        self.awaits_history = !self.recall();
        self.ask_for_history()
    }

    pub fn down(&mut self) {
        if !self.moves(CursorMove::Down)
            && let Some(text) = self.history.forward()
        {
            self.set(&text);
        }
    }

    pub fn add_earlier(&mut self, prompts: Vec<String>) {
        self.history.add_earlier(prompts);
        if self.awaits_history {
            self.recall();
        }
    }

    fn recall(&mut self) -> bool {
        self.history.back(self.text()).inspect(|prompt| self.set(prompt)).is_some()
    }

    fn moves(&mut self, movement: CursorMove) -> bool {
        let before = self.editor.area.cursor();
        self.editor.area.cancel_selection();
        self.editor.area.move_cursor(movement);
        self.editor.area.cursor() != before
    }
}
