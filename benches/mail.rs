//! From the start of `troop mail send` to the recipient avatar's model request, with an empty and
//! with a full mailbox: `cargo bench --bench mail`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "how benchmarks fail")]

#[path = "../tests/troop/kit/mod.rs"]
#[allow(unused, reason = "a benchmark needs little of the kit")]
mod kit;

use std::fs;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use serde_json::json;

use kit::{PATIENCE, Rig, Say, wait_until};

const ROUNDS: usize = 40;
const OLD_LETTERS: usize = 10_000;
const LIMIT: Duration = Duration::from_millis(20);

struct Avatar<'a>(&'a Rig);

impl Drop for Avatar<'_> {
    fn drop(&mut self) {
        self.0.run(&["agent", "suspend", "scout"]);
    }
}

fn main() -> ExitCode {
    let rig = Rig::new();
    let (asked, requests) = mpsc::channel();
    rig.model.script(move |_| {
        asked.send(Instant::now()).unwrap();
        Say::text("Seen")
    });
    let _avatar = Avatar(&rig);
    rig.run(&["agent", "spawn", "scout", "--mission", "Wait for mail"]).ok();
    requests.recv_timeout(PATIENCE).unwrap();

    let empty = measure(&rig, &requests, "an empty inbox");
    fill_inbox(&rig);
    let full = measure(&rig, &requests, "10,000 old letters");
    if empty.max(full) < LIMIT { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Prints the figures, and gives the median.
fn measure(rig: &Rig, requests: &Receiver<Instant>, case: &str) -> Duration {
    let round = |number: usize| {
        wait_until("the avatar is idle", || {
            let agents = rig.run(&["agent", "list", "--json"]).ok().json();
            agents
                .as_array()
                .unwrap()
                .iter()
                .any(|it| it["name"] == "scout" && it["state"] == "idle")
        });
        // So that the send finds it at rest.
        std::thread::sleep(Duration::from_millis(100));
        let (body, start) = (format!("Letter {number} with {case}"), Instant::now());
        rig.run(&["mail", "send", "--to", "scout", &body]).ok();
        let taken = requests.recv_timeout(PATIENCE).unwrap() - start;
        kit::assert_has(&rig.model.last_messages().last().unwrap().1, &body);
        taken
    };
    let mut times: Vec<_> = (0..ROUNDS).map(round).collect();
    times.sort();
    let (median, slowest) = (times[ROUNDS / 2], times[ROUNDS - 1]);
    println!(
        "{case:20} median of {ROUNDS}: {median:.1?}  slowest: {slowest:.1?}  target: {LIMIT:?}"
    );
    median
}

/// With letters that the avatar has read, so they do not wake it.
fn fill_inbox(rig: &Rig) {
    let workspace = fs::read_dir(rig.troop_home.join("data/workspaces")).unwrap().next().unwrap();
    let mailbox = workspace.unwrap().path().join("network/scout/mailbox");
    let ids: Vec<_> =
        (0..OLD_LETTERS).map(|number| format!("20260101T000000-{number:08}")).collect();
    rig.write(mailbox.join("read.json"), json!(ids).to_string());
    let letter = json!({"from": "lead", "to": ["scout"], "message": "An old letter. ".repeat(20)});
    for id in &ids {
        rig.write(mailbox.join("inbox").join(id).join("message.json"), letter.to_string());
    }
    wait_until("the avatar has seen them", || {
        rig.read(mailbox.join("marks-v1.log")).matches("20260101T000000-").count() >= OLD_LETTERS
    });
}
