//! Turns as the panes show them.

use serde_json::json;

use super::{IDLE, open, turn};
use crate::kit::pty::key;
use crate::kit::server::Gate;
use crate::kit::{Rig, Say, assert_has, assert_lacks, wait_until};

#[test]
fn a_task_shows_its_thinking_calls_diff_answer_and_trace() {
    let rig = Rig::new();
    rig.write("total.rs", "sum += round(price);\n");
    let edit = json!({"path": "total.rs", "old_string": "round(price)", "new_string": "price"});
    rig.model.say([
        Say::nothing().and_thinking("Rounding?").and_call("read", json!({"path": "total.rs"})),
        Say::call("edit", edit),
        Say::text("It is **fixed**."),
    ]);
    let terminal = open(&rig, &[]);
    wait_until("the model is warmed up", || !rig.model.warm_ups().is_empty());
    let screen = turn(&terminal, "fix the total", "It is fixed.");
    for part in [
        "▸ Thinking  Rounding?",
        "✓ edit total.rs",
        "1 - sum += round(price);",
        "1 + sum += price;",
        "Trace  2 calls",
        "✓ model 100 in 1 out",
        "101/32k",
        "40 tok/s",
    ] {
        assert_has(&screen, part);
    }
}

#[test]
fn text_shows_as_it_streams_and_a_message_sent_meanwhile_waits_its_turn() {
    let (rig, gate) = (Rig::new(), Gate::default());
    rig.model.say([Say::text("First half").and_wait(&gate).and_text("."), Say::text("Noted.")]);
    let terminal = open(&rig, &["start"]);
    assert_has(&terminal.wait_for("First half"), "Writing");
    terminal.enter("and this").wait_for("queued");
    gate.open();
    assert_lacks(&terminal.wait_for("Noted."), "queued");
}

#[cfg(unix)]
#[test]
fn output_shows_while_a_command_runs_and_esc_interrupts_it() {
    let rig = Rig::new();
    rig.model.say([Say::shell("echo $((6 * 7))nd; sleep 600")]);
    let terminal = open(&rig, &["--yes", "run it"]);
    assert_has(&terminal.wait_for("│ 42nd"), "Running shell");
    assert_has(&terminal.send(key::ESC).wait_for(IDLE), "! Interrupted");
}

#[test]
fn a_failed_turn_says_why() {
    let rig = Rig::new();
    rig.model.say([Say::error(400, "no such luck")]);
    turn(&open(&rig, &[]), "hi", "luck");
}

#[test]
fn escape_sequences_in_a_reply_stay_off_the_terminal() {
    let rig = Rig::new();
    rig.model.say([Say::text("a\x1b]0;owned\x07b\x1b[5mc &#27;[5m end")]);
    let terminal = open(&rig, &[]);
    assert_has(&turn(&terminal, "hi", "end"), "abc");
    assert_lacks(&terminal.output(), "\x1b]");
    assert_lacks(&terminal.output(), "\x1b[5m");
}

#[test]
fn a_long_reply_scrolls_without_clearing_the_screen() {
    let rig = Rig::new();
    let reply = (0..200).fold(Say::nothing(), |say, n| say.and_text(&format!("- item {n}.\n")));
    rig.model.say([reply]);
    let terminal = open(&rig, &[]);
    turn(&terminal, "list", "item 199.");
    assert_has(&terminal.send(key::WHEEL_UP).wait_for_no("item 199."), "item 196.");
    terminal.send(key::PAGE_UP).wait_for("item 140.");
    terminal.send(key::CTRL_END).wait_for("item 199.");
    assert_eq!(terminal.output().matches("\x1b[2J").count(), 1);
}

#[test]
fn code_is_coloured_unless_no_color_is_set() {
    let colours = |no_color: &str| {
        let rig = Rig::new().with_env("NO_COLOR", no_color);
        rig.model.say([Say::text("```rust\nfn zebra() {}\n```")]);
        let terminal = open(&rig, &[]);
        let row = turn(&terminal, "code", "zebra").lines().position(|row| row.contains("zebra"));
        (terminal, row.unwrap() as u16, rig)
    };
    let (terminal, row, _rig) = colours("");
    wait_until("`fn` is coloured", || {
        terminal.screen().cell(row, 4).unwrap().fgcolor() != vt100::Color::Default
    });
    assert_lacks(&colours("1").0.output(), "38;5;");
}

#[test]
fn new_starts_afresh_and_resume_shows_the_old_session() {
    let rig = Rig::new();
    rig.model.say([Say::text("Old answer."), Say::text("New answer.")]);
    let mut terminal = open(&rig, &[]);
    turn(&terminal, "old question", "Old answer.");
    let screen = terminal.enter("/new").wait_for("To go back: troop --resume");
    assert_lacks(&screen, "Old answer.");
    let old = screen.split_whitespace().last().unwrap();
    turn(&terminal, "new question", "New answer.");
    assert_lacks(&rig.model.chats()[1].text(), "old question");
    terminal.enter("/quit");
    assert_eq!(terminal.wait_for_exit(), 0);
    assert_has(&terminal.text(), "To go on with this session: troop --resume");

    let resumed = open(&rig, &["--resume", old]);
    assert_has(&resumed.wait_for("Old answer."), "✓ model");
    resumed.send(key::UP).wait_for("❯ old question");
}

#[test]
fn it_survives_the_smallest_window_and_has_tabs_in_a_narrow_one() {
    let rig = Rig::new();
    let terminal = open(&rig, &[]);
    terminal.resize(1, 1).resize(80, 24).wait_for("│ Goal │ Trace │ Mail │ Agents");
    terminal.send(key::TAB.repeat(2)).wait_for("Requests to the model");
    terminal.send(key::F1).wait_for("Attach a file or an image");
}

#[test]
fn the_trace_shows_the_request_byte_for_byte() {
    let rig = Rig::new();
    rig.model.say([Say::text("One."), Say::text("Two.")]);
    let terminal = open(&rig, &[]);
    turn(&terminal, "first", "One.");
    turn(&terminal, "second", "Two.");
    terminal.enter("/trace").send("gj").wait_for("reading the prompt");
    terminal.send(key::ENTER).wait_for("laid out");
    terminal.send("y").enter("/save sent.json").wait_for("Wrote sent.json");
    assert_eq!(rig.read("sent.json"), rig.model.chats()[0].text());
}

#[test]
fn a_selection_goes_to_the_terminal_and_a_code_block_to_a_file() {
    let rig = Rig::new();
    rig.model.say([Say::text("Use this:\n```sh\nls -l\n```")]);
    let terminal = open(&rig, &[]);
    let row =
        turn(&terminal, "how?", "ls -l").lines().position(|row| row.contains("ls -l")).unwrap();
    terminal.drag((2, row), (30, row)).wait_for("Sent 1 line to the terminal");
    assert_has(&terminal.output(), "\x1b]52;c;bHMgLWw=");
    terminal.enter("/copy sh code").wait_for("❯ ls -l");
    terminal.send(key::ENTER).enter("/save list.sh").wait_for("Wrote list.sh");
    assert_eq!(rig.read("list.sh"), "ls -l\n");
}
