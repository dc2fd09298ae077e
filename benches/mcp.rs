//! What ten servers with 500 tools add to start-up: `cargo bench --bench mcp`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "how benchmarks fail")]

#[path = "../tests/troop/mcp/fake.rs"]
#[allow(unused, reason = "a benchmark needs little of it")]
mod fake;
#[path = "../tests/troop/kit/mod.rs"]
#[allow(unused, reason = "a benchmark needs little of the kit")]
mod kit;
#[path = "support/usage.rs"]
#[allow(unused, reason = "each benchmark needs a part")]
mod usage;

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
    compare("first frame", frame, &rigs);
    compare("a whole -p run", print, &rigs);
    let [none, ten] = rigs.map(|rig| rig.model.chats()[0].body.len());
    println!("first request    {none} bytes with no server, {ten} with ten");
}

fn compare(name: &str, measure: fn(&Rig) -> Duration, rigs: &[Rig; 2]) {
    let rounds: Vec<_> = (0..ROUNDS).map(|_| rigs.each_ref().map(measure)).collect();
    let [none, ten] = [0, 1].map(|side| {
        usage::quantile(rounds.iter().map(|it| it[side].as_secs_f64() * 1e3).collect(), 0.5)
    });
    println!("{name:16} median of {ROUNDS}: {none:.1} ms with no server, {ten:.1} ms with ten");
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
