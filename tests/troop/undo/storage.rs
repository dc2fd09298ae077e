//! The store: private, deduplicated, bounded, and safe against damage and other processes.

use std::fs;

use serde_json::json;

use super::{count, database, open_database, shell, store};
use crate::kit::{Rig, Run, assert_has};

#[test]
fn content_is_stored_once_and_a_turn_as_its_changes() {
    let rig = Rig::new();
    (0..20).for_each(|number| drop(rig.write(format!("copies/{number}"), "same")));
    shell(&rig, "mv copies/0 moved");
    assert_eq!((count(&rig, "blobs"), count(&rig, "changes")), (1, 2));
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(store(&rig).unwrap().metadata().unwrap().mode() & 0o077, 0);
    }
}

#[test]
fn old_turns_go_and_their_content_with_them() {
    let rig = Rig::new();
    shell(&rig, "seq 300000 > file");
    shell(&rig, "echo second > file");
    let before = database(&rig).metadata().unwrap().len();
    open_database(&rig).execute("UPDATE records SET at = at - 31 * 86400000", []).unwrap();
    shell(&rig, "echo third > file");
    assert!(database(&rig).metadata().unwrap().len() < before / 4);
    rig.run(&["undo"]).ok();
    assert_eq!(rig.read("file"), "second\n");
    assert_has(&rig.run(&["undo"]).exits(1).stderr, "nothing to undo");
}

#[test]
fn processes_that_start_together_lose_nothing() {
    let rig = Rig::new();
    let names = ["a", "b", "c", "d", "e", "f"];
    let start = |name: &str| {
        rig.spawn(&["tool", "run", "write", &json!({"path": name, "content": name}).to_string()])
    };
    names.map(start).into_iter().for_each(|troop| drop(Run::of(troop).ok()));
    while rig.run(&["undo"]).status == Some(0) {}
    assert_eq!(names.map(|name| rig.exists(name)), [false; 6]);
    while rig.run(&["redo"]).status == Some(0) {}
    assert_eq!(names.map(|name| rig.read(name)), names);
}

#[test]
fn a_damaged_copy_is_never_restored() {
    let rig = Rig::new();
    rig.write("file", "old");
    shell(&rig, "echo new > file");
    let rot = "UPDATE blobs SET data = CAST('odd' AS BLOB) WHERE data = CAST('old' AS BLOB)";
    assert_eq!(open_database(&rig).execute(rot, []), Ok(1));
    let report = rig.run(&["undo"]).exits(1).stdout;
    assert_has(&report, "nothing restored\n  conflict  file: its stored copy is damaged");
    assert_eq!(rig.read("file"), "new\n");
}

#[test]
fn a_damaged_database_is_set_aside_and_work_goes_on() {
    let rig = Rig::new();
    shell(&rig, "touch first");
    fs::write(database(&rig), "not a database".repeat(100)).unwrap();
    assert_has(&shell(&rig, "touch second").stderr, "the checkpoints were damaged");
    rig.run(&["undo"]).ok();
    assert!(rig.exists("first") && !rig.exists("second"));
}

#[test]
fn a_store_from_before_goals_still_undoes() {
    let rig = Rig::new();
    shell(&rig, "touch file");
    let older =
        ["goal", "round", "role"].map(|it| format!("ALTER TABLE records DROP COLUMN {it};"));
    open_database(&rig).execute_batch(&(older.concat() + "PRAGMA user_version = 1")).unwrap();
    rig.run(&["undo"]).ok();
    assert!(!rig.exists("file"));
}

#[test]
fn a_store_from_a_later_release_is_left_alone() {
    let rig = Rig::new();
    shell(&rig, "touch file");
    open_database(&rig).pragma_update(None, "user_version", 3).unwrap();
    assert_has(&rig.run(&["undo"]).exits(1).stderr, "Upgrade troop");
    assert_eq!(count(&rig, "records"), 1);
}

#[cfg(unix)]
#[test]
fn with_no_room_for_a_checkpoint_nothing_is_changed_or_lost() {
    let rig = Rig::new();
    shell(&rig, "touch early");
    rig.write("file", "x".repeat(4 << 20));
    // A limit on the size of files stands in for a full disk.
    let script =
        r#"trap '' XFSZ; ulimit -f 1024; exec "$0" tool run shell '{"command":"rm file"}'"#;
    let full = rig.program("sh", &["-c", script, crate::kit::rig::BINARY]).spawn().unwrap();
    assert_has(&Run::of(full).exits(1).stderr, "that its disk has room");
    assert!(rig.exists("file"));
    rig.run(&["undo"]).ok();
    assert!(rig.exists("file") && !rig.exists("early"));
}

#[cfg(unix)]
#[test]
fn a_call_that_waits_for_the_store_can_be_interrupted() {
    use troop::protocol::{Command, EventKind, Outcome};

    let rig = Rig::new();
    shell(&rig, "touch brief; rm brief");
    let held = fs::File::open(store(&rig).unwrap().join("lock")).unwrap();
    held.lock().unwrap();
    rig.model.say([super::write_call("file", "text")]);
    let mut live = crate::kit::Live::start(&rig, |_| {});
    live.send(Command::prompt("write"));
    live.wait_for(|event| matches!(event, EventKind::ToolCall { .. }));
    live.send(Command::Interrupt);
    assert_eq!(live.turn_end(), Outcome::Interrupted);
    live.quit();
    assert!(!rig.exists("file"));
}
