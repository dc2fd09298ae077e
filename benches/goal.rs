//! How fast and how well a goal's files are ranked, and how fast a goal stops.
//!
//! `cargo bench --bench goal -- REPOSITORY`, with the path of a git repository that has at least
//! 30 commits. Needs git and rg. `FILES` sets the size of the timed workspace, and 0 leaves out
//! the timings.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "how benchmarks fail")]

#[path = "../tests/troop/kit/mod.rs"]
#[allow(unused, reason = "a benchmark needs little of the kit")]
mod kit;

use std::fs::File;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use kit::{Rig, Run, Say};

const ROUNDS: usize = 11;
const COMMITS: usize = 30;
const STOP_LIMIT: Duration = Duration::from_millis(200);
const WORDS: [&str; 24] = [
    "account", "buffer", "cache", "client", "config", "cursor", "event", "format", "handler",
    "header", "index", "invoice", "layout", "message", "order", "parser", "queue", "record",
    "request", "session", "stream", "token", "total", "window",
];

fn main() -> ExitCode {
    let Some(repository) = std::env::args().skip(1).find(|it| !it.starts_with("--")) else {
        eprintln!("name a git repository: cargo bench --bench goal -- PATH");
        return ExitCode::FAILURE;
    };
    let files = std::env::var("FILES").map_or(50_000, |files| files.parse().unwrap());
    let is_met = accuracy(&repository) & (files == 0 || (speed(files) & stopping()));
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn git(rig: &Rig, arguments: &[&str]) -> String {
    Run::of(rig.program("git", arguments).spawn().unwrap()).ok().stdout
}

/// Each of the latest commits that change a file, with its message as the goal on its parent.
fn accuracy(repository: &str) -> bool {
    let rig = Rig::new();
    let source = std::fs::canonicalize(repository).unwrap();
    git(
        &rig,
        &["-c", "safe.directory=*", "clone", "-q", "--shared", "-n", source.to_str().unwrap(), "."],
    );
    let most = format!("--max-count={COMMITS}");
    let commits = git(&rig, &["log", "--no-merges", "--diff-filter=M", "--format=%H", &most]);
    let (mut hits, mut hits_without_log) = (0, 0);
    for commit in commits.lines() {
        let message = git(&rig, &["show", "-s", "--format=%B", commit]);
        let changed =
            git(&rig, &["show", "--format=", "--name-only", "--no-renames", "-z", commit]);
        git(&rig, &["checkout", "-qf", "--detach", &format!("{commit}^")]);
        let ranked = rig.run(&["goal", "context", "--json", "--", &message]).ok().json();
        let top = ranked.as_array().unwrap().iter().take(5).map(|it| it["path"].as_str().unwrap());
        let found: Vec<_> = top.filter(|path| changed.split('\0').any(|it| it == *path)).collect();
        hits += usize::from(!found.is_empty());
        hits_without_log +=
            usize::from(found.iter().any(|it| !it.to_lowercase().starts_with("change")));
        if found.is_empty() {
            println!("missed {:.8} {}", commit, message.lines().next().unwrap_or_default());
        }
    }
    assert_eq!(commits.lines().count(), COMMITS, "the repository has too few commits");
    println!("a changed file in the top five   {hits} of {COMMITS}  (target 70%)");
    println!("the same, not counting a change log   {hits_without_log} of {COMMITS}");
    hits * 10 >= COMMITS * 7
}

fn speed(files: usize) -> bool {
    let rig = Rig::new();
    let mut seed = 1u32;
    let mut word = || {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        WORDS[(seed >> 16) as usize % WORDS.len()]
    };
    for file in 0..files {
        let mut function = || {
            let [a, b, c] = [word(), word(), word()];
            format!(
                "pub fn {a}_{b}(input: &Input) -> Result<u32> {{\n    let value = input.{c}()?;\n    Ok(value + {file})\n}}\n\n"
            )
        };
        let content: String = (0..40).map(|_| function()).collect();
        rig.write(format!("part{}/module{}/{}{file}.rs", file / 500, file / 10, word()), content);
    }
    git(&rig, &["init", "-q"]);
    git(&rig, &["-c", "core.looseCompression=0", "add", "-A"]);
    git(
        &rig,
        &[
            "-c",
            "user.name=a",
            "-c",
            "user.email=a@example.com",
            "-c",
            "gc.auto=0",
            "commit",
            "-qm",
            "start",
        ],
    );

    let time = |mut command: Command| {
        let started = Instant::now();
        Run::of(command.spawn().unwrap()).ok();
        started.elapsed()
    };
    let goal = "Round the invoice total once, after tax, so that refunds match the receipt";
    let (mut searches, mut rankings): (Vec<_>, Vec<_>) = (0..ROUNDS)
        .map(|_| {
            let search = time(rig.program("rg", &["-l", "invoice_total", "."]));
            (search, time(rig.command(&["goal", "context", goal])))
        })
        .unzip();
    searches.sort();
    rankings.sort();
    let (search, ranking) = (searches[ROUNDS / 2], rankings[ROUNDS / 2]);
    println!("{files} files, medians of {ROUNDS} rounds, each a whole process");
    println!("one rg search   {search:.0?}");
    println!(
        "ranking         {ranking:.0?}  ({:.2} times; target 2)",
        ranking.div_duration_f64(search)
    );
    ranking <= 2 * search
}

/// From starting `troop goal stop` until the goal's process tree and the goal have both ended.
fn stopping() -> bool {
    let stop = |_| {
        let rig = Rig::new();
        Run::of(rig.program("mkfifo", &["lifeline"]).spawn().unwrap()).ok();
        rig.model.say([Say::shell("exec 9>lifeline; sleep 60 & sleep 60")]);
        let troop = rig.spawn(&["goal", "run", "wait", "--check", "false", "--yes"]);
        let mut lifeline = File::open(rig.workspace.join("lifeline")).unwrap();
        let started = Instant::now();
        rig.run(&["goal", "stop"]).ok();
        std::io::copy(&mut lifeline, &mut std::io::sink()).unwrap();
        let elapsed = started.elapsed();
        Run::of(troop).exits(3);
        elapsed
    };
    let slowest = (0..ROUNDS).map(stop).max().unwrap();
    println!(
        "stop from another process, slowest of {ROUNDS}   {slowest:.1?}  (target {STOP_LIMIT:?})"
    );
    slowest <= STOP_LIMIT
}
