//! Jobs: making them, and firing each run once.

mod cli;
mod firing;
mod heartbeat;

use std::path::PathBuf;

use serde_json::Value;

use crate::kit::Rig;

fn jobs(rig: &Rig) -> Vec<Value> {
    rig.run(&["cron", "list", "--json"]).ok().json().as_array().unwrap().clone()
}

fn jobs_file(rig: &Rig) -> PathBuf {
    let mut workspaces = rig.troop_home.join("data/workspaces").read_dir().unwrap();
    workspaces.next().unwrap().unwrap().path().join("schedule/jobs.json")
}

/// Stands in for waiting: every job was due this long ago. No troop may be changing them.
fn make_due(rig: &Rig, seconds_ago: i64) {
    let mut book: Value = serde_json::from_str(&rig.read(jobs_file(rig))).unwrap();
    for job in book["jobs"].as_array_mut().unwrap() {
        job["next"] = (jiff::Timestamp::now().as_millisecond() - seconds_ago * 1000).into();
    }
    rig.write(jobs_file(rig), book.to_string());
}
