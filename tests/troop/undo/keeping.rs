//! What the user and other agents changed is kept.

use std::fs;

use serde_json::json;
use troop::protocol::{Answer, Command, EventKind, SandboxMode};

use super::{HeldTurn, count, numbered, shell, write_call};
use crate::kit::{Live, Rig, Say, assert_has, wait_until};

#[test]
fn later_edits_to_other_lines_survive_undo_and_redo() {
    for end in ["\n", "\r\n"] {
        let rig = Rig::new();
        let text = |first: &str, last: &str| {
            format!("{first}\n{}{last}", numbered(2..=9)).replace('\n', end)
        };
        rig.write("file", text("first", "last"));
        rig.write("agents", text("agent", "last"));
        shell(&rig, "cp agents file");
        rig.write("file", text("agent", "user"));
        assert_has(&rig.run(&["undo"]).ok().stdout, "kept      file");
        assert_eq!(rig.read("file"), text("first", "user"));
        rig.run(&["redo"]).ok();
        assert_eq!(rig.read("file"), text("agent", "user"));
    }
}

#[test]
fn each_kind_of_conflict_is_named_and_left_alone() {
    let rig = Rig::new();
    for name in ["lines", "binary", "deleted", "recreated", "folder/file", "clean"] {
        rig.write(name, "old\n");
    }
    shell(&rig, "echo new | tee lines binary deleted created clean; rm recreated folder/file");
    for name in ["lines", "created", "recreated"] {
        rig.write(name, "mine\n");
    }
    rig.write("binary", "new\n\0");
    fs::remove_file(rig.workspace.join("deleted")).unwrap();
    fs::remove_dir(rig.workspace.join("folder")).unwrap();

    let expected = [
        "1 path restored",
        "  restore   clean",
        "  conflict  binary: changed since, and binary or too large to merge",
        "  conflict  created: changed since",
        "  conflict  deleted: deleted since",
        "  conflict  folder/file: its folder was deleted or replaced since",
        "  conflict  lines: the same lines were edited since",
        "  conflict  recreated: created again since\n",
    ];
    assert_has(&rig.run(&["undo"]).exits(1).stdout, &expected.join("\n"));
    let now = ["lines", "created", "recreated", "binary", "clean"].map(|name| rig.read(name));
    assert_eq!(now, ["mine\n", "mine\n", "mine\n", "new\n\0", "old\n"]);
    assert!(!rig.exists("deleted") && !rig.exists("folder"));

    rig.write("lines", "new\n");
    rig.run(&["redo"]).ok();
    rig.run(&["undo"]).exits(1);
    assert_eq!(rig.read("lines"), "old\n", "a settled conflict can be tried again");
}

#[test]
fn edits_between_turns_belong_to_neither() {
    let rig = Rig::new();
    rig.write("file", numbered(1..=9));
    shell(&rig, "echo one >> file");
    rig.write("file", format!("mine\n{}", rig.read("file")));
    rig.write("notes", "mine");
    shell(&rig, "echo two >> file");
    rig.run(&["undo"]).ok();
    rig.run(&["undo"]).ok();
    assert_eq!(rig.read("file"), format!("mine\n{}", numbered(1..=9)));
    assert_eq!(rig.read("notes"), "mine");
}

#[test]
fn edits_made_while_the_model_thinks_are_the_users() {
    let rig = Rig::new();
    rig.write("file", numbered(1..=9));
    let append = || Say::shell("echo agent >> file");
    let turn = HeldTurn::start(&rig, append(), Some(append()));
    wait_until("the turn has paused", || count(&rig, "records WHERE claim = 0") == 1);
    rig.write("file", format!("mine\n{}", rig.read("file")));
    rig.write("notes", "mine");
    turn.finish();
    assert!(rig.read("file").ends_with("agent\nagent\n"));
    rig.run(&["undo"]).ok();
    assert_eq!(rig.read("file"), format!("mine\n{}", numbered(1..=9)));
    assert_eq!(rig.read("notes"), "mine");
}

#[test]
fn what_a_background_job_changes_meanwhile_is_the_turns() {
    let rig = Rig::new();
    // The job is slower than the wait before a pause.
    let job = json!({"command": "sleep 1; touch late", "background": true});
    let turn = HeldTurn::start(&rig, Say::call("shell", job), None);
    wait_until("the job has written", || rig.exists("late"));
    rig.write("mine", "mine");
    turn.finish();
    assert_has(&rig.run(&["undo"]).ok().stdout, "  remove    late\n  remove    mine\n");
    rig.run(&["redo"]).ok();
    assert_eq!(rig.read("mine"), "mine", "what could not be told from the job's is not lost");
}

