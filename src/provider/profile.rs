//! A provider profile as a config file holds it, and the built-in presets.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Kind, Tuning};
use crate::protocol::Arguments;

/// The profile that is always there, and the default.
pub const OLLAMA: &str = "ollama";

static PRESETS: LazyLock<BTreeMap<String, Profile>> = LazyLock::new(|| {
    toml_edit::de::from_str(include_str!("../../assets/presets.toml")).unwrap_or_default()
});

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// Supplies every field that is left out.
    pub preset: Option<String>,
    pub kind: Option<Kind>,
    pub url: Option<String>,
    pub model: Option<String>,
    /// Patterns for the model to take when none is named.
    pub prefer: Option<Vec<String>>,
    /// Sealed.
    pub key: Option<String>,
    /// The variable that holds the key, if none is sealed.
    pub key_env: Option<String>,
    /// The values are sealed.
    pub headers: Option<BTreeMap<String, String>>,
    /// Seconds of silence after which a request is given up.
    pub timeout: Option<u64>,
    /// Takes over when the chosen profile cannot be reached.
    pub fallback: Option<bool>,
    /// Tools to list in the prompt with their schemas, and not behind `use_tool`.
    pub tools: Option<Vec<String>>,
    #[serde(flatten)]
    pub tuning: Tuning,
}

pub fn presets() -> impl Iterator<Item = &'static str> {
    PRESETS.keys().map(String::as_str)
}

impl Profile {
    /// A profile that is only the preset of this name, in any letter case.
    pub fn of_preset(name: &str) -> Option<Self> {
        let name = presets().find(|preset| preset.eq_ignore_ascii_case(name))?;
        Some(Self { preset: Some(name.into()), ..Self::default() })
    }

    /// The fields that are set.
    pub fn fields(&self) -> Arguments {
        let Ok(Value::Object(mut fields)) = serde_json::to_value(self) else {
            return Arguments::new();
        };
        fields.retain(|_, value| !value.is_null());
        fields
    }

    /// This profile with its preset filled in. `None` if there is no such preset.
    /// One that names neither a preset nor an address takes the preset of its `own_name`.
    pub fn completed(&self, own_name: &str) -> Option<Self> {
        let implied = || Self::of_preset(own_name).filter(|_| self.url.is_none())?.preset;
        let Some(name) = self.preset.clone().or_else(implied) else { return Some(self.clone()) };
        let mut preset = PRESETS.get(&name.to_lowercase())?.clone();
        // The vendor's key must not go to some other server just because it is in the environment.
        preset.key_env.take_if(|_| self.url.is_some() && self.url != preset.url);
        let mut fields = preset.fields();
        fields.extend(self.fields());
        serde_json::from_value(fields.into()).ok()
    }

    /// Picks among a server's models.
    pub fn preferred<'a>(&self, models: &'a [String]) -> Option<&'a String> {
        let by_pattern = self.prefer.iter().flatten().find_map(|pattern| {
            let pattern = globset::Glob::new(pattern).ok()?.compile_matcher();
            models.iter().filter(|model| pattern.is_match(model)).max()
        });
        by_pattern.or(models.first().filter(|_| models.len() == 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_preset_takes_the_newest_general_model() {
        // The first of each list is the one to take.
        for (preset, models) in [
            ("openai", "gpt-6-sol gpt-5.6-sol gpt-6-luna gpt-5.5 gpt-5.5-pro"),
            ("anthropic", "claude-sonnet-5-5 claude-sonnet-5 claude-opus-5 claude-sonnet-4-6"),
            ("gemini", "gemini-3.5-flash gemini-2.5-flash gemini-2.5-pro"),
            ("openrouter", "anthropic/claude-sonnet-5 anthropic/claude-sonnet-4.6"),
            ("groq", "openai/gpt-oss-120b llama-3.3-70b-versatile"),
            ("deepseek", "deepseek-v4-pro deepseek-v4-flash deepseek-chat"),
            ("minimax", "MiniMax-M3 MiniMax-M2.7 MiniMax-M2.7-highspeed"),
            ("xai", "grok-4.3 grok-4.20-multi-agent-0309 grok-build-0.1"),
            ("qwen", "qwen3-coder-plus qwen3-coder-flash qwen-plus"),
            ("glm", "glm-5 glm-4.7 glm-5v-turbo"),
            ("kimi", "kimi-k2.7-code kimi-k2.6 kimi-k2.7-code-highspeed kimi-k2-thinking"),
            ("mistral", "mistral-medium-latest devstral-latest mistral-small-latest"),
        ] {
            let models: Vec<_> = models.split(' ').map(String::from).collect();
            assert_eq!(PRESETS[preset].preferred(&models), models.first(), "{preset}");
        }
    }
}
