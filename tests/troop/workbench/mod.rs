//! Journeys through the workbench on a pseudo-terminal.

mod composing;
mod conversation;
#[cfg(unix)]
mod leaving;
#[cfg(unix)]
mod limits;
mod long;
mod looks;
mod memory;
mod providers;
mod safety;
mod sessions;

use crate::kit::Rig;
use crate::kit::pty::Terminal;

/// What the status line offers between turns.
const IDLE: &str = "/ commands";

/// The workbench, once it has found its model.
fn open(rig: &Rig, args: &[&str]) -> Terminal {
    let terminal = Terminal::open(rig, args);
    terminal.wait_until("it has a model", |text| {
        text.contains("sandbox:") && !text.contains("no model")
    });
    terminal
}

/// Sends a prompt, and waits until `answer` shows and the turn has ended.
#[track_caller]
fn turn(terminal: &Terminal, prompt: &str, answer: &str) -> String {
    terminal.enter(prompt).wait_until(answer, |text| text.contains(answer) && text.contains(IDLE))
}

fn last_prompt(rig: &Rig) -> String {
    rig.model.last_messages().into_iter().rfind(|(role, _)| role == "user").unwrap().1
}