#[test]
fn edits_made_while_a_question_is_open_are_the_users() {
    let rig = Rig::new();
    rig.model.say([Say::shell("touch agents"), Say::text("Done.")]);
    let mut live = Live::start(&rig, |options| options.sandbox = Some(SandboxMode::Off));
    live.send(Command::prompt("go"));
    let id = live.until(|event| match event {
        EventKind::Approval { id, .. } => Some(*id),
        _ => None,
    });
    live.run_until("the turn has paused", || count(&rig, "records WHERE claim = 0") == 1);
    rig.write("mine", "mine");
    live.send(Command::Answer { id, answer: Answer::Once });
    live.turn_end();
    live.quit();
    assert_has(&rig.run(&["undo"]).ok().stdout, "1 path restored\n  remove    agents\n");
}

#[test]
fn a_new_folder_stays_for_the_users_file_in_it() {
    let rig = Rig::new();
    shell(&rig, "mkdir new; touch new/agents");
    rig.write("new/mine", "mine");
    assert_has(
        &rig.run(&["undo"]).ok().stdout,
        "1 path restored\n  remove    new/agents\n  kept      new/",
    );
    assert_eq!(rig.read("new/mine"), "mine");
}

#[test]
fn turns_that_overlap_are_undone_one_by_one() {
    let rig = Rig::new();
    let outer = HeldTurn::start(&rig, write_call("first", "x"), Some(write_call("last", "x")));
    shell(&rig, "touch inner");
    outer.finish();
    let present = || ["first", "inner", "last"].map(|name| rig.exists(name));
    rig.run(&["undo"]).ok();
    assert_eq!(present(), [true, false, true]);
    rig.run(&["undo"]).ok();
    assert_eq!(present(), [false; 3]);
}

#[test]
fn an_undo_is_no_part_of_a_turn_that_runs_meanwhile() {
    let rig = Rig::new();
    let outer = HeldTurn::start(&rig, write_call("outer", "x"), None);
    shell(&rig, "touch inner");
    rig.run(&["undo"]).ok();
    outer.finish();
    rig.run(&["undo"]).ok();
    assert!(!rig.exists("outer") && !rig.exists("inner"));
}

#[cfg(unix)]
#[test]
fn a_restore_follows_no_link_out_of_the_workspace() {
    let rig = Rig::new();
    let outside = rig.write(rig.root.join("outside/file"), "new\n");
    rig.write("folder/file", "old\n");
    rig.write("folder/gone", "old\n");
    rig.write("file", "old\n");
    shell(&rig, "echo new | tee file folder/file; rm folder/gone");
    fs::remove_dir_all(rig.workspace.join("folder")).unwrap();
    fs::remove_file(rig.workspace.join("file")).unwrap();
    std::os::unix::fs::symlink(outside.parent().unwrap(), rig.workspace.join("folder")).unwrap();
    std::os::unix::fs::symlink(&outside, rig.workspace.join("file")).unwrap();
    assert_has(&rig.run(&["undo"]).exits(1).stdout, "nothing restored");
    assert_eq!(rig.read(&outside), "new\n");
    assert!(!rig.exists(outside.with_file_name("gone")));
}

#[test]
#[ignore = "needs git"]
fn the_index_stash_and_history_are_never_touched() {
    let rig = Rig::new();
    let sh =
        |script: &str| crate::kit::Run::of(rig.program("sh", &["-c", script]).spawn().unwrap());
    sh("git init -q && git config user.name a && git config user.email a@example.com \
        && echo 1 > file && git add file && git commit -qm one && echo 2 > file && git stash -q \
        && echo 3 > file && git add file")
    .ok();
    shell(&rig, "echo 4 > file; git commit -qam two");
    let git_files = || sh("find .git -type f -exec cksum {} + | sort").ok().stdout;
    let before = git_files();
    assert_has(&rig.run(&["undo"]).ok().stdout, "1 path restored\n  restore   file\n");
    assert_eq!(rig.read("file"), "3\n");
    assert_eq!(git_files(), before);
}
