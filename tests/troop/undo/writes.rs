//! The file tools record their own changes, with no scan of the workspace.

use serde_json::json;

use super::left_out::big_tree;
use super::{HeldTurn, numbered, shell, write_call};
use crate::kit::{Rig, Say, assert_has, wait_until};

fn edit_call(path: &str, old: &str, new: &str) -> Say {
    Say::call("edit", json!({"path": path, "old_string": old, "new_string": new}))
}

fn turn(rig: &Rig, calls: impl IntoIterator<Item = Say>) {
    rig.model.say(calls.into_iter().chain([Say::text("Done.")]));
    rig.run(&["-p", "go", "--yes"]).ok();
}

#[cfg(unix)]
#[test]
fn they_are_undone_and_redone_and_nothing_else_is_stored() {
    use super::count;
    use super::property::snapshot;

    let rig = Rig::new();
    for name in ["edited", "moved", "deleted", "bystander"] {
        rig.write(name, format!("{name}\n"));
    }
    let before = snapshot(&rig.workspace);
    let patch = "*** Update File: moved\n*** Move to: a/b/arrived\n*** Delete File: deleted";
    let patch = Say::call("apply_patch", json!({"patch": patch}));
    turn(&rig, [edit_call("edited", "edited", "new"), patch, write_call("a/c/made", "new\n")]);
    let after = snapshot(&rig.workspace);
    assert_has(&rig.run(&["undo"]).ok().stdout, "8 paths restored");
    assert_eq!(snapshot(&rig.workspace), before);
    rig.run(&["redo"]).ok();
    assert_eq!(snapshot(&rig.workspace), after);
    assert_eq!((count(&rig, "folders"), count(&rig, "blobs")), (0, 4));
}

#[test]
fn they_are_undone_in_a_folder_that_is_left_out_and_beside_commands() {
    let edits = || [edit_call("node_modules/file", "generated", "new"), write_call("a/new", "")];
    let command = || [Say::shell("echo command >> log")];
    let orders = [
        edits().to_vec(),
        [&command()[..], &edits()].concat(),
        [&edits()[..], &command(), &[edit_call("log", "command", "edit")]].concat(),
    ];
    for calls in orders {
        let rig = Rig::new();
        big_tree(&rig, "node_modules");
        turn(&rig, calls);
        assert_eq!(rig.read("node_modules/file"), "new");
        rig.run(&["undo"]).ok();
        assert_eq!(rig.read("node_modules/file"), "generated");
        assert!(!rig.exists("a") && !rig.exists("log"));
    }
}

#[test]
fn the_users_edit_right_after_one_is_kept_even_if_the_turn_is_killed() {
    let rig = Rig::new();
    rig.write("file", numbered(1..=9));
    let turn = HeldTurn::start(&rig, edit_call("file", "line 9", "agent"), None);
    rig.write("file", format!("mine\n{}", rig.read("file")));
    turn.kill();
    rig.write("notes", "mine");
    assert_has(&rig.run(&["undo"]).ok().stdout, "(cut off)\": 1 path restored");
    assert_eq!(rig.read("file"), format!("mine\n{}", numbered(1..=9)));
}

#[test]
fn one_is_no_part_of_another_turn_that_claims_every_change() {
    let rig = Rig::new();
    let job = json!({"command": "touch early; sleep 600", "background": true});
    let other = HeldTurn::start(&rig, Say::call("shell", job), None);
    wait_until("the job has written", || rig.exists("early"));
    rig.tool("write", &json!({"path": "new/file", "content": ""}), &[]).ok();
    rig.write("late", "");
    other.finish();
    assert_has(&rig.run(&["undo"]).ok().stdout, "2 paths restored\n  remove    new/\n");
    assert_has(&rig.run(&["undo"]).ok().stdout, "2 paths restored\n  remove    early\n");
}

#[test]
fn a_new_ignore_rule_puts_nothing_out_of_reach() {
    let rig = Rig::new();
    big_tree(&rig, "src");
    turn(&rig, [write_call(".gitignore", "src\n"), Say::shell("rm src/file")]);
    rig.run(&["undo"]).ok();
    assert_eq!(rig.read("src/file"), "generated");
}

#[test]
fn version_control_data_is_not_stored() {
    let rig = Rig::new();
    shell(&rig, "touch earlier");
    rig.tool("write", &json!({"path": ".svn/note", "content": "a"}), &["--yes"]).ok();
    assert_has(&rig.run(&["undo"]).ok().stdout, "1 path restored\n  remove    earlier\n");
}
