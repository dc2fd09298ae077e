//! `write` and `edit` keep a file's form, and change nothing when in doubt.

use serde_json::json;

use super::{at, bytes, content, done, failed, numbered, session, swap, utf16};
use crate::kit::{Rig, Say, assert_has};

#[test]
fn a_new_file_gets_its_folders_and_exactly_its_content() {
    let rig = Rig::new();
    assert_eq!(done(&rig, "write", content("a/b/ok.log", "yes\r\nno")), "Created a/b/ok.log");
    assert_eq!(rig.read("a/b/ok.log"), "yes\r\nno");
    assert_eq!(done(&rig, "read", at("a/b")), "ok.log");
    assert_has(&failed(&rig, "write", content("a", "")), "a is a folder");
    assert_has(&failed(&rig, "write", content("new/", "")), "new is a folder");
    assert_has(&failed(&rig, "write", content("a/b/ok.log/c", "")), "is a file, not a folder");
}

#[test]
fn an_edit_and_an_overwrite_keep_the_form_of_the_file() {
    let cases: [(Vec<u8>, Vec<u8>); 5] = [
        ("a\r\nb\r\nc\r\n".into(), "A\r\nnew\r\nb\r\nc\r\n".into()),
        ("a\r\nb\nc\r\n".into(), "A\r\nnew\r\nb\nc\r\n".into()),
        ("a\nb\r\nc\n".into(), "A\nnew\nb\r\nc\n".into()),
        ("\u{feff}a\nb\nc".into(), "\u{feff}A\nnew\nb\nc".into()),
        (utf16("a\r\nb\r\nc"), utf16("A\r\nnew\r\nb\r\nc")),
    ];
    let rig = Rig::new();
    for (before, after) in cases {
        rig.write("f", &before);
        assert_eq!(done(&rig, "edit", swap("f", "a\nb", "A\nnew\nb")), "Edited f");
        assert_eq!(bytes(&rig, "f"), after);
        rig.write("f", &before);
        assert_eq!(done(&rig, "write", content("f", "A\nnew\nb\nc\n")), "Wrote f");
        assert_eq!(bytes(&rig, "f"), after);
    }
}

#[test]
fn bytes_that_are_not_utf8_survive_or_the_change_is_refused() {
    let rig = Rig::new();
    rig.write("f", b"caf\xe9 = 1\ntea = 2\n");
    done(&rig, "edit", swap("f", "= 1\ntea", "= 3\nchai"));
    assert_has(&failed(&rig, "edit", swap("f", "caf\u{fffd}", "bar")), "not UTF-8");
    assert_has(&failed(&rig, "edit", swap("f", "chai", "thé")), "not UTF-8");
    assert_has(&failed(&rig, "write", content("f", "caf\u{fffd} = 4\n")), "not UTF-8");
    assert_eq!(bytes(&rig, "f"), b"caf\xe9 = 3\nchai = 2\n");
}

#[test]
fn spaces_from_the_model_become_the_tabs_of_the_file() {
    let rig = Rig::new();
    rig.write("f", "f() {\n\tgo()\n}\n");
    done(&rig, "edit", swap("f", "    go()", "    if ready {\n        run()\n    }"));
    assert_eq!(rig.read("f"), "f() {\n\tif ready {\n\t\trun()\n\t}\n}\n");
}

#[test]
fn two_matches_change_nothing_unless_all_are_meant() {
    let rig = Rig::new();
    rig.write("f", "x = 1\ny = 2\nx = 1\n");
    let mut edit = swap("f", "x = 1", "x = 3");
    assert_has(&failed(&rig, "edit", edit.clone()), "matches 2 times (lines 1, 3)");
    assert_eq!(rig.read("f"), "x = 1\ny = 2\nx = 1\n");
    edit["replace_all"] = true.into();
    assert_eq!(done(&rig, "edit", edit.clone()), "Edited f in 2 places");
    assert_has(&failed(&rig, "edit", edit), "already applied");
    assert_eq!(rig.read("f"), "x = 3\ny = 2\nx = 3\n");
}

#[test]
fn two_edits_in_one_reply_are_applied_in_order() {
    let rig = Rig::new();
    rig.write("f", "a\nz\n");
    let reply = Say::call("edit", swap("f", "a", "b")).and_call("edit", swap("f", "b\nz", "b\ny"));
    assert_eq!(session(&rig, [reply]), ["Edited f", "Edited f"]);
    assert_eq!(rig.read("f"), "b\ny\n");
}

#[test]
fn a_change_comes_with_a_diff_of_bounded_size() {
    let rig = Rig::capped();
    let diff =
        |tool, arguments| rig.tool(tool, &arguments, &["--json"]).ok().json()["diffs"][0].take();
    rig.write("f", "a\r\nb\r\n");
    let expected =
        json!({"path": "f", "hunks": "@@ -1,2 +1,2 @@\n a\n-b\n+c\n", "added": 1, "removed": 1});
    assert_eq!(diff("edit", swap("f", "b", "c")), expected);
    let large = diff("write", content("f", &numbered(20_000)));
    assert_eq!((&large["added"], &large["removed"]), (&json!(20_000), &json!(2)));
    let hunks = large["hunks"].as_str().unwrap();
    assert!(hunks.len() < 66_000 && hunks.contains("Cut short"), "{} bytes", hunks.len());
}

#[test]
fn binary_oversized_and_read_only_files_are_not_edited() {
    let rig = Rig::new();
    rig.write("binary", b"a\0");
    assert_has(&failed(&rig, "edit", swap("binary", "a", "b")), "not a text file");
    std::fs::File::create(rig.workspace.join("huge")).unwrap().set_len(1 << 30).unwrap();
    assert_has(&failed(&rig, "edit", swap("huge", "a", "b")), "the limit is 32 MiB");
    let locked = rig.write("locked", "a");
    let mut permissions = locked.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(locked, permissions).unwrap();
    assert_has(&failed(&rig, "edit", swap("locked", "a", "b")), "read-only");
    assert_eq!(rig.read("locked"), "a");
}
