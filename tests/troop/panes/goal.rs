use serde_json::{Value, json};

use super::{open, wait_for_all};
use crate::kit::pty::key;
use crate::kit::server::Gate;
use crate::kit::{Rig, Say, assert_has};

const GOAL: &str = "/goal leave a note --check \"test -f note.txt\"";

fn plan(arguments: Value) -> Say {
    Say::call("plan", arguments)
}

fn write_note() -> Say {
    Say::call("write", json!({"path": "note.txt", "content": "well met\n"}))
}

#[test]
fn a_goal_is_steered_while_it_runs_and_ends_verified() {
    let (rig, gate) = (Rig::new(), Gate::default());
    rig.model.say([
        plan(json!({"action": "set", "items": ["Write it", "Gild it"], "risk": "low"})),
        write_note().and_wait(&gate),
        plan(json!({"action": "done", "id": 1})),
        plan(json!({"action": "done", "id": 3})),
        Say::text("It is written."),
    ]);
    let terminal = open(&rig);
    wait_for_all(terminal.enter(GOAL), &["[>] Write it", "[ ] Gild it", "failing", "round 1/"]);
    terminal.enter("keep it short").wait_for("queued");

    terminal.enter("/goal").wait_for("baseline");
    terminal.send("js").wait_for("[-] Gild it");
    terminal.send("a").enter("Sign it").wait_for("[ ] Sign it");
    terminal.send("Ge").enter(" twice").wait_for("[ ] Sign it twice");
    terminal
        .send("K")
        .wait_until("it has moved up", |text| text.find("] Sign") < text.find("] Gild"));
    terminal.send("d").wait_for("No file changes");

    gate.open();
    wait_for_all(&terminal, &["✓ verified", "passing", "[x] Sign it twice", "+ well met"]);
    let told = rig.model.chats().last().unwrap().text();
    assert_has(&told, "keep it short");
    assert_has(&told, "Sign it twice");
}

#[test]
fn a_risky_plan_waits_for_a_yes_and_a_stopped_goal_is_resumed() {
    let rig = Rig::new();
    let risky = plan(json!({"action": "set", "items": ["Drop the table"], "risk": "high"}));
    rig.model.say([risky, Say::text("Starting").and_stall()]);
    let terminal = open(&rig);
    wait_for_all(terminal.enter(GOAL), &["needs approval", "high risk", "Enter confirm"]);
    terminal.send("1").wait_for("Starting");
    terminal.enter("/goal").wait_for("high risk, approved");
    terminal.send("S").wait_for("■ stopped");

    rig.model.say([write_note(), plan(json!({"action": "done"})), Say::text("Done.")]);
    terminal.send("r").wait_for("✓ verified");
    wait_for_all(terminal.send(key::ESC), &["Conversation", "[x] Drop the table"]);
}

#[test]
fn a_goal_goes_on_after_quitting_and_the_next_workbench_shows_it_live() {
    let (rig, gate) = (Rig::new(), Gate::default());
    rig.model.say([
        Say::text("Starting").and_stall(),
        write_note().and_wait(&gate),
        Say::text("Done."),
    ]);
    let mut terminal = open(&rig);
    terminal.enter(GOAL).wait_for("│ Starting");
    terminal.enter("/quit").wait_for("❯ Quit, and let the goal go on");
    terminal.send(key::ENTER);
    assert_eq!(terminal.wait_for_exit(), 0);
    assert_has(&terminal.text(), "The work goes on in the background");

    let terminal = open(&rig);
    wait_for_all(&terminal, &["leave a note", "failing"]);
    gate.open();
    terminal.wait_for("Goal verified");
}
