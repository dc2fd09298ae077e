//! System calls that the filter has paused until the keeper answers them.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::checked;

pub struct Requests(pub OwnedFd);

pub struct Request<'a> {
    from: &'a Requests,
    id: u64,
    pub call: libc::c_long,
    pub arguments: [u64; 6],
    /// The calling thread's folder in `/proc`.
    pub caller: PathBuf,
}

impl Requests {
    /// `None` if the caller has gone away.
    pub fn take(&self) -> Option<Request<'_>> {
        // SAFETY: zeroes are a valid notification, and what the kernel asks for.
        let mut it: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut it).ok()?;
        let caller = Path::new("/proc").join(it.pid.to_string());
        Some(Request {
            from: self,
            id: it.id,
            call: it.data.nr.into(),
            arguments: it.data.args,
            caller,
        })
    }

    fn control<T>(&self, request: libc::Ioctl, data: &mut T) -> io::Result<i64> {
        // SAFETY: each caller passes the type that its request reads or fills.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(data)) })
    }
}

impl Request<'_> {
    /// While this holds, the caller's id cannot have passed to another process.
    pub fn check_pending(&self) -> io::Result<()> {
        self.from.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { self.id }).map(drop)
    }

    /// Copies as much of the caller's memory as is there.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<usize> {
        File::open(self.caller.join("mem"))?.read_at(buffer, address)
    }

    /// Ends the call with this result; the kernel does not run it.
    pub fn answer(&self, outcome: io::Result<()>) {
        self.send(outcome.err().map_or(0, |error| error.raw_os_error().unwrap_or(libc::EINVAL)), 0);
    }

    pub fn let_through(&self) {
        self.send(0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    fn send(&self, error: i32, flags: u32) {
        let mut reply = libc::seccomp_notif_resp { id: self.id, val: 0, error: -error, flags };
        let _ = self.from.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut reply);
    }
}

/// A caller must not wait for ever. After an answer, the kernel ignores this one.
impl Drop for Request<'_> {
    fn drop(&mut self) {
        self.send(libc::EAGAIN, 0);
    }
}
