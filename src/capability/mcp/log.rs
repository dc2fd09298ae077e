//! The end of what a server has written to stderr or sent as log messages.

use std::collections::VecDeque;

const KEPT_BYTES: usize = 32 << 10;

/// Bytes, so that a flood costs no more than copying them.
#[derive(Default)]
pub struct Log {
    end: VecDeque<u8>,
    is_cut: bool,
}

impl Log {
    pub fn push(&mut self, bytes: &[u8]) {
        self.end.extend(bytes);
        let excess = self.end.len().saturating_sub(KEPT_BYTES);
        self.end.drain(..excess);
        self.is_cut |= excess > 0;
    }

    /// Whole lines only: the rest of one that was cut may be the end of a secret.
    pub fn text(&mut self) -> String {
        let text = String::from_utf8_lossy(self.end.make_contiguous());
        if self.is_cut { text.split_once('\n').unwrap_or_default().1.into() } else { text.into() }
    }
}
