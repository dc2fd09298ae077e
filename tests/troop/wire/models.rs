//! Addresses, what servers tell of their models, and switching between them.

use serde_json::{Value, json};

use super::vendor::{KINDS, Vendor, answer};
use super::{anthropic, chat, gemini, responses};
use crate::kit::{assert_has, assert_lacks};

#[test]
fn a_url_works_with_or_without_its_version() {
    let cases = [
        ("openai", "", "/v1/chat/completions"),
        ("openai", "/v1/", "/v1/chat/completions"),
        ("openai", "/v1/chat/completions", "/v1/chat/completions"),
        ("openai", "/api/paas/v4", "/api/paas/v4/chat/completions"),
        ("openai", "/v1beta/openai/", "/v1beta/openai/chat/completions"),
        ("responses", "/openai/v1?api-version=1", "/openai/v1/responses?api-version=1"),
        ("anthropic", "/anthropic", "/anthropic/v1/messages"),
        ("anthropic", "/v1", "/v1/messages"),
        ("gemini", "/v1", "/v1/models/m:streamGenerateContent?alt=sse"),
    ];
    for (kind, base, path) in cases {
        let vendor = Vendor::new(kind, "");
        vendor.configure(kind, &format!("{}{base}", vendor.server.url()), "");
        vendor.ask([answer(kind, "Hi.")], &[]).ok();
        assert_eq!(vendor.posts()[0].path, path);
    }
}

#[test]
fn the_window_is_the_one_in_use_or_stays_unknown() {
    let listed = |mut entry: Value| {
        entry["id"] = "m".into();
        ("/v1/models", json!({"data": [{"id": "other", "context_length": 1}, entry]}))
    };
    let llama = || listed(json!({"owned_by": "llamacpp", "meta": {"n_ctx_train": 262_144}}));
    let studio = || listed(json!({"owned_by": "organization_owner"}));
    let loaded = |tokens: Option<u32>| {
        let entry =
            json!({"id": "m", "max_context_length": 262_144, "loaded_context_length": tokens});
        ("/api/v0/models", json!({"data": [entry]}))
    };
    let props = ("/props", json!({"default_generation_settings": {"n_ctx": 9000}}));
    let cases = [
        ("openai", vec![listed(json!({"meta": {"n_ctx": 9000, "n_ctx_train": 262_144}}))], true),
        ("openai", vec![llama(), props], true),
        ("openai", vec![llama()], false),
        ("openai", vec![studio(), loaded(Some(9000))], true),
        ("openai", vec![studio(), loaded(None)], false),
        ("openai", vec![listed(json!({"max_model_len": 9000}))], true),
        ("responses", vec![listed(json!({"context_length": 9000}))], true),
        ("anthropic", vec![("/v1/models/m", json!({"max_input_tokens": 9000}))], true),
        ("gemini", vec![("/v1beta/models/m", json!({"inputTokenLimit": 9000}))], true),
        ("openai", vec![], false),
    ];
    for (kind, pages, is_known) in cases {
        let vendor = Vendor::new(kind, "");
        pages.iter().for_each(|(path, page)| vendor.serve(path, page.clone()));
        let events = vendor.ask([answer(kind, "Hi.")], &["--output", "stream-json"]).ok().events();
        let model = events.iter().find(|event| event["type"] == "model").unwrap();
        assert_eq!(model["window"], json!(is_known.then_some(9000)), "{pages:?}");
    }
}

#[test]
fn models_are_listed_from_every_page() {
    let gemini = |name: &str, method| json!({"name": format!("models/{name}"), "supportedGenerationMethods": [method]});
    let cases = [
        (
            "openai",
            vec![(
                "/v1/models",
                json!({"data": [{"id": "two"}, {"id": "text-embedding"}, {"id": "one"}]}),
            )],
        ),
        (
            "anthropic",
            vec![
                (
                    "/v1/models?limit=1000",
                    json!({"data": [{"id": "one"}], "has_more": true, "last_id": "one"}),
                ),
                (
                    "/v1/models?limit=1000&after_id=one",
                    json!({"data": [{"id": "two"}], "has_more": false, "last_id": "two"}),
                ),
            ],
        ),
        (
            "gemini",
            vec![
                (
                    "/v1beta/models?pageSize=1000",
                    json!({"models": [gemini("one", "generateContent"), gemini("veo", "predict")], "nextPageToken": "a+b"}),
                ),
                (
                    "/v1beta/models?pageSize=1000&pageToken=a%2Bb",
                    json!({"models": [gemini("two", "generateContent")]}),
                ),
            ],
        ),
    ];
    for (kind, pages) in cases {
        let mut vendor = Vendor::new(kind, "");
        vendor.rig.env.push(("TROOP_MODEL".into(), "".into()));
        pages.into_iter().for_each(|(path, page)| vendor.serve(path, page));
        assert_has(&vendor.ask([], &[]).exits(1).stderr, "The server has: one, two\n");
    }
}

#[test]
fn a_conversation_goes_round_all_formats_and_seals_reach_only_their_issuer() {
    let vendor = Vendor::new("openai", "");
    let calls = [
        chat::reads("functions.read:0", "a.txt"),
        responses::thinks_and_reads("a.txt"),
        anthropic::thinks_and_reads("sealed-anthropic"),
        gemini::thinks_and_reads("sealed-gemini"),
    ];
    for (kind, call) in KINDS.into_iter().zip(calls) {
        vendor.ask([call, answer(kind, "Read.")], &["--provider", kind]).ok();
    }
    for kind in KINDS {
        vendor.ask([answer(kind, "Again.")], &["--provider", kind]).ok();
        let sent = vendor.last().to_string();
        assert_eq!(sent.matches("alpha").count(), 4, "{sent}");
        for issuer in &KINDS[1..] {
            assert_eq!(sent.contains(&format!("sealed-{issuer}")), kind == *issuer, "{sent}");
        }
        let placeholders = sent.matches("skip_thought_signature_validator").count();
        assert_eq!(placeholders, if kind == "gemini" { 3 } else { 0 });
        if kind == "anthropic" {
            assert_lacks(&sent, "functions.read:0");
        }
    }
}
