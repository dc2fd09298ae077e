//! Mail: the command line, the tool, waking, crashes, the live view and `troop node`.

mod cli;
pub mod client;
mod crash;
mod foreign;
mod listing;
mod node;
mod tool;
mod view;
mod waking;

use std::fs;
use std::path::PathBuf;
use std::process::Child;

use serde_json::{Value, json};

use crate::kit::{Rig, wait_until};

/// The folder of the workspace's own network, with these agents in it, none of them running.
pub fn network(rig: &Rig, agents: &[&str]) -> PathBuf {
    rig.run(&["mail", "contacts", "--agent", "lead"]).ok();
    let mut workspaces = fs::read_dir(rig.troop_home.join("data/workspaces")).unwrap();
    let root = workspaces.next().unwrap().unwrap().path().join("network");
    for name in agents {
        let manifest = json!({"address": name, "admin": {}, "runtime": "troop"});
        rig.write(root.join(name).join(".agent.json"), manifest.to_string());
    }
    root
}

/// Puts a letter in an inbox as LingTai's kernel does.
fn drop_off(rig: &Rig, to: &str, id: &str, fields: Value) {
    let mut letter = json!({"to": [to], "_mailbox_id": id, "received_at": "2026-01-01T00:00:00Z"});
    letter.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let folder = network(rig, &[]).join(to).join("mailbox/inbox").join(id);
    let draft = rig.write(folder.join("message.json.tmp"), letter.to_string());
    fs::rename(draft, folder.join("message.json")).unwrap();
}

/// Sends as the human, and gives the id.
#[track_caller]
fn send(rig: &Rig, args: &[&str]) -> String {
    rig.run(&[&["mail", "send"], args].concat()).ok().stdout.trim().into()
}

#[track_caller]
pub fn list(rig: &Rig, args: &[&str]) -> Vec<Value> {
    rig.run(&[&["mail", "list", "--json"], args].concat()).ok().json().as_array().unwrap().clone()
}

fn inbox(rig: &Rig, agent: &str) -> Vec<Value> {
    list(rig, &["--agent", agent, "--folder", "inbox"])
}

/// Calls the tool as the lead.
#[track_caller]
fn mail(rig: &Rig, arguments: Value) -> String {
    rig.tool("mail", &arguments, &[]).ok().stdout
}

/// A process that is killed when the test ends.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn run_lead(rig: &Rig, flags: &[&str]) -> Running {
    Running(rig.spawn(&[&["agent", "run", "lead"], flags].concat()))
}

/// Waits until the model has been sent `text`, and gives that request.
#[track_caller]
pub fn model_hears(rig: &Rig, text: &str) -> String {
    let request = || rig.model.chats().iter().map(|it| it.text()).find(|it| it.contains(text));
    wait_until(&format!("the model hears {text:?}"), || request().is_some());
    request().unwrap()
}
