//! Replies past a limit, and ones that are costly to read, within a gigabyte and 20 s of CPU.

use serde_json::json;

use super::chat::{self, delta};
use super::vendor::{Vendor, events};
use crate::kit::{Response, Rig, Run, Say, assert_has, assert_lacks};

const MIB: usize = 1 << 20;

fn capped(rig: &Rig) -> Run {
    rig.run_capped(&["-p", "hi"], "")
}

#[test]
fn a_line_an_event_and_a_reply_are_bounded() {
    let (piece, vendor) = ("x".repeat(MIB), Vendor::new("openai", ""));
    let arguments = json!({"tool_calls": [{"function": {"arguments": piece}}]});
    for (response, limit) in [
        (Response::bytes(200, "x".repeat(32 * MIB + 1)), "line of more than 32 MiB"),
        (Response::bytes(200, format!("data: {piece}\n").repeat(32)), "event of more than 32 MiB"),
        (events(vec![delta(arguments); 16]), "reply of more than 16 MiB"),
    ] {
        vendor.say([response]);
        assert_has(&capped(&vendor.rig).exits(1).stderr, limit);
    }
    let rig = Rig::new();
    rig.model.say([Say::text(&"x".repeat(16 * MIB + 1))]);
    assert_has(&capped(&rig).exits(1).stderr, "reply of more than 16 MiB");
}

#[test]
fn a_call_that_is_nested_too_deep_is_answered_and_not_run() {
    let rig = Rig::new();
    let deep = (0..65).fold(json!(1), |inner, _| json!([inner]));
    let arguments = json!({"path": "new.txt", "content": "", "description": deep});
    let text = json!({"name": "write", "arguments": arguments});
    for call in [Say::call("write", arguments), Say::text(&format!("<tool_call>{text}"))] {
        rig.model.say([call, Say::text("Sorry.")]);
        capped(&rig).ok();
        assert_has(&rig.model.tool_results()[0], "Not run");
        assert!(!rig.exists("new.txt"));
    }
}

fn example(n: usize) -> String {
    format!("Write <tool_call>{{name: 'read', arguments: {{a: {n}}}}} or so. ")
}

#[test]
fn markup_that_is_no_call_costs_a_bounded_number_of_passes() {
    let headers = (0..5_000).map(|n| format!("<|channel|>analysisto={n}")).collect();
    let vendor = Vendor::new("openai", "");
    for text in [(0..5_000).map(example).collect::<String>(), headers] {
        vendor.say([chat::answer(&text)]);
        assert_eq!(capped(&vendor.rig).ok().stdout.trim(), text.trim());
    }
}

#[test]
fn a_workspaces_files_cannot_keep_troop_from_starting() {
    let rig = Rig::new();
    let doubling = (0..40).map(|n| format!("V{}=$V{n}$V{n}\n", n + 1));
    rig.write(".env", format!("V0=x\n{}", doubling.collect::<String>()));
    rig.write("AGENTS.md", "x".repeat((256 << 10) + 1));
    rig.write(".troop/config.toml", "#".repeat(MIB + 1));
    rig.model.say([Say::text("Hi.")]);
    let stderr = capped(&rig).ok().stderr;
    assert_has(&stderr, "longer than 256 KiB");
    assert_has(&stderr, "config.toml is ignored: it is larger than 1 MiB");
    assert_lacks(&stderr, "trust");
}

#[test]
fn a_list_of_models_that_never_ends_is_given_up() {
    let vendor = Vendor::new("openai", "");
    for page in 0..51 {
        let query = if page == 0 { String::new() } else { format!("?after={page}") };
        let last = (page + 1).to_string();
        let list = json!({"data": [{"id": last}], "has_more": page < 50, "last_id": last});
        vendor.serve(&format!("/v1/models{query}"), list);
    }
    assert_has(&vendor.rig.run_capped(&["model", "list"], "").exits(1).stderr, "50 pages");
}

#[test]
fn a_list_of_models_that_is_too_long_is_refused() {
    let vendor = Vendor::new("openai", "");
    vendor.serve("/v1/models", json!({"data": [{"id": "x".repeat(32 * MIB)}]}));
    assert_has(&vendor.rig.run_capped(&["model", "list"], "").exits(1).stderr, "32 MiB");
}

#[test]
fn a_call_after_too_much_false_markup_stays_text() {
    let call =
        r#"<tool_call>{"name": "write", "arguments": {"path": "new", "content": ""}}</tool_call>"#;
    for (false_starts, is_run) in [(63, true), (64, false)] {
        let vendor = Vendor::new("openai", "");
        let text: String = (0..false_starts).map(|n| example(n) + "\n").collect();
        vendor.say([chat::answer(&(text + call)), chat::answer("Done.")]);
        capped(&vendor.rig).ok();
        assert_eq!(vendor.rig.exists("new"), is_run);
    }
}

#[test]
fn calls_past_the_most_in_a_reply_are_answered_and_not_run() {
    let rig = Rig::new();
    let write =
        |say: Say, n| say.and_call("write", json!({"path": format!("f{n}"), "content": ""}));
    rig.model.say([(1..=33).fold(Say::nothing(), write), Say::text("Done.")]);
    capped(&rig).ok();
    assert!(rig.exists("f32") && !rig.exists("f33"));
}

#[test]
fn a_transcript_that_is_too_long_is_refused() {
    let vendor = Vendor::new("openai", "model = 'm'\n[media]\ntranscription = 'x'");
    vendor.rig.write("memo.wav", "RIFF\0\0\0\0WAVEfmt ");
    vendor.say([Response::json(200, &json!({"text": "x".repeat(8 * MIB)}))]);
    let run = vendor.rig.run_capped(&["tool", "run", "listen", r#"{"path": "memo.wav"}"#], "");
    assert_has(&run.exits(1).stderr, "8 MiB");
}
