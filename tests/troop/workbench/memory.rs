//! Molting, memory and skills.

use super::{IDLE, open, turn};
use crate::kit::pty::key;
use crate::kit::{Rig, Say, assert_has, wait_until};

#[test]
fn a_molt_between_turns_can_be_interrupted_and_leaves_a_divider() {
    let rig = Rig::new();
    rig.model.say([Say::text("First."), Say::nothing().and_stall(), Say::text("We said hello.")]);
    let terminal = open(&rig, &[]);
    turn(&terminal, "hello", "First.");
    terminal.enter("/context").wait_for("In all, of 32k");
    terminal.send(key::ESC).enter("/molt").wait_for("Writing the handover");
    wait_until("the handover is asked for", || rig.model.chats().len() == 2);
    terminal.send(key::ESC).wait_for(IDLE);
    assert_has(&turn(&terminal, "/compact", "Molted at"), "First.");
    terminal.send(key::ctrl('o')).wait_for("We said hello.");
}

#[test]
fn memory_is_added_to_and_edited_and_reaches_the_model() {
    let rig = Rig::new();
    rig.model.say([Say::text("Understood.")]);
    let terminal = open(&rig, &[]);
    terminal.enter("/remember deploys go out on Fridays").wait_for("remembered as");
    terminal.enter("/memory").wait_for("  knowledge/deploys");
    terminal.send(key::ENTER).send("Never push.").send(key::ESC).wait_for("Not saved");
    terminal.send(key::ctrl('s')).wait_for("Saved covenant");
    turn(terminal.send(key::ESC), "hi", "Understood.");
    assert_has(&rig.model.chats()[0].text(), "Never push.");
}

#[test]
fn a_skill_is_completed_and_run() {
    let rig = Rig::new();
    let skill = "---\nname: ship-it\ndescription: Cut a release\n---\nTag, then publish.\n";
    rig.write(".agents/skills/ship-it/SKILL.md", skill);
    rig.model.say([Say::text("Shipped.")]);
    let terminal = open(&rig, &[]);
    terminal.send("/shi").wait_for("Cut a release");
    turn(terminal.send(key::TAB), "now", "Shipped.");
    assert_has(&rig.model.chats()[0].text(), "Tag, then publish.");
}
