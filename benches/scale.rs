//! Subcommands and tools on a small input and on ten times a heavy user's:
//! `cargo bench --bench scale`. Needs rg, about 8 GB of disk and five minutes.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "how benchmarks fail")]

#[path = "../tests/troop/kit/mod.rs"]
#[allow(unused, reason = "a benchmark needs little of the kit")]
mod kit;
#[path = "support/network.rs"]
mod network;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use kit::pty::Terminal;
use kit::{Rig, Run, Say};

const SESSIONS: usize = 5_000;
const SESSION_BYTES: usize = 200_000;
const FILES: usize = 500_000;
const LOG_BYTES: usize = 1_000_000_000;
const LETTERS: usize = 100_000;
const SMALL_SHARE: usize = 1_000;
const LINE: &str = "12:00:01 INFO served /orders/4711 to 10.0.0.7 in 12 ms, from the cache\n";

/// Each is a command line for troop, or for rg.
const COMMANDS: [&str; 20] = [
    "--print hello",
    "--print hello --continue",
    "session list",
    "session search word77",
    "session search needle",
    "goal list",
    "cron list",
    "skill list",
    "mail list --agent a00",
    "mail search needle",
    "mail send --to a00 hello",
    "agent list",
    "agent graph",
    r#"tool run glob '{"pattern":"**/f7.rs"}'"#,
    r#"tool run grep '{"pattern":"needle"}'"#,
    "rg needle",
    r#"tool run grep '{"pattern":"needle","path":"../app.log"}'"#,
    "rg needle ../app.log",
    r#"tool run read '{"path":"../app.log","offset":10000}'"#,
    "goal context 'find the needle'",
];

fn main() {
    let [small, large] = [SMALL_SHARE, 1].map(measure);
    println!("| Figure | Small | Large |\n|---|--:|--:|");
    for ((name, small), (_, large)) in small.iter().zip(&large) {
        println!("| {name} | {small:.1?} | {large:.1?} |");
    }
}

fn measure(share: usize) -> Vec<(String, Duration)> {
    let rig = Rig::new();
    let network = rig.root.join("network");
    fill(&rig, share);
    network::fill(&rig, &network, 100, LETTERS / share);
    let network = ["--network", network.to_str().unwrap()];
    rig.model.script(|request| match request.text() {
        text if text.contains("tool_call_id") => Say::text("Done."),
        text if text.contains("Touch it") => Say::shell("date +%N >> d0/e0/f0.rs"),
        _ => Say::text("Hello."),
    });
    let command = |line: &str| {
        let words = shlex::split(line).unwrap();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        match words[0] {
            "rg" => rig.program("rg", &words[1..]),
            _ => rig.command(&[&network, &words[..]].concat()),
        }
    };
    let mut times =
        Vec::from(COMMANDS.map(|line| (format!("`{line}`"), median(|| time(command(line))))));
    let turn = || time(command("--print 'Touch it'"));
    times.push(("The first turn that changes a file".into(), turn()));
    times.push(("A later one".into(), median(turn)));
    times.push(("`undo`".into(), median(|| time(command("undo")))));
    let open = || {
        let started = Instant::now();
        let terminal = Terminal::open(&rig, &network);
        terminal.wait_for("Conversation");
        let opened = started.elapsed();
        terminal.enter("/sessions").wait_for("Touch it");
        [opened, started.elapsed() - opened]
    };
    times.push(("The workbench's first frame".into(), median(|| open()[0])));
    times.push(("Its session picker".into(), median(|| open()[1])));
    times
}

fn fill(rig: &Rig, share: usize) {
    let mut session = 0_usize;
    rig.model.script(move |_| {
        session += 1;
        let words =
            (0..SESSION_BYTES / 10).map(|at| format!("word{} ", (at * at + session) % 99_991));
        Say::text(&words.chain((session == 3).then(|| "needle".into())).collect::<String>())
    });
    for number in 0..SESSIONS / share {
        rig.run(&["--print", &format!("Question {number}")]).ok();
    }
    for n in 0..FILES / share {
        let name = if n == 77 { "needle".into() } else { format!("item_{n}") };
        let path = format!("d{}/e{}/f{}.rs", n / 5_000, n / 50 % 100, n % 50);
        rig.write(path, format!("pub fn {name}() -> usize {{\n    {n}\n}}\n"));
    }
    rig.write("../app.log", LINE.repeat(LOG_BYTES / share / LINE.len()) + "needle\n");
}

fn time(mut command: Command) -> Duration {
    let started = Instant::now();
    Run::of(command.stdout(Stdio::null()).spawn().unwrap()).ok();
    started.elapsed()
}

fn median(run: impl Fn() -> Duration) -> Duration {
    let mut times = [run(), run(), run()];
    times.sort();
    times[1]
}
