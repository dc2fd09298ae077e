//! What ten servers with 500 tools add to start-up: `cargo bench --bench mcp`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "how benchmarks fail")]

#[path = "../tests/troop/mcp/fake.rs"]
#[allow(unused, reason = "a benchmark needs little of it")]
mod fake;
#[path = "../tests/troop/kit/mod.rs"]
#[allow(unused, reason = "a benchmark needs little of the kit")]
mod kit;

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use fake::{Fake, tool};
use kit::pty::Terminal;
use kit::{Rig, Say};

const ROUNDS: usize = 31;

fn main() {
    let fake = Fake::with((0..50).map(|at| tool(&format!("get_{at}"), "Gets", true)).collect());
    let servers: Value = (0..10).map(|at| (format!("service-{at}"), fake.entry())).collect();
    let rigs = [Rig::new(), Rig::new()];
    let list = json!({"mcpServers": servers}).to_string();
    rigs[1].write(rigs[1].troop_home.join("config/mcp.json"), list);
    let measures: [(_, fn(&Rig) -> Duration); 2] =
        [("first frame", frame), ("a whole -p run", print)];
    for (name, measure) in measures {
        let rounds: Vec<_> = (0..ROUNDS).map(|_| rigs.each_ref().map(measure)).collect();
        let [none, ten] = [0, 1].map(|side| {
            let mut times: Vec<_> = rounds.iter().map(|round| round[side]).collect();
            *times.select_nth_unstable(ROUNDS / 2).1
        });
        println!("{name:16} median of {ROUNDS}: {none:.1?} with no server, {ten:.1?} with ten");
    }
    let [none, ten] = rigs.map(|rig| rig.model.chats()[0].body.len());
    println!("first request    {none} bytes with no server, {ten} with ten");
}

fn frame(rig: &Rig) -> Duration {
    let began = Instant::now();
    let mut terminal = Terminal::open(rig, &[]);
    while !terminal.text().contains("Conversation") {
        std::thread::sleep(Duration::from_micros(200));
    }
    let took = began.elapsed();
    terminal.enter("/quit");
    terminal.wait_for_exit();
    took
}

fn print(rig: &Rig) -> Duration {
    rig.model.say([Say::text("Hello.")]);
    let began = Instant::now();
    rig.run(&["-p", "hi"]).ok();
    began.elapsed()
}
