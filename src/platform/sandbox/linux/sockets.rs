//! Answers a command's `connect` and `listen` calls.
//!
//! A read-only mount does not stop a connection to a Unix socket, so only those that a command of
//! the session listens on are let through. The keeper makes each call itself, on its own copy of
//! the address: had the command made it, another thread could swap the address after the check.

use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::{fs, io, thread};

use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::mirror::Mirrors;
use super::namespaces::Stage;
use super::requests::Request;
use super::{checked, path_of};
use crate::platform::sandbox::plan::Plan;

pub struct Sockets<'a> {
    stage: &'a Stage,
    plan: &'a Plan,
    mirrors: Mirrors<'a>,
}

impl<'a> Sockets<'a> {
    pub fn new(stage: &'a Stage, plan: &'a Plan) -> Self {
        Self { stage, plan, mirrors: Mirrors::new(stage, plan.net) }
    }

    /// Answers on a thread of its own, since connecting may take long.
    pub fn serve<'scope>(
        &'scope self,
        request: Request<'scope>,
        scope: &'scope thread::Scope<'scope, '_>,
    ) {
        let answer = move || request.answer(self.perform(&request, scope));
        let _ = thread::Builder::new().spawn_scoped(scope, answer);
    }

    /// Gives the ports back, tells troop that the tree has ended, and lets replies under way arrive.
    pub fn finish(&self, channel: &UnixStream) {
        self.mirrors.close();
        let _ = channel.shutdown(Shutdown::Write);
        self.mirrors.drain();
    }

    fn perform<'scope>(
        &'scope self,
        request: &Request,
        scope: &'scope thread::Scope<'scope, '_>,
    ) -> io::Result<()> {
        let Request { caller, arguments: [_, second, ..], .. } = request;
        let socket = socket_of(request)?;
        if request.call == libc::SYS_listen {
            return self.listen(&socket, *second as i32, caller, scope);
        }
        let address = &mut address_of(request)?[..];

        if let Some(name) = address.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes()) {
            return match name.split(|byte| *byte == 0).next().unwrap_or_default() {
                // Abstract names belong to a network, and with the grant that is the host's.
                [] if self.plan.net => Err(Errno::CONNREFUSED.into()),
                [] => connect(&socket, address),
                name => self.connect_to_own(&socket, &open(caller, name)?),
            };
        }
        let granted = loopback(address).filter(|to| self.plan.ports.contains(&to.port()));
        let is_tcp = sockopt::socket_type(&socket) == Ok(SocketType::STREAM);
        match granted.filter(|_| is_tcp && !self.plan.net).map(|to| (to, TcpStream::connect(to))) {
            Some((to, Ok(host))) => {
                let door = self.mirrors.inside(|| TcpListener::bind((to.ip(), 0)))?;
                address[2..4].copy_from_slice(&door.local_addr()?.port().to_be_bytes());
                let outcome = connect(&socket, address);
                let error = outcome.as_ref().err().and_then(io::Error::raw_os_error);
                if matches!(error, None | Some(libc::EINPROGRESS)) {
                    let relay = move || door.accept().map(|(it, _)| self.mirrors.relay(&it, &host));
                    thread::Builder::new().spawn_scoped(scope, relay)?;
                }
                outcome
            }
            _ => connect(&socket, address),
        }
    }

    fn connect_to_own(&self, socket: &OwnedFd, file: &OwnedFd) -> io::Result<()> {
        let mark = rustix::fs::statat(&self.stage.own_sockets, mark_of(file)?, AtFlags::empty());
        mark.map_err(|_| Errno::CONNREFUSED)?;
        Ok(net::connect(socket, &SocketAddrUnix::new(path_of(file))?)?)
    }

    fn listen<'scope>(
        &'scope self,
        socket: &OwnedFd,
        backlog: i32,
        caller: &Path,
        scope: &'scope thread::Scope<'scope, '_>,
    ) -> io::Result<()> {
        if sockopt::socket_domain(socket)? == AddressFamily::UNIX {
            let _ = self.mark_as_own(socket, caller);
        }
        net::listen(socket, backlog)?;
        if let Ok(address) = SocketAddr::try_from(net::getsockname(socket)?) {
            self.mirrors.show(socket, address, scope);
        }
        Ok(())
    }

    fn mark_as_own(&self, socket: &OwnedFd, caller: &Path) -> io::Result<()> {
        let address = SocketAddrUnix::try_from(net::getsockname(socket)?)?;
        let file = open(caller, address.path_bytes().ok_or(Errno::INVAL)?)?;
        // The command's socket does not listen yet. If this one does, the name now leads elsewhere.
        let kind = sockopt::socket_type(socket)?;
        let trial = net::socket_with(AddressFamily::UNIX, kind, SocketFlags::NONBLOCK, None)?;
        if net::connect(trial, &SocketAddrUnix::new(path_of(&file))?) == Err(Errno::CONNREFUSED) {
            rustix::fs::mkdirat(&self.stage.own_sockets, mark_of(&file)?, Mode::empty())?;
        }
        Ok(())
    }
}

