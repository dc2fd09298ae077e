//! What a checkpoint cannot hold is named, and never deleted or reported as restored.

use std::fs::File;

use serde_json::json;

use super::{count, hold_checkpoints, let_the_clock_tick, shell, store};
use crate::kit::{Rig, Run, Say, assert_has, assert_lacks, wait_until};

const HUGE: u64 = (32 << 20) + 1;

/// Takes no room on disk.
fn sized(rig: &Rig, path: &str, bytes: u64) {
    File::create(rig.write(path, "")).unwrap().set_len(bytes).unwrap();
}

pub fn big_tree(rig: &Rig, folder: &str) {
    sized(rig, &format!("{folder}/deep/bulk"), (16 << 20) + 1);
    rig.write(format!("{folder}/file"), "generated");
}

#[test]
fn small_ignored_files_come_back_and_big_trees_are_named() {
    let rig = Rig::new();
    rig.write(".gitignore", "\u{feff}*.local\r\n/cache/\r\ntarget\r\n");
    rig.write("settings.local", "mine");
    rig.write("cache/file", "small");
    rig.write("lib/.gitignore", "many/");
    (0..=1000).for_each(|number| drop(rig.write(format!("lib/many/{number}"), "")));
    rig.write("venv/pyvenv.cfg", "");
    ["target", "web/node_modules", "venv"].iter().for_each(|folder| big_tree(&rig, folder));
    let_the_clock_tick();
    shell(&rig, "rm -r settings.local cache");
    let report = rig.run(&["undo"]).ok().stdout;
    assert_eq!(
        (rig.read("settings.local"), rig.read("cache/file")),
        ("mine".into(), "small".into())
    );
    for folder in ["lib/many", "target", "venv", "web/node_modules"] {
        assert_has(&report, &format!("left out  {folder}/: an ignored tree of over 1000 entries"));
    }
    assert_eq!(count(&rig, "blobs"), 4);
}

#[test]
fn a_deleted_huge_file_is_not_said_to_be_restored() {
    let rig = Rig::new();
    sized(&rig, "huge", HUGE);
    let turn = shell(&rig, "rm huge");
    assert_has(&turn.stderr, "huge: larger than 32 MiB");
    let report = rig.run(&["undo"]).exits(1).stdout;
    assert_has(
        &report,
        "nothing restored\n  left out  huge: changed by the turn, but larger than 32",
    );
}

#[test]
fn what_was_left_out_is_not_deleted_once_it_fits() {
    let rig = Rig::new();
    rig.write(".gitignore", "data\n");
    big_tree(&rig, "data");
    sized(&rig, "huge", HUGE);
    shell(&rig, "rm data/deep/bulk; : > .gitignore; echo small > huge");
    assert_has(&rig.run(&["undo"]).ok().stdout, "1 path restored\n  restore   .gitignore\n");
    assert_eq!((rig.read("data/file"), rig.read("huge")), ("generated".into(), "small\n".into()));
}

#[cfg(unix)]
#[test]
#[ignore = "needs a file system that keeps times of birth"]
fn the_only_copy_of_what_was_moved_in_is_not_deleted() {
    let rig = Rig::new();
    big_tree(&rig, "node_modules");
    rig.write("node_modules/package/index.js", "code");
    rig.write("tracked", "old\n");
    let_the_clock_tick();
    shell(&rig, "mv node_modules/file node_modules/package .; mv tracked moved; echo new >> moved");
    let report = rig.run(&["undo"]).ok().stdout;
    assert_has(&report, "2 paths restored\n  remove    moved\n  recreate  tracked\n");
    assert_has(&report, "left out  package/: changed by the turn, but moved here");
    assert_eq!(
        (rig.read("file"), rig.read("package/index.js")),
        ("generated".into(), "code".into())
    );
}

