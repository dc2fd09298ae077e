//! How the calls of a reply are read and run.

use serde_json::{Value, json};

use crate::kit::{Rig, Say, assert_has};

fn result_of(rig: &Rig, name: &str, arguments: Value) -> String {
    rig.model.say([Say::call(name, arguments), Say::text("done")]);
    rig.run(&["-p", "go"]).ok();
    rig.model.tool_results().pop().unwrap()
}

#[test]
fn reads_start_together_and_changes_wait_their_turn() {
    let rig = Rig::new();
    rig.write("a", "1\n");
    let read = json!({"path": "a"});
    let calls = Say::call("read", read.clone())
        .and_call("glob", json!({"pattern": "*"}))
        .and_call("edit", json!({"path": "a", "old_string": "1", "new_string": "2"}))
        .and_call("edit", json!({"path": "a", "old_string": "2", "new_string": "3"}))
        .and_call("read", read);
    rig.model.say([calls, Say::text("done")]);
    let events = rig.run(&["-p", "go", "--output", "stream-json"]).ok().events();
    let order: Vec<_> = events
        .iter()
        .filter_map(|event| {
            Some(format!(
                "{} {}",
                event["type"].as_str()?.strip_prefix("tool_")?,
                event["name"].as_str()?
            ))
        })
        .collect();
    let expected = "call read, call glob, result read, result glob, call edit, result edit, \
                    call edit, result edit, call read, result read";
    assert_eq!(order.join(", "), expected);
    let results = rig.model.tool_results();
    assert_eq!((results[0].trim(), results[4].trim()), ("1", "3"));
}

#[test]
fn near_misses_with_one_reading_are_understood() {
    let rig = Rig::new();
    rig.write("n.txt", "one\ntwo\nthree\n");
    for (name, arguments) in [
        ("Read", json!({"path": "n.txt", "offset": 2})),
        ("read_file", json!({"file_path": "n.txt", "offset": "2", "limit": null})),
        ("functions.read", json!({"filePath": "n.txt", "offset": 2.0, "explanation": "to see it"})),
        ("use_tool", json!({"name": "read", "arguments": {"path": "n.txt", "offset": 2}})),
        ("use_tool", json!({"tool": "read", "args": "{\"path\": \"n.txt\", \"offset\": 2}"})),
        ("use_tool", json!({"name": "read", "path": "n.txt", "offset": 2})),
    ] {
        let result = result_of(&rig, name, arguments.clone());
        assert!(result.starts_with("two\nthree"), "{name} {arguments}: {result}");
    }
    result_of(&rig, "write", json!({"path": "five", "content": 5}));
    assert_eq!(rig.read("five"), "5");
}

#[test]
fn a_wrong_call_is_shown_the_right_form() {
    let rig = Rig::new();
    for (name, arguments, advice) in [
        ("teleport", json!({}), "There is no tool `teleport`. Tools: "),
        (
            "read",
            json!({}),
            "missing field `path`. The form is read{path: string, offset?: integer",
        ),
        ("read", json!({"path": "a", "file": "b"}), "`path` was given twice"),
        ("shell", json!({"command": "touch x", "cwd": "sub"}), "there is no argument `cwd`"),
        ("use_tool", json!({}), "use_tool{name: string, arguments?: object}"),
        ("use_tool", json!({"name": "apply_patch"}), r#"Schema: {"type":"object""#),
    ] {
        assert_has(&result_of(&rig, name, arguments), advice);
    }
    assert!(!rig.exists("x"));
}

#[test]
fn a_call_that_the_token_limit_cut_off_never_runs() {
    let rig = Rig::new();
    let cut = Say::call("write", json!({"path": "a", "content": "hal"}))
        .ending_with("done_reason", "length");
    rig.model.say([cut, Say::text("done")]);
    rig.run(&["-p", "go"]).ok();
    assert!(!rig.exists("a"));
    assert_has(&rig.model.tool_results()[0], "cut this call off");
}

#[test]
fn every_call_gets_an_id_of_its_own() {
    let rig = Rig::new();
    let call = json!({"id": "same", "function": {"name": "glob", "arguments": {"pattern": "*"}}});
    let twice = Say::nothing().and_frame(&json!({"message": {"tool_calls": [call, call]}}));
    rig.model.say([twice.clone(), twice, Say::text("done")]);
    rig.run(&["-p", "go"]).ok();
    let body = rig.model.chats().pop().unwrap().json();
    let ids: std::collections::BTreeSet<_> = body["messages"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|it| it["tool_call_id"].as_str())
        .collect();
    assert_eq!(ids.len(), 4);
}

#[test]
fn results_shrink_with_the_window() {
    let rig = Rig::new();
    rig.write("big.txt", (0..20_000).map(|n| format!("line {n}\n")).collect::<String>());
    let size_at = |window: &str| {
        rig.model.say([Say::call("read", json!({"path": "big.txt"})), Say::text("done")]);
        rig.run(&["-p", "go", "--context", window]).ok();
        rig.model.tool_results()[0].len()
    };
    let (small, large) = (size_at("4096"), size_at("32768"));
    assert!(
        (2_000..3_000).contains(&small) && (15_000..21_000).contains(&large),
        "{small} {large}"
    );
}

#[test]
fn tool_list_gives_every_schema() {
    let tools = Rig::new().run(&["tool", "list", "--json"]).ok().json();
    let hidden = tools.as_array().unwrap().iter().filter(|tool| tool["core"] == false);
    let names: Vec<_> = hidden.map(|tool| tool["name"].as_str().unwrap()).collect();
    for name in ["apply_patch", "git_diff", "git_status", "jobs", "run_validation"] {
        assert!(names.contains(&name), "{name} is not in {names:?}");
    }
    assert!(
        tools.as_array().unwrap().iter().all(|tool| tool["parameters"]["properties"].is_object())
    );
}
