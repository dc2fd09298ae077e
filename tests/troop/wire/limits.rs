//! Replies past a limit, and ones that are costly to read, within a gigabyte and 20 s of CPU.

use serde_json::json;

use super::chat::{self, delta};
use super::vendor::{Vendor, events};
use crate::kit::rig::BINARY;
use crate::kit::{Response, Rig, Run, Say, assert_has, assert_lacks};

const MIB: usize = 1 << 20;

fn capped(rig: &Rig) -> Run {
    let script = "ulimit -d 1000000 && ulimit -t 20 && exec \"$0\" -p hi";
    Run::of(rig.program("sh", &["-c", script, BINARY]).spawn().unwrap())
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

#[test]
fn markup_that_is_no_call_costs_a_bounded_number_of_passes() {
    let example = |n| format!("Write <tool_call>{{name: 'read', arguments: {{a: {n}}}}} or so. ");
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
    assert_lacks(&stderr, "trust");
}
