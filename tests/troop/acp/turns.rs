//! Prompts, calls, questions and cancels.

use serde_json::{Value, json};

use super::editor::Editor;
use crate::kit::server::Gate;
use crate::kit::{Rig, Say, assert_has, assert_lacks};

fn chosen(option: &str) -> Value {
    json!({"outcome": "selected", "optionId": option})
}

fn write_outside(rig: &Rig, name: &str) -> Say {
    Say::call("write", json!({"path": rig.root.join(name), "content": "new\n"}))
}

#[test]
fn each_hunk_is_a_diff_at_its_line() {
    let rig = Rig::new();
    let file = rig.write("a.txt", format!("x\n{}x", "@@ same\n".repeat(10)));
    rig.model.say([
        Say::call("read", json!({"path": "a.txt"})),
        Say::call(
            "edit",
            json!({"path": "a.txt", "old_string": "x", "new_string": "y", "replace_all": true}),
        ),
        Say::call("nonsense", json!({})),
        Say::text("Done."),
    ]);
    let mut editor = Editor::in_session(&rig, &[]);
    assert_eq!(editor.turn("go"), "end_turn");
    let (same, ended) = ("@@ same\n".repeat(3), editor.updates("tool_call_update"));
    let diff = |old: String, new: String| json!({"type": "diff", "path": file, "oldText": old, "newText": new});
    let hunks = [
        diff(format!("x\n{same}"), format!("y\n{same}")),
        diff(format!("{same}x"), format!("{same}y")),
    ];
    assert_eq!(ended[1]["content"], json!(hunks));
    assert_eq!(
        ended[1]["locations"],
        json!([{"path": file, "line": 1}, {"path": file, "line": 9}])
    );
    assert_eq!(ended[2]["status"], "failed");
    assert_eq!(ended[2]["toolCallId"], editor.updates("tool_call")[2]["toolCallId"]);
    assert_eq!(editor.text("agent_message_chunk"), "Done.");
    editor.quit();
}

#[test]
fn only_a_clear_yes_permits() {
    let rig = Rig::new();
    let mut editor = Editor::in_session(&rig, &[]);
    for (option, is_yes) in [("no", false), ("unheard of", false), ("once", true)] {
        rig.model.say([write_outside(&rig, "a"), Say::text("Done.")]);
        let prompt = editor.prompt("go");
        let question = editor.permit(chosen(option));
        let diff = json!({"type": "diff", "path": rig.root.join("a"), "newText": "new\n"});
        assert_eq!(question["toolCall"]["content"][1], diff);
        assert_eq!(editor.stop_reason(prompt), "end_turn");
        assert_eq!(rig.exists(rig.root.join("a")), is_yes);
    }
    editor.quit();
}

#[test]
fn a_workers_question_reaches_the_editor() {
    let rig = Rig::new();
    let write = write_outside(&rig, "a");
    rig.model.script(move |request| {
        match (request.text().contains("You are a worker"), request.text().contains("tool_call_id"))
        {
            (_, true) => Say::text("Done."),
            (true, _) => write.clone(),
            _ => Say::call("worker", json!({"action": "start", "tasks": ["write it"]})),
        }
    });
    let mut editor = Editor::in_session(&rig, &[]);
    let prompt = editor.prompt("go");
    let question = editor.permit(chosen("once"));
    assert_eq!(question["toolCall"]["toolCallId"], editor.updates("tool_call")[1]["toolCallId"]);
    assert_eq!(editor.stop_reason(prompt), "end_turn");
    assert!(rig.exists(rig.root.join("a")));
    editor.quit();
}

