//! The stream of commands and events between processes.

use troop::protocol::{Answer, Command, EventKind, NetworkCommand, NetworkEvent, Outcome};
use troop::runtime::Resume;

use super::{agent, cast, letters, requests_of, spawn, spawn_call};
use crate::kit::{Live, Rig, Say, assert_has, wait_until};

fn is_reply(event: &EventKind, text: &str) -> bool {
    matches!(event, EventKind::Reply(reply) if troop::protocol::text_of(&reply.blocks) == text)
}

#[test]
fn a_visitor_sees_the_past_and_can_talk_also_to_a_suspended_avatar() {
    let deep = tempfile::tempdir().unwrap();
    let mut rig = Rig::new();
    // Longer than a socket's address may be.
    rig.troop_home = deep.path().join("x".repeat(120));
    rig.env.push(("TROOP_HOME".into(), rig.troop_home.clone().into()));
    cast(&rig, [("scout", ["First.", "Second.", "Third."].map(Say::text).into())]);
    spawn(&rig, "scout", &[]).ok();
    letters(&rig, "lead", 1);
    let mut visit = Live::visit(&rig, "scout");
    visit.wait_for(|event| matches!(event, EventKind::SessionStart { .. }));
    assert!(visit.seen.iter().any(|event| is_reply(event, "First.")));
    assert_eq!(visit.turn("And then?"), Outcome::Done);
    visit.quit();
    assert_ne!(agent(&rig, "scout")["state"], "suspended");

    rig.run(&["agent", "suspend", "scout"]).ok();
    let terminal = crate::kit::pty::Terminal::open(&rig, &["agent", "attach", "scout"]);
    terminal.wait_for("Second.");
    terminal.enter("Once more");
    terminal.wait_for("Third.");
    rig.run(&["agent", "suspend", "scout"]).ok();
}

#[test]
fn a_grandchilds_question_reaches_the_user_by_name() {
    let rig = Rig::new();
    let outside = rig.root.join("outside");
    let write = Say::call("write", serde_json::json!({"path": outside, "content": "x"}));
    let scout = vec![spawn_call("child"), Say::text("Sent."), Say::text("All done.")];
    // A letter that comes while a turn fails would wait for the next one.
    let lead = vec![Say::text("Noted."), Say::text("Good.")];
    cast(&rig, [("scout", scout), ("child", vec![write, Say::text("Written.")]), ("lead", lead)]);
    let terminal =
        crate::kit::pty::Terminal::open(&rig, &["agent", "spawn", "scout", "--mission", "Go"]);
    terminal.wait_for("Spawned scout");

    let mut live = Live::start(&rig, |_| {});
    live.send(Command::Network(NetworkCommand::WatchNetwork));
    let (agent, id) = live.until(|event| match event {
        EventKind::Network(NetworkEvent::Agents { agents }) => {
            agents.iter().find_map(|it| Some((it.name.clone(), it.status.asking.as_ref()?.id)))
        }
        _ => None,
    });
    assert_eq!(agent, "child");
    live.send(Command::Network(NetworkCommand::AnswerFor { agent, id, answer: Answer::Once }));
    live.wait_for(
        |event| matches!(event, EventKind::Notification(news) if news.text.contains("All done.")),
    );
    assert!(outside.exists());
}

#[test]
fn mail_wakes_the_session_with_the_lease_and_then_the_next() {
    let rig = Rig::new();
    cast(&rig, [("lead", vec![Say::text("One."), Say::text("Two.")])]);
    let watching = || {
        let mut live = Live::start(&rig, |_| {});
        live.send(Command::Network(NetworkCommand::WatchNetwork));
        live.run_until("the lead is up", || agent(&rig, "lead")["state"] == "idle");
        live
    };
    let (mut first, mut second) = (watching(), watching());
    super::mail(&rig, "lead", "What is one?");
    first.wait_for(|event| is_reply(event, "One."));
    first.turn_end();
    first.quit();
    super::mail(&rig, "lead", "What is two?");
    second.wait_for(|event| is_reply(event, "Two."));
    assert!(!requests_of(&rig, "lead")[1].contains("What is one?"));
}

#[test]
fn a_detached_turn_goes_on_and_the_workbench_finds_it() {
    let rig = Rig::new();
    let gate = crate::kit::server::Gate::default();
    cast(
        &rig,
        [("lead", vec![Say::nothing().and_stall(), Say::text("Finished.").and_wait(&gate)])],
    );
    let terminal = crate::kit::pty::Terminal::open(&rig, &["the long task"]);
    wait_until("it has asked", || requests_of(&rig, "lead").len() == 1);
    terminal.enter("/detach");
    terminal.wait_for("--resume");
    wait_until("the new process has asked", || requests_of(&rig, "lead").len() == 2);
    assert_has(&rig.run(&["-p", "x", "--continue"]).exits(1).stderr, "open in another troop");

    let mut attached =
        Live::start(&rig, |options| (options.resume, options.replay) = (Resume::Latest, true));
    attached.wait_for(|event| matches!(event, EventKind::SessionStart { .. }));
    let terminal = crate::kit::pty::Terminal::open(&rig, &[]);
    terminal.wait_for("the long task");
    gate.open();
    attached.wait_for(|event| is_reply(event, "Finished."));
    terminal.wait_for("Finished.");
    attached.quit();
    drop(terminal);
    let run = rig.troop_home.join("data/run");
    let has_socket =
        || run.read_dir().unwrap().flatten().any(|it| it.path().extension().unwrap() == "sock");
    wait_until("the process has ended", || !has_socket());
}
