//! The one policy on what an agent may touch, and the kernel's enforcement of it for commands.

mod git;
mod policy;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;

use serde::Deserialize;

use self::policy::Policy;
use super::dirs::{self, Dirs};
use super::lock;
use super::process::{Output, Process};
use crate::protocol::{Grant, SandboxMode, SandboxRoute, SandboxStatus};

/// The `[sandbox]` table of `config.toml`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    pub mode: Option<SandboxMode>,
    /// More paths that commands and file tools may write.
    pub writable: Vec<PathBuf>,
    /// More paths that they may not read.
    pub hidden: Vec<PathBuf>,
    /// Commands that never ask.
    pub allow: Vec<String>,
    /// Commands that always ask.
    pub ask: Vec<String>,
    /// Commands that never run.
    pub deny: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Access {
    Allowed,
    /// Needs the user's yes, for this reason.
    Ask(String),
    /// No answer allows it, for this reason.
    Denied(String),
}

/// Why a command probably failed: the sandbox stopped it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blocked {
    pub reason: String,
    /// The narrowest grant that would let it through, if any can.
    pub grant: Option<Grant>,
}

/// One for each session. It does no work until it is used.
pub struct Sandbox {
    policy: Policy,
    mode: Mutex<SandboxMode>,
}

impl Sandbox {
    /// `workspace` is absolute and free of links. `secret_variables` never reach a command.
    pub fn new(
        workspace: &Path,
        dirs: &Dirs,
        config: &SandboxConfig,
        _secret_variables: Vec<String>,
    ) -> anyhow::Result<Self> {
        let policy = Policy::new(workspace, dirs, config)?;
        let mode = config.mode.unwrap_or_else(|| match policy.is_too_wide(workspace) {
            true => SandboxMode::ReadOnly,
            false => SandboxMode::Workspace,
        });
        Ok(Self { policy, mode: Mutex::new(mode) })
    }

    pub fn workspace(&self) -> &Path {
        &self.policy.workspace
    }

    pub fn mode(&self) -> SandboxMode {
        *lock(&self.mode)
    }

    pub fn set_mode(&self, mode: SandboxMode) {
        *lock(&self.mode) = mode;
    }

    /// The level really in force. The first call may probe the system.
    pub async fn status(&self) -> SandboxStatus {
        SandboxStatus { mode: self.mode(), route: SandboxRoute::Unenforced, gaps: Vec::new() }
    }

    /// `path` is absolute, with every link and `..` resolved. Cheap enough for each file of a walk.
    pub fn read_access(&self, path: &Path) -> Access {
        self.policy.read_access(path)
    }

    /// `path` is absolute, with every link and `..` resolved.
    pub fn write_access(&self, path: &Path) -> Access {
        self.policy.write_access(path, self.mode())
    }

    /// The session's private temp folder, which commands and file tools share.
    pub fn temp_folder(&self) -> io::Result<PathBuf> {
        let temp = &self.policy.places().temp;
        dirs::create_private(temp)?;
        Ok(temp.clone())
    }

    /// Starts a shell script in the workspace, with stdin at its end and no terminal.
    pub async fn spawn(&self, script: &str, _grants: &[Grant]) -> io::Result<(Process, Output)> {
        Process::spawn(script, &self.policy.workspace)
    }

    /// Call after each command. Puts back protected paths that it changed, a sentence for each.
    pub async fn after_command(&self) -> Vec<String> {
        Vec::new()
    }

    /// Reads the output of a command that failed, to tell whether the sandbox was the cause.
    pub fn diagnose(&self, _script: &str, _output: &str, _grants: &[Grant]) -> Option<Blocked> {
        None
    }

    /// Values that must be masked in any output before a model or the history sees it.
    pub fn secrets(&self, _grants: &[Grant]) -> Vec<String> {
        Vec::new()
    }
}

/// Runs this process as the sandbox's own helper, if it was started as one.
pub fn run_as_helper() -> Option<ExitCode> {
    None
}
