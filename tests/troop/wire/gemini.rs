//! Google's Gemini API.

use serde_json::{Value, json};

use super::vendor::{KEY, PNG, Vendor, events, streamed, tokens};
use crate::kit::{Response, assert_has};

fn reply(finish: &str, parts: impl IntoIterator<Item = Value>) -> Response {
    let chunk = |part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
    let usage = json!({"promptTokenCount": 90, "cachedContentTokenCount": 64, "candidatesTokenCount": 4, "thoughtsTokenCount": 3});
    let last = json!({"candidates": [{"finishReason": finish}], "usageMetadata": usage});
    events(parts.into_iter().map(chunk).chain([last]))
}

pub fn answer(text: &str) -> Response {
    reply("STOP", [json!({"text": text})])
}

fn read(path: &str, signature: Option<&str>) -> Value {
    json!({"functionCall": {"name": "read", "args": {"path": path}}, "thoughtSignature": signature})
}

pub fn thinks_and_reads(signature: &str) -> Response {
    reply("STOP", [read("a.txt", Some(signature))])
}

#[test]
fn signatures_go_back_on_the_parts_that_they_came_with() {
    let vendor = Vendor::new("gemini", "thinking = 'low'");
    let thought = json!({"text": "Hm.", "thought": true});
    let calls = reply("STOP", [thought, read("dot.png", Some("s1")), read("none.txt", None)]);
    let said = [
        json!({"text": "O"}),
        json!({"text": "ne."}),
        json!({"text": "", "thoughtSignature": "s2"}),
    ];
    let run = vendor.ask([calls, reply("STOP", said)], &["--output", "stream-json"]).ok();
    assert_eq!([streamed(&run, "think"), streamed(&run, "text")], ["Hm.", "One."]);
    assert_eq!(
        tokens(&vendor.ask([answer("Two.")], &["--output", "json"]).ok()),
        json!([90, 64, 7])
    );
    vendor.assert_each_request_extends_the_last();

    let body = vendor.last();
    let (calls, results) = (&body["contents"][1]["parts"], &body["contents"][2]["parts"]);
    assert_eq!(
        json!([calls[0]["thoughtSignature"], calls[1]["thoughtSignature"]]),
        json!(["s1", null])
    );
    assert_eq!(results[0]["functionResponse"]["id"], calls[0]["functionCall"]["id"]);
    assert!(results[1]["functionResponse"]["response"]["error"].is_string());
    assert_eq!(results[2], json!({"inlineData": {"mimeType": "image/png", "data": PNG}}));
    assert_eq!(body["contents"][3]["parts"], json!([{"text": "One.", "thoughtSignature": "s2"}]));
    assert_eq!(body["generationConfig"]["thinkingConfig"]["thinkingLevel"], "LOW");
    let post = &vendor.posts()[0];
    assert_eq!(post.path, "/v1beta/models/m:streamGenerateContent?alt=sse");
    assert_eq!(post.headers["x-goog-api-key"], KEY);
}

#[test]
fn a_malformed_call_is_reported_to_the_model_and_a_block_to_the_user() {
    let vendor = Vendor::new("gemini", "");
    vendor.ask([reply("MALFORMED_FUNCTION_CALL", []), answer("Hi.")], &[]).ok();
    assert_has(&vendor.last().to_string(), "could not be parsed");
    let blocked = events([json!({"promptFeedback": {"blockReason": "SAFETY"}})]);
    assert_has(&vendor.ask([blocked], &[]).exits(1).stderr, "SAFETY");
}

#[test]
fn a_reply_that_could_be_continued_counts_as_cut_off() {
    let cut = reply("CONTINUATION", [json!({"text": "One"})]);
    assert_has(&Vendor::new("gemini", "").ask([cut], &[]).exits(3).stderr, "token limit");
}
