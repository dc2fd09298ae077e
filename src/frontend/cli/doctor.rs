//! `troop doctor`.

use std::process::ExitCode;

use crate::frontend::console;
use crate::protocol::text::{counted, one_line};
use crate::runtime::Settings;
use crate::runtime::setup::doctor::{self, Finding, Health};

/// Settings that failed to load are one of the things to report.
pub async fn run(settings: anyhow::Result<Settings>) -> anyhow::Result<ExitCode> {
    let mut problems = 0;
    let mut show = |Finding { health, subject, text }| {
        let mark = match health {
            Health::Good => "ok",
            Health::Limited => "note",
            Health::Broken => "FAIL",
        };
        problems += usize::from(health == Health::Broken);
        // With stdout closed, the exit status still tells.
        let _ = console::out(&format!("{mark:<5} {subject:<8} {}", one_line(&text, 1000)));
    };
    doctor::examine(settings, &mut show).await;
    if problems == 0 {
        return Ok(ExitCode::SUCCESS);
    }
    console::err(format_args!("troop: {} to fix", counted(problems, "problem")));
    Ok(ExitCode::FAILURE)
}
