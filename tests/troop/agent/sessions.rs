//! `troop session`.

use serde_json::json;

use crate::kit::{Rig, Say, assert_has, assert_lacks};

fn converse(rig: &Rig, prompt: &str, answer: &str) -> String {
    rig.model.say([Say::text(answer)]);
    rig.run(&["-p", prompt, "--output", "json"]).ok().json()["session"].as_str().unwrap().to_owned()
}

fn ids(rig: &Rig, args: &[&str]) -> Vec<String> {
    let found = rig.run(&[&["session"], args, &["--json"]].concat()).ok().json();
    found.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn list_is_newest_first_and_for_this_workspace() {
    let rig = Rig::new();
    let (old, new) = (converse(&rig, "old\nprompt", "a"), converse(&rig, "new", "b"));
    assert_eq!(ids(&rig, &["list"]), [new.clone(), old.clone()]);
    assert_has(&rig.run(&["session", "list"]).stdout, "scripted  old prompt");
    rig.write("other/.keep", "");
    assert!(ids(&rig, &["list", "-C", "other"]).is_empty());
    assert_eq!(ids(&rig, &["list", "-C", "other", "--all"]), [new, old]);
}

#[test]
fn search_finds_words_and_takes_no_character_for_an_operator() {
    let rig = Rig::new();
    let rounding = converse(
        &rig,
        "Why do totals drift?",
        "Each line is rounded in src/total.rs, at the caf\u{e9}.",
    );
    let chinese = converse(&rig, "\u{4fee}\u{590d}\u{767b}\u{5f55}\u{9519}\u{8bef}", "NOT today");
    for (text, expected) in [
        ("DRIFT totals", vec![&rounding]),
        ("round", vec![&rounding]),
        ("src/total.rs", vec![&rounding]),
        ("cafe", vec![&rounding]),
        ("\"rounded (", vec![&rounding]),
        ("\u{767b}\u{5f55}", vec![&chinese]),
        ("NOT", vec![&chinese]),
        ("drift OR today", vec![]),
        ("*", vec![]),
    ] {
        assert_eq!(ids(&rig, &["search", text]).iter().collect::<Vec<_>>(), expected, "{text}");
    }
    assert_has(&rig.run(&["session", "search", "rounded"]).stdout, "Each line is rounded");
}

#[test]
fn export_holds_results_and_diffs_in_fences_they_cannot_close() {
    let rig = Rig::new();
    rig.write("a.md", "```\nold\n");
    let edit = Say::call("edit", json!({"path": "a.md", "old_string": "old", "new_string": "new"}));
    rig.model.say([Say::call("read", json!({"path": "a.md"})), edit, Say::text("Changed.")]);
    let id = rig.run(&["-p", "change it", "--output", "json"]).ok().json()["session"]
        .as_str()
        .unwrap()
        .to_owned();
    let exported = rig.run(&["session", "export", &id]).ok().stdout;
    for part in [
        "# change it\n",
        "## User\n\nchange it",
        "````text\n```\nold\n````",
        "-old\n+new",
        "Changed.",
    ] {
        assert_has(&exported, part);
    }
    let shown = rig.run(&["session", "show", &id]).ok().stdout;
    assert_has(&shown, "**edit** ` a.md `");
    assert_lacks(&shown, "+new");
}

#[test]
fn delete_reaches_the_pad_the_handover_and_the_checkpoints() {
    let rig = Rig::new();
    let pad = |text: &str| json!({"action": "replace", "file": "pad", "content": text});
    let work = Say::call("write", json!({"path": "a", "content": "x"}))
        .and_call("memory", pad("zebrafish"))
        .and_call("memory", pad("zebrafish 2"));
    rig.model.say([work, Say::call("molt", json!({"handover": "zebrafish"})), Say::text("ok")]);
    let id = rig.run(&["-p", "zebrafish", "--output", "json"]).ok().json()["session"]
        .as_str()
        .unwrap()
        .to_owned();
    rig.run(&["session", "delete", &id, "-C", ".."]).ok();
    rig.assert_nowhere_on_disk("zebrafish");
    rig.run(&["undo"]).ok();
    assert!(!rig.exists("a"));
}

#[test]
fn delete_leaves_no_trace_of_the_text() {
    let rig = Rig::new();
    let (gone, kept) =
        (converse(&rig, "my zebrafish plan", "zebrafish noted"), converse(&rig, "other", "fine"));
    rig.run(&["session", "delete", &gone]).ok();
    assert_eq!(ids(&rig, &["list"]), [kept]);
    assert!(ids(&rig, &["search", "zebrafish"]).is_empty());
    rig.assert_nowhere_on_disk("zebrafish");
    assert_has(&rig.run(&["session", "show", &gone]).exits(1).stderr, "no session");
}
