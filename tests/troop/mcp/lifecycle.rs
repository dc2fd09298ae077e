//! Starting, crashing and ending.

use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;
use troop::protocol::{Command, EventKind, McpCommand, McpEvent, McpState, Outcome};

use super::fake::Fake;
use super::{call, configure, results, rig, show};
use crate::avatars::{cast, requests_of};
use crate::kit::pty::{Terminal, key};
use crate::kit::{Live, Rig, Say, assert_has, wait_until};

#[track_caller]
fn until_it_is(live: &mut Live, state: McpState) -> String {
    live.until(|event| match event {
        EventKind::Mcp(McpEvent::McpChanged { server }) if server.state == state => {
            Some(server.reason.clone())
        }
        _ => None,
    })
}

#[test]
fn a_server_that_does_not_answer_holds_up_no_prompt_and_can_be_disabled() {
    let (rig, fake) = rig();
    fake.is_silent.store(true, SeqCst);
    rig.model.say([Say::text("Hello."), call("fake__echo", json!({})), Say::text("It is off.")]);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::WarmUp);
    live.run_until("it is greeted", || !fake.heard("initialize").is_empty());
    assert_eq!(live.turn("hi"), Outcome::Done);
    live.send(Command::prompt("use it"));
    live.wait_for(
        |it| matches!(it, EventKind::ToolOutput { text, .. } if text.contains("waiting")),
    );
    live.send(Command::Mcp(McpCommand::DisableMcp { server: "fake".into() }));
    assert_eq!(live.turn_end(), Outcome::Done);
    assert_has(&rig.model.tool_results()[0], "fake is disabled");
    live.run_until("it has ended", || fake.running() == 0);
}

#[test]
fn a_server_that_cannot_start_says_why_and_the_others_work() {
    let (rig, fake) = (Rig::new(), Fake::start());
    let servers = json!({
        "fake": fake.entry(),
        "missing": {"command": "no-such-program"},
        "quits": fake.entry_after("echo 'Set the licence first' >&2; exit 3"),
    });
    configure(&rig, servers);
    assert_has(&show(&rig, "missing").exits(1).stdout, "cannot run `no-such-program`. Install it");
    assert_has(&show(&rig, "quits").exits(1).stdout, "status 3 (Set the licence first)");
    let found = rig.tool("mcp", &json!({"query": "echo"}), &[]).ok().stdout;
    assert_has(&found, "MCP server quits failed");
    assert_has(&found, "fake__echo{");
}

#[test]
fn a_call_cut_off_by_a_crash_is_not_repeated_and_the_server_comes_back() {
    let (rig, fake) = rig();
    let calls = [call("fake__crash", json!({})), call("fake__echo", json!({}))];
    let (run, results) = results(&rig, &[], calls);
    assert_has(&run.ok().stderr, "brought back");
    assert_has(&results[0], "outcome is unknown");
    assert_eq!(results[1], "echo got {}");
    assert_eq!((fake.started(), fake.heard("tools/call").len()), (2, 2));
}

#[test]
fn after_three_tries_it_stays_down_until_the_user_restarts_it() {
    let (rig, fake) = rig();
    rig.model.say([call("fake__echo", json!({})), Say::text("Done.")]);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::WarmUp);
    until_it_is(&mut live, McpState::Ready);
    fake.is_broken.store(true, SeqCst);
    live.send(Command::prompt("go"));
    assert_has(&until_it_is(&mut live, McpState::Failed), "troop mcp show fake");
    assert_eq!(fake.started(), 1 + 3);

    let mended = Fake::start();
    configure(&rig, json!({"fake": mended.entry()}));
    live.send(Command::Mcp(McpCommand::RestartMcp { server: "fake".into() }));
    until_it_is(&mut live, McpState::Ready);
    live.run_until("only the new one runs", || (fake.running(), mended.running()) == (0, 1));
}

#[test]
fn no_process_is_left_after_a_quit_or_a_kill() {
    let (rig, fake) = rig();
    results(&rig, &[], [call("fake__echo", json!({}))]).0.ok();
    wait_until("the tree has ended", || fake.running() == 0);

    rig.model.say([call("fake__hang", json!({}))]);
    let mut troop = rig.spawn(&["-p", "go"]);
    wait_until("the call runs", || fake.heard("tools/call").len() == 2);
    assert_eq!(fake.running(), 1);
    troop.kill().unwrap();
    troop.wait().unwrap();
    wait_until("the tree has ended", || fake.running() == 0);
}

#[test]
fn a_worker_shares_its_parents_server_or_has_its_own_for_one_task() {
    let (rig, fake) = rig();
    let start = |task: &str, own: &[&str]| {
        Say::call("worker", json!({"action": "start", "tasks": [task], "own_mcp": own}))
    };
    let work = || vec![call("fake__echo", json!({})), Say::text("Echoed.")];
    let mut lead = vec![start("none", &["nope"])];
    for (task, own) in [("shares", &[][..]), ("owns", &["fake"])] {
        lead.extend([start(task, own), Say::text("Waiting."), Say::text("Done.")]);
    }
    cast(&rig, [("lead", lead), ("shares", work()), ("owns", work())]);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::WarmUp);
    until_it_is(&mut live, McpState::Ready);
    assert_eq!((live.turn("one"), fake.started()), (Outcome::Done, 1));
    assert_eq!((live.turn("two"), fake.started()), (Outcome::Done, 2));
    live.run_until("only the parent's runs", || fake.running() == 1);
    assert_has(&requests_of(&rig, "lead")[1], "there is no MCP server nope. There are: fake");
    for task in ["shares", "owns"] {
        assert_has(&requests_of(&rig, task)[1], "echo got");
    }
}

#[test]
fn the_workbench_shows_restarts_and_disables_a_server_and_completes_what_it_offers() {
    let (rig, fake) = (Rig::new(), Fake::start());
    configure(&rig, json!({"fake": fake.entry_after("echo warming up >&2")}));
    rig.model.say([Say::text("Greeted.")]);
    let mut terminal = Terminal::open(&rig, &[]);
    terminal.wait_for("sandbox:");
    terminal.enter("/mcp").wait_for("ready, 8 tools");
    assert_has(&terminal.send(key::ENTER).wait_for("warming up"), "fake__change  Alters the world");
    terminal.send("d").wait_for("disabled");
    wait_until("it has ended", || fake.running() == 0);
    terminal.send(key::ESC).send("r").wait_for("ready, 8 tools");
    terminal.send(key::ESC).send("/fake:").wait_for("Say hello");
    terminal.send(key::TAB).send("Ann @memo").wait_for("A memo");
    terminal.send(key::TAB).send(key::ENTER).wait_for("Greeted.");
    assert_has(&rig.model.chats()[0].text(), "Buy milk.");
    terminal.wait_for("/ commands");
    terminal.enter("/quit");
    assert_eq!(terminal.wait_for_exit(), 0);
    wait_until("it has ended", || (fake.started(), fake.running()) == (2, 0));
}
