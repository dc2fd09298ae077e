//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::vendor::{PNG, Vendor, events, refusal, streamed, tokens};
use crate::kit::{Response, assert_has, assert_lacks};

/// The events of one output item, with one delta of the given type.
fn item(index: u64, item: &Value, kind: &str, delta: &str) -> [Value; 3] {
    let mut added = item.clone();
    added.as_object_mut().unwrap().retain(|key, _| key != "encrypted_content");
    [
        json!({"type": "response.output_item.added", "output_index": index, "item": added}),
        json!({"type": format!("response.{kind}.delta"), "output_index": index, "delta": delta}),
        json!({"type": "response.output_item.done", "output_index": index, "item": item}),
    ]
}

fn reply(items: impl IntoIterator<Item = [Value; 3]>) -> Response {
    let usage = json!({"input_tokens": 90, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 64}});
    let last = json!({"type": "response.completed", "response": {"usage": usage, "error": null}});
    events(items.into_iter().flatten().chain([last]))
}

pub fn answer(text: &str) -> Response {
    reply([item(0, &json!({"type": "message", "id": "msg_0"}), "output_text", text)])
}

fn reasoning() -> Value {
    let summary = json!([{"type": "summary_text", "text": "Hm."}]);
    json!({"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "sealed-responses"})
}

pub fn thinks_and_reads(path: &str) -> Response {
    let arguments = json!({"path": path}).to_string();
    let call = json!({"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "read", "arguments": arguments});
    reply([
        item(0, &reasoning(), "reasoning_summary_text", "Hm."),
        item(
            1,
            &json!({"type": "message", "id": "msg_1", "phase": "commentary"}),
            "output_text",
            "Looking.",
        ),
        item(2, &call, "function_call_arguments", &arguments),
    ])
}

#[test]
fn items_go_back_in_order_with_their_ids_also_after_a_restart() {
    let vendor = Vendor::new("responses", "thinking = 'low'\nmax_output = 99");
    let run =
        vendor.ask([thinks_and_reads("dot.png"), answer("One.")], &["--output", "stream-json"]);
    assert_eq!(streamed(&run.ok(), "think"), "Hm.");
    let run = vendor.ask([answer("Two.")], &["--output", "json"]).ok();
    assert_eq!(tokens(&run), json!([90, 64, 7]));
    vendor.assert_each_request_extends_the_last();

    let body = vendor.last();
    let fields = ["store", "reasoning", "max_output_tokens"].map(|it| &body[it]);
    assert_eq!(json!(fields), json!([false, {"effort": "low", "summary": "auto"}, 99]));
    assert!(body["prompt_cache_key"].is_string());
    let input = &body["input"];
    assert_eq!(input[1], reasoning());
    assert_eq!(
        [&input[2]["id"], &input[2]["phase"], &input[3]["id"]],
        ["msg_1", "commentary", "fc_1"]
    );
    assert_eq!(input[3]["arguments"], r#"{"path":"dot.png"}"#);
    assert_eq!(input[4]["call_id"], "call_1");
    assert_eq!(input[4]["output"][1]["image_url"], format!("data:image/png;base64,{PNG}"));
}

#[test]
fn reasoning_that_cannot_be_decrypted_is_dropped_with_the_ids_tied_to_it() {
    let vendor = Vendor::new("responses", "");
    let stale = refusal(400, "The encrypted content for item rs_1 could not be verified.");
    vendor.ask([thinks_and_reads("a.txt"), stale, answer("Done.")], &[]).ok();
    let input = vendor.last()["input"].to_string();
    ["rs_1", "msg_1", "fc_1"].iter().for_each(|id| assert_lacks(&input, id));
    assert_has(&input, "alpha");
}

#[test]
fn a_failed_or_incomplete_response_is_no_success() {
    let error = json!({"code": "invalid_prompt", "message": "Not allowed here"});
    let failed = events([json!({"type": "response.failed", "response": {"error": error}})]);
    assert_has(
        &Vendor::new("responses", "").ask([failed], &[]).exits(1).stderr,
        "Not allowed here",
    );

    let details = json!({"incomplete_details": {"reason": "max_output_tokens"}});
    let cut = events([json!({"type": "response.incomplete", "response": details})]);
    assert_has(&Vendor::new("responses", "").ask([cut], &[]).exits(3).stderr, "cut off");
}
