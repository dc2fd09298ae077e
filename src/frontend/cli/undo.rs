//! `troop undo` and `troop redo`.

use std::process::ExitCode;

use crate::runtime::Settings;

#[derive(clap::Args)]
pub struct Args {}

pub async fn undo(_args: Args, _settings: &Settings) -> anyhow::Result<ExitCode> {
    anyhow::bail!("there are no checkpoints")
}

pub async fn redo(_args: Args, _settings: &Settings) -> anyhow::Result<ExitCode> {
    anyhow::bail!("there are no checkpoints")
}
