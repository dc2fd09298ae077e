//! `troop serve`: the gateway, all that channels have in common, and tenants.
#![cfg(unix)]

mod audience;
mod chats;
mod crashes;
mod gateway;
mod restarts;
mod setup;
mod tenants;

use serde_json::json;

use crate::kit::chat::{Chat, SECRET, Service};
use crate::kit::{Rig, Run, Say};

pub const ANN: u64 = 1;
const BOB: u64 = 2;

fn add_channel(rig: &Rig, chat: &Chat, flags: &[&str]) -> Run {
    let args = chat.add_args();
    let args: Vec<_> = args.iter().map(String::as_str).collect();
    rig.run_with_stdin(&[&["channel", "add"], &args[..], flags].concat(), SECRET)
}

/// A Telegram channel on which Ann is heard.
pub fn telegram() -> (Rig, Chat) {
    let (rig, chat) = (Rig::new(), Chat::start(Service::Telegram));
    add_channel(&rig, &chat, &["--sender", &chat.sender(ANN)]).ok();
    (rig, chat)
}

/// Ann's replies, once everything that she has sent before is dealt with.
#[track_caller]
pub fn all_replies(chat: &Chat) -> Vec<String> {
    chat.say(ANN, "/new");
    chat.wait_for(ANN, "new conversation");
    let mut replies = chat.replies(ANN);
    replies.pop();
    replies
}

/// Moves the workspace's one job into the past, as waiting for it would.
fn make_due(rig: &Rig) {
    let due = rig.run(&["cron", "list", "--json"]).ok().json()[0]["next"].to_string();
    let now = jiff::Timestamp::now().as_millisecond().to_string();
    let files = ignore::Walk::new(rig.troop_home.join("data/workspaces")).flatten();
    for file in files.filter(|it| it.file_name() == "jobs.json") {
        let draft = file.path().with_extension("new");
        rig.write(&draft, rig.read(file.path()).replace(&due, &now));
        std::fs::rename(draft, file.path()).unwrap();
    }
}

fn write_outside(rig: &Rig) -> Say {
    Say::call("write", json!({"path": rig.root.join("outside"), "content": "x"}))
}

fn code_in(question: &str) -> &str {
    &question.split_once("/yes ").unwrap().1[..3]
}
