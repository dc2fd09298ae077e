//! `troop doctor`.

use std::process::ExitCode;

use crate::runtime::Settings;

/// Settings that failed to load are one of the things to report.
pub async fn run(settings: anyhow::Result<Settings>) -> anyhow::Result<ExitCode> {
    settings?.store.check().await?;
    Ok(ExitCode::SUCCESS)
}
