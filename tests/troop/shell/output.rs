//! What the model and the user see of a command.

use serde_json::json;

use super::{Paused, results, shell};
use crate::kit::{Rig, Say, assert_has, assert_lacks};

#[test]
fn the_tool_fits_its_share_of_the_prompt() {
    let tools = Rig::new().run(&["tool", "list", "--json"]).ok().json();
    let shell = tools.as_array().unwrap().iter().find(|tool| tool["name"] == "shell").unwrap();
    assert!(shell.to_string().len() <= 380, "{shell}");
}

#[test]
fn the_result_has_both_streams_in_order_and_says_how_it_ended() {
    let rig = Rig::new();
    assert_eq!(shell(&rig, "echo a; echo b >&2; echo c").ok().stdout, "a\nb\nc\n");
    assert_eq!(shell(&rig, "true").ok().stdout, "[no output; exit status 0]\n");
    assert_eq!(shell(&rig, "printf oops; exit 3").exits(1).stderr, "oops\n[exit status 3]\n");
    assert_eq!(shell(&rig, "kill -9 $$").exits(1).stderr, "[no output; exit status 137]\n");
}

#[test]
fn a_command_that_cannot_run_says_why() {
    let rig = Rig::new();
    let long = format!(": {}", "a".repeat(200_000));
    for (command, cause) in [(" \n", "empty"), ("echo \0", "NUL"), (&long, "in a file")] {
        assert_has(&shell(&rig, command).exits(1).stderr, cause);
    }
}

#[test]
fn bytes_that_are_not_text_never_reach_the_model_or_the_screen() {
    let rig = Rig::new();
    let command = r"printf '\033[31mred\033[0m\033]0;title\007 a\0b \377\n1%%\r99%%\rall\r\n'";
    rig.model.say([Say::shell(command), Say::text("Done.")]);
    let events = rig.run(&["-p", "go", "--yes", "--output", "stream-json"]).ok().events();
    assert_eq!(rig.model.tool_results(), ["red a b \u{fffd}\nall\n"]);
    let live = events.iter().filter(|event| event["type"] == "tool_output");
    let live: String = live.map(|event| event["text"].as_str().unwrap()).collect();
    assert!(live.starts_with("red a b \u{fffd}\n") && live.ends_with("all\n"), "{live:?}");
}

fn spill_file(result: &str) -> &str {
    result.split_once("of the output in ").unwrap().1.split_once("]\n").unwrap().0
}

#[test]
fn long_output_is_cut_to_the_window_and_the_rest_can_be_searched() {
    let rig = Rig::new();
    let mut step = 0;
    rig.model.script(move |request| {
        let messages = request.json()["messages"].clone();
        let last = messages.as_array().unwrap().last().unwrap()["content"].as_str().unwrap();
        step += 1;
        match step {
            1 => Say::shell("seq 100000"),
            2 => Say::call("grep", json!({"pattern": "^54321$", "path": spill_file(last)}))
                .and_call("read", json!({"path": spill_file(last), "offset": 43210, "limit": 1})),
            _ => Say::text("Done."),
        }
    });
    rig.run(&["-p", "go", "--yes", "--context", "8192"]).ok();
    let [cut, found, read] = &rig.model.tool_results()[..] else { panic!("not three results") };
    assert!((4000..=5120).contains(&cut.len()), "{} bytes", cut.len());
    assert!(cut.starts_with("1\n2\n") && cut.ends_with("\n99999\n100000\n"), "{cut}");
    let gap = cut.lines().find(|line| line.starts_with('[')).unwrap();
    let left_out: usize = gap[1..].split(' ').next().unwrap().parse().unwrap();
    assert_eq!(cut.len() - gap.len() - 1 + left_out, 588_895);
    assert_has(found, "54321");
    assert_has(read, "43210");
}

#[test]
fn a_flood_is_capped_in_the_result_and_on_disk() {
    for flood in ["yes | head -c 8000000", "head -c 50000000 /dev/zero | tr '\\0' y"] {
        let rig = Rig::capped();
        let _troop = Paused::after(&rig, [Say::shell(&format!("echo first; {flood}; echo last"))]);
        let result = &rig.model.tool_results()[0];
        assert!(result.len() <= 20_480, "{} bytes", result.len());
        let saved = std::fs::read_to_string(spill_file(result)).unwrap();
        assert!((4_000_000..5_300_000).contains(&saved.len()), "{} bytes", saved.len());
        for text in [result, &saved] {
            assert!(text.starts_with("first\ny") && text.ends_with("last\n"));
            assert!(text.contains(" bytes left out"));
        }
    }
}

#[test]
fn old_spill_files_are_deleted() {
    let rig = Rig::capped();
    let calls = (0..17).map(|call| json!({"command": format!("seq {call} 9000")}));
    let reply = calls.fold(Say::nothing(), |reply, call| reply.and_call("shell", call));
    let _troop = Paused::after(&rig, [reply]);
    let results = rig.model.tool_results();
    let kept = results.iter().filter(|it| std::fs::exists(spill_file(it)).unwrap());
    assert_eq!((results.len(), kept.count()), (17, 16));
}

#[test]
fn a_provider_key_is_masked_wherever_output_goes() {
    const KEY: &str = "sk-test-0123456789abcdef";
    let rig = Rig::new().with_env("OPENAI_API_KEY", KEY);
    rig.write("key", KEY);
    let in_pieces = "head -c 9 key; (exit 0); tail -c +10 key; echo";
    let calls = [
        Say::shell(&format!("for i in {{1..40}}; do {in_pieces}; seq 300; done")),
        Say::shell("cat \"${TMPDIR:-/tmp}\"/output-*.txt | grep -c redacted"),
    ];
    rig.model.say(calls.into_iter().chain([Say::text("Done.")]));
    let run = rig.run(&["-p", "go", "--yes", "--output", "stream-json"]).ok();
    assert_lacks(&run.stdout, &KEY[..9]);
    assert_eq!(rig.model.tool_results()[1], "40\n");
    let job = [
        Say::call("shell", json!({"command": "cat key; : >ready; sleep 600", "background": true})),
        Say::shell("until [ -e ready ]; do sleep 0.01; done"),
        Say::call("jobs", json!({"action": "read"})),
    ];
    assert_eq!(results(&rig, &[], job)[2], "[redacted]\n[job 1: running]");
}
