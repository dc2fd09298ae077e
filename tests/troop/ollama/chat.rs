//! What is sent to `/api/chat`, which model gets it, and what each failure becomes.

use serde_json::{Value, json};

use super::mocks::{Ollama, shown};
use crate::kit::model::{SMALL_MODEL, VISION_MODEL, describe};
use crate::kit::{Response, Rig, Say, Server, assert_has, assert_lacks};

fn request_with(rig: &Rig, flags: &[&str]) -> Value {
    rig.model.say([Say::text("Hello.")]);
    rig.run(&[&["-p", "Hi"], flags].concat()).ok();
    rig.model.chats().last().unwrap().json()
}

#[test]
fn a_named_model_costs_one_description_and_one_chat() {
    let rig = Rig::new();
    let body = request_with(&rig, &[]);
    let paths: Vec<_> = rig.model.server.requests().into_iter().map(|it| it.path).collect();
    assert_eq!(paths, ["/api/show", "/api/chat"]);
    assert_eq!(
        json!([body["truncate"], body["shift"], body["keep_alive"]]),
        json!([false, false, "30m"])
    );
    assert_eq!(
        body["options"],
        json!({"temperature": 0.6, "repeat_penalty": 1.0, "num_ctx": 32_768})
    );
}

#[test]
fn the_window_never_exceeds_the_trained_one() {
    let rig = Rig::new();
    let window = |flags: &[&str]| request_with(&rig, flags)["options"]["num_ctx"].clone();
    assert_eq!(window(&["--model", SMALL_MODEL]), 8192);
    assert_eq!(window(&["--model", SMALL_MODEL, "--context", "100000"]), 8192);
    assert_eq!(window(&["--context", "100000"]), 100_000);
}

#[test]
fn a_models_own_sampling_is_kept() {
    let ollama = Ollama::start();
    let mut facts = shown(&["completion", "tools"]);
    facts["parameters"] = "stop    \"<end>\"\ntemperature    1".into();
    ollama.install("tuned", facts);
    ollama.rig().run(&["-p", "Hi"]).ok();
    let options = &ollama.bodies("/api/chat")[0]["options"];
    assert_eq!(*options, json!({"repeat_penalty": 1.0, "num_ctx": 16_384}));
}

#[test]
fn a_profile_tunes_the_request() {
    let rig = Rig::new();
    rig.configure(&format!(
        "[providers.box]\nkind = 'ollama'\nurl = '{}/v1/'\nthinking = 'off'\nmax_output = 99\n\
         options = {{ keep_alive = -1, top_k = 5, options = {{ seed = 7, temperature = 2 }} }}",
        rig.model.server.url()
    ));
    let body = request_with(&rig, &["--provider", "box"]);
    assert_eq!(json!([body["think"], body["keep_alive"]]), json!([false, -1]));
    let expected = json!({
        "temperature": 2, "repeat_penalty": 1.0, "num_predict": 99, "top_k": 5, "seed": 7, "num_ctx": 32_768,
    });
    assert_eq!(body["options"], expected);
    assert_eq!(
        request_with(&rig, &["--provider", "box", "--model", SMALL_MODEL]).get("think"),
        None
    );
}

#[test]
fn a_key_is_sent_and_never_shown() {
    let server = Server::start(|request| match request.path.as_str() {
        "/api/chat" => Response::json(401, &json!({"error": request.headers["authorization"]})),
        _ => describe(request),
    });
    let rig = Rig::new().with_env("BOX_KEY", "very-secret");
    rig.configure(&format!(
        "[providers.box]\nkind = 'ollama'\nurl = '{}'\nkey_env = 'BOX_KEY'",
        server.url()
    ));
    let run = rig.run(&["-p", "Hi", "--provider", "box"]).exits(1);
    assert_eq!(server.requests()[0].headers["authorization"], "Bearer very-secret");
    assert_has(&run.stderr, "Check the profile's key");
    assert_lacks(&run.stderr, "very-secret");
}

