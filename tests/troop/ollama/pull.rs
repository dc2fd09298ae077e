//! `troop model pull` from Ollama's library.

use serde_json::json;

use super::mocks::{Ollama, lines};
use crate::kit::pty::{Terminal, key};
use crate::kit::server::{Gate, Part};
use crate::kit::{Response, assert_has};

/// A pull that gets this many tenths of the way, and then does `next`.
fn partly(tenths: u64, next: Part) -> Response {
    let layer = json!({"status": "pulling 29927e", "total": 2_000_000_000_u64, "completed": tenths * 200_000_000});
    let mut response = lines([json!({"status": "pulling manifest"}), layer]);
    response.parts.push(next);
    response
}

#[test]
fn a_pull_goes_on_for_as_long_as_it_advances() {
    let ollama = Ollama::start();
    let reset = || Part::Bytes(b"{\"error\":\"max retries exceeded: connection reset\"}\n".into());
    let tries =
        [partly(1, Part::HangUp), partly(3, reset()), partly(5, Part::HangUp), partly(7, reset())];
    ollama.stock().pulls.extend(tries);
    let run = ollama.rig().run(&["model", "pull", "demo:latest"]).ok();
    assert_has(&run.stderr, "demo: 70% of 2.0 GB");
    assert_has(&run.stderr, "troop --model demo`");
    assert_eq!(ollama.names(), ["demo"]);
}

#[test]
fn a_pull_that_gets_no_further_is_given_up() {
    let ollama = Ollama::start();
    ollama.stock().pulls.extend((0..9).map(|_| partly(0, Part::HangUp)));
    assert_has(&ollama.rig().run(&["model", "pull", "demo"]).exits(1).stderr, "again resumes");
    assert_eq!(ollama.bodies("/api/pull").len(), 3);
}

#[test]
fn each_refusal_has_its_next_step() {
    let ollama = Ollama::start();
    let rig = ollama.rig();
    for (error, advice) in [
        ("pull model manifest: file does not exist", "has no model demo"),
        ("pull model manifest: 412: The model requires a newer version of Ollama", "Update Ollama"),
        ("write /blobs/x-partial: no space left on device", "Free some space"),
        ("pull model manifest: dial tcp: no such host", "hf:ORG/REPO"),
    ] {
        ollama.stock().pulls.push_back(lines([json!({"error": error})]));
        assert_has(&rig.run(&["model", "pull", "demo"]).exits(1).stderr, advice);
    }
}

#[test]
fn a_terminal_shows_a_bar_and_ctrl_c_stops_it() {
    let ollama = Ollama::start();
    ollama.stock().pulls.push_back(partly(5, Part::Wait(Gate::default())));
    let rig = ollama.rig();
    let mut terminal = Terminal::open(&rig, &["model", "pull", "demo"]);
    assert_has(&terminal.wait_for("1.00 GB/2.00 GB"), "demo [====");
    terminal.send(key::ctrl('c')).wait_for("again resumes");
    assert_eq!(terminal.wait_for_exit(), 130);
}
