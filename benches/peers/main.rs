//! troop beside its peers, on Linux: `cargo bench --bench peers [-- AGENT...]`.
//!
//! Installs the peers under `target/`, which needs npm and about 15 minutes the first time. Then
//! each runs in a throwaway home against a scripted model, with no network but loopback. Needs
//! git, unshare and ip.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "how benchmarks fail")]

#[path = "../support/agents.rs"]
mod agents;
mod install;
#[path = "../../tests/troop/kit/mod.rs"]
#[allow(unused, reason = "a benchmark needs little of the kit")]
mod kit;
mod model;
mod scenarios;
#[path = "../support/usage.rs"]
#[allow(unused, reason = "each benchmark needs a part")]
mod usage;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use clap::{Parser, ValueEnum};

use agents::Agent;
use scenarios::{SCENARIOS, Subject};

#[derive(Parser)]
struct Args {
    /// Only these
    agents: Vec<Agent>,
    /// Where the peers are installed
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/peers"))]
    folder: PathBuf,
    #[arg(long, hide = true)]
    isolated: bool,
    /// cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let agents = if args.agents.is_empty() { Agent::value_variants() } else { &args.agents };
    let installed: Vec<_> = agents.iter().map(|it| install::find(*it, &args.folder)).collect();
    if !args.isolated {
        let mut again = Command::new("unshare");
        again.args(["-rn", "sh", "-c", "ip link set lo up && exec \"$@\" --isolated", "sh"]);
        return ExitCode::from(u8::from(!again.args(std::env::args()).status().unwrap().success()));
    }

    let row = |name: &str, cells: Vec<String>| println!("| {name} | {} |", cells.join(" | "));
    row("Figure", agents.iter().map(|agent| format!("{agent:?}").to_lowercase()).collect());
    println!("|---|{}", "--:|".repeat(agents.len()));
    let mut has_failed = false;
    for scenario in SCENARIOS {
        let measure = |(agent, installed): (&Agent, _)| {
            let runs = || {
                let subject = Subject::new(*agent, installed);
                (0..scenario.runs).map(|_| (scenario.run)(&subject)).collect::<Vec<_>>()
            };
            catch_unwind(AssertUnwindSafe(runs)).ok()
        };
        let results: Vec<_> = agents.iter().zip(&installed).map(measure).collect();
        has_failed |= results.contains(&None);
        for (at, name) in scenario.figures.iter().enumerate() {
            let cell = |runs: &Option<Vec<Vec<f64>>>| match runs {
                Some(runs) => shown(usage::quantile(runs.iter().map(|it| it[at]).collect(), 0.5)),
                None => "failed".into(),
            };
            row(name, results.iter().map(cell).collect());
        }
    }
    ExitCode::from(u8::from(has_failed))
}

fn shown(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 100.0) + usize::from(value < 1.0))
}
