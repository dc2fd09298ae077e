//! What fills the model's window, and shedding it.

use serde::{Deserialize, Serialize};

use super::Usage;

/// From here on the model sees the prefix, this handover and this request, and nothing earlier.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Molt {
    pub cause: MoltCause,
    pub handover: String,
    /// troop made the handover from the latest steps alone, as the model gave none that would do.
    pub mechanical: bool,
    /// The prompts that are not answered yet, as the user wrote them.
    pub request: Vec<String>,
    /// About how full the window was.
    pub tokens_before: u64,
    /// What asking for the handover cost.
    pub usage: Usage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MoltCause {
    User,
    Agent,
    /// The window passed the hard threshold.
    Threshold,
    /// The server refused the request as too long, or cut the reply off.
    Overflow,
}

/// The total is the server's last count where there is one; its split is by bytes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContextReport {
    pub window: Option<u32>,
    /// The size at which troop molts.
    pub molts_at: Option<u64>,
    /// In the order of the request. Empty parts are left out.
    pub parts: Vec<ContextPart>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContextPart {
    pub name: String,
    pub tokens: u64,
}
