//! From SIGINT to the end of the process, at each point of a turn: `cargo bench --bench interrupt`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "how benchmarks fail")]

#[path = "../tests/troop/kit/mod.rs"]
#[allow(unused, reason = "a benchmark needs little of the kit")]
mod kit;

use std::io::{BufRead, BufReader};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use kit::{Rig, Say};

const ROUNDS: usize = 10;
const LIMIT: Duration = Duration::from_millis(100);

fn main() -> ExitCode {
    let points = [
        ("waiting for the model", Say::nothing().and_stall(), "waiting"),
        ("streaming", Say::text("Half").and_stall(), "text"),
        ("waiting to retry", Say::error(503, "busy"), "retry"),
        ("running a command", Say::shell("echo on; sleep 60 & sleep 60"), "tool_output"),
        ("a flood of output", Say::shell("yes"), "tool_output"),
    ];
    let mut is_within_limit = true;
    for (name, reply, event) in points {
        let slowest = (0..ROUNDS).map(|_| interrupt(&reply, event)).max().unwrap();
        println!("{name:24} slowest of {ROUNDS}: {slowest:.1?}");
        is_within_limit &= slowest <= LIMIT;
    }
    if is_within_limit { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn interrupt(reply: &Say, after_event: &str) -> Duration {
    let rig = Rig::new();
    rig.model.say([reply.clone()]);
    let mut child = rig.spawn(&["-p", "go", "--yes", "--output", "stream-json"]);
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let start = format!("{{\"type\":\"{after_event}\"");
    lines.find(|line| line.starts_with(&start)).unwrap();
    let sent = Instant::now();
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    lines.for_each(drop);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    sent.elapsed()
}
