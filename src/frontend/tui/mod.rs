//! The workbench.

use std::process::ExitCode;

use crate::runtime::Settings;

pub async fn run(_settings: Settings, _prompt: Option<String>) -> anyhow::Result<ExitCode> {
    anyhow::bail!("use --print")
}