#[test]
fn a_turn_cannot_put_its_changes_out_of_reach() {
    let rig = Rig::new();
    rig.write("src/main", "old");
    rig.write("log", "old");
    let grow = |name: &str, bytes: u64| format!("dd if=/dev/null of={name} bs=1 seek={bytes}");
    let (log, bulk) = (grow("log", HUGE), grow("src/bulk", 17 << 20));
    shell(&rig, &format!("echo src > .gitignore; echo new > src/main; {log}; {bulk}"));
    let report = rig.run(&["undo", "--json"]).ok().json();
    assert_has(&report["left_out"].to_string(), "src/bulk");
    let copy = format!("{}/log", report["copies"].as_str().unwrap());
    assert_eq!(std::fs::metadata(copy).unwrap().len(), HUGE);
    assert_eq!((rig.read("src/main"), rig.read("log")), ("old".into(), "old".into()));
    assert_has(&rig.run(&["redo"]).ok().stdout, "left out  log");
    assert_eq!(rig.read("log"), "old");
}

#[test]
fn a_folder_that_outgrew_the_checkpoint_is_dropped_at_the_next_turn() {
    let rig = Rig::new();
    shell(&rig, "mkdir node_modules; touch node_modules/early");
    big_tree(&rig, "node_modules");
    shell(&rig, "touch brief; rm brief");
    let report = "1 path restored\n  remove    node_modules/early\n  kept      node_modules/";
    let undone = rig.run(&["undo"]).ok().stdout;
    assert_has(&undone, report);
    assert_has(&undone, "left out  node_modules/: an ignored tree");
    assert!(rig.exists("node_modules/file"));
}

#[test]
fn a_change_deep_in_a_folder_that_is_left_out_is_named() {
    let cases = [
        ("echo new > data/deep/er/file", true),
        ("rm data/deep/er/file", true),
        ("mkdir data/deep/er/__pycache__; touch data/deep/er/__pycache__/a", false),
        ("echo new > data/deep/cache/file", false),
    ];
    for (script, is_named) in cases {
        let rig = Rig::new();
        rig.write(".gitignore", "data\n");
        big_tree(&rig, "data");
        rig.write("data/deep/er/file", "old");
        rig.write("data/deep/cache/CACHEDIR.TAG", "");
        let_the_clock_tick();
        let turn = shell(&rig, &format!("{script}; touch stored"));
        assert_eq!(turn.stderr.contains("data/"), is_named, "{script}: {}", turn.stderr);
        let report = rig.run(&["undo"]).ok().stdout;
        assert_eq!(report.contains("data/: changed by the turn"), is_named, "{script}: {report}");
    }
}

#[test]
fn a_turn_with_only_such_a_change_is_warned_of_and_is_no_step_of_undo() {
    let rig = Rig::new();
    big_tree(&rig, "node_modules");
    shell(&rig, "touch earlier");
    assert_has(&shell(&rig, "touch node_modules/deep/built").stderr, "node_modules/");
    rig.run(&["undo"]).ok();
    assert!(!rig.exists("earlier"));
}

#[test]
fn version_control_and_troops_own_data_are_never_stored() {
    let rig = Rig::new();
    let home = rig.workspace.join("troop-home");
    let rig = rig.with_env("TROOP_HOME", &home);
    rig.write(".git/description", "old");
    rig.write("inner/.git/description", "old");
    let script = "echo new | tee .git/description inner/.git/description file";
    rig.tool("shell", &serde_json::json!({"command": script}), &["--sandbox", "off", "--yes"]).ok();
    let report = rig.run(&["undo"]).ok().stdout;
    assert_has(&report, "1 path restored\n  remove    file\n");
    assert_lacks(&report, "left out");
    assert_eq!(rig.read("inner/.git/description"), "new\n");
}

#[cfg(unix)]
#[test]
fn a_pipe_is_named_and_never_opened() {
    let rig = Rig::new();
    shell(&rig, "mkfifo pipe .gitignore; mkdir folder");
    assert_has(
        &rig.run(&["undo"]).ok().stdout,
        "left out  pipe: changed by the turn, but a socket",
    );
}