#[test]
fn a_cancel_ends_the_prompt_wherever_it_is() {
    let rig = Rig::new();
    let mut editor = Editor::in_session(&rig, &[]);
    rig.model.say([write_outside(&rig, "a")]);
    let asking = editor.prompt("ask");
    editor.permit(json!({"outcome": "cancelled"}));
    assert_eq!(editor.stop_reason(asking), "cancelled");
    assert_eq!(rig.model.chats().len(), 1);

    rig.model.script(|request| match request.text().contains("afterwards") {
        true => Say::text("Back."),
        false => Say::text("Stalled").and_stall(),
    });
    let withdrawn = editor.prompt("stall");
    editor.wait_for("Stalled");
    editor.write(
        json!({"jsonrpc": "2.0", "method": "$/cancel_request", "params": {"requestId": withdrawn}}),
    );
    assert_eq!(editor.stop_reason(withdrawn), "cancelled");

    let (unbegun, queued) = (editor.prompt("at once"), editor.prompt("never sent"));
    editor.cancel();
    assert_eq!(editor.turn("afterwards"), "end_turn");
    assert_eq!([editor.stop_reason(unbegun), editor.stop_reason(queued)], ["cancelled"; 2]);
    assert_lacks(&rig.model.chats().pop().unwrap().text(), "never sent");
    editor.quit();
}

#[test]
fn a_cancel_reaches_a_prompt_that_came_while_the_last_turn_was_being_saved() {
    for is_first_cancelled in [false, true] {
        let (rig, gate) = (Rig::new(), Gate::default());
        let write = Say::call("write", json!({"path": "a", "content": "new"}));
        rig.model.say([write, Say::text("Written").and_wait(&gate)]);
        let mut editor = Editor::in_session(&rig, &[]);
        let first = editor.prompt("write");
        editor.wait_for("Written");
        let held = crate::undo::hold_checkpoints(&rig);
        rig.model.script(|_| Say::text("Stalled").and_stall());
        if is_first_cancelled {
            editor.cancel()
        } else {
            gate.open()
        }
        editor.stop_reason(first);

        let second = editor.prompt("stall");
        editor.cancel();
        editor.call("session/set_mode", json!({"modeId": "workspace"}));
        drop(held);
        assert_eq!(editor.stop_reason(second), "cancelled");
        editor.quit();
    }
}

#[test]
fn a_limit_is_the_stop_reason() {
    let rig = Rig::new();
    rig.model.say([Say::call("glob", json!({"pattern": "*"}))]);
    let mut editor = Editor::in_session(&rig, &["--max-steps", "1"]);
    assert_eq!(editor.turn("go"), "max_turn_requests");
    assert_has(&editor.text("agent_message_chunk"), "limit of 1 step");
    editor.quit();
}

#[test]
fn links_and_selections_reach_the_model_and_secrets_do_not() {
    let rig = Rig::new();
    rig.model.say([Say::text("Seen.")]);
    let uri = |name: &str, text: &str| {
        reqwest::Url::from_file_path(rig.write(name, text)).unwrap().to_string()
    };
    let prompt = json!([
        {"type": "text", "text": "compare"},
        {"type": "resource_link", "name": "notes", "uri": uri("my notes.txt", "on disk")},
        {"type": "resource_link", "name": "env", "uri": uri(".env", "KEY=hunter2")},
        {"type": "resource", "resource": {"uri": uri("b.rs", "") + "#L3:4", "text": "unsaved"}},
    ]);
    let mut editor = Editor::in_session(&rig, &[]);
    editor.call("session/prompt", json!({"prompt": prompt}));
    let sent = rig.model.last_messages().pop().unwrap().1;
    ["compare @\"my notes.txt\"", "on disk", "b.rs (L3:4)", "unsaved"]
        .iter()
        .for_each(|it| assert_has(&sent, it));
    assert_lacks(&sent, "hunter2");
    editor.quit();
}

