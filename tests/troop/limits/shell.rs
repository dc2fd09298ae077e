//! The shell, its rules and the sandbox's search, at each limit and just past it.
#![cfg(target_os = "linux")]

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use serde_json::json;

use crate::kit::{Rig, Run, assert_has};

fn shell(rig: &Rig, command: &str, flags: &[&str]) -> Run {
    let arguments = [&["tool", "run", "shell", "-"], flags].concat();
    rig.run_capped(&arguments, json!({"command": command}).to_string())
}

#[test]
fn the_longest_command_runs() {
    let (rig, command) = (Rig::new(), format!("echo ran #{}", "x".repeat(120_000 - 10)));
    assert_has(&shell(&rig, &command, &["--yes"]).ok().stdout, "ran");
    assert_has(&shell(&rig, &(command + "x"), &["--yes"]).exits(1).stderr, "120000 bytes");
}

#[test]
fn a_command_that_the_rules_cannot_read_to_its_end_asks() {
    let rig = Rig::new();
    rig.configure("[sandbox]\nmode = 'off'\nallow = ['true']");
    type Repeated = fn(usize) -> String;
    let cases: [(Repeated, usize, usize); 5] = [
        (|count| "true;".repeat(count), 500, 10_000),
        (|count| "bash -c true;".repeat(count), 70, 100),
        (|count| "cd .; ".repeat(count) + "ls", 4, 5),
        (|count| "env ".repeat(count) + "true", 15, 16),
        (|count| "{ ".repeat(count) + "true" + &"; }".repeat(count), 190, 200),
    ];
    for (command, within, past) in cases {
        shell(&rig, &command(within), &[]).ok();
        shell(&rig, &command(past), &[]).exits(3);
    }
}

#[test]
fn a_manifest_that_is_too_large_to_read_is_named() {
    let rig = Rig::new();
    for (size, is_named) in [(1 << 20, false), ((1 << 20) + 1, true)] {
        rig.write("package.json", " ".repeat(size));
        let run = rig.run_capped(&["tool", "run", "run_validation", "{}"], "").exits(1);
        assert_eq!(run.stderr.contains("1 MiB of package.json"), is_named, "{}", run.stderr);
    }
}

#[test]
#[ignore = "needs git"]
fn a_git_tool_refuses_an_answer_past_its_limit() {
    let rig = Rig::new();
    rig.write("big", "x".repeat(16 << 20));
    Run::of(rig.program("sh", &["-c", "git init -q && git add -N big"]).spawn().unwrap()).ok();
    assert_has(&rig.run_capped(&["tool", "run", "git_diff", "{}"], "").exits(1).stderr, "16 MiB");
}

#[test]
#[ignore = "needs user namespaces or Landlock"]
fn no_command_runs_in_a_workspace_that_is_too_deep_or_has_a_name_that_is_not_text() {
    let (rig, deepest) = (Rig::new(), "a/".repeat(200));
    rig.write(format!("{deepest}.env"), "A=1\n");
    assert_has(&shell(&rig, &format!("cat {deepest}.env"), &[]).ok().stdout, "hides this file");
    rig.write(format!("{deepest}a/file"), "");
    assert_has(&shell(&rig, "true", &[]).exits(1).stderr, "more than 200 folders deep");
    rig.configure("[sandbox]\nhidden = ['a/a']");
    shell(&rig, "true", &[]).ok();
    rig.write(OsStr::from_bytes(b"caf\xe9/.env"), "");
    assert_has(&shell(&rig, "true", &[]).exits(1).stderr, "not UTF-8");
}

#[test]
#[ignore = "needs user namespaces or Landlock, and 300 MB in /dev/shm"]
fn no_command_runs_in_a_workspace_with_too_many_folders() {
    let (rig, top) = (Rig::new(), tempfile::tempdir_in("/dev/shm").unwrap());
    (1..250_000).for_each(|n| fs::create_dir(top.path().join(n.to_string())).unwrap());
    rig.write(top.path().join("99999/.env"), "A=1\n");
    let flags = ["-C", top.path().to_str().unwrap(), "--sandbox", "read-only"];
    assert_has(&shell(&rig, "cat 99999/.env", &flags).ok().stdout, "hides this file");
    fs::create_dir(top.path().join("0")).unwrap();
    assert_has(&shell(&rig, "true", &flags).exits(1).stderr, "more than 250000 folders");
}

#[test]
#[ignore = "needs user namespaces or Landlock"]
fn nothing_changes_beside_a_git_config_that_is_too_large_to_follow() {
    let (rig, config) = (Rig::new(), "[core]\nhooksPath = hooks\n");
    let write = |path| rig.tool("write", &json!({"path": path, "content": ""}), &[]);
    rig.write(".git/config", config.to_owned() + &"#".repeat((4 << 20) - config.len()));
    write("notes").ok();
    assert_has(&write("hooks/pre-commit").stderr, "git");
    rig.write(".git/config", rig.read(".git/config") + "#");
    assert_has(&write("hooks/pre-commit").stderr, "4 MiB");
    assert_has(&shell(&rig, "mkdir hooks", &[]).exits(1).stderr, "4 MiB");
    assert!(!rig.exists("hooks"));
}
