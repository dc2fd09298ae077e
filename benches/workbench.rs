//! The workbench on a session of 10,000 messages: `cargo bench --bench workbench`.
//!
//! Each figure runs from the start or from a key to the read that brings its answer from the terminal.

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

use rusqlite::Connection;
use serde_json::{Value, json};

use kit::pty::{FRAME_END, Terminal, key};
use kit::rig::BINARY;
use kit::server::Gate;
use kit::{Rig, Say};

/// The prompt, a reply with two calls, their results, and the answer.
const MESSAGES_IN_A_TURN: usize = 5;
const TURNS_BETWEEN_MOLTS: usize = 25;
const LARGE: (u16, u16) = (250, 70);
/// Ten messages fill every pane of this one, as 10,000 do.
const LOW: (u16, u16) = (120, 22);
/// Its letters are nowhere else, so a frame of changes has all of it.
const LAST_WORD: &str = "ZQXJZQXJ";
const IDLE: &str = "/ commands";

const OPENINGS: usize = 11;
const KEYS: usize = 500;
const FRAMES: usize = 500;
const OPEN_LIMIT: Duration = Duration::from_millis(100);
const ECHO_LIMIT: Duration = Duration::from_millis(10);
/// What is still the same cost on a noisy machine.
const FRAME_RATIO_LIMIT: f64 = 1.2;