#[cfg(unix)]
#[test]
fn what_the_turn_made_unreadable_is_readable_again() {
    let rig = Rig::new();
    rig.write("file", "text");
    rig.write("folder/file", "text");
    let before = super::property::snapshot(&rig.workspace);
    shell(&rig, "chmod 000 file folder");
    assert_has(&rig.run(&["undo"]).ok().stdout, "2 paths restored");
    assert_eq!(super::property::snapshot(&rig.workspace), before);
}

/// One turn of these calls, beside a `big/file` that is left out, and then an undo.
fn undone(calls: Vec<Say>) -> (Rig, serde_json::Value) {
    let rig = Rig::new();
    rig.write(".gitignore", "big/");
    rig.write("kept", "stored");
    big_tree(&rig, "big");
    let_the_clock_tick();
    rig.model.say(calls.into_iter().chain([Say::text("Done.")]));
    rig.run(&["-p", "go", "--sandbox", "off", "--yes"]).ok();
    let report = rig.run(&["undo", "--json"]).json();
    (rig, report)
}

fn edit(path: &str) -> Say {
    Say::call("edit", json!({"path": path, "old_string": "gen", "new_string": "ven"}))
}

#[test]
fn what_a_command_does_to_a_file_that_a_tool_has_changed_there_comes_back_too() {
    for command in ["rm big/file", "echo more >> big/file", "mv big/file moved"] {
        let (rig, report) = undone(vec![edit("big/file"), Say::shell(command)]);
        assert_eq!((rig.read("big/file"), &report["conflicts"]), ("generated".into(), &json!([])));
        assert!(!rig.exists("moved"));
    }
}

#[test]
fn a_file_whose_writing_had_to_wait_is_still_the_turns_own() {
    let rig = Rig::new();
    rig.write(".gitignore", "big/");
    big_tree(&rig, "big");
    shell(&rig, "echo > first");
    let held = hold_checkpoints(&rig);
    rig.model.say([edit("big/file"), Say::shell("mv big/file moved"), Say::text("Done.")]);
    let troop = rig.spawn(&["-p", "go", "--sandbox", "off", "--yes"]);
    wait_until("the edit is asked for", || !rig.model.chats().is_empty());
    (0..4).for_each(|_| let_the_clock_tick());
    drop(held);
    Run::of(troop).ok();
    rig.run(&["undo"]).ok();
    assert_eq!((rig.read("big/file"), rig.exists("moved")), ("generated".into(), false));
}

#[test]
fn the_last_copy_of_a_file_that_was_taken_from_there_is_never_lost() {
    let (rig, _) = undone(vec![Say::shell("mv big/file moved"), edit("moved")]);
    assert_eq!(rig.read("moved"), "venerated");
    for (command, name) in
        [("cat big/file > moved; rm big/file", "moved"), ("mv big/file kept", "kept")]
    {
        let (rig, report) = undone(vec![Say::shell(command)]);
        assert_eq!(rig.read("kept"), "stored");
        assert_eq!(rig.read(format!("{}/{name}", report["copies"].as_str().unwrap())), "generated");
    }
}

#[test]
fn a_flood_of_entries_is_named_by_its_folder() {
    let rig = Rig::new();
    rig.write("node_modules/p/index.js", "");
    let told = shell(&rig, "cd node_modules/p; touch $(seq 1100)").stderr;
    assert_has(&told, "node_modules/p/: 1100 of its entries");
    assert_eq!(told.matches("node_modules").count(), 1);
}

#[test]
fn the_copies_of_the_last_ten_undos_are_kept() {
    let rig = Rig::new();
    for turn in 0..11 {
        rig.tool("write", &json!({"path": "f", "content": turn.to_string()}), &[]).ok();
        rig.run(&["undo"]).ok();
    }
    let folders = std::fs::read_dir(store(&rig).unwrap().join("undone")).unwrap();
    let copies = folders.map(|it| rig.read(it.unwrap().path().join("f")).trim().parse().unwrap());
    assert_eq!(std::collections::BTreeSet::<u8>::from_iter(copies), (1..11).collect());
}
