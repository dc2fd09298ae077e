//! `troop skill`.

use std::process::ExitCode;

use crate::runtime::Settings;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List the skills
    List,
}

pub async fn run(_verb: Verb, _settings: &Settings) -> anyhow::Result<ExitCode> {
    anyhow::bail!("there are no skills")
}
