//! The keeper of one command at a time. Orphans become its children, so nothing that the command
//! starts can slip away, not even by starting a session.

use std::ffi::OsString;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, thread};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, geteuid, getpid, kill_process,
    kill_process_group, set_child_subreaper, setsid, wait, waitid,
};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs};

use super::deputy::Deputy;
use super::namespaces::Stage;
use super::requests::{Request, Requests};
use super::sockets::Sockets;
use super::veil::Veil;
use super::{landlock, line, parcel, seccomp, stat_field};
use crate::platform::process;
use crate::platform::sandbox::plan::Plan;
use crate::protocol::SandboxRoute;

pub const KILLED: u8 = 128 + 9;
const CANNOT_RUN: u8 = 126;

/// The script arrives on stdin, so that the shell can start before the script is known.
const BASH_START: &str =
    r#"read -rN 2000000000 _s; exec </dev/null; SECONDS=0; eval "unset -v _s; $_s""#;
const SH_START: &str = r#"_s=$(cat); exec </dev/null; eval "unset -v _s; $_s""#;

/// What all commands with one plan have in common.
pub struct Setup {
    plan: Plan,
    veil: Veil,
    /// Those of the deputy, and so of the command too.
    outer_rules: Option<OwnedFd>,
    rules: Option<OwnedFd>,
    shell: Vec<OsString>,
    /// The process that forks the keepers.
    helper: i32,
}

impl Setup {
    pub fn new(mut plan: Plan, [outer_rules, rules]: [Option<OwnedFd>; 2]) -> Self {
        let bash = process::shell(BASH_START);
        // Without this variable, bash searches the user database at every start.
        if std::env::var_os("SHELL").is_none() {
            plan.set("SHELL", bash[0].as_ref());
        }
        let has_bash = bash[0].as_encoded_bytes().ends_with(b"bash");
        let shell = if has_bash { bash } else { process::shell(SH_START) };
        Self {
            veil: Veil::of(&plan),
            plan,
            outer_rules,
            rules,
            shell,
            helper: getpid().as_raw_pid(),
        }
    }
}

/// How the foreground shell ended.
pub struct Report {
    pub status: u8,
    pub has_background: bool,
}

impl Report {
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let &[status, has_background] = bytes else { return None };
        Some(Self { status, has_background: has_background != 0 })
    }

    fn send(&self, mut channel: &UnixStream) {
        let _ = channel.write_all(&[self.status, self.has_background.into()]);
    }
}

pub fn refuse(channel: &UnixStream, output: &OwnedFd, error: &anyhow::Error) {
    let text = format!("troop: the sandbox could not start the command: {error:#}\n");
    let _ = rustix::io::write(output, text.as_bytes());
    Report { status: CANNOT_RUN, has_background: false }.send(channel);
}

/// `command` is its channel, script and output. Later ones come through `door`, which saves a fork.
pub fn run(setup: &Setup, stage: Option<&Stage>, door: &OwnedFd, mut command: [OwnedFd; 3]) -> ! {
    // SAFETY: this restores the default, which installs no handler.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    let _ = setsid();
    let _ = set_child_subreaper(Some(getpid()));
    loop {
        keep(setup, stage, command);
        let knocked = rustix::io::write(door, &[0]).ok();
        command = knocked.and_then(|_| parcel::receive(door)).unwrap_or_else(|| exit());
    }
}

/// Returns if nothing of the command is left in this process, and exits otherwise.
fn keep(setup: &Setup, stage: Option<&Stage>, [channel, script, output]: [OwnedFd; 3]) {
    let channel = UnixStream::from(channel);
    let sockets = stage.map(|stage| Sockets::new(stage, &setup.plan));
    let deputy = Deputy {
        plan: &setup.plan,
        veil: &setup.veil,
        objects: Default::default(),
        helper: setup.helper,
    };
    let (started, has_asked) = (OnceLock::new(), AtomicBool::new(false));
    thread::scope(|scope| {
        let server = thread::Builder::new().spawn_scoped(scope, || {
            let outcome = start(setup, stage, script, &output).unwrap_or_else(|error| {
                refuse(&channel, &output, &error);
                exit()
            });
            drop(output);
            let Some(requests) = &started.get_or_init(|| outcome).1 else { return };
            serve(requests, &has_asked, &|request| match &sockets {
                Some(sockets) => sockets.serve(request, scope),
                None => deputy.serve(request, scope),
            });
        });
        let (shell, _) = *server.map_or_else(|_| exit(), |_| started.wait());
        let channel = &channel;
        let attendant = thread::Builder::new().spawn_scoped(scope, move || {
            line::obey(channel, &setup.plan, &setup.veil);
            let _ = kill_process_group(shell, Signal::KILL);
            end_children();
        });
        if attendant.is_err() {
            end_children();
        }
        while let Ok(Some((child, status))) = retry_on_intr(|| wait(WaitOptions::empty())) {
            if child == shell {
                while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
                let status = process::exit_status(ExitStatus::from_raw(status.as_raw()));
                let status = status.try_into().unwrap_or(KILLED);
                let has_background = has_children();
                // Once troop has the report, it may end this process.
                if !has_background {
                    deputy.objects.remove();
                }
                Report { status, has_background }.send(channel);
                stage.inspect(|stage| stage.forget_lookups());
            }
        }
        deputy.objects.remove();
        sockets.as_ref().inspect(|sockets| sockets.finish(channel));
        // A thread that answers for it may wait for ever.
        if has_asked.load(SeqCst) || channel.shutdown(Shutdown::Both).is_err() {
            exit();
        }
    });
}

