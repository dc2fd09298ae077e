//! What the server says about one model, and the window that follows from it.
//!
//! The window depends only on the model and the machine's total memory, never on what is free:
//! a `num_ctx` that changed from run to run would make the server load the model again.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Server;
use crate::platform::machine;
use crate::protocol::Arguments;
use crate::provider::ProviderError;

const LARGEST_WINDOW: u32 = 32_768;
/// Less than this is of little use to an agent, however short memory is.
const SMALLEST_WINDOW: u32 = 8_192;
const SMALL_MODEL_PARAMETERS: u64 = 4_000_000_000;

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Facts {
    details: Details,
    capabilities: Option<Vec<String>>,
    model_info: Option<Arguments>,
    /// The model's own sampling settings, one on each line.
    #[serde(default)]
    parameters: String,
    #[serde(default)]
    template: String,
    #[serde(default)]
    modelfile: String,
    /// Set when the server only relays requests to another machine.
    #[serde(default)]
    remote_host: String,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Details {
    quantization_level: String,
}

impl Server {
    pub async fn facts(&self, name: &str) -> Result<Facts, ProviderError> {
        let request = self.post("/api/show", json!({"model": name}).to_string());
        let mut facts: Facts = self.describe(request).await?;
        if is_cloud_name(name) && facts.remote_host.is_empty() {
            facts.remote_host = "cloud".into();
        }
        Ok(facts)
    }
}

pub(super) fn is_cloud_name(name: &str) -> bool {
    let tag = name.rsplit_once(':').map(|(_, tag)| tag.to_lowercase()).unwrap_or_default();
    tag == "cloud" || tag.ends_with("-cloud")
}

impl Facts {
    pub(super) fn relayed() -> Self {
        Self { remote_host: "cloud".into(), ..Self::default() }
    }

    pub fn can(&self, capability: &str) -> bool {
        self.capabilities.iter().flatten().any(|has| has == capability)
    }

    /// A server too old to list capabilities is trusted to.
    pub fn can_chat(&self) -> bool {
        self.capabilities.is_none() || self.can("completion")
    }

    pub fn is_relayed(&self) -> bool {
        !self.remote_host.is_empty()
    }

    /// Without one, the server hands the model bare text with no turns in it.
    pub fn has_chat_format(&self) -> bool {
        let template: String = self.template.split_whitespace().collect();
        !matches!(template.as_str(), "" | "{{.Prompt}}") || self.can("tools")
    }

    /// Where the weights are, on the server's machine.
    pub fn weights_file(&self) -> Option<&Path> {
        self.modelfile.lines().find_map(|line| line.strip_prefix("FROM ")).map(Path::new)
    }

    /// The name of the rule by which text is split before it becomes tokens.
    pub fn pre_tokenizer(&self) -> Option<&str> {
        self.info("tokenizer.ggml.pre")?.as_str()
    }

    pub fn parameter_count(&self) -> Option<u64> {
        self.info("general.parameter_count")?.as_u64()
    }

    pub(super) fn is_small(&self) -> bool {
        self.parameter_count().is_some_and(|count| count < SMALL_MODEL_PARAMETERS)
    }

    pub fn architecture(&self) -> &str {
        self.info("general.architecture").and_then(Value::as_str).unwrap_or_default()
    }

    pub(super) fn sets(&self, parameter: &str) -> bool {
        self.parameters.lines().any(|line| line.split_whitespace().next() == Some(parameter))
    }

    pub fn trained_window(&self) -> Option<u32> {
        self.number("context_length").map(|tokens| tokens as u32)
    }

    /// The tokens of context to ask `server` for.
    pub fn window(&self, server: &Server, chosen: Option<u32>) -> Option<u32> {
        let trained = self.trained_window();
        if chosen.is_some() || self.is_relayed() {
            return chosen.into_iter().chain(trained).min();
        }
        let memory = || server.is_local().then(machine::total_memory).flatten();
        Some(self.largest_window_in(trained?, memory))
    }

    fn largest_window_in(&self, trained: u32, memory: impl FnOnce() -> Option<u64>) -> u32 {
        let mut window = trained.min(LARGEST_WINDOW);
        if window > SMALLEST_WINDOW
            && let Some(per_token) = self.cache_bytes_per_token()
            && let Some(weights) = self.weight_bytes()
            // Weights beyond the whole memory can only be in a graphics card, of unknown size.
            && let Some(total) = memory().filter(|&total| total as f64 > weights)
        {
            let room = machine::memory_for_models(total) as f64 - weights;
            while window > SMALLEST_WINDOW && f64::from(window) * per_token > room {
                window = (window / 2).max(SMALLEST_WINDOW);
            }
        }
        window
    }

    /// The level's first number is its bits for a weight; scales add most of one more.
    fn weight_bytes(&self) -> Option<f64> {
        let mut numbers = self.details.quantization_level.split(|c: char| !c.is_ascii_digit());
        let bits: f64 = numbers.find_map(|digits| digits.parse().ok())?;
        Some(self.parameter_count()? as f64 * (bits + if bits < 16.0 { 0.8 } else { 0.0 }) / 8.0)
    }

    /// A 16-bit key and value for each head of each layer that attends to the whole window.
    fn cache_bytes_per_token(&self) -> Option<f64> {
        let heads = self.number("attention.head_count")?;
        let key = self.number("attention.key_length");
        let key = key.or_else(|| Some(self.number("embedding_length")? / heads))?;
        let value = self.number("attention.value_length").unwrap_or(key);
        // The server leaves out a count that differs from layer to layer.
        let cached_heads = self.number("attention.head_count_kv").unwrap_or(heads.min(4.0));
        let sliding = self.number("attention.sliding_window").map(|_| 2.0);
        let one_layer_in = self.number("full_attention_interval").or(sliding).unwrap_or(1.0);
        Some(self.number("block_count")? / one_layer_in * cached_heads * (key + value) * 2.0)
    }

    fn number(&self, name: &str) -> Option<f64> {
        self.info(&format!("{}.{name}", self.architecture()))?.as_f64().filter(|&it| it >= 1.0)
    }

    fn info(&self, key: &str) -> Option<&Value> {
        self.model_info.as_ref()?.get(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_shrinks_with_the_machine() {
        // About 4.9 GB of weights, and 4.8 GB of cache at 32,768 tokens.
        let facts: Facts = serde_json::from_value(json!({
            "details": {"quantization_level": "Q4_K_M"},
            "model_info": {
                "general.architecture": "a", "general.parameter_count": 8_200_000_000_u64,
                "a.block_count": 36, "a.embedding_length": 4096,
                "a.attention.head_count": 32, "a.attention.head_count_kv": 8,
            },
        }))
        .unwrap();
        let window = |trained, gib: u64| facts.largest_window_in(trained, || Some(gib << 30));
        assert_eq!(
            [64, 16, 12, 8].map(|gib| window(131_072, gib)),
            [32_768, 32_768, 16_384, 8_192]
        );
        assert_eq!(window(2_048, 64), 2_048);
        assert_eq!(window(12_000, 6), 8_192);
        assert_eq!(facts.largest_window_in(131_072, || None), 32_768);
    }
}
