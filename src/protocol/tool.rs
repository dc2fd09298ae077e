//! How tools and their changes are described.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The tool through which every other one is reached. Its description ends in `Tools: a (brief), b`.
pub const USE_TOOL: &str = "use_tool";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON schema with no `$ref`.
    pub parameters: Value,
}

/// A change to one file, for people to read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileDiff {
    /// Relative to the workspace if inside it.
    pub path: String,
    /// Unified-diff hunks from the first `@@` on. Empty for a binary file; may be cut short.
    pub hunks: String,
    pub added: usize,
    pub removed: usize,
}
