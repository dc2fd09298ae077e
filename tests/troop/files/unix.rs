//! Links, modes, pipes and writes that are cut short.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::{at, content, done, failed, pattern, refused, swap};
use crate::kit::rig::BINARY;
use crate::kit::{Rig, Run, assert_has};

fn mode(rig: &Rig, path: &str) -> u32 {
    rig.workspace.join(path).metadata().unwrap().permissions().mode() & 0o7777
}

#[test]
fn a_mode_is_kept_and_a_link_stays_a_link() {
    let rig = Rig::new();
    fs::set_permissions(rig.write("run", "a\n"), Permissions::from_mode(0o750)).unwrap();
    symlink("run", rig.workspace.join("link")).unwrap();
    done(&rig, "edit", swap("link", "a", "b"));
    assert_eq!(rig.read("run"), "b\n");
    done(&rig, "write", content("link", "c\n"));
    assert_has(
        &failed(&rig, "apply_patch", json!({"patch": "*** Delete File: link"})),
        "is a link",
    );
    assert!(rig.workspace.join("link").is_symlink());
    done(&rig, "apply_patch", json!({"patch": "*** Update File: run\n*** Move to: moved"}));
    assert_eq!((rig.read("moved"), mode(&rig, "moved")), ("c\n".into(), 0o750));
    done(
        &rig,
        "apply_patch",
        json!({"patch": "diff --git a/moved b/moved\nold mode 100755\nnew mode 100644"}),
    );
    assert_eq!(mode(&rig, "moved"), 0o640);
}

#[test]
fn a_link_that_leads_out_is_judged_by_where_it_leads() {
    let rig = Rig::new();
    rig.write(rig.home.join("notes"), "needle\n");
    rig.write(".env", "A=needle\n");
    for (link, target) in [
        ("file", "../home/notes"),
        ("folder", "../home"),
        ("dangling", "../home/new"),
        ("alias", ".env"),
    ] {
        symlink(target, rig.workspace.join(link)).unwrap();
    }
    for path in ["file", "folder/notes", "folder/sub/new", "dangling"] {
        refused(&rig, "write", content(path, "a"));
    }
    refused(&rig, "read", at("alias"));
    assert_has(&done(&rig, "grep", pattern("needle")), "No matches");
    assert_eq!(done(&rig, "read", at("~")), "notes");
    assert_eq!(rig.read("file"), "needle\n");
}

#[test]
fn pipes_and_devices_hold_nothing_up() {
    let rig = Rig::new();
    rig.write("a", "needle\n");
    rig.write("sub/b", "hay\n");
    Run::of(rig.program("mkfifo", &["pipe", "sub/.gitignore"]).spawn().unwrap()).ok();
    assert_has(&failed(&rig, "read", at("pipe")), "not a file");
    assert_has(&failed(&rig, "read", at("/dev/zero")), "not a file");
    assert_has(&failed(&rig, "write", content("pipe", "a")), "not a file");
    let gap = "[Not searched in full, as it is unreadable or past a limit: sub]";
    assert_eq!(done(&rig, "grep", pattern("needle")), format!("a:1:needle\n{gap}"));
    symlink("pipe", rig.workspace.join(".gitignore")).unwrap();
    assert_eq!(done(&rig, "grep", pattern("needle")), "a:1:needle");
}

#[test]
fn a_write_that_fails_or_is_killed_midway_leaves_every_file_whole() {
    // Past the size limit a write ends the process, or fails if that signal is ignored.
    for (setup, status) in [("trap '' XFSZ", Some(1)), ("ulimit -c 0", None)] {
        let rig = Rig::new();
        rig.write("small", "a\n");
        rig.write("large", "a\n");
        let patch = format!(
            "*** Update File: small\n-a\n+b\n*** Update File: large\n-a\n+{}",
            "b".repeat(1_500_000)
        );
        let input = rig.write("../input", json!({"patch": patch}).to_string());
        let script = format!("{setup}; ulimit -f 1024; exec \"$0\" tool run apply_patch - <\"$1\"");
        let run = Run::of(
            rig.program("sh", &["-c", &script, BINARY, input.to_str().unwrap()]).spawn().unwrap(),
        );
        assert_eq!(run.status, status, "{run:?}");
        assert_eq!([rig.read("small"), rig.read("large")], ["a\n"; 2]);
        if status.is_some() {
            assert_has(&run.stderr, "Cannot write large");
        }
        if status.is_some() || cfg!(target_os = "linux") {
            assert_eq!(done(&rig, "read", at(".")), "large\nsmall");
        }
    }
}