/// A copy of another process's descriptor.
pub fn borrow(process: Pid, descriptor: i32) -> io::Result<OwnedFd> {
    Ok(pidfd_getfd(
        pidfd_open(process, PidfdFlags::empty())?,
        descriptor,
        PidfdGetfdFlags::empty(),
    )?)
}

fn socket_of(request: &Request) -> io::Result<OwnedFd> {
    let process = request.status("Tgid:")?.parse().ok().and_then(Pid::from_raw);
    let socket = borrow(process.ok_or(Errno::SRCH)?, request.arguments[0] as i32)?;
    request.check_pending().map(|()| socket)
}

fn address_of(request: &Request) -> io::Result<Vec<u8>> {
    let [_, address, length, ..] = request.arguments;
    match length as u32 as usize {
        length if length > size_of::<libc::sockaddr_storage>() => Err(Errno::INVAL.into()),
        length => request.bytes(address, length),
    }
}

/// For a command on the host's network. Landlock judges the port, but cannot tell hosts apart.
pub fn connect_on_loopback(request: &Request) -> io::Result<()> {
    let address = address_of(request)?;
    let to = loopback(&address).ok_or(Errno::NETUNREACH)?;
    match socket_of(request) {
        Ok(socket) => connect(&socket, &address),
        // Containers forbid borrowing, so there the command gets a new socket for its own.
        Err(error) if matches!(error.raw_os_error(), Some(libc::EPERM | libc::ENOSYS)) => {
            let descriptor = request.arguments[0] as i32;
            let facts = fs::read_to_string(request.caller.join(format!("fdinfo/{descriptor}")))?;
            let flags = facts.lines().find_map(|line| line.strip_prefix("flags:"));
            let flags = flags.and_then(|flags| u32::from_str_radix(flags.trim(), 8).ok());
            let flags = OFlags::from_bits_retain(flags.ok_or(Errno::BADF)?);
            let socket = TcpStream::connect(to)?;
            socket.set_nodelay(true)?;
            socket.set_nonblocking(flags.contains(OFlags::NONBLOCK))?;
            request.replace(descriptor, &socket.into(), flags)
        }
        Err(error) => Err(error),
    }
}

fn open(caller: &Path, name: &[u8]) -> io::Result<OwnedFd> {
    let path = caller.join("cwd").join(OsStr::from_bytes(name));
    Ok(rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?)
}

/// The time tells a socket from a later one that got the same inode.
fn mark_of(file: &OwnedFd) -> io::Result<String> {
    let it = rustix::fs::fstat(file)?;
    Ok(format!("{}-{}-{}-{}", it.st_dev, it.st_ino, it.st_mtime, it.st_mtime_nsec))
}

fn connect(socket: &OwnedFd, address: &[u8]) -> io::Result<()> {
    let length = address.len() as libc::socklen_t;
    // SAFETY: the kernel copies `length` bytes from the address, whatever their alignment.
    checked(unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), length) }).map(drop)
}

/// The address in a `sockaddr_in` or `sockaddr_in6`, if it means this machine.
fn loopback(address: &[u8]) -> Option<SocketAddr> {
    let (&[low, high, port @ ..], rest) = address.split_first_chunk::<4>()?;
    let ip = match i32::from(u16::from_ne_bytes([low, high])) {
        libc::AF_INET => IpAddr::from(*rest.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*rest.get(4..)?.first_chunk::<16>()?).to_canonical(),
        _ => return None,
    };
    let ip = if ip == Ipv4Addr::UNSPECIFIED { Ipv4Addr::LOCALHOST.into() } else { ip };
    ip.is_loopback().then(|| SocketAddr::new(ip, u16::from_be_bytes(port)))
}
