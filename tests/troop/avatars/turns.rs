//! Agents that share one local server.

use super::{cast, letters, requests_of, sender, spawn};
use crate::kit::server::Gate;
use crate::kit::{Rig, Run, Say, wait_until};

fn order(rig: &Rig) -> Vec<String> {
    rig.model.chats().iter().map(sender).collect()
}

fn two_steps(gate: &Gate) -> Vec<Say> {
    vec![Say::call("glob", serde_json::json!({"pattern": "*"})).and_wait(gate), Say::text("Done.")]
}

#[test]
fn avatars_take_whole_turns() {
    let (rig, gate) = (Rig::new(), Gate::default());
    cast(&rig, [("a", two_steps(&gate)), ("b", two_steps(&gate))]);
    spawn(&rig, "a", &[]).ok();
    wait_until("a has the server", || order(&rig) == ["a"]);
    spawn(&rig, "b", &[]).ok();
    gate.open();
    letters(&rig, "lead", 2);
    assert_eq!(order(&rig), ["a", "a", "b", "b"]);
}

#[test]
fn the_conversation_on_screen_goes_first() {
    let (rig, first, second) = (Rig::new(), Gate::default(), Gate::default());
    cast(&rig, [("a", two_steps(&first)), ("lead", two_steps(&second))]);
    spawn(&rig, "a", &[]).ok();
    wait_until("a has the server", || order(&rig) == ["a"]);
    let lead = rig.spawn(&["-p", "me first"]);
    wait_until("the lead has not waited", || requests_of(&rig, "lead").len() == 1);
    first.open();
    let log = super::network(&rig).join("a/logs/events.jsonl");
    wait_until("a is at its next step", || rig.read(&log).matches("llm_call").count() == 2);
    second.open();
    Run::of(lead).ok();
    letters(&rig, "lead", 1);
    assert_eq!(order(&rig), ["a", "lead", "lead", "a"]);
}
