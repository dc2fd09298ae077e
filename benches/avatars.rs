//! What idle avatars cost, on Linux: `cargo bench --bench avatars`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "how benchmarks fail")]

#[path = "../tests/troop/kit/mod.rs"]
#[allow(unused, reason = "a benchmark needs little of the kit")]
mod kit;

use std::fs;
use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use kit::{Rig, Say, wait_until};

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
    let before = nanoseconds_run(&processes);
    sleep(WATCHING);
    let percent = (nanoseconds_run(&processes) - before) / WATCHING.as_nanos() as f64 * 100.0;
    let pss = |id: &String| number_after("Pss:", &read(&format!("{id}/smaps_rollup")));
    let each = processes.iter().map(pss).sum::<f64>() / AVATARS as f64;
    println!("{AVATARS} idle avatars, each after one command, are {} processes", processes.len());
    println!("PSS of each: {each:.0} KiB (target {MOST_KIB_EACH:.0})");
    println!("CPU of all: {percent:.3}% of a core (target {MOST_PERCENT})");
    if each < MOST_KIB_EACH && percent < MOST_PERCENT {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn read(below_proc: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{below_proc}")).unwrap_or_default()).into()
}

fn number_after(label: &str, text: &str) -> f64 {
    let rest = text.split_once(label).map_or("", |(_, rest)| rest);
    rest.split_whitespace().next().map_or(0.0, |number| number.parse().unwrap())
}

/// The avatars of the ledger, and all their descendants.
fn family(rig: &Rig) -> Vec<String> {
    let workspace = rig.troop_home.join("data/workspaces").read_dir().unwrap().next().unwrap();
    let ledger = rig.read(workspace.unwrap().path().join("network/lead/delegates/ledger.jsonl"));
    let id = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["pid"].to_string();
    let mut family: Vec<_> = ledger.lines().map(id).collect();
    let all = fs::read_dir("/proc").unwrap().flatten().flat_map(|it| it.file_name().into_string());
    let parents: Vec<_> = all
        .map(|id| (number_after("PPid:", &read(&format!("{id}/status"))).to_string(), id))
        .collect();
    let mut at = 0;
    while let Some(parent) = family.get(at).cloned() {
        family.extend(parents.iter().filter(|it| it.0 == parent).map(|it| it.1.clone()));
        at += 1;
    }
    family
}

fn nanoseconds_run(processes: &[String]) -> f64 {
    let threads =
        processes.iter().flat_map(|id| fs::read_dir(format!("/proc/{id}/task")).unwrap().flatten());
    threads
        .map(|thread| {
            number_after("", &fs::read_to_string(thread.path().join("schedstat")).unwrap())
        })
        .sum()
}
