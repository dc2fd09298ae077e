//! Everything needed to reach one model: a profile with its secrets opened.

use std::time::Duration;

use clap::ValueEnum;
use reqwest::Url;
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};

use crate::protocol::Arguments;

/// A wire format.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum Kind {
    #[default]
    Ollama,
    /// OpenAI's chat completions, which most other servers speak too
    Openai,
    /// OpenAI's Responses API
    Responses,
    Anthropic,
    Gemini,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum Thinking {
    Off,
    Low,
    Medium,
    High,
}

impl TryFrom<String> for Kind {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::from_str(&text, true)
            .or(Err("the kind is ollama, openai, responses, anthropic or gemini"))
    }
}

impl TryFrom<String> for Thinking {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::from_str(&text, true).or(Err("thinking is off, low, medium or high"))
    }
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached: Option<f64>,
}

/// The name under which an OpenAI-style server takes the limit on a reply's length.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitField {
    MaxTokens,
    MaxCompletionTokens,
}

/// The settings of a profile that hold no secret. One left out is the server's or troop's choice.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tuning {
    /// Tokens of context.
    pub window: Option<u32>,
    pub temperature: Option<f64>,
    pub thinking: Option<Thinking>,
    /// The most tokens in one reply.
    pub max_output: Option<u32>,
    pub limit_field: Option<LimitField>,
    /// The server ends good streams with no finish reason and no `[DONE]`.
    pub unfinished_streams: Option<bool>,
    pub native_tools: Option<bool>,
    /// The server can hold a reply to a JSON schema.
    pub schemas: Option<bool>,
    pub vision: Option<bool>,
    pub small: Option<bool>,
    pub prices: Option<Prices>,
    /// Merged into the body of each request, over troop's own fields.
    pub options: Option<Arguments>,
}

/// Has no `Debug`, as it holds the key.
#[derive(Clone, Default)]
pub struct Endpoint {
    pub profile: String,
    pub kind: Kind,
    /// With none, the kind's usual one; for Ollama, `OLLAMA_HOST`.
    pub url: Option<Url>,
    /// With none, Ollama takes the best installed model.
    pub model: Option<String>,
    pub key: Option<String>,
    pub headers: HeaderMap,
    /// The longest silence from the server. With none, a local server has no limit.
    pub timeout: Option<Duration>,
    pub tuning: Tuning,
}
