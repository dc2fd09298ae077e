//! The file tools, the shell's rules and undo, on the input that costs them most.

use serde_json::{Value, json};

use crate::kit::{Rig, Run, assert_has};

pub fn tool(rig: &Rig, name: &str, arguments: Value) -> Run {
    rig.run_capped(&["tool", "run", name, "-", "--sandbox", "off"], arguments.to_string())
}

pub fn patch(rig: &Rig, hunks: &str) -> Run {
    tool(rig, "apply_patch", json!({"patch": format!("*** Update File: f\n{hunks}")}))
}

#[test]
fn no_small_edit_can_fill_the_memory() {
    let (many, deep) = ("b\n".repeat(50_000), " ".repeat(100_000));
    let cases = [
        ("\n".repeat(4_000_001), "a", "4000000 lines"),
        ("a".repeat(100_000), "a", "32 MiB"),
        ("a\n".repeat(100_000), "a \n", "32 MiB"),
        (format!("{deep}a\n"), "a \n", "indented differently"),
    ];
    for (text, old, cause) in cases {
        let rig = Rig::new();
        rig.write("f", &text);
        let new = if text.starts_with("a\n") { "b".repeat(100_000) } else { many.clone() };
        let edit = json!({"path": "f", "old_string": old, "new_string": new, "replace_all": true});
        assert_has(&tool(&rig, "edit", edit).exits(1).stderr, cause);
        assert!(rig.read("f") == text);
    }
}

#[test]
fn the_largest_patches_need_no_pass_over_the_file_for_each_hunk() {
    let rig = Rig::new();
    rig.write("f", (0..100_000).map(|n| format!("line {n}\n")).collect::<String>());
    assert_has(&patch(&rig, &"+\n".repeat(1_000_000)).exits(1).stderr, "1000000 lines");
    patch(&rig, &(0..2000).map(|n| format!("@@\n-line {}\n+x\n", n * 40)).collect::<String>()).ok();
    patch(&rig, &("@@ line\n".repeat(50_000) + "-line 99999\n+x\n")).ok();
    assert_eq!(rig.read("f").matches('x').count(), 2001);
}

#[test]
fn a_command_too_costly_to_parse_counts_as_unreadable_and_can_still_be_denied() {
    let rig = Rig::new();
    rig.configure("[sandbox]\ndeny = ['npm publish']");
    let floods = ["a|", "<<a\n", "a=(", "$[", "env --a "].map(|it| it.repeat(119_000 / it.len()));
    let others = ["eval $(".repeat(30) + "ls" + &")".repeat(30), "echo {\u{10f000}..1}".into()];
    for command in floods.into_iter().chain(others) {
        let run = tool(&rig, "shell", json!({"command": format!("npm publish; {command}")}));
        assert_has(&run.exits(3).stderr, "deny `npm publish`");
    }
}

#[test]
fn undo_names_a_file_that_is_too_changed_to_merge() {
    let rig = Rig::new();
    let lines =
        |step: usize| (0..100_000).map(|n| format!("{}\n", n * step % 100_003)).collect::<String>();
    rig.write("f", "a\n");
    tool(&rig, "write", json!({"path": "f", "content": lines(1)})).ok();
    rig.write("f", lines(7919));
    assert_has(&rig.run_capped(&["undo"], "").exits(1).stdout, "too many lines to merge");
}
