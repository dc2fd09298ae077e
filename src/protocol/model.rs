//! What is known about a model and its replies.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::Block;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelInfo {
    /// The profile that serves the model.
    pub provider: String,
    pub name: String,
    /// Tokens of context really in use, if known.
    pub window: Option<u32>,
    pub native_tools: bool,
    pub vision: bool,
    pub thinking: bool,
    /// Needs example exchanges to use tools well.
    pub small: bool,
    /// Runs on this machine.
    pub local: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub blocks: Vec<Block>,
    pub stop: Stop,
    pub usage: Usage,
    pub timing: Timing,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// The model ended the reply itself.
    #[default]
    Done,
    /// The token limit or the end of the window cut it off.
    Length,
    /// troop cut it off.
    Interrupted,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// The whole prompt, cached tokens included.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_tokens: u64,
    /// US dollars, where the API or the profile gives prices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.cost = self.cost.into_iter().chain(other.cost).reduce(|a, b| a + b);
    }
}

/// Where a request's time went. The brain measures what the server does not report.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timing {
    pub load_ms: u64,
    pub read_ms: u64,
    pub write_ms: u64,
    pub total_ms: u64,
}