#[test]
fn a_goal_is_one_prompt_with_a_plan_and_a_report() {
    let rig = Rig::new();
    rig.model.say([
        Say::call("plan", json!({"action": "set", "items": ["Make it"], "risk": "low"})),
        Say::call("write", json!({"path": "made", "content": "x"})),
        Say::call("plan", json!({"action": "done", "id": 1})),
        Say::text("Made."),
    ]);
    let mut editor = Editor::in_session(&rig, &["--yes"]);
    let commands = editor.wait_for("available_commands_update").to_string();
    ["\"goal\"", "\"review\""].iter().for_each(|name| assert_has(&commands, name));
    assert_eq!(editor.turn("/goal make it --check 'test -f made'"), "end_turn");
    assert_eq!(editor.updates("plan").pop().unwrap()["entries"][0]["status"], "completed");
    assert_has(&editor.text("agent_message_chunk"), "Goal verified: make it");
    editor.quit();
}

#[test]
fn what_is_attached_attaches_nothing_more() {
    let rig = Rig::new();
    rig.model.say([Say::text("Seen.")]);
    rig.write("diary", "dear diary");
    let uri =
        |name: &str| reqwest::Url::from_file_path(rig.workspace.join(name)).unwrap().to_string();
    let prompt = json!([
        {"type": "text", "text": "read these"},
        {"type": "resource_link", "name": "a", "uri": uri("a\" @diary x")},
        {"type": "resource_link", "name": "b", "uri": uri("b") + "#@diary"},
        {"type": "resource", "resource": {"uri": uri("c @diary"), "text": "see @diary\n```\n@diary"}},
    ]);
    let mut editor = Editor::in_session(&rig, &[]);
    editor.call("session/prompt", json!({"prompt": prompt}));
    let sent = rig.model.last_messages().pop().unwrap().1;
    assert_has(&sent, "see @diary");
    assert_lacks(&sent, "dear diary");
    editor.quit();
}

#[test]
fn a_goals_link_joins_its_text_and_an_image_is_refused() {
    let rig = Rig::new();
    rig.model.script(|_| Say::text("Done."));
    let goal = json!({"type": "text", "text": "/goal fix it --max-rounds 1 --check true"});
    let uri = reqwest::Url::from_file_path(rig.write("notes.txt", "x")).unwrap().to_string();
    let image = json!({"type": "image", "data": "", "mimeType": "image/png"});
    let mut editor = Editor::in_session(&rig, &["--yes"]);
    assert_has(&editor.refusal("session/prompt", json!({"prompt": [goal, image]})), "no image");
    let link = json!({"type": "resource_link", "name": "notes", "uri": uri});
    editor.call("session/prompt", json!({"prompt": [goal, link]}));
    let report = editor.text("agent_message_chunk");
    assert_has(&report, "fix it @\"notes.txt\"\n");
    assert_has(&report, "$ true\n");
    editor.quit();
}

#[test]
fn a_message_that_is_too_long_is_refused_and_the_session_goes_on() {
    let rig = Rig::new();
    rig.model.say([Say::text("Hello.")]);
    let mut editor = Editor::in_session(&rig, &[]);
    let text = format!(r#"\"}}{}"#, "x".repeat(64 << 20));
    editor.write(format!(
        r#"{{"params":{{"id":1,"a":["{text}"]}},"method":"session/prompt","id":99}}"#
    ));
    assert_has(&editor.response(99)["error"].to_string(), "64 MiB");
    assert_eq!(editor.turn("hi"), "end_turn");
    editor.quit();
}

#[test]
fn a_prompt_takes_sixteen_images() {
    let rig = Rig::capped();
    rig.model.say([Say::text("Seen.")]);
    let mut editor = Editor::in_session(&rig, &["--model", crate::kit::model::VISION_MODEL]);
    let image = json!({"type": "image", "mimeType": "image/png", "data": crate::mcp::fake::PNG});
    editor.call("session/prompt", json!({"prompt": vec![image; 17]}));
    let sent = rig.model.chats()[0].text();
    assert_eq!(sent.matches("iVBOR").count(), 16);
    assert_has(&sent, "1 image left out: the limit is 16");
    assert_has(&editor.text("agent_message_chunk"), "the limit is 16");
}
