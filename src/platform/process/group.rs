//! A tree held as a process group: all that macOS offers. A process that starts a session of its
//! own leaves it.

use std::ffi::OsString;
use std::io::{self, PipeWriter};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use async_trait::async_trait;
use rustix::process::{Pid, Signal, kill_process_group, setsid, test_kill_process_group};
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, Command};

use super::{Output, Pipes, Process, Remote, Signals, Tree};
use crate::platform::machine::{find_program, program_in};

struct Group {
    shell: Child,
    id: Pid,
    /// Kills the group if its stdin closes, which only troop's death does.
    _watchdog: Child,
}

/// The words that run a script: with bash, or with `sh` on a system that has no bash.
pub fn shell(script: &str) -> Vec<OsString> {
    let bash = find_program("bash").or_else(|| program_in(Path::new("/bin"), "bash"));
    let program = bash.unwrap_or_else(|| "/bin/sh".into());
    vec![program.into(), "-c".into(), script.into()]
}

pub fn output_pipe() -> io::Result<(Output, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    Ok((Box::new(Receiver::from_owned_fd(reader.into())?), writer))
}

pub fn exit_status(status: ExitStatus) -> i32 {
    status.code().unwrap_or(128 + status.signal().unwrap_or(0))
}

pub fn start(mut command: Command) -> io::Result<(Process, Output)> {
    let (output, writer) = output_pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    Ok((Process::new(spawn(command, "")?), output))
}

/// A server is asked to end before it is killed, so that it can end a browser or a container.
pub fn serve(command: Command) -> io::Result<(Process, Pipes)> {
    let mut group = spawn(command, "kill -15 -$0; sleep 0.3;")?;
    let Child { stdin, stdout, stderr, .. } = &mut group.shell;
    let pipes = Pipes::of(stdin.take(), stdout.take(), stderr.take())?;
    Ok((Process::new(group), pipes))
}

/// The file to run for a program's name. A relative path counts from `folder`.
pub fn locate(program: &str, folder: &Path) -> PathBuf {
    if program.contains('/') { folder.join(program) } else { program.into() }
}

/// `warning` is a script that the watchdog runs before it kills the group `$0`.
fn spawn(mut command: Command, warning: &str) -> io::Result<Group> {
    command.kill_on_drop(true);
    // SAFETY: between fork and exec this makes one system call and allocates nothing.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
    let shell = command.spawn()?;
    let id = shell.id().and_then(|id| Pid::from_raw(id.cast_signed()));
    let id = id.ok_or_else(|| io::Error::other("the shell has no process id"))?;
    let watchdog = Command::new("/bin/sh")
        .args(["-c", &format!("read _; {warning} kill -9 -$0"), &id.as_raw_nonzero().to_string()])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .kill_on_drop(true)
        .spawn()?;
    Ok(Group { shell, id, _watchdog: watchdog })
}

#[async_trait]
impl Tree for Group {
    async fn wait(&mut self) -> io::Result<i32> {
        self.shell.wait().await.map(exit_status)
    }

    fn is_alive(&self) -> bool {
        test_kill_process_group(self.id).is_ok()
    }

    fn terminate(&mut self) {
        let _ = kill_process_group(self.id, Signal::TERM);
    }

    fn remote(&self) -> Option<Remote> {
        Some(Box::new(self.id))
    }

    fn kill(&mut self) {
        self.id.kill();
    }
}

impl Signals for Pid {
    fn pause(&self, stops: bool) {
        let _ = kill_process_group(*self, if stops { Signal::STOP } else { Signal::CONT });
    }

    fn kill(&self) {
        let _ = kill_process_group(*self, Signal::KILL);
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    #[tokio::test]
    async fn a_group_outlives_its_shell_until_it_is_killed() {
        let words = shell("sleep 600 & cat; echo started >&2; exit 7");
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        let (mut process, mut output) = start(command).unwrap();
        assert_eq!(process.wait().await.unwrap(), 7);
        assert!(process.is_alive());

        drop(process);
        let mut text = String::new();
        output.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "started\n");
    }
}
