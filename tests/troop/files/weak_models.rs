//! Mistakes lose nothing, and each answer shows the way forward.

use serde_json::json;

use super::{at, content, failed, numbered, refused, session, swap};
use crate::kit::{Rig, Say, assert_has, assert_lacks};

#[test]
fn a_blind_edit_gets_the_text_and_that_counts_as_reading() {
    let rig = Rig::new();
    rig.write("f", "Teh end\n");
    let told = session(
        &rig,
        [
            Say::call("edit", swap("f", "mistake", "fix")),
            Say::call("write", content("f", "The end\n")),
        ],
    );
    assert_eq!(
        told,
        [
            "f was not changed: old_string was not found. The file's text:\nTeh end\n\n[Call edit again, with old_string copied from this text.]",
            "Wrote f"
        ]
    );
}

#[test]
fn a_failed_edit_of_a_file_that_was_read_shows_the_nearest_lines() {
    let rig = Rig::new();
    rig.write("f", numbered(40) + "let total = price * count;\nafter\nfar below\n");
    let told = session(
        &rig,
        [Say::call("read", at("f")), Say::call("edit", swap("f", "let total = price*cnt;", "x"))],
    );
    assert!(
        told[1].ends_with("at line 40:\nline 40\nlet total = price * count;\nafter"),
        "{}",
        told[1]
    );
}

#[test]
fn an_unread_file_is_not_overwritten_even_after_an_edit() {
    let rig = Rig::new();
    rig.write("f", "a\nprecious\n");
    rig.write("empty", "");
    let told = session(
        &rig,
        [
            Say::call("edit", swap("f", "a\n", "b\n")),
            Say::call("write", content("f", "b\n")),
            Say::call("write", content("empty", "1")),
            Say::call("write", content("empty", "2")),
        ],
    );
    assert_has(&told[1], "you have not read it. Read it first");
    assert_eq!((rig.read("f"), rig.read("empty")), ("b\nprecious\n".into(), "2".into()));
}

#[test]
fn a_file_read_in_part_is_overwritten_only_once_all_of_it_was_shown() {
    let rig = Rig::new();
    rig.write("f", numbered(6));
    let told = session(
        &rig,
        [
            Say::call("read", json!({"path": "f", "limit": 2})),
            Say::call("read", json!({"path": "f", "offset": 5})),
            Say::call("write", content("f", "short\n")),
            Say::call("read", json!({"path": "f", "offset": 3, "limit": 2})),
            Say::call("write", content("f", "short\n")),
        ],
    );
    assert_has(&told[2], "read on with offset 3");
    assert_eq!(told[4], "Wrote f");
}

#[test]
fn only_a_change_of_content_by_somebody_else_calls_for_another_read() {
    let rig = Rig::new();
    let path = rig.write("f", "one\n");
    let mut steps = [
        (None, Say::call("read", at("f"))),
        (Some("one\n"), Say::call("edit", swap("f", "one", "two"))),
        (Some("two\n"), Say::call("write", content("f", "three\n"))),
        (Some("user\n"), Say::call("write", content("f", "four\n"))),
        (None, Say::call("read", at("f"))),
        (None, Say::call("write", content("f", "five\n"))),
        (None, Say::text("Done.")),
    ]
    .into_iter();
    rig.model.script(move |_| {
        let (saved, reply) = steps.next().unwrap();
        saved.inspect(|text| std::fs::write(&path, text).unwrap());
        reply
    });
    rig.run(&["-p", "go"]).ok();
    let told = rig.model.tool_results();
    assert_eq!([&told[2], &told[4], &told[5]], ["Wrote f", "user\n", "Wrote f"]);
    assert_has(&told[3], "changed since you read it");
}

#[test]
fn a_missing_path_suggests_the_close_ones() {
    let rig = Rig::new();
    for path in ["notes.txt", "src/parser.rs", "README.md", "build/out.log"] {
        rig.write(path, "a");
    }
    rig.write(".gitignore", "build\n");
    let invented = |name: &str| rig.root.join("user").join(name).display().to_string();
    let cases = [
        (invented("notes.txt"), "notes.txt"),
        (invented("build/out.log"), "build/out.log"),
        ("parser.rs".into(), "src/parser.rs"),
        ("src/parsre.rs".into(), "src/parser.rs"),
        ("readme".into(), "README.md"),
    ];
    for (given, meant) in cases {
        assert_has(&failed(&rig, "read", at(given)), &format!("Did you mean {meant}?"));
    }
    assert_has(&failed(&rig, "edit", swap(&invented("notes.txt"), "a", "b")), "mean notes.txt?");
    assert_lacks(&failed(&rig, "read", at("zebra.c")), "Did you mean");
    let refusal = refused(&rig, "write", content(invented("new.txt"), "b"));
    assert_has(&refusal, "use a relative path, such as new.txt");
}

#[test]
fn a_small_model_is_led_from_a_blind_edit_to_the_right_one() {
    let rig = Rig::new();
    rig.configure("[providers.ollama]\nsmall = true");
    rig.write("f", "\"port\": 80,\n\"host\": \"a\"\n");
    rig.model.say([
        Say::call("edit", swap("f", "port = 1", "port = 90")),
        Say::text("I changed it."),
        Say::call("edit", swap("f", "limit = 80", "limit = 70")),
        Say::call("edit", swap("f", "port = 80", "port = 90")),
        Say::text("Done."),
    ]);
    assert_eq!(rig.run(&["-p", "go"]).ok().stdout, "Done.\n");
    assert_has(&rig.model.tool_results().join("\n"), "old_string was not found");
    assert_eq!(rig.read("f"), "\"port\": 90,\n\"host\": \"a\"\n");
}
