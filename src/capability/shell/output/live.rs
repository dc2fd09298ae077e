//! Output for the user to watch, at a rate that a flood cannot raise.

use std::time::Duration;

use tokio::time::Instant;

const INTERVAL: Duration = Duration::from_millis(50);
const BYTES_PER_INTERVAL: usize = 16 * 1024;

pub struct Live {
    waiting: String,
    skipped: bool,
    /// What the user has seen of the line that has not ended.
    shown: String,
    /// When the next piece may go out.
    pub due: Instant,
}

impl Live {
    pub fn new() -> Self {
        Self { waiting: String::new(), skipped: false, shown: String::new(), due: Instant::now() }
    }

    pub fn push(&mut self, text: &str) {
        let unseen = text.ceil_char_boundary(text.len().saturating_sub(BYTES_PER_INTERVAL));
        if unseen > 0 {
            self.waiting.clear();
        }
        self.waiting.push_str(&text[unseen..]);
        let excess = self.waiting.len().saturating_sub(BYTES_PER_INTERVAL);
        self.waiting.drain(..self.waiting.ceil_char_boundary(excess));
        self.skipped |= unseen + excess > 0;
    }

    /// The text to append to what the user sees. Nothing shown can be taken back, so a line that
    /// redraws itself appears as it began and as it ended.
    pub fn take(&mut self, unfinished: &str) -> String {
        self.due = Instant::now() + INTERVAL;
        let mut text = std::mem::take(&mut self.waiting);
        if !text.is_empty() {
            let shown = std::mem::take(&mut self.shown);
            if std::mem::take(&mut self.skipped) {
                text.insert_str(0, "\n[...]\n");
            } else if text.starts_with(&shown) {
                text.drain(..shown.len());
            } else {
                text.insert(0, '\n');
            }
        }
        if let Some(more) = unfinished.strip_prefix(&self.shown) {
            text.push_str(more);
            self.shown.push_str(more);
        }
        text
    }
}
