//! A turn, seen through the library: steering, interrupts, warm-up and switching models.

use serde_json::json;
use troop::protocol::{Command, EventKind, Outcome, SandboxMode, ToolStatus};
use troop::runtime::ApprovalMode;

use crate::kit::model::SMALL_MODEL;
use crate::kit::server::Gate;
use crate::kit::{Live, Rig, Say, assert_has};

fn is_text(event: &EventKind) -> bool {
    matches!(event, EventKind::Text { .. })
}

#[test]
fn messages_sent_during_a_step_join_the_next_one_together() {
    let (rig, gate) = (Rig::new(), Gate::default());
    rig.model.say([Say::text("First.").and_wait(&gate), Say::text("Second.")]);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::prompt("one"));
    live.wait_for(is_text);
    live.send(Command::prompt("two"));
    live.send(Command::prompt("three"));
    live.wait_for(|event| *event == EventKind::Queued { text: "three".into() });
    gate.open();
    assert_eq!(live.turn_end(), Outcome::Done);
    assert_eq!(rig.model.chats().len(), 2);
    assert_eq!(rig.model.last_messages().pop().unwrap(), ("user".into(), "two\n\nthree".into()));
    rig.model.assert_each_request_extends_the_last();
}

#[test]
fn an_interrupt_keeps_the_text_so_far_and_what_is_typed_after_it() {
    let rig = Rig::new();
    rig.model.say([Say::text("Half a").and_stall(), Say::text("Fine.")]);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::prompt("one"));
    live.wait_for(is_text);
    live.send(Command::prompt("typed meanwhile"));
    live.send(Command::Interrupt);
    live.send(Command::prompt("typed after"));
    assert_eq!(live.turn_end(), Outcome::Interrupted);
    assert_eq!(live.turn_end(), Outcome::Done);
    let said: Vec<_> =
        rig.model.last_messages().into_iter().skip(1).map(|(_, text)| text).collect();
    assert_eq!(said, ["one", "Half a", "typed after"]);
    rig.model.assert_each_request_extends_the_last();
}

#[cfg(unix)]
#[test]
fn an_interrupt_answers_every_call_and_starts_no_more() {
    let rig = Rig::new();
    let calls = Say::shell("echo begun; sleep 600")
        .and_call("write", json!({"path": "late", "content": "x"}));
    rig.model.say([calls, Say::text("Fine.")]);
    let mut live = Live::start(&rig, |options| {
        (options.sandbox, options.approvals) = (Some(SandboxMode::Off), ApprovalMode::Accept);
    });
    live.send(Command::prompt("go"));
    live.wait_for(|event| matches!(event, EventKind::ToolOutput { .. }));
    live.send(Command::Interrupt);
    assert_eq!(live.turn_end(), Outcome::Interrupted);
    let is_cut = |event: &&EventKind| matches!(event, EventKind::ToolResult { result, .. } if result.status == ToolStatus::Interrupted);
    assert_eq!(live.seen.iter().filter(is_cut).count(), 2);
    assert!(!rig.exists("late"));
    assert_eq!(live.turn("and now?"), Outcome::Done);
    assert_has(&rig.model.tool_results()[0], "begun");
}

#[test]
fn a_retry_wait_can_be_interrupted() {
    let rig = Rig::new();
    rig.model.script(|_| Say::error(503, "busy"));
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::prompt("go"));
    live.wait_for(|event| matches!(event, EventKind::Retry { attempt: 2, .. }));
    live.send(Command::Interrupt);
    assert_eq!(live.turn_end(), Outcome::Interrupted);
}

#[test]
fn the_warm_up_is_the_start_of_the_first_request_and_leaves_no_session() {
    let rig = Rig::new();
    let mut idle = Live::start(&rig, |_| {});
    idle.send(Command::WarmUp);
    idle.wait_for(|event| matches!(event, EventKind::Prefix(_)));
    idle.quit();
    assert_eq!(rig.run(&["session", "list", "--json"]).json(), json!([]));

    rig.model.say([Say::text("Hello.")]);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::WarmUp);
    live.wait_for(|event| matches!(event, EventKind::Prefix(_)));
    assert_eq!(live.turn("hi"), Outcome::Done);
    let (warm, real) = (rig.model.warm_ups().pop().unwrap().json(), rig.model.chats()[0].json());
    assert_eq!(warm["messages"][0], real["messages"][0]);
    assert_eq!(
        (&warm["tools"], &warm["options"]["num_ctx"]),
        (&real["tools"], &real["options"]["num_ctx"])
    );
}

#[test]
fn a_mode_switch_is_appended_and_a_model_switch_keeps_the_conversation() {
    let rig = Rig::new();
    rig.model.script(|_| Say::text("Noted."));
    let mut live = Live::start(&rig, |_| {});
    live.turn("one");
    live.send(Command::SetSandbox { mode: SandboxMode::ReadOnly });
    live.turn("two");
    assert_has(&rig.model.last_messages().pop().unwrap().1, "Read-only mode");
    rig.model.assert_each_request_extends_the_last();

    live.send(Command::SetModel { provider: None, model: Some(SMALL_MODEL.into()) });
    live.turn("three");
    assert_eq!(rig.model.chats().pop().unwrap().json()["model"], SMALL_MODEL);
    assert!(rig.model.last_messages().contains(&("user".into(), "one".into())));
}

#[test]
fn commands_are_json_objects_with_a_type() {
    for json in [
        json!({"type": "prompt", "text": "hi"}),
        json!({"type": "answer", "id": 1, "answer": {"choice": "no", "reason": "later"}}),
        json!({"type": "revoke", "grant": "port:8080"}),
        json!({"type": "list_models", "provider": "ollama"}),
        json!({"type": "list_turns"}),
    ] {
        let command: Command = serde_json::from_value(json.clone()).unwrap();
        assert_eq!(serde_json::to_value(command).unwrap(), json);
    }
}

#[test]
fn a_reply_that_was_interrupted_halfway_can_go_on() {
    let rig = Rig::new();
    rig.model.say([Say::text("Half a").and_stall(), Say::text("loaf.")]);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::prompt("one"));
    live.wait_for(is_text);
    live.send(Command::Interrupt);
    live.turn_end();
    assert_eq!(live.turn(""), Outcome::Done);
    assert_has(&rig.model.last_messages().pop().unwrap().1, "Go on.");
}
