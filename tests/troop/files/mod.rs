//! The file tools, through `troop tool run` and through a scripted agent.

mod changing;
mod patching;
mod policy;
mod reading;
mod searching;
#[cfg(unix)]
mod unix;
mod weak_models;

use serde_json::{Value, json};

use crate::kit::{Rig, Say};

/// The text of a call that must work, without the newline that ends all output.
#[track_caller]
fn done(rig: &Rig, tool: &str, arguments: Value) -> String {
    rig.tool(tool, &arguments, &[]).ok().stdout.trim_end_matches('\n').into()
}

/// The text of a call that must fail.
#[track_caller]
fn failed(rig: &Rig, tool: &str, arguments: Value) -> String {
    rig.tool(tool, &arguments, &[]).exits(1).stderr
}

/// The text of a call that the policy must stop.
#[track_caller]
fn refused(rig: &Rig, tool: &str, arguments: Value) -> String {
    rig.tool(tool, &arguments, &[]).exits(3).stderr
}

/// What the model is told when it makes these replies in one session.
#[track_caller]
fn session(rig: &Rig, replies: impl IntoIterator<Item = Say>) -> Vec<String> {
    rig.model.say(replies.into_iter().chain([Say::text("Done.")]));
    rig.run(&["-p", "go"]).ok();
    rig.model.tool_results()
}

fn at(path: impl AsRef<std::path::Path>) -> Value {
    json!({"path": path.as_ref()})
}

fn content(path: impl AsRef<std::path::Path>, content: &str) -> Value {
    json!({"path": path.as_ref(), "content": content})
}

fn swap(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "old_string": old, "new_string": new})
}

fn pattern(pattern: &str) -> Value {
    json!({"pattern": pattern})
}

fn bytes(rig: &Rig, path: &str) -> Vec<u8> {
    std::fs::read(rig.workspace.join(path)).unwrap()
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn numbered(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}

#[test]
fn the_core_tools_keep_to_their_share_of_the_prompt() {
    let rig = Rig::new();
    session(&rig, []);
    let request = rig.model.chats()[0].json();
    let tools = &request["tools"].as_array().unwrap()[..5];
    let names: Vec<_> = tools.iter().map(|tool| &tool["function"]["name"]).collect();
    assert_eq!(names, ["read", "write", "edit", "grep", "glob"]);
    let size: usize = tools.iter().map(|tool| tool.to_string().len()).sum();
    assert!(size <= 1550, "{size} bytes");
}
