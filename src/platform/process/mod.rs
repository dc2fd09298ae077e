//! A running command and every process that it starts.

#[cfg(unix)]
mod group;
#[cfg(windows)]
mod job;

use std::io;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tokio::io::AsyncRead;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};

#[cfg(unix)]
use self::group as system;
#[cfg(target_os = "linux")]
pub(super) use self::group::{exit_status, output_pipe};
#[cfg(unix)]
pub(super) use self::group::{shell, start};
#[cfg(windows)]
use self::job as system;
#[cfg(windows)]
pub(super) use self::job::{shell, start};
pub use self::system::locate;
use super::lock;

/// Scripts are PowerShell, not bash.
pub const POWERSHELL: bool = cfg!(windows);

/// A command's stdout and stderr, merged in the order they were written.
pub type Output = Box<dyn AsyncRead + Send + Unpin>;

/// Acts on a tree while something else has its [`Process`].
pub type Remote = Box<dyn Signals>;

pub trait Signals: Send + Sync {
    /// Stops it where it is, or with `false` lets it go on.
    fn pause(&self, stops: bool);
    fn kill(&self);
}

pub struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

impl Pipes {
    fn of(
        stdin: Option<ChildStdin>,
        stdout: Option<ChildStdout>,
        stderr: Option<ChildStderr>,
    ) -> io::Result<Self> {
        let pipes = || Some(Self { stdin: stdin?, stdout: stdout?, stderr: stderr? });
        pipes().ok_or_else(|| io::Error::other("the process has no pipes"))
    }
}

/// Starts a program to talk to, outside the sandbox. It does not outlive troop, however that ends.
pub fn serve(mut command: Command) -> io::Result<(Process, Pipes)> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    system::serve(command)
}

/// One system's way to hold processes together. The methods are those of [`Process`].
#[async_trait]
pub(super) trait Tree: Send + Sync {
    async fn wait(&mut self) -> io::Result<i32>;
    fn is_alive(&self) -> bool;
    fn terminate(&mut self) {}
    fn remote(&self) -> Option<Remote> {
        None
    }
    fn kill(&mut self);
}

/// Dropping it ends the whole tree.
pub struct Process {
    tree: Box<dyn Tree>,
    /// Given up once the tree is known to have ended.
    ticket: Mutex<Option<Arc<dyn Send + Sync>>>,
}

impl Process {
    pub(super) fn new(tree: impl Tree + 'static) -> Self {
        Self { tree: Box::new(tree), ticket: Mutex::new(Some(Arc::new(()))) }
    }

    /// Holds this for as long as the tree runs, so that its giver can count the trees that do.
    pub(super) fn holding(self, ticket: Arc<dyn Send + Sync>) -> Self {
        *lock(&self.ticket) = Some(ticket);
        self
    }

    /// Waits for the foreground shell only; what it left in the background goes on.
    /// Gives the exit status, or 128 plus the signal. Safe to cancel and to call again.
    pub async fn wait(&mut self) -> io::Result<i32> {
        let status = self.tree.wait().await?;
        // Notes the end at once, if nothing was left behind.
        self.is_alive();
        Ok(status)
    }

    /// Whether any process of the tree still runs.
    pub fn is_alive(&self) -> bool {
        let mut ticket = lock(&self.ticket);
        ticket.take_if(|_| !self.tree.is_alive());
        ticket.is_some()
    }

    /// Asks the whole tree to end, where the system has a way to ask.
    pub fn terminate(&mut self) {
        if self.is_alive() {
            self.tree.terminate();
        }
    }

    /// `None` where the system has no signals.
    pub fn remote(&self) -> Option<Remote> {
        self.tree.remote()
    }

    /// Ends the whole tree at once.
    pub fn kill(&mut self) {
        if lock(&self.ticket).take().is_some() {
            self.tree.kill();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
