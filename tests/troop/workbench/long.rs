//! A session of more steps than the panes hold.

use serde_json::json;

use super::{open, turn};
use crate::kit::pty::{Terminal, key};
use crate::kit::{Rig, Say};

const CTRL_HOME: &str = "\x1b[1;5H";

#[test]
fn its_start_comes_back_from_the_history() {
    let rig = Rig::capped();
    rig.configure("max_steps = 1000\ncontext = 200000\n");
    rig.write("log", (1..=400).map(|n| format!("line {n}\n")).collect::<String>());
    let read = |n: usize| {
        let arguments = json!({"path": "log", "offset": n, "limit": 1});
        Say::text(&format!("Step {n}.")).and_call("read", arguments)
    };
    rig.model.say((1..=360).map(read).chain([Say::text("All read.")]));
    let reaches_the_start = |terminal: &Terminal| {
        terminal.send(CTRL_HOME).wait_for("Step 1.");
        terminal.send(key::ctrl('t')).wait_for("Enter open");
        terminal.send("g").wait_for("Slowest step");
    };

    let mut terminal = open(&rig, &[]);
    turn(&terminal, "read it all", "All read.");
    reaches_the_start(&terminal);
    terminal.enter("/quit");
    terminal.wait_for_exit();

    rig.configure("[workbench]\ntheme = 'dawn'\n");
    let terminal = open(&rig, &["--continue"]);
    terminal.wait_for("there is no theme dawn");
    terminal.wait_for("360 calls");
    terminal.enter("/search Step 2.").wait_for("1 of 1");
}
