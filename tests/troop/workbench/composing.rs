//! Writing a message.

use super::{last_prompt, open, turn};
use crate::kit::pty::key;
use crate::kit::{Rig, Say, assert_has, wait_until};

#[test]
fn added_lines_and_a_paste_make_one_message() {
    let rig = Rig::new();
    rig.model.say([Say::text("Got it.")]);
    let terminal = open(&rig, &[]);
    terminal.send("one").send(key::ctrl('j')).send("two").send(key::SHIFT_ENTER);
    turn(terminal.paste("three\r\n\tfour\rfive"), "", "Got it.");
    assert_eq!(rig.model.chats().len(), 1);
    assert_has(&last_prompt(&rig), "one\ntwo\nthree\n\tfour\nfive");
}

#[test]
fn a_burst_of_typing_arrives_whole() {
    let rig = Rig::new();
    rig.model.say([Say::text("Got it.")]);
    let typed = format!("{}last", key::LEFT.repeat(1000));
    turn(&open(&rig, &[]), &typed, "Got it.");
    assert_has(&last_prompt(&rig), "last");
}

#[test]
fn the_real_cursor_sits_at_the_caret_among_wide_characters() {
    let rig = Rig::new();
    let terminal = open(&rig, &[]);
    terminal
        .send("한국어\u{202f}x")
        .send(key::BACKSPACE)
        .send(key::BACKSPACE)
        .send(key::LEFT)
        .send("a");
    terminal.wait_for("❯ 한국a어");
    wait_until("the cursor follows the a", || terminal.screen().cursor_position() == (37, 9));
    assert!(!terminal.screen().hide_cursor());
}

#[test]
fn history_lasts_across_runs_and_gives_the_draft_back() {
    let rig = Rig::new();
    rig.model.say([Say::text("One."), Say::text("Two.")]);
    rig.run(&["-p", "from an earlier run"]).ok();
    let terminal = open(&rig, &[]);
    terminal.send("draft").send(key::UP).wait_for("❯ from an earlier run");
    terminal.send(key::DOWN).wait_for("❯ draft");
    turn(&terminal, "", "Two.");
    terminal.send(key::UP).wait_for("❯ draft");
    terminal.send(key::UP).wait_for("❯ from an earlier run");
}
