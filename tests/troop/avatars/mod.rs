//! Avatars, workers, and the link between processes.

mod lifecycle;
mod link;
mod spawning;
mod turns;
mod workers;
mod worktree;

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::kit::{Request, Rig, Run, Say, wait_until};

/// Who sent a request: an avatar's name, a worker's first task, or `lead`.
fn sender(request: &Request) -> String {
    let messages = &request.json()["messages"];
    let text = |at: usize| messages[at]["content"].as_str().unwrap_or_default().to_owned();
    match text(0).split_once(", an avatar of") {
        Some((before, _)) => before.rsplit(' ').next().unwrap().into(),
        None if text(0).contains("You are a worker") => text(1),
        None => "lead".into(),
    }
}

/// Gives each agent its own replies, in order.
pub fn cast<const N: usize>(rig: &Rig, parts: [(&str, Vec<Say>); N]) {
    let mut parts: HashMap<_, _> =
        parts.map(|(who, says)| (who.to_owned(), VecDeque::from(says))).into();
    rig.model.script(move |request| {
        let next = parts.get_mut(&sender(request)).and_then(VecDeque::pop_front);
        next.unwrap_or_else(|| Say::error(400, "the script ran out"))
    });
}

pub fn requests_of(rig: &Rig, who: &str) -> Vec<String> {
    rig.model.chats().iter().filter(|it| sender(it) == who).map(Request::text).collect()
}

fn spawn(rig: &Rig, name: &str, flags: &[&str]) -> Run {
    rig.run(&[&["agent", "spawn", name, "--mission", "Count the words"], flags].concat())
}

fn spawn_call(name: &str) -> Say {
    Say::call("avatar", json!({"action": "spawn", "name": name, "mission": "Count the words"}))
}

fn agent(rig: &Rig, name: &str) -> Value {
    let all = rig.run(&["agent", "list", "--json"]).ok().json();
    all.as_array().unwrap().iter().find(|it| it["name"] == name).cloned().unwrap_or_default()
}

#[track_caller]
fn wait_for_state(rig: &Rig, name: &str, state: &str) {
    wait_until(&format!("{name} is {state}"), || agent(rig, name)["state"] == state);
}

fn network(rig: &Rig) -> PathBuf {
    let mut workspaces = rig.troop_home.join("data/workspaces").read_dir().unwrap().flatten();
    workspaces
        .find_map(|it| Some(it.path().join("network")).filter(|it| it.join("human").exists()))
        .unwrap()
}

/// The bodies in an agent's inbox, once there are `count`.
#[track_caller]
fn letters(rig: &Rig, name: &str, count: usize) -> Vec<String> {
    let read = || {
        let folders = network(rig).join(name).join("mailbox/inbox").read_dir().unwrap().flatten();
        let files = folders.flat_map(|folder| std::fs::read(folder.path().join("message.json")));
        let body = |bytes: Vec<u8>| {
            serde_json::from_slice::<Value>(&bytes).unwrap()["message"].as_str().unwrap().to_owned()
        };
        files.map(body).collect::<Vec<_>>()
    };
    wait_until(&format!("{name} has {count} letters"), || read().len() >= count);
    read()
}

fn mail(rig: &Rig, to: &str, body: &str) {
    rig.run(&["mail", "send", "--to", to, body]).ok();
}

fn process_id(rig: &Rig, parent: &str) -> String {
    let ledger = rig.read(network(rig).join(parent).join("delegates/ledger.jsonl"));
    serde_json::from_str::<Value>(ledger.lines().last().unwrap()).unwrap()["pid"].to_string()
}
