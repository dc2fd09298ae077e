//! Enforcement outside Linux: Seatbelt on macOS, and none elsewhere.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::sync::OnceLock;

use tokio::sync::OnceCell;

use super::plan::Plan;
use super::seatbelt;
use super::sentry::Guarded;
use crate::platform::process::{self, Output, Process, Remote};
use crate::protocol::SandboxRoute;

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

pub struct Enforcer {
    route: OnceCell<SandboxRoute>,
}

impl Enforcer {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self { route: OnceCell::new() })
    }

    pub async fn route(&self) -> SandboxRoute {
        // A profile that this release of macOS refuses fails here, as does a sandbox around troop.
        let probe = async || {
            let mut plan = Plan::closed(SandboxRoute::Seatbelt, Path::new("/"));
            plan.net = true;
            let mut trial = command(&plan, "exit 0");
            trial.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            let works =
                cfg!(target_os = "macos") && trial.status().await.is_ok_and(|it| it.success());
            if works { SandboxRoute::Seatbelt } else { SandboxRoute::Unenforced }
        };
        *self.route.get_or_init(probe).await
    }

    pub fn gaps(&self, route: SandboxRoute) -> Vec<&'static str> {
        match route {
            SandboxRoute::Seatbelt => vec![
                "There is no private loopback: a command needs the net grant to start a server.",
                "A process that starts a session of its own outlives its command.",
                "Apple's mktemp ignores $TMPDIR, and fails unless it is given a path there.",
            ],
            _ => vec!["This system gives troop no sandbox, so commands ask before they run."],
        }
    }

    pub fn is_tight(&self, _: SandboxRoute) -> bool {
        true
    }

    pub async fn spawn(
        &self,
        _: &Path,
        plan: Plan,
        script: &str,
        line: &OnceLock<Line>,
    ) -> io::Result<(Process, Output)> {
        let (process, output) = process::start(command(&plan, script))?;
        if let Some(remote) = process.remote().filter(|_| plan.route == SandboxRoute::Seatbelt) {
            let _ = line.set(Line(remote));
        }
        Ok((process, output))
    }

    /// Each `Process` ends its own tree, and nothing else runs.
    pub fn stop(&self) {}

    pub fn rest(&self) {}
}

/// No folder is watched, so each is asked for its time.
pub enum Changes {}

impl Changes {
    pub fn new() -> Option<Self> {
        None
    }

    pub fn watch(&mut self, _: &Path) -> Option<i32> {
        match *self {}
    }

    pub fn take(&mut self) -> Option<Vec<i32>> {
        match *self {}
    }

    pub fn watch_content(&mut self, _: &Path) {}

    pub fn sift(&mut self, _: &dyn Fn(&OsStr) -> bool) -> bool {
        match *self {}
    }

    pub fn alarm(&self) -> Option<Alarm> {
        None
    }
}

pub enum Alarm {}

impl Alarm {
    pub async fn rings(&self) -> bool {
        match *self {}
    }
}

/// A command's rules cannot be changed once it runs.
pub struct Line(Remote);

impl Line {
    pub fn guard(&self, _: &[(PathBuf, Guarded)]) -> bool {
        false
    }

    pub fn end(&self) {
        self.0.kill();
    }
}

fn command(plan: &Plan, script: &str) -> tokio::process::Command {
    let mut words = Vec::<std::ffi::OsString>::new();
    if plan.route == SandboxRoute::Seatbelt {
        words.push(SANDBOX_EXEC.into());
        words.extend(seatbelt::arguments(plan));
    }
    words.extend(process::shell(script));
    plan.command(&words).into()
}

/// Only Linux has a helper.
pub fn run_as_helper() -> Option<ExitCode> {
    None
}
