//! troop's side of the helper: asks it for shells, and keeps some waiting for a script.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Stdio;

use async_trait::async_trait;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::net::{Shutdown, shutdown};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use super::helper::PROBE;
use super::keeper::{KILLED, Report};
use super::{HELPER_FLAG, parcel};
use crate::platform::process::{self, Output, Process, Tree};
use crate::platform::sandbox::plan::Plan;
use crate::protocol::SandboxRoute;

/// Starting bash takes longer than a quick step, so fewer would not keep up.
const SPARES: usize = 3;

fn helper_command() -> Command {
    // Unlike the program's path, this still works after an upgrade has replaced the file.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("sandbox").arg(HELPER_FLAG).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Tries the whole route once, in a process that ends at once.
pub async fn namespaces_work() -> bool {
    let mut probe = helper_command();
    let Ok(mut probe) = probe.arg(PROBE).stdin(Stdio::null()).stdout(Stdio::piped()).spawn() else {
        return false;
    };
    // It answers before it exits, because taking namespaces down is slow.
    let Some(mut answer) = probe.stdout.take() else { return false };
    answer.read_u8().await.is_ok()
}

pub struct Helper {
    pub route: SandboxRoute,
    process: Child,
    control: OwnedFd,
    /// The plan of the latest command, which the spares were started with.
    plan: Vec<u8>,
    spares: VecDeque<Shell>,
    commands: usize,
}

impl Helper {
    pub fn start(plan: &Plan, session: &Path) -> io::Result<Self> {
        let (control, theirs) = parcel::ends()?;
        let mut command = helper_command();
        command.arg(serde_json::to_string(&plan.route)?).arg(session).stdin(theirs);
        for name in &plan.unset {
            command.env_remove(name);
        }
        let process = command.spawn()?;
        let spares = VecDeque::new();
        Ok(Self { route: plan.route, process, control, plan: Vec::new(), spares, commands: 0 })
    }

    pub fn is_running(&self) -> bool {
        !has_news(&self.control, 0)
    }

    pub fn take_shell(&mut self, plan: &Plan) -> io::Result<Shell> {
        let plan = serde_json::to_vec(plan)?;
        // A spare with news is dead: an earlier command may have killed every bash in sight.
        self.spares.retain(|spare| plan == self.plan && !has_news(&spare.channel, 0));
        self.plan = plan;
        self.commands += 1;
        self.spares.pop_front().map_or_else(|| self.request(), Ok)
    }

    /// A session of one command pays for no spare.
    pub fn restock(&mut self) {
        while self.commands > 1
            && self.spares.len() < SPARES
            && let Ok(shell) = self.request()
        {
            self.spares.push_back(shell);
        }
    }

    fn request(&self) -> io::Result<Shell> {
        let (channel, their_channel) = UnixStream::pair()?;
        let their_channel = their_channel.into_std()?;
        let (their_script, script) = io::pipe()?;
        let (output, their_output) = process::output_pipe()?;
        // A message holds about 200 KiB, which a thousand `.env` files would fill.
        let plan = File::from(memfd_create(c"plan", MemfdFlags::CLOEXEC)?);
        plan.write_all_at(&self.plan, 0)?;
        let files =
            [plan.as_fd(), their_channel.as_fd(), their_script.as_fd(), their_output.as_fd()];
        parcel::send(&self.control, &files)
            .map_err(|error| io::Error::other(format!("the sandbox could not start: {error}")))?;
        Ok(Shell { channel, script: pipe::Sender::from_owned_fd(script.into())?, output })
    }

    /// Ends it before it can remove the session's folder. Its commands end as their channels close.
    pub fn dismiss(mut self) {
        let _ = self.process.start_kill();
    }

    pub fn stop(self) {
        const PATIENCE_SECONDS: i64 = 2;
        let _ = shutdown(&self.control, Shutdown::Write);
        has_news(&self.control, PATIENCE_SECONDS);
    }
}

/// Whether the other end has written, or closed, within this many seconds.
fn has_news(socket: &impl AsFd, seconds: i64) -> bool {
    let timeout = Timespec { tv_sec: seconds, tv_nsec: 0 };
    poll(&mut [PollFd::new(socket, PollFlags::IN)], Some(&timeout)).is_ok_and(|ready| ready > 0)
}

/// A confined shell that waits for its script.
pub struct Shell {
    channel: UnixStream,
    script: pipe::Sender,
    output: Output,
}

impl Shell {
    pub fn channel(&self) -> io::Result<OwnedFd> {
        self.channel.as_fd().try_clone_to_owned()
    }

    pub async fn run(mut self, script: &str) -> io::Result<(Process, Output)> {
        let process = Process::new(Kept { channel: self.channel, received: Vec::new() });
        // A new pipe has room, and waiting for the runtime to learn so would cost a turn of it.
        let sent = rustix::io::write(&self.script, script.as_bytes()).unwrap_or(0);
        // If the shell could not start, its output says why.
        let _ = self.script.write_all(&script.as_bytes()[sent..]).await;
        Ok((process, self.output))
    }
}

/// A tree that a keeper holds. The keeper sends one `Report`, and hangs up when the tree is gone.
struct Kept {
    channel: UnixStream,
    received: Vec<u8>,
}

#[async_trait]
impl Tree for Kept {
    async fn wait(&mut self) -> io::Result<i32> {
        loop {
            if let Some(report) = Report::read(&self.received) {
                return Ok(report.status.into());
            }
            if self.channel.read_buf(&mut self.received).await.unwrap_or(0) == 0 {
                return Ok(KILLED.into());
            }
        }
    }

    fn is_alive(&self) -> bool {
        Report::read(&self.received)
            .is_none_or(|report| report.has_background && !has_news(&self.channel, 0))
    }

    fn kill(&mut self) {
        let _ = shutdown(&self.channel, Shutdown::Write);
    }
}
