//! Looking back at turns, and taking them back. Every event here is live.
//!
//! Each command is answered by exactly one event: its own kind, or [`UndoEvent::UndoFailed`].
//! Paths are relative to the workspace; those of folders end in `/`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::FileDiff;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum UndoCommand {
    /// Answered by [`UndoEvent::Turns`].
    ListTurns,
    /// Answered by [`UndoEvent::Diff`].
    Diff { span: DiffSpan },
    /// Answered by [`UndoEvent::Restore`]. A preview changes nothing.
    Restore {
        target: RestoreTarget,
        #[serde(default)]
        preview: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum UndoEvent {
    /// The turns that the session can be rewound to, oldest first.
    Turns {
        turns: Vec<PastTurn>,
    },
    Diff {
        span: DiffSpan,
        files: Vec<FileChange>,
        /// One for each of `files` that is not a folder, up to a limit.
        diffs: Vec<FileDiff>,
        left_out: Vec<LeftOut>,
    },
    Restore(RestoreReport),
    /// There was nothing to do, or it could not be done.
    UndoFailed {
        reason: String,
    },
    /// Follows the `turn_end` of a turn that changed files.
    Checkpoint {
        files: Vec<FileChange>,
        left_out: Vec<LeftOut>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiffSpan {
    /// The last turn that changed files and is not undone.
    LastTurn,
    Session,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum RestoreTarget {
    /// The files of the last turn that changed any and is not undone.
    Undo,
    /// Whatever the last undo or rewind took.
    Redo,
    /// To just before the turn with this [`PastTurn::seq`].
    Rewind { turn: u64, scope: RewindScope },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RewindScope {
    Both,
    Files,
    Conversation,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PastTurn {
    /// The number of its `turn_start` event.
    pub seq: u64,
    /// Unix time in milliseconds.
    pub at: i64,
    /// The start of the prompt, on one line.
    pub title: String,
    /// How many paths it changed. None if that is undone.
    pub files: usize,
}

/// What a restore did, or in a preview would do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestoreReport {
    pub target: RestoreTarget,
    pub preview: bool,
    /// The titles of the turns concerned, oldest first.
    pub turns: Vec<String>,
    /// What the restore itself does to each path.
    pub restored: Vec<FileChange>,
    /// Files whose later edits are merged in, and folders that stay for what else is in them.
    pub kept: Vec<String>,
    /// Left as they are.
    pub conflicts: Vec<Conflict>,
    pub left_out: Vec<LeftOut>,
    /// The folder with copies of what was removed or overwritten. It is named if some of that may
    /// be more than the turn's own work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copies: Option<String>,
    /// In a preview, the changes to the files of `restored`, up to a limit.
    pub diffs: Vec<FileDiff>,
    /// The conversation moves too. Its `rewound` event and the replay come before this report.
    pub conversation: bool,
    /// The prompt of the turn that the conversation went back to, for the user to edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    pub kind: ChangeKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Created,
    Changed,
    Deleted,
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Created => "created",
            Self::Changed => "changed",
            Self::Deleted => "deleted",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conflict {
    pub path: String,
    /// Such as "the same lines were edited since".
    pub reason: String,
}

/// A file or folder that no checkpoint holds, and that no restore touches.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    pub path: String,
    /// Such as "larger than 32 MiB".
    pub reason: String,
    /// The turn is known to have created, changed or deleted it, which is worth a warning.
    pub changed: bool,
}