fn main() -> ExitCode {
    let [short, long] = [10, 10_000].map(session_of);
    let opening = percentile((0..OPENINGS).map(|_| open(&long, LARGE).1).collect(), 50);
    let [small, large] = frames([&short, &long].map(|rig| open(rig, LOW).0));
    let ratio = large.as_secs_f64() / small.as_secs_f64();
    let echoes = echoes_while_streaming(&long);
    let [usual, slow] = [50, 99].map(|rank| percentile(echoes.clone(), rank));

    println!("opening 10,000 messages        {opening:>8.1?}  target {OPEN_LIMIT:?}");
    println!("key echo in a stream, median   {usual:>8.1?}");
    println!("  99th percentile              {slow:>8.1?}  target {ECHO_LIMIT:?}");
    println!("a frame at 10 messages         {small:>8.1?}");
    println!("  at 10,000                    {large:>8.1?}");
    println!("  their ratio                  {ratio:>8.2}  target {FRAME_RATIO_LIMIT}");
    let is_met = opening <= OPEN_LIMIT && slow <= ECHO_LIMIT && ratio <= FRAME_RATIO_LIMIT;
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn percentile(times: Vec<Duration>, rank: u8) -> Duration {
    let seconds = times.iter().map(Duration::as_secs_f64).collect();
    Duration::from_secs_f64(usage::quantile(seconds, f64::from(rank) / 100.0))
}

/// Gives the time until the end of the session was on the screen.
fn open(rig: &Rig, size: (u16, u16)) -> (Terminal, Duration) {
    let started = Instant::now();
    let terminal = Terminal::of_program(rig, BINARY, &["--continue"], size);
    let shown = terminal.time_of(LAST_WORD, 0) - started;
    terminal.wait_for("sandbox:");
    (terminal, shown)
}

/// The median time of a frame that scrolls a page. The two take turns, so noise hits both.
fn frames(terminals: [Terminal; 2]) -> [Duration; 2] {
    let mut times = [Vec::new(), Vec::new()];
    for keys in [key::PAGE_UP, key::CTRL_END].into_iter().cycle().take(FRAMES) {
        for (terminal, times) in terminals.iter().zip(&mut times) {
            sleep(Duration::from_millis(5));
            times.push(terminal.time(keys, FRAME_END));
        }
    }
    times.map(|times| percentile(times, 50))
}

/// The reply comes at about 20 KB a second, and the keys are out of step with its frames.
fn echoes_while_streaming(rig: &Rig) -> Vec<Duration> {
    let text: String = (0..1500).map(section).collect();
    let pieces: Vec<_> = text.as_bytes().chunks(100).map(|it| (it, Gate::default())).collect();
    let reply = pieces.iter().fold(Say::nothing(), |say, (piece, gate)| {
        say.and_wait(gate).and_text(str::from_utf8(piece).unwrap())
    });
    rig.model.say([reply]);
    let (terminal, _) = open(rig, LARGE);
    terminal.enter("go on").wait_for("Reading the prompt");
    std::thread::spawn({
        let gates: Vec<_> = pieces.into_iter().map(|(_, gate)| gate).collect();
        move || {
            for gate in gates {
                gate.open();
                sleep(Duration::from_millis(5));
            }
        }
    });
    terminal.wait_for("Writing");
    let echo = |(n, letter): (usize, char)| {
        sleep(Duration::from_millis(10 + n as u64 * 7 % 23));
        terminal.time(&letter.to_string(), &letter.to_string())
    };
    let times = ('α'..='ω').cycle().take(KEYS).enumerate().map(echo).collect();
    assert!(terminal.text().contains("Writing"), "the reply ended before the keys did");
    times
}

fn section(n: usize) -> String {
    format!(
        "## Part {n}\n\nThe **parser** reads record {n} and hands it to `store::put`, which checks \
         the length first.\n\n- the header holds {n} fields\n- the body follows it\n\n```rust\n\
         fn part_{n}(input: &[u8]) -> usize {{\n    input.iter().filter(|b| **b != 0).count() // \
         skip padding\n}}\n```\n\n"
    )
}

/// Records three turns and a molt, then repeats the second turn and the molt in the database.
fn session_of(messages: usize) -> Rig {
    let rig = Rig::new();
    rig.write("store.rs", "fn put(record: &[u8]) {\n    check(record);\n}\n");
    let turn = |answer: String| {
        let read = Say::text("I will look.").and_call("read", json!({"path": "store.rs"}));
        [read.and_call("grep", json!({"pattern": "check"})), Say::text(&answer)]
    };
    let replies = turn(section(1)).into_iter().chain(turn(section(2)));
    let last = turn(section(3) + LAST_WORD);
    rig.model.say(replies.chain([Say::text("We read store.rs.")]).chain(last));
    let mut terminal = Terminal::open(&rig, &[]);
    terminal.wait_for("sandbox:");
    let question = "how does the store check a record before it writes it?";
    for (typed, answer) in
        [(question, "Part 1"), (question, "Part 2"), ("/molt", "Molted"), (question, LAST_WORD)]
    {
        terminal.enter(typed).wait_until(answer, |it| it.contains(answer) && it.contains(IDLE));
    }
    terminal.enter("/quit");
    assert_eq!(terminal.wait_for_exit(), 0);

    let mut database = Connection::open(rig.troop_home.join("data/history.db")).unwrap();
    let change = database.transaction().unwrap();
    let recorded: Vec<Value> = {
        let mut query = change.prepare("SELECT json FROM events ORDER BY key").unwrap();
        let rows = query.query_map([], |row| row.get::<_, String>(0)).unwrap();
        rows.map(|json| serde_json::from_str(&json.unwrap()).unwrap()).collect()
    };
    let turns: Vec<_> = recorded.split_inclusive(|event| event["type"] == "turn_end").collect();
    let [first, second, rest] = turns[..] else { panic!("{} turns were stored", turns.len()) };
    let last_start = rest.iter().position(|event| event["type"] == "turn_start").unwrap();
    let molt = &rest[..last_start];
    let between = (1..messages / MESSAGES_IN_A_TURN - 1)
        .flat_map(|n| [second, if n % TURNS_BETWEEN_MOLTS == 0 { molt } else { &[] }]);
    change.execute("DELETE FROM events", []).unwrap();
    for (event, seq) in [first].into_iter().chain(between).chain([rest]).flatten().zip(1_i64..) {
        let mut event = event.clone();
        event["seq"] = seq.into();
        let add = "INSERT INTO events SELECT number << 32 | ?, ? FROM sessions";
        change.prepare_cached(add).unwrap().execute((seq, event.to_string())).unwrap();
    }
    let count =
        "UPDATE sessions SET (last_seq, indexed_seq) = (SELECT count(), count() FROM events)";
    change.execute(count, []).unwrap();
    change.commit().unwrap();
    rig
}
