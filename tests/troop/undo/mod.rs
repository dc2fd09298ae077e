//! Checkpoints, undo, redo and rewind.

mod cli;
mod keeping;
mod left_out;
#[cfg(unix)]
mod property;
mod session;
mod storage;
mod writes;

use std::fs::File;
use std::path::PathBuf;
use std::process::Child;

use serde_json::json;

use crate::kit::server::Gate;
use crate::kit::{Rig, Run, Say, wait_until};

/// One turn that runs `script`.
#[track_caller]
fn shell(rig: &Rig, script: &str) -> Run {
    rig.tool("shell", &json!({"command": script}), &["--yes"]).ok()
}

fn write_call(path: &str, content: &str) -> Say {
    Say::call("write", json!({"path": path, "content": content}))
}

/// A turn in another process, whose model thinks after `first` until `finish` is called.
struct HeldTurn {
    troop: Child,
    gate: Gate,
}

impl HeldTurn {
    fn start(rig: &Rig, first: Say, then: Option<Say>) -> Self {
        let (gate, asked) = (Gate::default(), rig.model.chats().len());
        let replies = then.into_iter().chain([Say::text("Done.")]).map(|say| say.and_wait(&gate));
        rig.model.say([first].into_iter().chain(replies));
        let troop = rig.spawn(&["-p", "held", "--yes"]);
        wait_until("the first call has run", || rig.model.chats().len() == asked + 2);
        Self { troop, gate }
    }

    #[track_caller]
    fn finish(self) {
        self.gate.open();
        Run::of(self.troop).ok();
    }

    fn kill(mut self) {
        self.troop.kill().unwrap();
        self.troop.wait().unwrap();
    }
}

/// The folder of the workspace's checkpoints, if there is one.
fn store(rig: &Rig) -> Option<PathBuf> {
    let workspace = std::fs::read_dir(rig.troop_home.join("data/workspaces")).ok()?.next()?;
    Some(workspace.unwrap().path().join("checkpoints")).filter(|folder| folder.exists())
}

/// Holds up whatever needs the checkpoints, as a slow disk would.
pub fn hold_checkpoints(rig: &Rig) -> File {
    let lock = File::open(store(rig).unwrap().join("lock")).unwrap();
    lock.lock().unwrap();
    lock
}

fn database(rig: &Rig) -> PathBuf {
    store(rig).expect("there are no checkpoints").join("checkpoints.db")
}

fn open_database(rig: &Rig) -> rusqlite::Connection {
    rusqlite::Connection::open(database(rig)).unwrap()
}

fn count(rig: &Rig, rows: &str) -> u32 {
    let query = format!("SELECT count(*) FROM {rows}");
    open_database(rig).query_row(&query, [], |row| row.get(0)).unwrap()
}

/// Waits until what happens next gets a later time than what has happened.
fn let_the_clock_tick() {
    let start = std::time::Instant::now();
    wait_until("the clock has ticked", || start.elapsed().as_millis() > 25);
}

fn numbered(lines: std::ops::RangeInclusive<u32>) -> String {
    lines.map(|line| format!("line {line}\n")).collect()
}
