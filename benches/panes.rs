//! The Mail and Agents panes on 10,000 letters among 100 agents: `cargo bench --bench panes`.
//!
//! Each figure runs from the start, or from the last key, to the screen that answers it, on 250
//! columns and 70 rows. `-- 100000` takes that many letters, and has no target.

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
/// Both panes are open and in use before this, so it has no limit.
const ALL_READ: &str = "start, to every letter read and counted";

fn main() -> ExitCode {
    let rig = Rig::new();
    let network = rig.root.join("network");
    let letters = std::env::args().find_map(|it| it.parse().ok()).unwrap_or(LETTERS);
    network::fill(&rig, &network, AGENTS, letters);
    let args = ["--network", network.to_str().unwrap()];
    let first = run(&rig, &args, letters);
    let rounds: Vec<_> = (0..ROUNDS).map(|_| run(&rig, &args, letters)).collect();

    println!("{:40}{:>10}{:>10}{:>10}  target {LIMIT:?}", "", "first", "median", "slowest");
    let mut is_within_limit = true;
    for (at, (name, first)) in first.into_iter().enumerate() {
        let mut times: Vec<_> = rounds.iter().map(|round| round[at].1).collect();
        times.sort();
        let (median, slowest) = (times[ROUNDS / 2], times[ROUNDS - 1]);
        println!("{name:40}{first:>10.1?}{median:>10.1?}{slowest:>10.1?}");
        is_within_limit &= name == ALL_READ || median.max(first) <= LIMIT;
    }
    if is_within_limit || letters != LETTERS { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The first run is on a network that troop has never seen.
fn run(rig: &Rig, args: &[&str], letters: usize) -> [(&'static str, Duration); 6] {
    let (started, threads) = (Instant::now(), letters / 5);
    let mut terminal = Terminal::of_program(rig, BINARY, args, (250, 70));
    let [newest, all] =
        [format!("Part {}", threads - 1), format!("{letters} letters")].map(|part| {
            terminal.wait_until(&part, |it| it.contains(&part) && it.contains("0 of 101 active"));
            started.elapsed()
        });
    let time = |typed: &str, last: &str, answer: &str| {
        if !typed.is_empty() {
            terminal.send(typed).wait_for(&format!(" {typed}"));
        }
        let sent = Instant::now();
        terminal.send(last).wait_for(answer);
        sent.elapsed()
    };
    let times = [
        ("start, to the agents and newest letters", newest),
        (ALL_READ, all),
        ("open Mail", time("/mail", key::ENTER, &format!("{threads} threads"))),
        ("search the mail", time("", "fneedle", " 1 thread")),
        ("open Agents", time("", "\r/agents\r", "spawned")),
        ("select an agent and draw its links", time("", "fa42", "links of a42")),
    ];
    terminal.send(key::ENTER).enter("/quit");
    assert_eq!(terminal.wait_for_exit(), 0);
    times
}
