//! System calls that the filter has paused until the keeper answers them.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use rustix::io::Errno;

use super::checked;

pub struct Requests(pub OwnedFd);

pub struct Request<'a> {
    from: &'a Requests,
    id: u64,
    pub call: libc::c_long,
    pub arguments: [u64; 6],
    pub thread: u32,
    /// The calling thread's folder in `/proc`.
    pub caller: PathBuf,
    is_answered: Cell<bool>,
}

impl Requests {
    pub fn new(listener: OwnedFd) -> Self {
        const SET_FLAGS: libc::Ioctl = 0x4008_2104;
        const SYNC_WAKE_UP: libc::c_ulong = 1;
        // SAFETY: this request takes a number. From Linux 6.6 it keeps both sides on one core.
        unsafe { libc::ioctl(listener.as_raw_fd(), SET_FLAGS, SYNC_WAKE_UP) };
        Self(listener)
    }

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
            thread: it.pid,
            caller,
            is_answered: Cell::new(false),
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

    pub fn bytes(&self, address: u64, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        self.memory()?.read_exact_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        Ok(bytes)
    }

    /// A string of the caller's, without its NUL.
    pub fn text(&self, address: u64) -> io::Result<Vec<u8>> {
        let mut buffer = [0; libc::PATH_MAX as usize];
        // This gives as much as is there.
        let count = self.memory()?.read_at(&mut buffer, address).map_err(|_| Errno::FAULT)?;
        Ok(buffer[..memchr::memchr(0, &buffer[..count]).ok_or(Errno::NAMETOOLONG)?].into())
    }

    fn memory(&self) -> io::Result<File> {
        File::open(self.caller.join("mem"))
    }

    /// One of the first lines of the caller's `status`, without its label.
    pub fn status(&self, label: &str) -> io::Result<String> {
        let mut start = [0; 256];
        let count = File::open(self.caller.join("status"))?.read(&mut start)?;
        let start = String::from_utf8_lossy(&start[..count]);
        Ok(start
            .lines()
            .find_map(|line| line.strip_prefix(label))
            .ok_or(Errno::SRCH)?
            .trim()
            .into())
    }

    /// Ends the call with this result; the kernel does not run it.
    pub fn answer(&self, outcome: io::Result<()>) {
        let error = outcome.err().map_or(0, |error| error.raw_os_error().unwrap_or(libc::EINVAL));
        self.send(0, error, 0);
    }

    pub fn answer_number(&self, number: i64) {
        self.send(number, 0, 0);
    }

    /// Has the kernel run it. That is safe only if nothing in the caller's memory was judged.
    pub fn let_through(&self) {
        self.send(0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    /// Ends the call with a new descriptor for a file that was opened with these flags.
    pub fn answer_with(&self, file: OwnedFd, flags: OFlags) -> io::Result<()> {
        if flags.intersects(OFlags::ACCMODE) {
            // Closed before the caller goes on: nobody can run a file that is open for writing.
            let descriptor = self.add(&file, 0, 0, flags)?;
            drop(file);
            self.answer_number(descriptor);
        } else {
            self.add(&file, libc::SECCOMP_ADDFD_FLAG_SEND, 0, flags)?;
            self.is_answered.set(true);
        }
        Ok(())
    }

    /// Makes one of the caller's descriptors stand for this file.
    pub fn replace(&self, descriptor: i32, file: &OwnedFd, flags: OFlags) -> io::Result<()> {
        self.add(file, libc::SECCOMP_ADDFD_FLAG_SETFD, descriptor, flags).map(drop)
    }

    fn add(&self, file: &OwnedFd, how: libc::c_ulong, at: i32, flags: OFlags) -> io::Result<i64> {
        let mut addition = libc::seccomp_notif_addfd {
            id: self.id,
            flags: how as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: at as u32,
            newfd_flags: (flags & OFlags::CLOEXEC).bits(),
        };
        self.from.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition)
    }

    fn send(&self, val: i64, error: i32, flags: u32) {
        if !self.is_answered.replace(true) {
            let mut reply = libc::seccomp_notif_resp { id: self.id, val, error: -error, flags };
            let _ = self.from.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut reply);
        }
    }
}

/// A caller must not wait for ever.
impl Drop for Request<'_> {
    fn drop(&mut self) {
        self.send(0, libc::EAGAIN, 0);
    }
}
