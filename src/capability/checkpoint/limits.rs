//! Every bound on what is kept. `docs/undo.md` states them.

use std::time::Duration;

pub const MAX_FILE_BYTES: u64 = 32 << 20;

/// An ignored folder is kept whole up to these two, and otherwise left out whole.
pub const IGNORED_ENTRIES: usize = 1000;
pub const IGNORED_BYTES: u64 = 16 << 20;

/// Past these, new folders and the largest new files are left out.
pub const WORKSPACE_ENTRIES: usize = 1_000_000;
pub const WORKSPACE_BYTES: u64 = 1 << 30;
/// Files up to this size may take half as much again, so that new source files always fit.
pub const SMALL_FILE_BYTES: u64 = 256 << 10;

/// How many entries of an ignored folder that is left out are looked at after a turn.
pub const WATCHED_ENTRIES: usize = 100_000;

/// Larger files are not merged or compared line by line.
pub const MAX_TEXT_BYTES: usize = 1 << 20;
/// A merge takes time by the square of the lines that a side adds and removes.
pub const MAX_MERGED_LINES: usize = 20_000;

/// When the oldest records go.
#[derive(Clone, Copy)]
pub struct Retention {
    pub records: u32,
    pub age: Duration,
    pub bytes: u64,
}

pub const RETENTION: Retention =
    Retention { records: 500, age: Duration::from_secs(30 * 24 * 3600), bytes: 2 << 30 };
