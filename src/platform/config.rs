//! The `config.toml` format.

use std::num::NonZeroU32;
use std::path::Path;

use anyhow::anyhow;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::dirs::read_optional;
use super::sandbox::SandboxConfig;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub provider: Option<String>,
    pub model: Option<String>,
    pub context: Option<NonZeroU32>,
    pub max_steps: Option<NonZeroU32>,
    pub sandbox: SandboxConfig,
}

/// Reads a TOML file. A missing file gives the defaults.
pub fn load<T: DeserializeOwned + Default>(file: &Path) -> anyhow::Result<T> {
    read_optional(file)?.map_or_else(|| Ok(T::default()), |text| parse(file, &text))
}

/// The error never quotes the line, which could hold a secret.
pub fn parse<T: DeserializeOwned>(file: &Path, text: &str) -> anyhow::Result<T> {
    toml_edit::de::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        anyhow!(
            "{}, line {}: {}. Correct that line, or move the file away to use the defaults",
            file.display(),
            before.matches('\n').count() + 1,
            error.message().trim_end().replace('\n', "; "),
        )
    })
}
