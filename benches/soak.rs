//! One workbench for 20,000 steps, on Linux: `cargo bench --bench soak`.
//!
//! It molts, mails an avatar and calls an MCP server, while streams drop, the server throttles,
//! children are killed and the disk fills. Memory, descriptors, processes and the WAL must stay
//! flat, and nothing accepted may be lost. Needs unshare and mount. `STEPS` sets the length.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "how benchmarks fail")]

#[path = "../tests/troop/kit/mod.rs"]
#[allow(unused, reason = "a benchmark needs little of the kit")]
mod kit;
#[path = "support/usage.rs"]
#[allow(unused, reason = "each benchmark needs a part")]
mod usage;

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Command, ExitCode};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::json;

use kit::pty::Terminal;
use kit::rig::BINARY;
use kit::{Request, Response, Rig, Say, wait_until};
use usage::Family;

const TURNS: usize = 40;
/// Caches have filled by this turn.
const SETTLED: usize = 8;
const DISK_FILLS: usize = 20;
/// The ids of calls, and the list of checkpoints, grow by a few bytes.
const KIB_A_STEP: f64 = 0.5;
const ON_SMALL_DISK: &str = "ON_SMALL_DISK";

#[derive(Default)]
struct Story {
    step: usize,
    last_step_of_turn: usize,
    requests: usize,
    molts: usize,
    heard: BTreeSet<usize>,
}

impl Story {
    fn answer(&mut self, request: &Request) -> Say {
        let text = request.text();
        if text.contains("Your context is about to be cleared") {
            self.molts += 1;
            return Say::text("Halfway.");
        }
        let is_avatar = text.contains("an avatar of");
        self.requests += usize::from(!is_avatar);
        let say = match self.requests % 997 {
            _ if is_avatar => self.as_avatar(&text),
            300 => Say::text("Half a").and_hang_up(),
            600 => return Say::raw(Response::bytes(429, "busy").header("retry-after", 0)),
            _ => self.as_lead(),
        };
        say.ending_with("prompt_eval_count", text.len() / 4)
    }

    fn as_avatar(&mut self, text: &str) -> Say {
        let numbers =
            text.split("Parcel ").filter_map(|rest| rest.split_once('.')?.0.parse::<usize>().ok());
        self.heard.extend(numbers);
        Say::text("Noted.")
    }

    fn as_lead(&mut self) -> Say {
        if self.step == self.last_step_of_turn {
            return Say::text(&format!("Reached {}.", self.step));
        }
        self.step += 1;
        let step = self.step;
        match step % 10 {
            _ if step % 100 == 50 => {
                let body = format!("Parcel {step}.");
                Say::call(
                    "mail",
                    json!({"action": "send", "to": "scout", "subject": "Post", "body": body}),
                )
            }
            0 => Say::shell(&format!("sleep 600 & echo {step}; kill -9 $! $$")),
            1 | 5 => Say::call(
                "write",
                json!({"path": format!("note{}", step % 50), "content": format!("{step}\n")}),
            ),
            2 | 6 => {
                Say::call("read", json!({"path": "log", "offset": step / 10 + 1, "limit": 20}))
            }
            3 => Say::call("grep", json!({"pattern": format!("^{}$", step - 3)})),
            4 => Say::call("helper__system", json!({"action": "list_nodes"})),
            _ => Say::shell(&format!("echo {step} | tee -a log")),
        }
    }
}

