//! Tells when a reply comes so fast that whole screens pass between frames.

use std::time::Duration;

use tokio::time::Instant;

use crate::protocol::EventKind;

const WINDOW: Duration = Duration::from_millis(500);
/// In one window. About a thousand tokens a second.
const FLOOD_BYTES: usize = 2_000;

pub struct Flood {
    since: Instant,
    bytes: usize,
    was_last_window_full: bool,
}

impl Flood {
    pub fn new(now: Instant) -> Self {
        Self { since: now, bytes: 0, was_last_window_full: false }
    }

    pub fn hear(&mut self, event: &EventKind, now: Instant) {
        let (EventKind::Text { text } | EventKind::Think { text }) = event else {
            *self = Self::new(now);
            return;
        };
        if now >= self.since + WINDOW {
            let was_last_window_full = self.is_recent(now) && self.bytes > FLOOD_BYTES;
            *self = Self { was_last_window_full, ..Self::new(now) };
        }
        self.bytes += text.len();
    }

    pub fn is_on(&self, now: Instant) -> bool {
        self.was_last_window_full && self.is_recent(now)
    }

    fn is_recent(&self, now: Instant) -> bool {
        now < self.since + 2 * WINDOW
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether it is a flood at `asked`, after pieces of `bytes` at those milliseconds.
    fn is_flood(bytes: usize, pieces: impl IntoIterator<Item = u64>, asked: u64) -> bool {
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let (mut flood, piece) = (Flood::new(start), EventKind::Text { text: "a".repeat(bytes) });
        pieces.into_iter().for_each(|millis| flood.hear(&piece, at(5_000 + millis)));
        flood.is_on(at(5_000 + asked))
    }

    #[test]
    fn only_fast_text_that_goes_on_is_a_flood() {
        assert!(is_flood(20, 0..3_000, 3_000));
        assert!(!is_flood(20, 0..3_000, 4_000), "it has ended");
        assert!(!is_flood(4, (0..3_000).step_by(5), 3_000), "200 tokens a second");
        assert!(!is_flood(100_000, [0, 70], 70), "a reply that comes at once");
        assert!(!is_flood(100_000, [0, 9_000], 9_000), "two of them");
    }

    #[test]
    fn any_other_event_ends_it() {
        let now = Instant::now();
        let mut flood = Flood { was_last_window_full: true, ..Flood::new(now) };
        assert!(flood.is_on(now));
        flood.hear(&EventKind::Queued { text: "a".into() }, now);
        assert!(!flood.is_on(now));
    }
}