fn exit() -> ! {
    // SAFETY: ends the process without running the exit handlers that it inherited.
    unsafe { libc::_exit(0) }
}

/// Rights belong to a thread, so one gives them up and starts the shell, and the keeper keeps its own.
/// With Landlock the calling thread becomes the deputy: under the plan's rules, but one level further
/// out, so that it can look into the command and the command cannot look into it.
fn start(
    setup: &Setup,
    stage: Option<&Stage>,
    script: OwnedFd,
    output: &OwnedFd,
) -> anyhow::Result<(Pid, Option<Requests>)> {
    if setup.plan.route == SandboxRoute::Landlock {
        give_up_rights(&setup.outer_rules)?;
    }
    on_own_thread(|| {
        let requests = confine(setup, stage)?;
        let mut command = setup.plan.command(&setup.shell);
        command.stdin(script).stdout(output.try_clone()?).stderr(output.try_clone()?);
        // The shell's name in its messages. As its first word, that would have it search the path.
        let name = std::path::Path::new(&setup.shell[0]).file_name().unwrap_or_default();
        Ok((Pid::from_child(&command.arg(name).process_group(0).spawn()?), requests))
    })
    .map_err(Into::into)
}

/// Fails if a command could not be confined and served.
pub fn try_out(setup: &Setup, stage: &Stage) -> io::Result<()> {
    on_own_thread(|| confine(setup, Some(stage)))?;
    super::sockets::borrow(getpid(), 0).map(drop)
}

pub fn on_own_thread<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, work)?;
        thread.join().unwrap_or_else(|_| Err(io::Error::other("a thread failed")))
    })
}

/// Takes every right that the plan does not give from the calling thread.
fn confine(setup: &Setup, stage: Option<&Stage>) -> io::Result<Option<Requests>> {
    if setup.plan.route == SandboxRoute::Unenforced {
        return Ok(None);
    }
    if let Some(stage) = stage.filter(|_| !setup.plan.net) {
        stage.join_private_network()?;
    }
    give_up_rights(&setup.rules)?;
    seccomp::enforce(&setup.plan, &setup.veil)
}

fn give_up_rights(rules: &Option<OwnedFd>) -> io::Result<()> {
    // Root keeps only what it needs to work in a workspace that another user owns.
    let for_files = CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER | CapabilitySet::CHOWN;
    let mut sets = capabilities(None)?;
    sets.permitted &= if geteuid().is_root() { for_files } else { CapabilitySet::empty() };
    (sets.effective, sets.inheritable) = (sets.permitted, CapabilitySet::empty());
    set_capabilities(None, sets)?;
    set_no_new_privs(true)?;
    rules.iter().try_for_each(landlock::enforce)
}

/// Has the command's paused calls answered until it has no process left.
fn serve<'a>(requests: &'a Requests, has_asked: &AtomicBool, answer: &dyn Fn(Request<'a>)) {
    let mut watched = [PollFd::new(&requests.0, PollFlags::IN)];
    while retry_on_intr(|| poll(&mut watched, None)).is_ok()
        && !watched[0].revents().contains(PollFlags::HUP)
    {
        if watched[0].revents().contains(PollFlags::IN) {
            has_asked.store(true, SeqCst);
            requests.take().into_iter().for_each(answer);
        }
    }
}

fn has_children() -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(waitid(WaitId::All, options), Err(Errno::CHILD))
}

/// Kills children until none is left. Their own children take their place, one level at a time.
pub fn end_children() {
    let own_id = getpid().as_raw_nonzero().to_string();
    let child = |entry: fs::DirEntry| {
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let status = fs::read(entry.path().join("stat")).ok()?;
        (stat_field(&status, 1)? == own_id).then_some(id)
    };
    let mut pause = Duration::from_micros(500);
    while has_children() {
        for id in fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child) {
            let _ = kill_process(id, Signal::KILL);
        }
        thread::sleep(pause);
        // One that cannot be killed, such as a program under sudo, must not keep a core busy.
        pause = (pause + pause / 4).min(Duration::from_secs(1));
    }
}
