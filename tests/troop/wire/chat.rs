//! OpenAI's chat completions.

use serde_json::{Value, json};

use super::vendor::{KEY, PNG, Vendor, event, events, refusal, streamed, tokens};
use crate::kit::server::Part;
use crate::kit::{Response, assert_has, assert_lacks};

pub fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

fn ending(reason: &str, deltas: impl IntoIterator<Item = Value>) -> Response {
    let last = json!({"choices": [{"delta": {}, "finish_reason": reason}]});
    let mut response = events(deltas.into_iter().map(delta).chain([last]));
    response.parts.push(Part::Bytes(b"data: [DONE]\n\n".into()));
    response
}

fn reply(deltas: impl IntoIterator<Item = Value>) -> Response {
    ending("stop", deltas)
}

pub fn answer(text: &str) -> Response {
    reply([json!({"content": text})])
}

fn piece(index: Option<u64>, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    let function = json!({"name": name, "arguments": arguments.into()});
    json!({"tool_calls": [{"index": index, "id": id, "function": function}]})
}

fn read(id: &str, path: &str) -> Value {
    piece(Some(0), id, "read", json!({"path": path}).to_string())
}

pub fn reads(id: &str, path: &str) -> Response {
    reply([read(id, path)])
}

fn roles(body: &Value) -> Vec<&str> {
    body["messages"].as_array().unwrap().iter().map(|it| it["role"].as_str().unwrap()).collect()
}

