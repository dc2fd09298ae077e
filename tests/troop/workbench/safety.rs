//! Approvals, the sandbox level and undo.

use serde_json::json;

use super::{IDLE, open, turn};
use crate::kit::pty::key;
use crate::kit::{Rig, Say, assert_has, assert_lacks};

fn write(path: &str, content: &str) -> Say {
    Say::call("write", json!({"path": path, "content": content}))
}

#[test]
fn a_lasting_yes_is_listed_and_can_be_revoked() {
    let rig = Rig::new();
    rig.model.say([write("../outside.txt", "brand new\n"), Say::text("Written.")]);
    let terminal = open(&rig, &["write it"]);
    let screen = terminal.wait_for("Enter confirm");
    for part in ["lead asks for approval", "outside.txt", "Why: ", "+ brand new"] {
        assert_has(&screen, part);
    }
    assert!(!rig.exists("../outside.txt"));
    terminal.send("3").wait_for("Written.");
    assert_eq!(rig.read("../outside.txt"), "brand new\n");
    terminal.enter("/permissions").wait_for("always in this workspace");
    terminal.send(key::ENTER).wait_for("Nothing is granted");
}

#[test]
fn a_no_tells_the_model_why_and_the_draft_survives() {
    let rig = Rig::new();
    rig.model.say([write("../outside.txt", "x"), Say::text("Fine.")]);
    let terminal = open(&rig, &[]);
    terminal.enter("write it").send("draft ").wait_for("asks for approval");
    terminal.send("1").wait_for("❯ draft 1");
    terminal.send(key::TAB).send("n").enter("wrong folder");
    assert_has(&terminal.wait_for("Fine."), "❯ draft 1");
    assert_has(&rig.model.tool_results()[0], "wrong folder");
    assert!(!rig.exists("../outside.txt"));
}

#[test]
fn shift_tab_switches_to_read_only_and_back_and_a_new_session_keeps_it() {
    let rig = Rig::new();
    rig.model.say([write("a.txt", "x"), Say::text("Could not.")]);
    let terminal = open(&rig, &[]);
    terminal.send(key::SHIFT_TAB).wait_for("sandbox: read-only");
    turn(terminal.enter("/new"), "write it", "Could not.");
    assert!(!rig.exists("a.txt"));
    terminal.send(key::SHIFT_TAB).wait_for("sandbox: workspace");
    terminal.enter("/sandbox").wait_for("Enforced by");
}

#[test]
fn undo_and_redo_change_nothing_until_the_preview_is_accepted() {
    let rig = Rig::new();
    rig.model.say([write("a.txt", "made\n"), Say::text("Written.")]);
    let terminal = open(&rig, &["write it"]);
    terminal.wait_for("1 file changed");
    terminal.enter("/diff").wait_for("created  a.txt");
    terminal.send(key::ESC).enter("/undo").wait_for("deleted  a.txt");
    terminal.send(key::ESC).wait_for_no("Undo?");
    terminal.enter("/undo").wait_for("Enter undo");
    assert!(rig.exists("a.txt"));
    terminal.send(key::ENTER).wait_for("Undone: 1 file restored");
    assert!(!rig.exists("a.txt"));
    terminal.enter("/redo").wait_for("Enter redo");
    terminal.send(key::ENTER).wait_for("Redone");
    assert_eq!(rig.read("a.txt"), "made\n");
}

#[test]
fn rewind_takes_back_files_and_conversation_and_returns_the_prompt() {
    let rig = Rig::new();
    rig.model.say([Say::text("Kept answer."), write("a.txt", "x"), Say::text("Lost answer.")]);
    let terminal = open(&rig, &[]);
    turn(&terminal, "first", "Kept answer.");
    turn(&terminal, "second", "1 file changed");
    terminal.enter("/rewind").wait_for("❯ second");
    terminal.send(key::ENTER).wait_for("❯ Files and conversation");
    terminal.send(key::ENTER).wait_for("Enter rewind");
    let screen = terminal.send(key::ENTER).wait_for("Rewound");
    for part in ["Kept answer.", "❯ second", IDLE] {
        assert_has(&screen, part);
    }
    assert_lacks(&screen, "Lost answer.");
    assert!(!rig.exists("a.txt"));
}
