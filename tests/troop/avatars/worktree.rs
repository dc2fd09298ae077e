//! An avatar in a git worktree of its own.

use serde_json::json;

use super::{cast, letters, mail, requests_of, spawn};
use crate::kit::{Rig, Run, Say, assert_has, assert_lacks};

fn shell(rig: &Rig, script: &str) -> String {
    Run::of(rig.program("sh", &["-c", script]).spawn().unwrap()).ok().stdout
}

#[test]
#[ignore = "needs git"]
fn its_changes_are_reviewed_merged_undone_and_never_lost() {
    let rig = Rig::new();
    assert_has(&spawn(&rig, "scout", &["--worktree"]).exits(1).stderr, "needs a git repository");
    rig.write("list", "one\n2\n3\n4\n5\n6\nseven\n");
    shell(
        &rig,
        "git init -q && git add . && git -c user.name=a -c user.email=a@invalid commit -qm start",
    );
    let first = "sed -i s/one/ONE/ list; echo new > added; git add list; git -c user.name=a -c user.email=a@invalid commit -qm one";
    let scout = vec![
        Say::shell(first),
        Say::text("a"),
        Say::shell("sed -i s/seven/theirs/ list"),
        Say::text("b"),
    ];
    cast(&rig, [("scout", scout)]);
    spawn(&rig, "scout", &["--worktree"]).ok();
    letters(&rig, "lead", 1);
    assert_eq!(shell(&rig, "git status --short"), "");
    let diff = rig.run(&["agent", "diff", "scout"]).ok().stdout;
    assert_has(&diff, "+++ b/added");
    assert_has(&diff, "-one\n+ONE");

    rig.write("list", "one\n2\n3\n4\n5\n6\nmine\n");
    assert_has(&rig.run(&["agent", "merge", "scout"]).ok().stderr, "Merged 2 files");
    assert_eq!(rig.read("list"), "ONE\n2\n3\n4\n5\n6\nmine\n");
    rig.run(&["undo"]).ok();
    assert!(!rig.exists("added"));
    rig.run(&["redo"]).ok();
    assert_has(&rig.run(&["agent", "merge", "scout"]).ok().stderr, "no changes");

    mail(&rig, "scout", "Now the last line.");
    letters(&rig, "human", 1);
    assert_has(&rig.run(&["agent", "merge", "scout"]).exits(1).stderr, "nothing was merged");
    let said = rig.run(&["agent", "destroy", "scout"]).ok().stderr;
    let branch = said.split_whitespace().last().unwrap();
    assert_has(&shell(&rig, &format!("git show {branch}:list")), "theirs");
    assert_eq!(shell(&rig, "git worktree list").lines().count(), 1);
}

fn repository(rig: &Rig) {
    rig.write("list", "one\n");
    shell(
        rig,
        "git init -q && git add list && git -c user.name=a -c user.email=a@invalid commit -qm start",
    );
}

#[test]
#[ignore = "needs git"]
fn a_merge_that_was_undone_counts_as_unmerged() {
    let rig = Rig::new();
    repository(&rig);
    cast(&rig, [("scout", vec![Say::shell("echo two >> list"), Say::text("a")])]);
    spawn(&rig, "scout", &["--worktree"]).ok();
    letters(&rig, "lead", 1);
    for _ in 0..2 {
        rig.run(&["agent", "merge", "scout"]).ok();
        assert_eq!(rig.read("list"), "one\ntwo\n");
        rig.run(&["undo"]).ok();
    }
    assert_has(&rig.run(&["agent", "destroy", "scout"]).ok().stderr, "unmerged work");
}

#[test]
#[ignore = "needs git and a kernel sandbox"]
fn the_secrets_of_the_workspace_it_came_from_stay_hidden() {
    let rig = Rig::new();
    repository(&rig);
    rig.configure("[sandbox]\nhidden = ['private']");
    rig.write(".env", "TOKEN=first-secret\n");
    rig.write("private/notes", "second-secret\n");
    let (env, notes) = (rig.workspace.join(".env"), rig.workspace.join("private/notes"));
    let tries = Say::shell(&format!("cat {} {} | tr - +", env.display(), notes.display()))
        .and_call("read", json!({"path": env}))
        .and_call("read", json!({"path": notes}));
    cast(&rig, [("scout", vec![tries, Say::text("a")])]);
    spawn(&rig, "scout", &["--worktree"]).ok();
    letters(&rig, "lead", 1);
    for secret in ["-secret", "+secret"] {
        assert_lacks(&requests_of(&rig, "scout")[1], secret);
    }
}

#[test]
#[ignore = "needs git"]
fn one_agent_cannot_stash_the_work_of_another_unasked() {
    let rig = Rig::new();
    repository(&rig);
    rig.write("list", "mine\n");
    cast(
        &rig,
        [(
            "scout",
            vec![
                Say::shell("git reset --hard").and_call("shell", json!({"command": "git stash"})),
                Say::text("a"),
            ],
        )],
    );
    spawn(&rig, "scout", &[]).ok();
    letters(&rig, "lead", 1);
    assert_eq!(rig.read("list"), "mine\n");
    assert_has(&requests_of(&rig, "scout")[1], "the work of another agent");
}

#[test]
#[ignore = "needs git"]
fn its_ignored_files_outlive_it() {
    let rig = Rig::new();
    repository(&rig);
    rig.write(".git/info/exclude", "out\n");
    cast(&rig, [("scout", vec![Say::shell("mkdir out; echo 12 > out/report"), Say::text("a")])]);
    spawn(&rig, "scout", &["--worktree"]).ok();
    letters(&rig, "lead", 1);
    let said = rig.run(&["agent", "destroy", "scout"]).ok().stderr;
    assert_eq!(rig.read(format!("{}/out/report", said.split_whitespace().last().unwrap())), "12\n");
}

#[test]
#[ignore = "needs git"]
fn too_many_changes_are_left_to_git_to_show() {
    let rig = Rig::capped();
    repository(&rig);
    cast(&rig, [("scout", vec![Say::shell("seq 501 | xargs touch"), Say::text("a")])]);
    spawn(&rig, "scout", &["--worktree"]).ok();
    letters(&rig, "lead", 1);
    assert_has(&rig.run(&["agent", "diff", "scout"]).exits(1).stderr, "501 files");
}

#[test]
#[ignore = "needs git"]
fn a_change_that_keeps_the_size_and_that_the_avatars_index_hides_is_merged() {
    let rig = Rig::new();
    repository(&rig);
    let script = "f=$(git ls-files | head -1); git update-index --assume-unchanged $f; \
                  tr a-y b-z < $f > $TMPDIR/new; cat $TMPDIR/new > $f";
    cast(&rig, [("scout", vec![Say::shell(script), Say::text("a")])]);
    spawn(&rig, "scout", &["--worktree"]).ok();
    letters(&rig, "lead", 1);
    assert_has(&rig.run(&["agent", "merge", "scout"]).ok().stderr, "Merged 1 file");
}
