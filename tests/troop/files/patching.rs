//! `apply_patch`.

use serde_json::{Value, json};

use super::{at, content, done, failed, refused, session};
use crate::kit::{Rig, Say, assert_has};

fn patch(text: &str) -> Value {
    json!({"patch": text})
}

fn project() -> Rig {
    let rig = Rig::new();
    rig.write("keep", "\u{feff}a\r\nb\r\n");
    rig.write("gone", "x\n");
    rig.write("old", "1\n2\n");
    rig
}

#[test]
fn both_forms_add_change_delete_and_move() {
    let unified = "--- /dev/null\n+++ b/sub/added\n@@ -0,0 +1,9 @@\n+hello\n\
        --- a/keep\n+++ b/keep\n@@ -40,7 +40,7 @@\n a\n-b\n+c\n\
        diff --git a/gone b/gone\ndeleted file mode 100644\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n\
        diff --git a/old b/new\nrename from old\nrename to new\n--- a/old\n+++ b/new\n@@ -2 +2 @@\n-2\n+3\n";
    let enveloped = "*** Begin Patch\n*** Add File: sub/added\n+hello\n*** Update File: keep\n@@ a\n-b\n+c\n\
        *** Delete File: gone\n*** Update File: old\n*** Move to: new\n-2\n+3\n*** End Patch";
    for text in [unified, enveloped] {
        let rig = project();
        let call = Say::call("use_tool", json!({"name": "apply_patch", "arguments": patch(text)}));
        assert_eq!(
            session(&rig, [call]),
            ["Created sub/added\nEdited keep\nDeleted gone\nMoved old to new"]
        );
        assert_eq!(done(&rig, "read", at(".")), "keep\nnew\nsub/");
        assert_eq!(
            ["sub/added", "keep", "new"].map(|it| rig.read(it)),
            ["hello\n", "\u{feff}a\r\nc\r\n", "1\n3\n"]
        );
    }
}

#[test]
fn one_bad_section_leaves_every_file_as_it_was() {
    let rig = project();
    let good =
        "*** Add File: sub/added\n+hello\n*** Update File: keep\n-b\n+c\n*** Delete File: gone\n";
    let cases = [
        ("*** Update File: old\n-7\n+8", "Hunk 1 for old does not match the file"),
        ("*** Update File: olde\n-1\n+8", "Did you mean old?"),
        ("*** Update File: old\n*** Move to: keep", "keep exists"),
        ("*** Update File: gone\n-x\n+y", "already removed"),
        ("*** Add File: more\n+a\nb", "must start with +"),
        ("*** Rename File: old", "not understood"),
        ("*** Add File: sub\n+a", "sub"),
    ];
    for (bad, reason) in cases {
        assert_has(&failed(&rig, "apply_patch", patch(&format!("{good}{bad}"))), reason);
    }
    refused(&rig, "apply_patch", patch(&format!("{good}*** Add File: ../outside\n+a")));
    assert_has(&failed(&rig, "apply_patch", patch("make it better")), "The form is");
    assert_eq!(done(&rig, "read", at(".")), "gone\nkeep\nold");
    assert_eq!(rig.read("keep"), "\u{feff}a\r\nb\r\n");
}

#[test]
fn later_sections_see_what_earlier_ones_did() {
    let rig = project();
    let text = "*** Update File: old\n*** Move to: new\n*** Update File: ./new\n-1\n+0\n*** Add File: old\n+fresh";
    done(&rig, "apply_patch", patch(text));
    assert_eq!([rig.read("new"), rig.read("old")], ["0\n2\n", "fresh\n"]);
}

#[test]
fn a_patch_is_no_way_around_reading_a_file_before_overwriting_it() {
    let rig = project();
    let told = session(
        &rig,
        [
            Say::call("apply_patch", patch("*** Add File: old\n+a")),
            Say::call("apply_patch", patch("*** Update File: old\n*** Move to: new")),
            Say::call("write", content("new", "a")),
        ],
    );
    assert_has(&told[0], "you have not read it");
    assert_has(&told[2], "you have not read it");
    assert_eq!(rig.read("new"), "1\n2\n");
}
