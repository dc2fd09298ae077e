//! The shell, its jobs and rules, and the tools built on it.

mod approvals;
mod git;
mod jobs;
mod output;
mod processes;
mod validation;

use std::process::Child;
use std::sync::mpsc::{Receiver, channel};

use serde_json::json;

use crate::kit::{PATIENCE, Rig, Run, Say, wait_until};

/// Runs one command with every approval given, so that any kernel gives the same result.
fn shell(rig: &Rig, command: &str) -> Run {
    rig.tool("shell", &json!({"command": command}), &["--yes"])
}

/// Has the model make these calls, and gives their results.
fn results(rig: &Rig, flags: &[&str], calls: impl IntoIterator<Item = Say>) -> Vec<String> {
    rig.model.say(calls.into_iter().chain([Say::text("Done.")]));
    rig.run(&[&["-p", "go", "--yes"], flags].concat()).ok();
    rig.model.tool_results()
}

/// A troop that has made some calls and now waits for the model, so its session is still open.
struct Paused(Child);

impl Paused {
    fn after<const N: usize>(rig: &Rig, calls: [Say; N]) -> Self {
        rig.model.say(calls.into_iter().chain([Say::nothing().and_stall()]));
        let paused = Self(rig.spawn(&["-p", "go", "--yes"]));
        wait_until("every call has a result", || rig.model.chats().len() > N);
        paused
    }
}

impl Drop for Paused {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Tells when every process of a command has ended, whatever ids they have in the sandbox.
/// The command starts with [`HOLD`], and so all of them hold a named pipe open.
struct Lifeline(Receiver<()>);

const HOLD: &str = "exec 9>lifeline;";

impl Lifeline {
    fn new(rig: &Rig) -> Self {
        Run::of(rig.program("mkfifo", &["lifeline"]).spawn().unwrap()).ok();
        let (path, (ended, end)) = (rig.workspace.join("lifeline"), channel());
        std::thread::spawn(move || std::fs::read(path).map(|_| ended.send(())));
        Self(end)
    }

    #[track_caller]
    fn assert_ends(&self) {
        self.0.recv_timeout(PATIENCE).expect("a process of the command is still running");
    }
}
