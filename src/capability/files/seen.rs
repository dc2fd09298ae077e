//! Which version of each file the agent has been shown, so that it overwrites nothing unseen.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use blake3::Hash;

use crate::platform::lock;
use crate::protocol::order::Order;

/// Lines from the first to the end of the file, however many there are.
pub const ALL_LINES: Range<u64> = 1..u64::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Knowledge {
    Unread,
    /// It was read, but its content has changed since.
    Stale,
    /// This is the first line that was not shown.
    UpTo(u64),
    Whole,
}

struct Sighting {
    content: Hash,
    /// The lines shown, in the order of their starts.
    lines: Vec<Range<u64>>,
}

#[derive(Default)]
pub struct Seen(Mutex<HashMap<PathBuf, Sighting>>);

impl Seen {
    pub fn record(&self, path: &Path, content: Hash, lines: Range<u64>) {
        let mut all = lock(&self.0);
        let earlier = all.remove(path).filter(|it| it.content == content);
        let mut shown = earlier.map(|it| it.lines).unwrap_or_default();
        shown.push(lines);
        shown.order_by_key(|lines| (lines.start, lines.end));
        shown.dedup();
        all.insert(path.into(), Sighting { content, lines: shown });
    }

    /// After its own edit the agent still knows a file that it knew whole. Parts may have moved.
    pub fn carry_over(&self, path: &Path, before: Hash, after: Hash) {
        match self.knowledge(path, before) {
            Knowledge::Whole => self.record(path, after, ALL_LINES),
            Knowledge::UpTo(_) => self.record(path, after, 1..1),
            Knowledge::Unread | Knowledge::Stale => {}
        }
    }

    pub fn knowledge(&self, path: &Path, content: Hash) -> Knowledge {
        match lock(&self.0).get(path) {
            None => Knowledge::Unread,
            Some(sighting) if sighting.content != content => Knowledge::Stale,
            Some(sighting) => {
                let extend = |next: u64, it: &Range<u64>| {
                    if it.start <= next { next.max(it.end) } else { next }
                };
                match sighting.lines.iter().fold(1, extend) {
                    u64::MAX => Knowledge::Whole,
                    next => Knowledge::UpTo(next),
                }
            }
        }
    }
}
