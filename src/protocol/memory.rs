//! Browsing and editing an agent's memory. Every event here is live.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum MemoryCommand {
    /// Answered by [`MemoryEvent::Memory`].
    ListMemory,
    /// Replaces the text `before`, if the file still has it. An empty text removes the file.
    /// Answered by [`MemoryEvent::MemorySaved`].
    SaveMemory { name: String, before: String, text: String },
    /// Adds a knowledge entry. Answered by a notice.
    Remember { text: String },
    /// Has the agent draft an `AGENTS.md`, in a turn like any other.
    Init,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum MemoryEvent {
    /// The fixed files first, even if they are empty; then knowledge and daily notes, newest first.
    Memory {
        files: Vec<MemoryFile>,
    },
    MemorySaved {
        name: String,
        error: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MemoryFile {
    /// Such as `covenant`, `pad` or `knowledge/deploy-steps`.
    pub name: String,
    /// What the file is for, or a knowledge entry's title.
    pub about: String,
    pub path: PathBuf,
    pub text: String,
}
