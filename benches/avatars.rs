//! What idle avatars cost, on Linux: `cargo bench --bench avatars`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "how benchmarks fail")]

#[path = "../tests/troop/kit/mod.rs"]
#[allow(unused, reason = "a benchmark needs little of the kit")]
mod kit;
#[path = "support/usage.rs"]
#[allow(unused, reason = "each benchmark needs a part")]
mod usage;

use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use kit::{Rig, Say, wait_until};
use usage::Family;

const AVATARS: usize = 100;
const MOST_KIB_EACH: f64 = 4e6 / 1024.0;
const MOST_PERCENT: f64 = 1.0;
/// The threads that did the disk's work leave after ten seconds.
const SETTLING: Duration = Duration::from_secs(12);
const WATCHING: Duration = Duration::from_secs(10);

fn main() -> ExitCode {
    let rig = Rig::new();
    rig.configure(&format!("[agents]\nmax_avatars = {AVATARS}"));
    rig.model.script(|request| match request.text().contains("tool_call_id") {
        true => Say::text("Done."),
        false => Say::shell("echo hello"),
    });
    let started = Instant::now();
    for number in 0..AVATARS {
        rig.run(&["agent", "spawn", &format!("a{number}"), "--mission", "Say hello"]).ok();
    }
    println!("a spawn takes {:.1?}", started.elapsed() / AVATARS as u32);
    wait_until("all have answered", || rig.model.chats().len() == 2 * AVATARS);
    sleep(SETTLING);

    let processes = family(&rig);
    let before = processes.cpu();
    sleep(WATCHING);
    let percent = processes.cpu().saturating_sub(before).div_duration_f64(WATCHING) * 100.0;
    let each = processes.pss_mib() * 1024.0 / AVATARS as f64;
    println!("{AVATARS} idle avatars, each after one command, are {} processes", processes.0.len());
    println!("PSS of each: {each:.0} KiB (target {MOST_KIB_EACH:.0})");
    println!("CPU of all: {percent:.3}% of a core (target {MOST_PERCENT})");
    if each < MOST_KIB_EACH && percent < MOST_PERCENT {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// The avatars of the ledger, and all their descendants.
fn family(rig: &Rig) -> Family {
    let workspace = rig.troop_home.join("data/workspaces").read_dir().unwrap().next().unwrap();
    let ledger = rig.read(workspace.unwrap().path().join("network/lead/delegates/ledger.jsonl"));
    let id =
        |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["pid"].as_u64().unwrap();
    Family::of(ledger.lines().map(|line| id(line) as u32))
}
