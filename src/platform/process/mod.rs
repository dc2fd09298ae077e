//! A running command and every process that it starts.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Stdio;

use tokio::io::AsyncRead;

/// Scripts are PowerShell, not bash.
pub const POWERSHELL: bool = cfg!(windows);

/// A command's stdout and stderr, merged in the order they were written.
pub type Output = Box<dyn AsyncRead + Send + Unpin>;

/// Dropping it ends the whole tree.
pub struct Process {
    child: tokio::process::Child,
    group: Option<rustix::process::Pid>,
}

impl Process {
    pub fn spawn(script: &str, folder: &Path) -> io::Result<(Self, Output)> {
        let (reader, writer) = io::pipe()?;
        let child = tokio::process::Command::new("bash")
            .args(["-c", script])
            .current_dir(folder)
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .process_group(0)
            .spawn()?;
        let group = child.id().and_then(|id| rustix::process::Pid::from_raw(id.cast_signed()));
        let output = tokio::net::unix::pipe::Receiver::from_owned_fd(OwnedFd::from(reader))?;
        Ok((Self { child, group }, Box::new(output)))
    }

    /// Waits for the foreground shell only; what it left in the background goes on.
    /// Gives the exit status, or 128 plus the signal. Safe to cancel and to call again.
    pub async fn wait(&mut self) -> io::Result<i32> {
        use std::os::unix::process::ExitStatusExt;
        let status = self.child.wait().await?;
        Ok(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
    }

    /// Whether any process of the tree still runs.
    pub fn is_alive(&self) -> bool {
        self.group.is_some_and(|group| rustix::process::test_kill_process_group(group).is_ok())
    }

    /// Ends the whole tree at once.
    pub fn kill(&mut self) {
        if let Some(group) = self.group.take() {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
