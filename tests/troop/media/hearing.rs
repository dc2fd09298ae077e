//! The `listen` tool.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::kit::{Response, Rig, Server, assert_has, assert_lacks};

const WAV: &[u8] = b"RIFF\x24\0\0\0WAVEfmt samples";

/// A rig with `memo` in its workspace, and a profile in this role whose server gives this reply.
fn with(role: &str, kind: &str, status: u16, reply: Value) -> (Rig, Server) {
    let server = Server::start(move |_| Response::json(status, &reply));
    let rig = Rig::new()
        .with_env("EARS_API_KEY", "ears-key-0123456789")
        .with_env("OLLAMA_HOST", server.url());
    let url = if kind == "ollama" { String::new() } else { format!("url = '{}'", server.url()) };
    rig.configure(&format!(
        "[media]\n{role} = 'ears'\n[providers.ears]\nkind = '{kind}'\nmodel = 'm1'\n\
         key_env = 'EARS_API_KEY'\n{url}"
    ));
    rig.write("memo", WAV);
    (rig, server)
}

#[test]
fn it_is_offered_only_when_a_profile_can_hear() {
    assert_lacks(&Rig::new().run(&["tool", "list"]).ok().stdout, "listen");
    assert_has(
        &with("audio", "openai", 200, json!({})).0.run(&["tool", "list"]).ok().stdout,
        "listen",
    );
}

#[test]
fn speech_is_sent_to_be_transcribed() {
    for kind in ["openai", "ollama"] {
        let (rig, server) = with("transcription", kind, 200, json!({"text": " Buy clay.\n"}));
        let run = rig.tool("listen", &json!({"path": "memo", "language": "en-US"}), &[]);
        assert_eq!(run.ok().stdout, "Buy clay.\n");
        let sent = server.requests().remove(0);
        assert_eq!(sent.path, "/v1/audio/transcriptions");
        assert_eq!(sent.headers["authorization"], "Bearer ears-key-0123456789");
        for part in [
            "\"model\"\r\n\r\nm1\r",
            "\"language\"\r\n\r\nen\r",
            "filename=\"audio.wav\"",
            "WAVEfmt samples",
        ] {
            assert_has(&sent.text(), part);
        }
    }
}

#[test]
fn a_question_goes_with_the_sound() {
    let (question, data) =
        (json!({"path": "memo", "question": "Which key?"}), BASE64_STANDARD.encode(WAV));
    let reply = json!({"choices": [{"message": {"role": "assistant", "content": "D minor."}}]});
    let (rig, server) = with("audio", "openai", 200, reply);
    assert_eq!(rig.tool("listen", &question, &[]).ok().stdout, "D minor.\n");
    rig.tool("listen", &json!({"path": "memo"}), &[]).ok();
    let sent = server.requests();
    assert_eq!(sent[0].path, "/v1/chat/completions");
    let sound = json!({"type": "input_audio", "input_audio": {"data": data, "format": "wav"}});
    assert_eq!(
        sent[0].json()["messages"][0]["content"],
        json!([{"type": "text", "text": "Which key?"}, sound])
    );
    assert_has(&sent[1].text(), "spoken words");

    let parts = json!([{"text": "Hm.", "thought": true}, {"text": "D "}, {"text": "minor."}]);
    let (rig, server) =
        with("audio", "gemini", 200, json!({"candidates": [{"content": {"parts": parts}}]}));
    assert_eq!(rig.tool("listen", &question, &[]).ok().stdout, "D minor.\n");
    let sent = server.requests().remove(0);
    assert_eq!(sent.path, "/v1beta/models/m1:generateContent");
    assert_eq!(
        sent.json()["contents"][0]["parts"][1],
        json!({"inlineData": {"mimeType": "audio/wav", "data": data}})
    );
}

#[test]
fn only_sound_that_the_agent_may_read_is_sent() {
    let (rig, server) = with("transcription", "openai", 200, json!({"text": ""}));
    rig.write("notes.mp3", "these are only words");
    rig.write("photo", b"\0\0\0\x18ftypheic\0\0\0\0");
    rig.write(".env", WAV);
    let long = std::fs::File::create(rig.workspace.join("long.wav")).unwrap();
    long.set_len((25 << 20) + 1).unwrap();
    for (arguments, status, told) in [
        (json!({"path": "notes.mp3"}), 1, "is not WAV, MP3"),
        (json!({"path": "photo"}), 1, "is not WAV, MP3"),
        (json!({"path": ".env"}), 3, "read:"),
        (json!({"path": "long.wav"}), 1, "the limit is 25 MiB"),
        (json!({"path": "memo", "question": "Which key?"}), 1, "`audio` under [media]"),
    ] {
        assert_has(&rig.tool("listen", &arguments, &[]).exits(status).stderr, told);
    }
    assert_eq!(server.requests().len(), 0);
    assert_eq!(
        rig.tool("listen", &json!({"path": "memo"}), &[]).ok().stdout,
        "No speech was heard.\n"
    );
}

#[test]
fn a_servers_refusal_is_explained() {
    for (kind, status, reply, told) in [
        ("openai", 401, json!({}), "ears needs a valid key"),
        ("openai", 400, json!({"error": {"message": "Audio is too short"}}), "Audio is too short"),
        ("openai", 200, json!({"error": "failed to read WAV file"}), "failed to read WAV file"),
        ("openai", 200, json!({"hello": 1}), "does not answer in the openai format"),
        ("gemini", 200, json!({"candidates": [{"finishReason": "RECITATION"}]}), "RECITATION"),
        ("anthropic", 200, json!({}), "takes no sound"),
    ] {
        let (rig, _server) = with("transcription", kind, status, reply);
        assert_has(&rig.tool("listen", &json!({"path": "memo"}), &[]).exits(1).stderr, told);
    }
}

#[test]
fn a_transcript_that_is_cut_off_says_so() {
    let parts = json!({"parts": [{"text": "Buy"}]});
    for (kind, reply) in [
        ("gemini", json!({"candidates": [{"content": parts, "finishReason": "MAX_TOKENS"}]})),
        (
            "openai",
            json!({"choices": [{"message": {"content": "Buy"}, "finish_reason": "length"}]}),
        ),
    ] {
        let (rig, server) = with("audio", kind, 200, reply);
        let run = rig.tool("listen", &json!({"path": "memo", "language": "nb"}), &[]).ok();
        assert_has(&run.stdout, "Buy\n[Cut off");
        assert_has(&server.requests()[0].text(), "language is nb");
    }
}

#[test]
fn its_tokens_count_towards_a_goals_budget() {
    let usage = json!({"input_tokens": 900_000, "output_tokens": 1});
    let (rig, _server) =
        with("transcription", "openai", 200, json!({"text": "Hi", "usage": usage}));
    let ollama = rig.model.server.url();
    let rig = rig.with_env("OLLAMA_HOST", ollama);
    rig.model.script(|_| crate::kit::Say::call("listen", json!({"path": "memo"})));
    rig.run(&["goal", "run", "hear it", "--check", "false", "--max-tokens", "500000", "--yes"])
        .exits(3);
    assert_eq!(rig.model.chats().len(), 1);
}
