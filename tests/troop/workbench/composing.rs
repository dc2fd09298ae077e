//! Writing a message.

use super::{IDLE, last_prompt, open, turn};
use crate::kit::pty::key;
use crate::kit::server::Gate;
use crate::kit::{Rig, Say, assert_has, assert_lacks, wait_until};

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
    terminal
        .send(key::ctrl('c'))
        .send(key::ctrl('r'))
        .send("erlr")
        .wait_for("Earlier prompts  (1)");
    assert_has(&terminal.send(key::ENTER).wait_for_no("Earlier prompts"), "❯ from an earlier run");
}

#[test]
fn a_mention_is_completed_and_attached() {
    let rig = Rig::new();
    rig.write("src/my total.rs", "sum += price;\n");
    rig.write(".git/hooks/total", "");
    rig.model.say([Say::text("Seen.")]);
    let terminal = open(&rig, &[]);
    assert_lacks(&terminal.send("explain @totl").wait_for("❯ src/my total.rs"), "hooks");
    assert_has(&turn(terminal.send(key::TAB), "", "Seen."), "Attached src/my total.rs");
    assert_has(&rig.model.chats()[0].text(), "sum += price;");
}

#[cfg(unix)]
#[test]
fn a_shell_command_shows_whole_and_reaches_the_model_with_the_next_message() {
    let rig = Rig::new();
    rig.model.say([Say::text("Seen.")]);
    let terminal = open(&rig, &["--yes"]);
    let screen = turn(&terminal, "!seq 4201 4210", "│ 4210");
    assert_has(&screen, "│ 4201");
    assert_lacks(&screen, "Told the model");
    turn(&terminal, "and?", "Seen.");
    assert_has(&rig.model.chats()[0].text(), "4205");
}

#[cfg(unix)]
#[test]
fn the_draft_goes_through_the_editor() {
    let rig = Rig::new().with_env("EDITOR", "sh -c 'echo \" and more\" >> \"$0\"'");
    let terminal = open(&rig, &[]);
    terminal.send("some").send(key::ctrl('g')).wait_for("❯ some and more");
    terminal.send("!").wait_for("❯ some and more!");
}

#[test]
fn enter_steers_the_turn_and_alt_enter_waits_for_the_next() {
    let (rig, gate) = (Rig::new(), Gate::default());
    let looking =
        Say::text("Looking.").and_wait(&gate).and_call("glob", serde_json::json!({"pattern": "*"}));
    rig.model.say([looking, Say::text("Steered."), Say::text("Followed up.")]);
    let terminal = open(&rig, &["start"]);
    terminal.wait_for("Looking.");
    terminal.send("then the docs").send(key::ALT_ENTER).wait_for("queued: next turn");
    terminal.enter("only the tests").wait_for("queued: next step");
    gate.open();
    terminal.wait_for("Followed up.");
    let second = rig.model.chats()[1].text();
    assert_has(&second, "only the tests");
    assert_lacks(&second, "then the docs");
    assert_has(&last_prompt(&rig), "then the docs");
}

#[test]
fn a_side_question_stays_out_of_the_history() {
    let rig = Rig::new();
    rig.model.say([Say::text("A levy."), Say::text("Hello.")]);
    let terminal = open(&rig, &[]);
    turn(&terminal, "/btw what is a tithe?", "A levy.");
    turn(&terminal, "hi", "Hello.");
    assert_has(&rig.model.chats()[0].text(), "tithe");
    ["tithe", "levy"].iter().for_each(|word| assert_lacks(&rig.model.chats()[1].text(), word));
}

#[cfg(unix)]
#[test]
fn a_draft_survives_a_crash_and_is_offered_once() {
    let rig = Rig::new();
    let is_kept = || {
        let mut files =
            ignore::WalkBuilder::new(&rig.troop_home).standard_filters(false).build().flatten();
        files.any(|file| std::fs::read(file.path()).is_ok_and(|it| it == b"half a thought"))
    };
    let mut terminal = open(&rig, &[]);
    terminal.send("half a thought");
    wait_until("the draft is kept", is_kept);
    // SAFETY: it takes no pointers, and the process is this test's own child.
    unsafe { libc::kill(terminal.pid() as i32, libc::SIGKILL) };
    terminal.wait_for_exit();

    let terminal = open(&rig, &[]);
    assert_has(&terminal.wait_for("❯ half a thought"), "never sent");
    assert_lacks(&open(&rig, &[]).wait_for(IDLE), "half a thought");
    terminal.send(key::ctrl('c'));
    wait_until("the draft is forgotten", || !is_kept());
}
