use serde_json::json;

use super::{open, wait_for_all};
use crate::kit::pty::{Terminal, key};
use crate::kit::{Rig, Say, assert_has, wait_until};

/// The scout answers with these in turn, and the lead only takes note.
fn with_scout(replies: impl IntoIterator<Item = Say>) -> Rig {
    let (rig, mut replies) = (Rig::new(), Vec::from_iter(replies).into_iter());
    rig.configure("[agents]\ntake_turns = false\n");
    rig.model.script(move |request| match request.text().contains("You are scout,") {
        true => replies.next().unwrap_or_else(|| Say::text("Nothing more.")),
        false => Say::text("Noted."),
    });
    rig
}

fn state(rig: &Rig) -> Option<String> {
    let agents = rig.run(&["agent", "list", "--json"]).ok().json();
    let scout = agents.as_array().unwrap().iter().find(|agent| agent["name"] == "scout")?;
    Some(scout["state"].as_str().unwrap().to_owned())
}

/// Zooms in on the agents, with the scout selected.
fn select_scout(terminal: &Terminal) {
    terminal.enter("/agents").wait_for("spawned");
    terminal.send("f").enter("scout").wait_for("avatar");
}

#[test]
fn an_avatar_is_spawned_mailed_visited_and_put_to_rest() {
    let letter = json!({"action": "send", "to": "human", "subject": "VAT rules", "body": "It is **per invoice**."});
    let rig = with_scout([
        Say::call("mail", letter),
        Say::text("Looked it up."),
        Say::text("Food is the same."),
        Say::text("So are books."),
    ]);
    let terminal = open(&rig);
    terminal.enter("/spawn scout look up rounding");
    wait_for_all(&terminal, &["╰─○ scout", "1 unread", "● scout › human"]);

    terminal.enter("/mail").wait_for("Whole network");
    terminal.send("finvoice").wait_for("1 thread");
    terminal.send(key::ENTER).wait_for("│ It is per invoice.");
    terminal.wait_for_no("1 unread");
    terminal.send("r").send("And for food?").send(key::ctrl('s')).wait_for("Sent");
    wait_until("the scout hears", || {
        rig.model.chats().iter().any(|it| it.text().contains("And for food?"))
    });

    select_scout(&terminal);
    wait_for_all(
        terminal.send(key::ENTER),
        &["Conversation", "Looked it up.", "Food is the same."],
    );
    terminal.enter("and for books?").wait_for("So are books.");

    select_scout(&terminal);
    terminal.send("s").wait_for("◐ scout  asleep");
    terminal.send("S").wait_for("■ scout  suspended");
    terminal.wait_for("Conversation: lead");
    assert_eq!(state(&rig).unwrap(), "suspended");
    terminal.send("r").wait_for("Revived scout");
    terminal.send("D").wait_for("Destroy scout?");
    terminal.send("y").wait_for("Destroyed scout");
    assert_eq!(state(&rig), None);
}

#[test]
fn an_avatars_approval_reaches_the_user_and_quitting_offers_to_suspend_it() {
    let outside = Say::call("write", json!({"path": "../outside.txt", "content": "new\n"}));
    let rig = with_scout([outside, Say::text("Thinking on").and_stall()]);
    let mut terminal = open(&rig);
    terminal.enter("/spawn scout write outside");
    wait_for_all(&terminal, &["scout asks for approval", "? scout", "Enter confirm"]);
    assert!(!rig.exists("../outside.txt"));
    terminal.send("1").wait_for("● scout");
    wait_until("it is written", || rig.exists("../outside.txt"));

    assert_has(&terminal.enter("/quit").wait_for("Suspend"), "scout");
    terminal.send(key::DOWN).send(key::ENTER);
    assert_eq!(terminal.wait_for_exit(), 0);
    assert_eq!(state(&rig).unwrap(), "suspended");
}

#[test]
#[ignore = "needs git"]
fn a_worktree_is_reviewed_and_merged() {
    let note = Say::call("write", json!({"path": "note.txt", "content": "from afar\n"}));
    let rig = with_scout([note, Say::text("Written.")]);
    rig.write("README.md", "shop\n");
    let commit =
        "git init -q && git add . && git -c user.name=t -c user.email=t@t commit -qm start";
    assert!(rig.program("sh", &["-c", commit]).status().unwrap().success());
    rig.run(&["agent", "spawn", "scout", "--mission", "leave a note", "--worktree"]).ok();
    let terminal = open(&rig);
    terminal.wait_for("scout › lead");
    select_scout(&terminal);
    wait_for_all(terminal.send("d"), &["Worktree of scout", "+ from afar"]);
    assert!(!rig.exists("note.txt"));
    terminal.send("M").wait_for("Merged 1 file");
    assert_eq!(rig.read("note.txt"), "from afar\n");
}