#[test]
fn calls_are_put_together_however_they_are_numbered() {
    let (start, a, b) = (r#"{"path":"#, r#""a.txt"}"#, r#""b.txt"}"#);
    let split = |first: [Option<u64>; 2], second: [Option<u64>; 2], ids: [&str; 2]| {
        vec![
            piece(first[0], ids[0], "read", start),
            piece(first[1], "", "", a),
            piece(second[0], ids[1], "read", start),
            piece(second[1], "", "", b),
        ]
    };
    let mut interleaved = split([Some(0); 2], [Some(1); 2], ["c1", "c2"]);
    interleaved.swap(1, 2);
    let streams = [
        interleaved,
        split([None; 2], [None; 2], ["c1", "c2"]),
        split([Some(0); 2], [Some(0); 2], ["c1", "c2"]),
        split([Some(0), Some(7)], [Some(1), Some(0)], ["c1", "c2"]),
        split([Some(0); 2], [Some(0); 2], ["", ""]),
        split([Some(0); 2], [Some(1); 2], ["same", "same"]),
        vec![
            piece(None, "", "read", json!({"path": "a.txt"})),
            piece(None, "c2", "read", "{path: "),
            piece(None, "c2", "read", "'b.txt',}"),
        ],
    ];
    for stream in streams {
        let vendor = Vendor::new("openai", "");
        vendor.ask([reply(stream.clone()), answer("Done.")], &[]).ok();
        let messages = &vendor.last()["messages"];
        let calls = messages[2]["tool_calls"].as_array().unwrap();
        let arguments: Vec<_> = calls.iter().map(|call| &call["function"]["arguments"]).collect();
        assert_eq!(arguments, [r#"{"path":"a.txt"}"#, r#"{"path":"b.txt"}"#], "{stream:?}");
        assert_ne!(calls[0]["id"], calls[1]["id"]);
        assert_eq!(messages[4]["tool_call_id"], calls[1]["id"]);
        assert_has(messages[4]["content"].as_str().unwrap(), "beta");
    }
}

#[test]
fn broken_arguments_are_answered_and_not_run() {
    let vendor = Vendor::new("openai", "");
    let half = piece(Some(0), "c1", "write", r#"{"path": "new.txt", "content": "ha"#);
    let empty = piece(Some(0), "c2", "read", "");
    vendor.ask([ending("length", [half]), reply([empty]), answer("Sorry.")], &[]).ok();
    assert!(!vendor.rig.exists("new.txt"));
    let messages = &vendor.last()["messages"];
    assert_eq!(messages[2]["tool_calls"][0]["function"]["arguments"], "{}");
    assert_has(messages[3]["content"].as_str().unwrap(), "Not run");
    assert_eq!(messages[4]["tool_calls"][0]["function"]["arguments"], "{}");
}

#[test]
fn reasoning_goes_back_where_it_came_also_after_a_restart() {
    let detail = |text, signature: Option<&str>| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let part = |text| json!([{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]);
    let cases = [
        ("reasoning_content", [json!("Let me "), json!("see.")], json!("Let me see.")),
        ("reasoning", [json!("Let me "), json!("see.")], json!("Let me see.")),
        ("content", [part("Let me "), part("see.")], part("Let me see.")),
        (
            "reasoning_details",
            [json!([detail("Let me ", None)]), json!([detail("see.", Some("sig"))])],
            json!([detail("Let me see.", Some("sig"))]),
        ),
    ];
    for (field, pieces, whole) in cases {
        let vendor = Vendor::new("openai", "");
        let deltas = pieces.map(|it| json!({field: it})).into_iter().chain([read("c1", "a.txt")]);
        vendor.ask([reply(deltas), answer("One.")], &[]).ok();
        vendor.ask([answer("Two.")], &[]).ok();
        assert_eq!(vendor.last()["messages"][2][field], whole);
        vendor.assert_each_request_extends_the_last();
        vendor.ask([answer("Three.")], &["--model", "other"]).ok();
        assert_lacks(&vendor.last().to_string(), "Let me");
    }
}

#[test]
fn a_server_that_demands_reasoning_gets_the_field_on_every_reply() {
    let vendor = Vendor::new("openai", "");
    let demand = refusal(400, "The `reasoning_content` in the thinking mode must be passed back");
    vendor.ask([reads("c1", "a.txt"), demand, answer("Done.")], &[]).ok();
    assert!(vendor.last()["messages"][2]["reasoning_content"].is_string());
}

#[test]
fn gemini_gets_its_own_signatures_and_a_placeholder_for_the_rest() {
    let vendor = Vendor::new("openai", "");
    vendor.ask([reads("c1", "a.txt"), answer("One.")], &[]).ok();
    let mut signed = read("c2", "b.txt");
    signed["tool_calls"][0]["extra_content"] = json!({"google": {"thought_signature": "sig"}});
    vendor.ask([reply([signed]), answer("Two.")], &["--model", "gemini-3-pro"]).ok();
    let body = vendor.last();
    let signature = |at: usize| &body["messages"][at]["tool_calls"][0]["extra_content"]["google"]["thought_signature"];
    assert_eq!([signature(2), signature(6)], ["skip_thought_signature_validator", "sig"]);
}

#[test]
fn mistral_gets_short_ids_and_no_user_message_after_a_result() {
    let vendor = Vendor::new("openai", "");
    vendor.ask([reads("functions.read:0", "a.txt")], &["--max-steps", "1"]).exits(3);
    vendor.ask([answer("Done.")], &["--model", "devstral-latest"]).ok();
    let body = vendor.last();
    assert_eq!(roles(&body), ["system", "user", "assistant", "tool", "assistant", "user"]);
    let id = body["messages"][2]["tool_calls"][0]["id"].as_str().unwrap();
    assert!(id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()), "{id}");
    assert_eq!(body["messages"][3]["tool_call_id"], id);
}

#[test]
fn an_image_follows_its_result_and_is_left_out_if_refused() {
    let vendor = Vendor::new("openai", "");
    let blind = refusal(400, "unknown variant `image_url`, expected `text`");
    vendor.ask([reads("c1", "dot.png"), blind, answer("Done.")], &[]).ok();
    let seen = vendor.posts()[1].json();
    assert_eq!(roles(&seen), ["system", "user", "assistant", "tool", "user"]);
    let url = format!("data:image/png;base64,{PNG}");
    assert_eq!(seen["messages"][4]["content"][0]["image_url"]["url"], url);
    assert_has(vendor.last()["messages"][4]["content"].as_str().unwrap(), "image is left out");
}

#[test]
fn noise_in_the_stream_is_neither_an_error_nor_an_ending() {
    let usage = json!({
        "prompt_tokens": 90, "completion_tokens": 7, "cost": 0.25,
        "prompt_tokens_details": {"cached_tokens": 64},
    });
    let stream = [
        "\u{feff}: working\r\n\r\n".to_owned(),
        format!(
            "data:{}\r\n\r\n",
            json!({"choices": [{"delta": {"content": "한"}, "finish_reason": ""}]})
        ),
        "event: chunk\nid: 2\ndata: {\"choices\": [{\"delta\":\ndata: {\"content\": \"글\"}}]}\n\n"
            .into(),
        format!("data: {}\n\n", json!({"choices": [{"finish_reason": "stop"}], "error": null})),
        format!("data: {}\n\ndata: [DONE]", json!({"choices": [], "usage": usage})),
    ];
    let bytes = stream.concat().into_bytes().into_iter().map(|byte| Part::Bytes(vec![byte]));
    let vendor = Vendor::new("openai", "");
    let run = vendor.ask([Response::stream(bytes)], &["--output", "json"]).ok();
    assert_eq!((&run.json()["text"], tokens(&run)), (&json!("한글"), json!([90, 64, 7])));
    assert_eq!(run.json()["usage"]["cost"], 0.25);
    assert_eq!(vendor.posts()[0].headers["authorization"], format!("Bearer {KEY}"));
}

#[test]
fn a_stream_that_just_closes_is_sent_again_unless_the_profile_expects_that() {
    let write = piece(Some(0), "c1", "write", r#"{"path": "new.txt", "content": ""}"#);
    let cut = events([delta(json!({"content": "Hel"})), delta(write)]);
    let dropped = Response::stream([event(&delta(json!({"content": "He"}))), Part::HangUp]);
    let vendor = Vendor::new("openai", "");
    assert_eq!(vendor.ask([cut, dropped, answer("Hello.")], &[]).ok().stdout, "Hello.\n");
    assert!(!vendor.rig.exists("new.txt"));

    let vendor = Vendor::new("openai", "unfinished_streams = true");
    assert_eq!(vendor.ask([events([delta(json!({"content": "Hi."}))])], &[]).ok().stdout, "Hi.\n");
}

#[test]
fn a_refused_limit_field_is_swapped_once_and_remembered() {
    let no = |field| refusal(400, &format!("Unsupported parameter: '{field}'"));
    let limits = |vendor: &Vendor| -> Value {
        let bodies = vendor.posts().into_iter().map(|post| post.json());
        bodies.map(|it| json!([it["max_tokens"], it["max_completion_tokens"]])).collect()
    };
    let vendor = Vendor::new("openai", "max_output = 9");
    vendor.ask([no("max_tokens"), reads("c1", "a.txt"), answer("Done.")], &[]).ok();
    assert_eq!(limits(&vendor), json!([[9, null], [null, 9], [null, 9]]));

    let vendor = Vendor::new("openai", "max_output = 9\nlimit_field = 'max_completion_tokens'");
    vendor.ask([no("max_completion_tokens"), no("max_tokens")], &[]).exits(1);
    assert_eq!(limits(&vendor), json!([[null, 9], [9, null]]));
}

#[test]
fn settings_and_raw_options_reach_the_request() {
    let settings =
        "temperature = 0.5\nthinking = 'high'\noptions = { seed = 1, stream_options = { x = 2 } }";
    let vendor = Vendor::new("openai", settings);
    let thought = reply([json!({"reasoning": "Hm."}), json!({"content": "Hi."})]);
    let run = vendor.ask([thought], &["--output", "stream-json"]).ok();
    assert_eq!([streamed(&run, "think"), streamed(&run, "text")], ["Hm.", "Hi."]);
    let body = vendor.last();
    let fields = ["temperature", "reasoning_effort", "seed", "stream_options"].map(|it| &body[it]);
    assert_eq!(json!(fields), json!([0.5, "high", 1, {"include_usage": true, "x": 2}]));
}