#[test]
fn thinking_is_kept_from_the_answer_and_sent_back() {
    let rig = Rig::new();
    let look =
        Say::nothing().and_thinking("Let me look.").and_call("glob", json!({"pattern": "*"}));
    rig.model.say([look, Say::nothing().and_thinking("So.").and_text("Empty.")]);
    assert_eq!(rig.run(&["-p", "What is here?"]).ok().stdout, "Empty.\n");
    assert_eq!(rig.model.chats()[1].json()["messages"][2]["thinking"], "Let me look.");
}

#[test]
fn only_a_model_with_vision_is_sent_an_image() {
    let rig = Rig::new();
    rig.write("dot.png", crate::kit::images::png(1, 1));
    rig.model.say([Say::call("read", json!({"path": "dot.png"})), Say::text("A dot.")]);
    rig.run(&["-p", "Look", "--model", VISION_MODEL]).ok();
    assert_has(&rig.model.chats()[1].text(), "\"images\":[\"iVBOR");

    let blind = request_with(&rig, &["--continue", "--model", SMALL_MODEL]).to_string();
    assert_lacks(&blind, "iVBOR");
    assert_has(&blind, "cannot see images");
}

#[test]
fn with_no_name_the_best_local_model_is_taken() {
    let ollama = Ollama::start();
    let sized = |capabilities: &[&str], billions: u64| {
        let mut facts = shown(capabilities);
        facts["model_info"]["general.parameter_count"] = (billions * 1_000_000_000).into();
        facts
    };
    let mut relayed = sized(&["completion", "tools"], 600);
    ollama.install("huge:600b-cloud", relayed.clone());
    relayed["remote_host"] = "https://example.invalid".into();
    ollama.install("relayed", relayed);
    ollama.install("embedder", sized(&["embedding"], 90));
    assert_has(&ollama.rig().run(&["-p", "Hi"]).exits(1).stderr, "troop setup");

    let default = || {
        let listed = ollama.rig().run(&["model", "list", "--json"]).ok().json();
        listed.as_array().unwrap().iter().find(|it| it["default"] == true).unwrap()["name"].clone()
    };
    ollama.install("talker", sized(&["completion"], 70));
    assert_eq!(default(), "talker");
    ollama.install("little", sized(&["completion", "tools"], 4));
    ollama.install("middle", sized(&["completion", "tools"], 9));
    assert_eq!(default(), "middle");
    ollama.rig().run(&["-p", "Hi"]).ok();
    assert_eq!(ollama.bodies("/api/chat")[0]["model"], "middle");
    let described = json!(ollama.bodies("/api/show")).to_string();
    assert!(!described.contains("cloud") && !described.contains("relayed"), "{described}");

    insta::assert_snapshot!(ollama.rig().run(&["model", "list"]).ok().stdout, @r"
    NAME             WINDOW  TOOLS     SIZE   NOTES
    embedder         16384   -         50 MB  cannot chat
    huge:600b-cloud  -       -         -      not on this machine
    little           16384   native    50 MB
    middle           16384   native    50 MB  default
    relayed          -       -         -      not on this machine
    talker           16384   prompted  50 MB
    ");
}

#[test]
fn a_model_that_cannot_serve_is_explained() {
    let ollama = Ollama::start();
    ollama.install("embedder", shown(&["embedding"]));
    let error = |model| ollama.rig().run(&["-p", "Hi", "--model", model]).exits(1).stderr;
    assert_has(&error("embedder"), "is an embedding model");
    assert_has(
        &error("typo"),
        "`troop model pull typo`, or choose one that is installed: embedder",
    );
}

#[test]
fn another_program_on_the_port_is_named_as_such() {
    for (status, body) in [(200, "<html>"), (200, "{}"), (404, "Not found"), (302, "")] {
        let server = Server::start(move |_| Response::bytes(status, body));
        let run = Rig::new().with_env("OLLAMA_HOST", server.url()).run(&["-p", "Hi"]).exits(1);
        assert_has(&run.stderr, "does not answer like Ollama");
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
fn a_failure_that_will_not_pass_is_not_retried() {
    let no_memory = "model requires more system memory (21 GiB) than is available (9 GiB)";
    for (reply, advice) in [
        (Say::error(500, no_memory), "lower --context"),
        (
            Say::text("So").and_frame(&json!({"error": "CUDA error: out of memory"})),
            "lower --context",
        ),
        (Say::error(500, "unable to load model: /blobs/sha256-0"), "Update Ollama"),
    ] {
        let rig = Rig::new();
        rig.model.say([reply]);
        assert_has(&rig.run(&["-p", "Hi"]).exits(1).stderr, advice);
        assert_eq!(rig.model.chats().len(), 1);
    }
}

#[test]
fn a_failure_that_may_pass_is_retried_unchanged() {
    let unfinished = Response::bytes(200, "{\"message\":{\"content\":\"777\"},\"done\":false}\n");
    let crash =
        Say::nothing().and_frame(&json!({"error": "model runner has unexpectedly stopped"}));
    for reply in [Say::raw(unfinished), crash, Say::error(503, "server busy, please try again")] {
        let rig = Rig::new();
        rig.model.say([reply, Say::text("Hello.")]);
        assert_eq!(rig.run(&["-p", "Hi"]).ok().stdout, "Hello.\n");
        assert_eq!(rig.model.chats()[0].body, rig.model.chats()[1].body);
    }
}

#[test]
fn the_model_is_told_of_a_call_that_the_server_could_not_parse_or_lost() {
    for reply in [
        Say::error(500, "error parsing tool call: raw='{\"text\":\"out of memory', err=EOF"),
        Say::nothing().and_frame(&json!({"error": "XML syntax error on line 3"})),
        Say::nothing().ending_with("eval_count", 35),
    ] {
        let rig = Rig::new();
        rig.model.say([reply.clone(), reply, Say::text("Hello.")]);
        rig.run(&["-p", "Hi"]).ok();
        assert_has(&rig.model.last_messages().pop().unwrap().1, "could not be parsed");
    }
}

#[test]
fn a_lost_call_is_asked_for_again_under_a_grammar_with_the_same_prompt() {
    let rig = Rig::new();
    let call = json!({"name": "write", "arguments": {"path": "a", "content": "x"}});
    rig.model.say([
        Say::nothing().ending_with("eval_count", 35),
        Say::text(&call.to_string()),
        Say::text("Done."),
    ]);
    assert_eq!(rig.run(&["-p", "Hi"]).ok().stdout, "Done.\n");
    assert_eq!(rig.read("a"), "x");
    let [free, held, next] = [0, 1, 2].map(|at| rig.model.chats()[at].json());
    assert_eq!((&free["messages"], &free["tools"]), (&held["messages"], &held["tools"]));
    assert!(held["format"]["anyOf"].is_array() && next["format"].is_null());
}

#[test]
fn a_silent_server_is_waited_for_only_as_long_as_the_profile_says() {
    let rig = Rig::new();
    rig.configure("[providers.ollama]\ntimeout = 2");
    rig.model.say([Say::nothing().and_stall()]);
    assert_has(&rig.run(&["-p", "Hi"]).exits(1).stderr, "raise the profile's timeout");
    assert_eq!(rig.model.chats().len(), 1);
}

#[test]
fn a_finished_reply_does_not_wait_for_a_proxy_to_close_the_stream() {
    let rig = Rig::new();
    rig.model.say([Say::text("Hi.").and_frame(&json!({"done": true})).and_stall()]);
    assert_eq!(rig.run(&["-p", "hi", "--timeout", "30s"]).ok().stdout, "Hi.\n");
}
