//! The helper process. It has one thread, which makes forking safe.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};
use rustix::process::{
    DumpableBehavior, getpid, set_child_subreaper, set_dumpable_behavior, setsid,
};

use super::keeper::{self, Setup};
use super::namespaces::{self, Stage};
use super::{checked, landlock, parcel, view};
use crate::platform::sandbox::plan::Plan;
use crate::protocol::SandboxRoute;

pub const PROBE: &str = "probe";

pub fn run(mut arguments: impl Iterator<Item = OsString>) -> ExitCode {
    // Leaves the terminal, and whatever files troop's own parent left open.
    let _ = setsid();
    // SAFETY: nothing in this new process owns a descriptor above 2 yet.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
    // SAFETY: ignoring a signal installs no handler. Before `main`, nothing else has done this.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    // With more arenas malloc opens files, at a time when nobody can answer for a paused `open`.
    #[cfg(target_env = "gnu")]
    // SAFETY: this only sets a number in the allocator.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
    let _ = rustix::thread::set_name(c"sandbox");
    let task = arguments.next().unwrap_or_default();
    let outcome = match (serde_json::from_slice(task.as_encoded_bytes()), arguments.next()) {
        (Ok(route), Some(session)) => serve(route, session.as_ref()),
        _ => probe(),
    };
    outcome.map_or_else(
        |error| {
            let _ = writeln!(io::stderr(), "{error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn probe() -> anyhow::Result<()> {
    let mut stage = namespaces::enter(|| ())?;
    let plan = Plan::closed(SandboxRoute::Namespaces, Path::new("/"));
    view::show(&mut stage, &plan)?;
    keeper::try_out(&Setup::new(plan, [None, None]), &stage)?;
    Ok(writeln!(io::stdout())?)
}

fn serve(route: SandboxRoute, session: &Path) -> anyhow::Result<()> {
    let clean_up = || drop(std::fs::remove_dir_all(session));
    // A failure here is reported to each command, whose output is the only way to the user.
    let mut stage = (route == SandboxRoute::Namespaces).then(|| namespaces::enter(clean_up));
    let control = io::stdin().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(io::stderr())?;
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    set_child_subreaper(Some(getpid()))?;
    if route == SandboxRoute::Landlock {
        landlock::keep_signals_inside()?;
    }
    // SAFETY: ignoring a signal installs no handler. It has the kernel reap the keepers.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };

    let mut current: Option<(String, Setup)> = None;
    // One to each keeper of the current plan.
    let mut doors = Vec::new();
    while let Some([plan, command @ ..]) = parcel::receive::<4>(&control) {
        // In a new keeper, this gives its door.
        let assign = || -> anyhow::Result<_> {
            let plan = io::read_to_string(std::fs::File::from(plan))?;
            let stage = stage.as_mut().map(|it| it.as_mut().map_err(|e| anyhow::anyhow!("{e:#}")));
            let stage = stage.transpose()?;
            if current.as_ref().is_none_or(|(known, _)| *known != plan) {
                current = None;
                doors.clear();
                let setup = set_up(&plan, stage)?;
                current = Some((plan, setup));
            }
            if hand_over(&mut doors, &command) {
                return Ok(None);
            }
            let (door, keepers_door) = parcel::ends()?;
            doors.push(door);
            // SAFETY: this process has one thread.
            Ok((checked(unsafe { libc::fork() })? == 0).then_some(keepers_door))
        };
        match (assign(), &current) {
            (Ok(Some(door)), Some((_, setup))) => {
                drop((control, doors));
                let stage = stage.as_ref().and_then(|stage| stage.as_ref().ok());
                keeper::run(setup, stage, &door, command);
            }
            (Err(error), _) => {
                let [channel, _, output] = command;
                keeper::refuse(&channel.into(), &output, &error);
            }
            _ => {}
        }
    }
    keeper::end_children();
    // Tells troop that every command is gone, whoever else still holds this socket.
    let _ = rustix::net::shutdown(&control, rustix::net::Shutdown::Both);
    if stage.is_none() {
        clean_up();
    }
    Ok(())
}

fn set_up(plan: &str, stage: Option<&mut Stage>) -> anyhow::Result<Setup> {
    let plan: Plan = serde_json::from_slice(plan.as_bytes())?;
    let rules = match stage {
        Some(stage) => {
            view::show(stage, &plan)?;
            [None, landlock::separation()?]
        }
        None if plan.route == SandboxRoute::Landlock => {
            let rules = landlock::rules(&plan)?.context("Landlock is not available")?;
            [Some(rules), landlock::without_terminals()?]
        }
        None => [None, None],
    };
    Ok(Setup::new(plan, rules))
}

/// Gives a command to a keeper that has knocked to say that it is free. Says whether there was one.
fn hand_over(doors: &mut Vec<OwnedFd>, command: &[OwnedFd; 3]) -> bool {
    let mut is_taken = false;
    doors.retain(|door| {
        is_taken
            || match recv(door, &mut [0], RecvFlags::DONTWAIT) {
                Ok((1, _)) => {
                    is_taken = parcel::send(door, &command.each_ref().map(AsFd::as_fd)).is_ok();
                    is_taken
                }
                silence => silence == Err(Errno::AGAIN),
            }
    });
    is_taken
}
