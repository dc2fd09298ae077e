//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::vendor::{KEY, PNG, Vendor, events, refusal, tokens};
use crate::kit::{Response, assert_has, assert_lacks};

/// Each block is its start, followed by its deltas.
fn reply(stop: &str, blocks: Vec<Vec<Value>>) -> Response {
    let usage = json!({"input_tokens": 6, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 64, "output_tokens": 1});
    let mut all = vec![
        json!({"type": "message_start", "message": {"usage": usage}}),
        json!({"type": "ping"}),
    ];
    for (index, block) in blocks.iter().enumerate() {
        all.push(json!({"type": "content_block_start", "index": index, "content_block": block[0]}));
        let deltas = block[1..].iter();
        all.extend(
            deltas.map(|it| json!({"type": "content_block_delta", "index": index, "delta": it})),
        );
        all.push(json!({"type": "content_block_stop", "index": index}));
    }
    all.push(json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 7}}));
    events(all.into_iter().chain([json!({"type": "message_stop"})]))
}

fn text(text: &str) -> Vec<Value> {
    vec![json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text})]
}

fn thinking(text: &str, signature: Option<&str>) -> Vec<Value> {
    let start = json!({"type": "thinking", "thinking": "", "signature": ""});
    let signature = signature.map(|it| json!({"type": "signature_delta", "signature": it}));
    [start, json!({"type": "thinking_delta", "thinking": text})]
        .into_iter()
        .chain(signature)
        .collect()
}

fn read(id: &str, path: &str) -> Vec<Value> {
    let more = |json: String| json!({"type": "input_json_delta", "partial_json": json});
    let start = json!({"type": "tool_use", "id": id, "name": "read", "input": {}});
    vec![start, more("{\"path\": ".into()), more(format!("\"{path}\"}}"))]
}

pub fn answer(said: &str) -> Response {
    reply("end_turn", vec![text(said)])
}

pub fn thinks_and_reads(signature: &str) -> Response {
    reply("tool_use", vec![thinking("Hm.", Some(signature)), read("toolu_1", "a.txt")])
}

#[test]
fn signed_thinking_goes_back_unchanged_and_in_order() {
    let vendor = Vendor::new("anthropic", "");
    let redacted = json!({"type": "redacted_thinking", "data": "opaque"});
    let blocks = vec![
        thinking("First.", Some("s1")),
        vec![redacted.clone()],
        thinking("", Some("s2")),
        text("\n\n"),
        read("toolu_1", "dot.png"),
    ];
    let cut = reply("max_tokens", vec![text("So"), thinking("Unsigned", None)]);
    vendor.ask([reply("tool_use", blocks), cut], &[]).exits(3);
    let run = vendor.ask([answer("Two.")], &["--output", "json"]).ok();
    assert_eq!(tokens(&run), json!([90, 64, 7]));
    vendor.assert_each_request_extends_the_last();

    let body = vendor.last();
    let expected = json!([
        {"type": "thinking", "thinking": "First.", "signature": "s1"},
        redacted,
        {"type": "thinking", "thinking": "", "signature": "s2"},
        {"type": "tool_use", "id": "toolu_1", "name": "read", "input": {"path": "dot.png"}},
    ]);
    assert_eq!(body["messages"][1]["content"], expected);
    let source = json!({"type": "base64", "media_type": "image/png", "data": PNG});
    assert_eq!(body["messages"][2]["content"][0]["content"][1]["source"], source);
    assert_eq!(body["messages"][3]["content"], json!([{"type": "text", "text": "So"}]));
    let marks = [&body["cache_control"]["type"], &body["system"][0]["cache_control"]["type"]];
    assert_eq!(marks, ["ephemeral"; 2]);
    let headers = &vendor.posts()[0].headers;
    assert_eq!([&headers["x-api-key"], &headers["anthropic-version"]], [KEY, "2023-06-01"]);
}

#[test]
fn a_refused_signature_strips_old_thinking_once_and_keeps_the_new() {
    let bad = || refusal(400, "messages.1.content.0: Invalid `signature` in `thinking` block");
    let vendor = Vendor::new("anthropic", "");
    vendor
        .ask([thinks_and_reads("stale"), bad(), thinks_and_reads("fresh"), answer("Done.")], &[])
        .ok();
    assert_lacks(&vendor.last().to_string(), "stale");
    assert_has(&vendor.last().to_string(), "fresh");

    let vendor = Vendor::new("anthropic", "");
    let run = vendor.ask([thinks_and_reads("stale"), bad(), bad()], &[]).exits(1);
    assert_has(&run.stderr, "Invalid `signature`");
    assert_eq!(vendor.posts().len(), 3);
}

#[test]
fn an_older_model_is_asked_to_think_with_a_budget() {
    let vendor = Vendor::new("anthropic", "thinking = 'high'\nmax_output = 8000");
    let old = refusal(400, "adaptive thinking is not supported on this model");
    vendor.ask([old, answer("Done.")], &[]).ok();
    let first = vendor.posts()[0].json();
    assert_eq!(
        [&first["thinking"]["type"], &first["output_config"]["effort"]],
        ["adaptive", "high"]
    );
    assert_eq!(vendor.last()["thinking"], json!({"type": "enabled", "budget_tokens": 4000}));
}

#[test]
fn overload_in_the_stream_is_retried_and_a_refusal_fails() {
    let error = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}});
    let vendor = Vendor::new("anthropic", "");
    assert_eq!(vendor.ask([events([error]), answer("Hi.")], &[]).ok().stdout, "Hi.\n");
    assert_has(&vendor.ask([reply("refusal", vec![])], &[]).exits(1).stderr, "withheld");
}

#[test]
fn the_calls_of_a_reply_that_the_server_gave_up_do_not_run() {
    let vendor = Vendor::new("anthropic", "");
    let given_up = reply("schema_enforcement_failed", vec![read("c1", "a.txt")]);
    assert_eq!(vendor.ask([given_up, answer("Hi.")], &[]).ok().stdout, "Hi.\n");
    assert_lacks(&vendor.last().to_string(), "alpha");
}
