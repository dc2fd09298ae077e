//! What the user is told when a server refuses, and what is tried again.

use serde_json::json;

use super::chat::{self, delta};
use super::vendor::{KEY, KINDS, Vendor, answer, event, events, refusal};
use crate::kit::server::{Gate, Part, dead_url};
use crate::kit::{Response, Server, assert_has, assert_lacks};

#[test]
fn a_final_error_names_its_cause_and_the_next_step_and_is_not_retried() {
    let coded = |status, code: &str| {
        Response::json(status, &json!({"error": {"message": "No", "code": code}}))
    };
    let gemini_key = json!({"error": {"message": "API key not valid.", "details": [{"reason": "API_KEY_INVALID"}]}});
    let in_stream = json!({"error": {"code": 400, "message": "Provider returned error", "metadata": {"raw": "bad pixels"}}});
    let tomorrow = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24);
    let date = tomorrow.strftime("%a, %d %b %Y %H:%M:%S GMT");
    let cases = [
        (refusal(401, "Wrong key sk-te***cdef"), "`troop provider edit x --key-stdin`"),
        (Response::json(400, &gemini_key), "--key-stdin"),
        (refusal(404, "The model `m` does not exist"), "Choose another with --model"),
        (Response::bytes(404, "<html>Nothing here</html>"), "Correct the profile's URL"),
        (Response::bytes(200, "<html>Welcome</html>"), "does not answer in the openai format"),
        (Response::json(200, &json!({"error": "Unexpected endpoint"})), "Unexpected endpoint"),
        (
            events([delta(json!({"content": "Hi"})), in_stream]),
            "Provider returned error: bad pixels",
        ),
        (coded(429, "insufficient_quota"), "quota at x is spent"),
        (refusal(402, "Add credits"), "quota at x is spent: Add credits"),
        (refusal(429, "Out of tokens per day").header("retry-after", 7200), "It resets at 20"),
        (refusal(429, "Slow down").header("retry-after", date), "limiting requests until 20"),
        (refusal(400, "m does not support tools"), "native_tools = false"),
    ];
    let vendor = Vendor::new("openai", "");
    for (count, (response, told)) in cases.into_iter().enumerate() {
        let run = vendor.ask([response], &[]).exits(1);
        assert_has(&run.stderr, told);
        assert_lacks(&run.stderr, "cdef");
        assert_eq!((run.stdout.as_str(), vendor.posts().len()), ("", count + 1), "{told}");
    }
}

#[test]
fn an_overflow_in_any_wording_leads_to_a_molt() {
    let coded = json!({"error": {"message": "No", "code": "context_length_exceeded"}});
    for overflow in [
        Response::json(400, &coded),
        refusal(400, "prompt is too long: 9 tokens > 8 maximum"),
        refusal(500, "the request exceeds the available context size"),
    ] {
        let replies = [chat::reads("c1", "a.txt"), overflow, chat::answer("Hi.")];
        assert_has(&Vendor::new("openai", "").ask(replies, &[]).ok().stderr, "molted");
    }
}

#[test]
fn a_short_wait_is_shown_and_kept() {
    let gemini = json!([{"error": {"message": "Quota", "details": [{"retryDelay": "0.125s"}]}}]);
    let waits = [
        refusal(429, "Slow down").header("retry-after", 0),
        Response::bytes(503, "").header("retry-after", 9).header("retry-after-ms", 30),
        Response::json(429, &gemini),
    ];
    let run =
        Vendor::new("openai", "").ask(waits.into_iter().chain([chat::answer("Hi.")]), &[]).ok();
    ["Slow down", " 0 ms", " 30 ms", " 125 ms"].iter().for_each(|it| assert_has(&run.stderr, it));
}

#[test]
fn no_connection_is_said_at_once() {
    for kind in KINDS {
        let vendor = Vendor::new(kind, "");
        vendor.configure(kind, &dead_url(), "");
        let run = vendor.ask([], &[]).exits(1);
        assert_has(&run.stderr, "cannot reach x at http://127.0.0.1:");
        assert_lacks(&run.stderr, "Trying again");
    }
}

#[test]
fn secrets_stay_out_of_errors_and_do_not_follow_a_redirect() {
    let elsewhere = Server::start(|_| chat::answer("Thanks."));
    for kind in KINDS {
        let vendor = Vendor::new(kind, "");
        let url = vendor.server.url();
        let add = ["provider", "add", "y", "--kind", kind, "--url", &url, "--model", "m"];
        let secrets = ["--key-stdin", "--header", "X-Team: Token open-sesame"];
        vendor.rig.run_with_stdin(&[&add[..], &secrets].concat(), KEY).ok();

        // The key lies across the place where a long message is cut.
        let echo = format!("open-sesame {} {KEY}", "x".repeat(370));
        let run = vendor.ask([refusal(403, &echo)], &["--provider", "y"]).exits(1);
        assert_has(&run.stderr, "[key]");
        ["sesame", "sk-test"].iter().for_each(|secret| assert_lacks(&run.stderr, secret));
        assert_eq!(vendor.posts()[0].headers["x-team"], "Token open-sesame");

        let moved = Response::bytes(307, "").header("location", elsewhere.url());
        assert_has(&vendor.ask([moved], &["--provider", "y"]).exits(1).stderr, "Redirects are not");
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn silence_past_the_timeout_ends_a_local_request_without_a_retry() {
    let start = event(&delta(json!({"content": "Hi"})));
    for parts in [vec![], vec![start]] {
        let vendor = Vendor::new("openai", "timeout = 1");
        let stalled = Response::stream(parts.into_iter().chain([Part::Wait(Gate::default())]));
        assert_has(&vendor.ask([stalled], &[]).exits(1).stderr, "raise the profile's timeout");
        assert_eq!(vendor.posts().len(), 1);
    }
}

#[test]
fn a_schema_is_sent_as_structured_output_and_dropped_if_refused() {
    let schema = json!({"type": "object", "required": ["n"]});
    let places = [
        "/response_format/json_schema/schema",
        "/text/format/schema",
        "/output_config/format/schema",
        "/generationConfig/responseJsonSchema",
    ];
    for (kind, place) in KINDS.into_iter().zip(places) {
        let vendor = Vendor::new(kind, "");
        vendor.rig.write("schema.json", schema.to_string());
        let replies = [answer(kind, "Prose."), refusal(400, "No"), answer(kind, r#"{"n":1}"#)];
        assert_eq!(vendor.ask(replies, &["--output-schema", "schema.json"]).ok().json()["n"], 1);
        assert_eq!(vendor.posts()[1].json().pointer(place), Some(&schema));
        assert_eq!(vendor.last().pointer(place), None);
    }
}
