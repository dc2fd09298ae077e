//! Tells a running command's keeper of paths that it must now guard.
//!
//! Each is a byte for its kind, the path, and a NUL.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::net::{SendFlags, Shutdown, send, shutdown};

use super::veil::{Veil, Veiled};
use super::view;
use crate::platform::sandbox::plan::Plan;
use crate::platform::sandbox::sentry::Guarded;
use crate::protocol::SandboxRoute;

const KINDS: [Guarded; 3] = [Guarded::Protected, Guarded::Covered, Guarded::Hidden];
const PATIENCE: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

pub struct Line {
    pub channel: OwnedFd,
    /// Landlock's rules are final, so there it takes a deputy that sees every opening.
    pub is_heeded: bool,
}

impl Line {
    /// Says whether the keeper can do it.
    pub fn guard(&self, paths: &[(PathBuf, Guarded)]) -> bool {
        let mut message = Vec::new();
        for (path, kind) in paths {
            message.extend([&[*kind as u8], path.as_os_str().as_bytes(), b"\0"].concat());
        }
        let mut rest = if self.is_heeded { &message[..] } else { &[] };
        while !rest.is_empty() {
            let has_room =
                || poll(&mut [PollFd::new(&self.channel, PollFlags::OUT)], Some(&PATIENCE));
            match send(&self.channel, rest, SendFlags::NOSIGNAL) {
                Ok(count) => rest = &rest[count..],
                Err(Errno::AGAIN) if has_room() != Ok(0) => {}
                // It has ended, or it would take half a path for a whole one.
                Err(_) => {
                    self.end();
                    break;
                }
            }
        }
        self.is_heeded
    }

    pub fn end(&self) {
        let _ = shutdown(&self.channel, Shutdown::Write);
    }
}

/// The keeper's end. Returns when the command must end: troop has hung up, or a path cannot be guarded.
pub fn obey(channel: &UnixStream, plan: &Plan, veil: &Veil) {
    let _ = ioctl_fionbio(channel, false);
    for order in BufReader::with_capacity(1024, channel).split(0).map_while(Result::ok) {
        let Some((&number, path)) = order.split_first() else { return };
        let Some(kind) = KINDS.into_iter().find(|kind| *kind as u8 == number) else { return };
        let path = Path::new(OsStr::from_bytes(path));
        match (plan.route, kind) {
            (SandboxRoute::Landlock, Guarded::Protected) => {}
            (SandboxRoute::Landlock, Guarded::Covered) => veil.add(path, Veiled::Covered(None)),
            (SandboxRoute::Landlock, Guarded::Hidden) => veil.add(path, Veiled::Hidden),
            _ if view::renew(path, kind).is_err() => return,
            _ => {}
        }
    }
}
