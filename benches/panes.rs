//! The Mail and Agents panes on 10,000 letters among 100 agents: `cargo bench --bench panes`.
//!
//! Each figure runs from the last key to the screen that answers it, on 250 columns and 70 rows.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "how benchmarks fail")]

#[path = "../tests/troop/kit/mod.rs"]
#[allow(unused, reason = "a benchmark needs little of the kit")]
mod kit;
#[path = "support/network.rs"]
mod network;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use kit::Rig;
use kit::pty::{Terminal, key};
use kit::rig::BINARY;

const AGENTS: usize = 100;
const LETTERS: usize = 10_000;
const ROUNDS: usize = 7;
const LIMIT: Duration = Duration::from_millis(100);

fn main() -> ExitCode {
    let rig = Rig::new();
    let network = rig.root.join("network");
    network::fill(&rig, &network, AGENTS, LETTERS);
    let args = ["--network", network.to_str().unwrap()];
    let first = run(&rig, &args);
    let rounds: Vec<_> = (0..ROUNDS).map(|_| run(&rig, &args)).collect();

    println!("{:34}{:>8.1?}  no target", "first start, to both panes filled", first[0].1);
    let mut is_within_limit = true;
    for (at, (name, _)) in first.iter().enumerate() {
        let mut times: Vec<_> = rounds.iter().map(|round| round[at].1).collect();
        times.sort();
        let (median, slowest) = (times[ROUNDS / 2], times[ROUNDS - 1]);
        println!("{name:34}{median:>8.1?}  target {LIMIT:?}, slowest of {ROUNDS} {slowest:.1?}");
        is_within_limit &= median <= LIMIT;
    }
    if is_within_limit { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run(rig: &Rig, args: &[&str]) -> [(&'static str, Duration); 5] {
    let started = Instant::now();
    let mut terminal = Terminal::of_program(rig, BINARY, args, (250, 70));
    terminal.wait_until("both panes are filled", |it| {
        it.contains("10000 letters") && it.contains("0 of 101 active")
    });
    let filled = started.elapsed();
    let time = |typed: &str, last: &str, answer: &str| {
        if !typed.is_empty() {
            terminal.send(typed).wait_for(&format!(" {typed}"));
        }
        let sent = Instant::now();
        terminal.send(last).wait_for(answer);
        sent.elapsed()
    };
    let times = [
        ("start, to both panes filled", filled),
        ("open Mail", time("/mail", key::ENTER, "2000 threads")),
        ("search the mail", time("", "fneedle", " 1 thread")),
        ("open Agents", time("", "\r/agents\r", "spawned")),
        ("select an agent and draw its links", time("", "fa42", "links of a42")),
    ];
    terminal.send(key::ENTER).enter("/quit");
    assert_eq!(terminal.wait_for_exit(), 0);
    times
}
