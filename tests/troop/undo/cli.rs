//! `troop undo` and `troop redo`.

use serde_json::json;

use super::{HeldTurn, let_the_clock_tick, shell, store, write_call};
use crate::kit::{Rig, Say, assert_has};

#[test]
fn undo_and_redo_say_what_they_do() {
    let rig = Rig::new();
    rig.write("edited", "old\n");
    rig.write("gone", "precious\n");
    shell(&rig, "echo new > edited; rm gone; mkdir made; echo x > made/file");

    let report = "  restore   edited\n  recreate  gone\n  remove    made/\n  remove    made/file\n";
    let dry = rig.run(&["undo", "--dry-run"]).ok().stdout;
    let title = "\"troop tool run shell\"";
    assert_eq!(dry, format!("Dry run of undo of {title}: 4 paths would be restored\n{report}"));
    assert_eq!(rig.read("edited"), "new\n");

    assert_eq!(
        rig.run(&["undo"]).ok().stdout,
        format!("Undo of {title}: 4 paths restored\n{report}")
    );
    assert_eq!((rig.read("edited"), rig.read("gone")), ("old\n".into(), "precious\n".into()));
    assert!(!rig.exists("made"));

    let redone = rig.run(&["redo", "--json"]).ok().json();
    assert_eq!(redone["restored"][1], json!({"path": "gone", "kind": "deleted"}));
    assert_eq!((rig.read("edited"), rig.read("made/file")), ("new\n".into(), "x\n".into()));
}

#[test]
fn undo_walks_back_through_turns_and_redo_forward() {
    let rig = Rig::new();
    rig.write("file", "0");
    for turn in ["1", "2", "3"] {
        rig.tool("write", &json!({"path": "file", "content": turn}), &[]).ok();
        shell(&rig, "cat file");
    }
    for (verb, states) in [("undo", ["2", "1", "0"]), ("redo", ["1", "2", "3"])] {
        for state in states {
            rig.run(&[verb]).ok();
            assert_eq!(rig.read("file"), state);
        }
        assert_has(&rig.run(&[verb]).exits(1).stderr, &format!("nothing to {verb}"));
    }
}

#[test]
fn a_new_turn_ends_the_chance_to_redo() {
    let rig = Rig::new();
    shell(&rig, "touch one");
    rig.run(&["undo"]).ok();
    shell(&rig, "touch two");
    assert_has(&rig.run(&["redo"]).exits(1).stderr, "nothing to redo");
}

#[test]
fn a_turn_that_cannot_change_files_takes_no_checkpoint() {
    let rig = Rig::new();
    rig.write("file", "text");
    rig.model.say([Say::call("read", json!({"path": "file"})), Say::text("Read.")]);
    rig.run(&["-p", "read it"]).ok();
    assert_has(&rig.run(&["undo"]).exits(1).stderr, "nothing to undo");
    assert_eq!(store(&rig), None);
    shell(&rig, "touch brief; rm brief");
    assert!(store(&rig).is_some());
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen() {
    let rig = Rig::new();
    rig.write("file", "aaa");
    let_the_clock_tick();
    shell(&rig, "cp -p file time; printf bbb > file; touch -r time file; rm time");
    rig.run(&["undo"]).ok();
    assert_eq!(rig.read("file"), "aaa");
}

#[test]
fn a_turn_that_was_killed_can_be_undone() {
    let rig = Rig::new();
    rig.write("file", "old");
    let turn = HeldTurn::start(&rig, Say::shell("printf new > file"), None);
    assert_has(&rig.run(&["undo"]).exits(1).stderr, "\"held\" is still running");
    turn.kill();
    assert_has(&rig.run(&["undo"]).ok().stdout, "\"held (cut off)\"");
    assert_eq!(rig.read("file"), "old");
}

#[test]
fn the_model_hears_once_of_an_undo_by_another_process() {
    let rig = Rig::new();
    rig.model.say([write_call("plan.md", "text"), Say::text("Written.")]);
    rig.run(&["-p", "write a plan"]).ok();
    rig.run(&["undo"]).ok();
    let next_turn = || {
        rig.model.say([Say::text("Yes.")]);
        rig.run(&["-p", "--continue", "go on"]).ok();
        rig.model.last_messages().pop().unwrap().1
    };
    assert_has(&next_turn(), "undid the file changes of 1 turn:\n- \"write a plan\": plan.md\n");
    assert_eq!(next_turn(), "go on");
    rig.run(&["redo"]).ok();
    assert_has(&next_turn(), "brought back file changes");
    rig.model.assert_each_request_extends_the_last();
}

#[cfg(unix)]
#[test]
fn a_name_cannot_forge_a_line_of_the_report() {
    let rig = Rig::new();
    shell(&rig, r#"touch "$(printf 'a\n  restore   b\033[2J')""#);
    let report = rig.run(&["undo"]).ok().stdout;
    assert!(report.ends_with("\n  remove    \"a\\n  restore   b\\u{1b}[2J\"\n"), "{report}");
}

#[test]
fn redo_succeeds_after_an_undo_that_met_only_a_conflict() {
    let rig = Rig::new();
    rig.tool("write", &json!({"path": "a", "content": "the turn's"}), &[]).ok();
    rig.write("a", "mine");
    assert_has(&rig.run(&["undo"]).exits(1).stderr, "run `troop redo` first");
    rig.run(&["redo"]).ok();
    assert_eq!(rig.read("a"), "mine");
}
