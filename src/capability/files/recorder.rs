//! The file tools know what they change, and tell it to whoever can undo it.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::agent::{ToolError, TurnInfo};

pub trait Recorder: Send + Sync {
    /// Calls `replace` once `writing` can be undone, and never otherwise. It blocks.
    fn record(
        &self,
        turn: &TurnInfo,
        writing: &Writing,
        replace: &mut dyn FnMut() -> Result<(), ToolError>,
    ) -> Result<(), ToolError>;
}

/// What one call changes. Paths are absolute and free of links.
pub struct Writing<'a> {
    pub files: Vec<Written<'a>>,
    /// The folders that it has made for them.
    pub folders: &'a [PathBuf],
    /// No file or folder that it has made is older.
    pub began: Timestamp,
}

/// `None` stands for no file.
pub struct Written<'a> {
    pub path: &'a Path,
    pub before: Option<Version<'a>>,
    pub after: Option<Version<'a>>,
}

#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub bytes: &'a [u8],
    pub mode: u32,
}
