//! What the sandbox adds to a command: `cargo bench --bench sandbox`.
//!
//! A step runs from one request of the model to the next, so it includes the whole agent.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "how benchmarks fail")]

#[path = "../tests/troop/kit/mod.rs"]
#[allow(unused, reason = "a benchmark needs little of the kit")]
mod kit;

use std::process::{Command, ExitCode};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use kit::{Rig, Say};

const STEPS: usize = 150;
const LIMIT: Duration = Duration::from_millis(1);
/// Long enough for the next shell to be ready, as it is while a real model answers.
const THINKING: Duration = Duration::from_millis(10);

fn main() -> ExitCode {
    let bash = median((0..STEPS).map(|_| {
        let start = Instant::now();
        Command::new("bash").args(["-c", "echo"]).output().unwrap();
        start.elapsed()
    }));
    println!("bash -c echo, with no troop: {bash:.2?}");
    let mut is_within_limit = true;
    for thinking in [THINKING, Duration::ZERO] {
        let off = step("off", "", ".env", thinking);
        println!("model takes {thinking:?}: a step with the sandbox off takes {off:.2?}");
        for (route, file) in [("namespaces", ".env"), ("landlock", "README"), ("landlock", ".env")]
        {
            let added = step("workspace", route, file, thinking).saturating_sub(off);
            println!("  {route} beside a {file} adds {added:.2?}");
            // There troop opens each file for bash as it starts, which only a model's time can hide.
            let is_exempt = (route, file, thinking) == ("landlock", ".env", Duration::ZERO);
            is_within_limit &= added <= LIMIT || is_exempt;
        }
    }
    if is_within_limit { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn step(mode: &str, route: &str, file: &str, thinking: Duration) -> Duration {
    let rig = Rig::new().with_env("TROOP_SANDBOX_ROUTE", route);
    for file in
        [".git/config", ".git/hooks/pre-commit", ".git/info/exclude", file, "../home/.ssh/id"]
    {
        rig.write(file, "");
    }
    (0..50).for_each(|folder| drop(rig.write(format!("src/{folder}/file"), "")));
    let steps = Arc::new(Mutex::new(Vec::new()));
    let (taken, mut answered) = (steps.clone(), Instant::now());
    rig.model.script(move |_| {
        let mut taken = taken.lock().unwrap();
        taken.push(answered.elapsed());
        std::thread::sleep(thinking);
        answered = Instant::now();
        match taken.len() {
            STEPS => Say::text("Done."),
            count => Say::shell(&format!("echo {count}")),
        }
    });
    rig.run(&["--print", "go", "--yes", "--sandbox", mode]).ok();
    kit::assert_has(rig.model.tool_results().last().unwrap(), &(STEPS - 1).to_string());
    median(steps.lock().unwrap().drain(..))
}

fn median(times: impl Iterator<Item = Duration>) -> Duration {
    let mut times: Vec<_> = times.collect();
    times.sort();
    times[times.len() / 2]
}
