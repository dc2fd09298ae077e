//! Opening sessions, their settings, and what is refused.

use serde_json::json;

use super::editor::Editor;
use crate::kit::{Rig, Say, assert_has};

#[test]
fn an_editor_that_leaves_during_a_turn_finds_the_session_again() {
    let rig = Rig::new();
    rig.model.say([Say::text("One."), Say::text("Half").and_stall(), Say::text("Three.")]);
    let mut editor = Editor::in_session(&rig, &[]);
    editor.turn("first");
    editor.prompt("second");
    editor.wait_for("Half");
    let place = json!({"sessionId": editor.session, "cwd": rig.workspace, "mcpServers": []});
    let mut other = Editor::start(&rig, &[]);
    assert_has(&other.refusal("session/load", place.clone()), "open in another troop");
    editor.quit();

    other.call("session/load", place.clone());
    assert_eq!(other.text("user_message_chunk"), "firstsecond");
    assert_has(&other.text("agent_message_chunk"), "One.");
    other.call("session/resume", place.clone());
    other.session = place["sessionId"].clone();
    assert_eq!(other.turn("third"), "end_turn");
    assert_eq!(other.text("user_message_chunk"), "firstsecond");
    assert_has(&rig.model.chats()[2].text(), "One.");
    other.quit();
}

#[test]
fn sessions_run_side_by_side() {
    let rig = Rig::new();
    rig.configure("[agents]\ntake_turns = false");
    rig.model.say([Say::text("Slow").and_stall(), Say::text("Quick.")]);
    let mut editor = Editor::in_session(&rig, &[]);
    let slow = editor.prompt("slow");
    let first = editor.wait_for("Slow")["params"]["sessionId"].clone();
    let opened = editor.call("session/new", json!({"cwd": rig.workspace, "mcpServers": []}));
    editor.session = opened["sessionId"].clone();
    assert_eq!(editor.turn("quick"), "end_turn");
    assert_eq!(editor.wait_for("Quick.")["params"]["sessionId"], opened["sessionId"]);
    editor.call("session/close", json!({"sessionId": first}));
    assert_eq!(editor.stop_reason(slow), "cancelled");
    editor.quit();
}

#[test]
fn the_mode_and_the_model_can_be_picked() {
    let rig = Rig::new();
    rig.model.say([Say::call("write", json!({"path": "a.txt", "content": "a"})), Say::text("No.")]);
    let mut editor = Editor::in_session(&rig, &[]);
    editor.wait_for("seeing");
    let options = editor.updates("config_option_update").pop().unwrap();
    let models = options["configOptions"][1]["options"].as_array().unwrap();
    assert_eq!(models.len(), 4, "{options}");
    let seeing = models.iter().find(|it| it.to_string().contains("seeing")).unwrap();
    editor
        .call("session/set_config_option", json!({"configId": "model", "value": seeing["value"]}));
    editor.call("session/set_mode", json!({"modeId": "read-only"}));
    editor.turn("write");
    assert!(!rig.exists("a.txt"));
    assert_has(rig.model.chats()[0].json()["model"].as_str().unwrap(), "seeing");
    editor.quit();
}

#[test]
fn the_editors_mcp_servers_join_the_session() {
    let rig = Rig::new();
    rig.model.say([Say::call("peer__node_info", json!({})), Say::text("Done.")]);
    let server = json!({
        "name": "peer", "command": crate::kit::rig::BINARY, "args": ["node", "--name", "visitor"],
        "env": [{"name": "TROOP_HOME", "value": rig.root.join("peer")}],
    });
    let mut editor = Editor::start(&rig, &["--yes"]);
    let opened = editor.call("session/new", json!({"cwd": rig.workspace, "mcpServers": [server]}));
    editor.session = opened["sessionId"].clone();
    editor.turn("who is there?");
    assert_has(&rig.model.tool_results()[0], "peer/data");
    editor.quit();
}

#[test]
fn bad_requests_say_why_and_the_session_goes_on() {
    let rig = Rig::new();
    rig.model.say([Say::text("Still here.")]);
    let mut editor = Editor::in_session(&rig, &[]);
    editor.write("not json\r\n\r");
    assert_eq!(editor.find(|it| it.get("error").is_some())["error"]["code"], -32700);
    let old = json!([{"type": "sse", "name": "old", "url": rig.model.server.url(), "headers": []}]);
    let sound = json!([{"type": "audio", "data": "", "mimeType": "audio/wav"}]);
    for (method, params, cause) in [
        ("session/new", json!({"cwd": "project", "mcpServers": []}), "whole path"),
        ("session/new", json!({"cwd": rig.workspace, "mcpServers": old}), "not by SSE"),
        (
            "session/load",
            json!({"sessionId": "x", "cwd": rig.workspace, "mcpServers": []}),
            "no session x",
        ),
        ("session/prompt", json!({"sessionId": "x", "prompt": []}), "is not open"),
        ("session/prompt", json!({"prompt": [{"type": "text", "text": " "}]}), "is empty"),
        ("session/prompt", json!({"prompt": sound}), "text, files and images"),
        (
            "session/prompt",
            json!({"prompt": [{"type": "text", "text": "/goal"}]}),
            "what to achieve",
        ),
        ("session/set_mode", json!({"modeId": "wild"}), "read-only, workspace or off"),
        ("session/set_config_option", json!({"configId": "model", "value": "x"}), "no such option"),
        ("session/prompt", json!({"prompt": 7}), "wrong form"),
        ("session/dance", json!({}), "not found"),
    ] {
        assert_has(&editor.refusal(method, params), cause);
    }
    assert_eq!(editor.turn("hi"), "end_turn");
    editor.quit();
}

#[test]
fn a_request_just_before_the_end_of_input_is_answered() {
    let hello = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 9}});
    let answer = Rig::new().run_with_stdin(&["acp"], hello.to_string()).ok().json();
    assert_eq!(answer["result"]["protocolVersion"], 1);
}

#[test]
#[cfg(unix)]
fn a_servers_prompts_become_commands() {
    let (rig, fake) = (Rig::new(), crate::mcp::fake::Fake::start());
    let servers = json!({"mcpServers": {"fake": fake.entry()}});
    rig.write(rig.troop_home.join("config/mcp.json"), servers.to_string());
    let mut editor = Editor::in_session(&rig, &[]);
    let update = editor.wait_for("fake:greet");
    assert_eq!(update["params"]["update"]["sessionUpdate"], "available_commands_update");
    editor.quit();
}
