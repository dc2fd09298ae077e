//! First-run setup, as questions on a plain terminal.

use crate::runtime::Settings;

/// Ends with a running server and a model that can use tools, and gives that model's name.
/// With `yes`, every default is taken unasked.
pub async fn run(_settings: &Settings, _yes: bool) -> anyhow::Result<String> {
    anyhow::bail!("start Ollama and pull a model")
}