fn main() -> ExitCode {
    if std::env::var_os(ON_SMALL_DISK).is_none() {
        let disk = tempfile::tempdir().unwrap();
        let mut again = Command::new("unshare");
        again.args([
            "-rm",
            "sh",
            "-c",
            "mount -t tmpfs -o size=400m disk \"$TMPDIR\" && exec \"$0\"",
        ]);
        again
            .arg(std::env::current_exe().unwrap())
            .env("TMPDIR", disk.path())
            .env(ON_SMALL_DISK, "1");
        return ExitCode::from(u8::from(!again.status().unwrap().success()));
    }
    let steps = std::env::var("STEPS").map_or(20_000, |steps| steps.parse().unwrap());
    let (rig, story) = (Rig::new(), Arc::<Mutex<Story>>::default());
    let told = story.clone();
    rig.model.script(move |request| told.lock().unwrap().answer(request));
    rig.configure("context = 8192\nmax_steps = 100000\n[agents]\ntake_turns = false");
    rig.write("log", "0\n");
    let node = rig.root.join("nodes/helper");
    rig.run(&["mcp", "add", "helper", "--", BINARY, "node", "--agent-dir", node.to_str().unwrap()])
        .ok();
    rig.run(&["agent", "spawn", "scout", "--mission", "Take the post"]).ok();
    let mut terminal = Terminal::open(&rig, &["--allow", "mcp:helper"]);
    terminal.wait_for("scripted");

    let (started, mut samples) = (Instant::now(), Vec::new());
    println!("  steps  RSS MiB  descriptors  processes  WAL MiB");
    for turn in 1..=TURNS {
        let goal = turn * steps / TURNS;
        story.lock().unwrap().last_step_of_turn = goal;
        if turn == DISK_FILLS {
            let mut ballast = tempfile::tempfile().unwrap();
            while ballast.write_all(&[1; 1 << 16]).is_ok() {}
            terminal.enter("go on").wait_for("disk");
        }
        terminal.enter("go on").wait_for(&format!("Reached {goal}."));
        let family = Family::of([terminal.pid()]);
        let wal = rig.troop_home.join("data/history.db-wal").metadata().unwrap().len();
        let sample = [
            family.rss_mib(),
            family.descriptors() as f64,
            family.0.len() as f64,
            wal as f64 / 1048576.0,
        ];
        if turn % 4 == 0 {
            println!("{goal:7}{:9.1}{:13}{:11}{:9.1}", sample[0], sample[1], sample[2], sample[3]);
        }
        samples.push(sample);
        // After three crashes within a minute, a server is left alone.
        if turn % 12 == 0 {
            let is_server = |id: &&u32| {
                rig.read(format!("/proc/{id}/cmdline")).starts_with(&format!("{BINARY}\0node"))
            };
            let servers = family.0.iter().filter(is_server).map(u32::to_string);
            Command::new("kill").arg("-9").args(servers).status().unwrap();
        }
    }
    terminal.enter("/quit");
    terminal.wait_for_exit();

    let sessions = rig.run(&["session", "list", "--json"]).ok().json();
    let lead = sessions.as_array().unwrap().iter().find(|it| it["agent"] == "lead").unwrap();
    let stored = rig.run(&["session", "show", lead["id"].as_str().unwrap(), "--json"]).ok().json();
    let events = stored["events"].as_array().unwrap();
    let results: Vec<_> = events.iter().filter(|it| it["type"] == "tool_result").collect();
    assert_eq!(results.len(), steps, "the history lacks a result");
    // On the full disk a call fails and says so.
    let succeeded = results.iter().filter(|it| it["name"] == "shell" && it["status"] == "ok");
    let reported = succeeded.map(|it| it["text"].as_str().unwrap().trim());
    assert!(rig.read("log").lines().skip(1).eq(reported), "a command was lost, or ran twice");
    let letters = (1..).zip(&results).filter(|(_, it)| it["name"] == "mail");
    let (sent, refused): (Vec<_>, Vec<_>) = letters.partition(|(_, it)| it["status"] == "ok");
    refused.iter().for_each(|(step, it)| println!("the letter of step {step}: {}", it["text"]));
    assert!(refused.len() < sent.len() / 10, "too few letters were accepted");
    let sent = BTreeSet::from_iter(sent.into_iter().map(|(step, _)| step));
    let unheard = Vec::from_iter(sent.difference(&story.lock().unwrap().heard).copied());
    wait_until(&format!("the avatar has heard {unheard:?}"), || {
        story.lock().unwrap().heard == sent
    });
    let story = story.lock().unwrap();
    println!(
        "{steps} steps and {} molts in {:.0?}; nothing is lost",
        story.molts,
        started.elapsed()
    );

    let growth = |at: usize| {
        let most = |samples: &[[f64; 4]]| samples.iter().map(|it| it[at]).fold(0.0, f64::max);
        most(&samples[TURNS - SETTLED..]) - most(&samples[..SETTLED])
    };
    let kib_a_step = growth(0) * 1024.0 / (steps - steps * SETTLED / TURNS) as f64;
    println!("memory grows by {kib_a_step:.2} KiB a step (limit {KIB_A_STEP})");
    let is_flat =
        kib_a_step <= KIB_A_STEP && growth(1) <= 8.0 && growth(2) <= 2.0 && growth(3) <= 4.0;
    ExitCode::from(u8::from(!is_flat))
}
