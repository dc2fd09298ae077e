//! The terminal is given back on every way out.

use super::open;
use crate::kit::pty::{Terminal, key};
use crate::kit::rig::BINARY;
use crate::kit::{Rig, Say, assert_has, assert_lacks, wait_until};

#[track_caller]
fn assert_restored(terminal: &Terminal) {
    let (screen, output) = (terminal.screen(), terminal.output());
    assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
    assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    // The keyboard's mode and line wrapping.
    assert_eq!(output.matches("\x1b[>1u").count(), output.matches("\x1b[<1u").count());
    assert!(output.rfind("\x1b[?7h") > output.rfind("\x1b[?7l"));
    assert!(terminal.is_cooked());
}

#[test]
fn by_each_key_that_quits() {
    let rig = Rig::new();
    for keys in ["/quit\r".into(), key::ctrl('d'), key::ctrl('c').repeat(2)] {
        let mut terminal = open(&rig, &[]);
        assert!(terminal.screen().alternate_screen() && !terminal.is_cooked());
        terminal.send(keys);
        assert_eq!(terminal.wait_for_exit(), 0);
        assert_restored(&terminal);
        assert_lacks(&terminal.text(), "--resume");
    }
}

#[test]
fn by_a_signal_in_the_middle_of_a_reply() {
    for signal in [libc::SIGTERM, libc::SIGHUP, libc::SIGINT] {
        let rig = Rig::new();
        rig.model.say([Say::text("Half").and_stall()]);
        let mut terminal = open(&rig, &["hi"]);
        terminal.wait_for("Half");
        // SAFETY: it takes no pointers, and the process is this test's own child.
        unsafe { libc::kill(terminal.pid() as i32, signal) };
        assert_eq!(terminal.wait_for_exit(), 130);
        assert_restored(&terminal);
        assert_has(&terminal.text(), "troop --resume");
    }
}

#[test]
fn by_a_session_that_cannot_start() {
    let rig = Rig::new();
    let mut terminal = Terminal::open(&rig, &["--resume", "zzzz"]);
    assert_eq!(terminal.wait_for_exit(), 1);
    assert_restored(&terminal);
    assert_has(&terminal.text(), "there is no session zzzz");
}

#[test]
fn a_closed_terminal_ends_it_even_if_no_signal_says_so() {
    let rig = Rig::new();
    rig.model.say([Say::text("Half").and_stall()]);
    // The shell leads the session, so only it gets the hangup.
    let script = ["-c", "trap '' HUP; \"$0\" hi; exit 7", BINARY];
    let mut terminal = Terminal::of_program(&rig, "sh", &script, (80, 24));
    terminal.wait_for("Half");
    terminal.close();
    assert_eq!(terminal.wait_for_exit(), 7);
    assert_has(&rig.run(&["session", "search", "Half"]).ok().stdout, "Half");
}

#[test]
fn ctrl_z_stops_the_job_and_fg_brings_the_draft_back() {
    let rig = Rig::new();
    let script = ["-mc", "\"$0\"; echo at-the-shell; read line; fg", BINARY];
    let terminal = Terminal::of_program(&rig, "sh", &script, (80, 24));
    terminal.wait_for("sandbox:");
    terminal.send("my draft").send(key::ctrl('z')).wait_for("at-the-shell");
    assert_restored(&terminal);
    terminal.enter("").wait_for("❯ my draft");
    wait_until("keys are raw again", || !terminal.is_cooked());
    terminal.send(" goes on").wait_for("❯ my draft goes on");
}
