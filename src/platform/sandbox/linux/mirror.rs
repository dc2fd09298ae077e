//! Shows a command's servers on the other loopback: the host's, or for a command that has the
//! host's network, the session's. Every thread here sleeps in `accept` or `read`.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;
use std::{fs, io, thread};

use rustix::event::epoll;

use super::keeper::on_own_thread;
use super::namespaces::Stage;
use crate::platform::lock;

/// How long a dead server's last reply may take to be passed on.
const DRAIN: Duration = Duration::from_secs(2);

pub struct Mirrors<'a> {
    stage: &'a Stage,
    is_on_host: bool,
    open: Mutex<HashMap<SocketAddr, Mirror>>,
    relays: Mutex<usize>,
    relay_ended: Condvar,
}

struct Mirror {
    door: Arc<TcpListener>,
    /// An epoll set forgets a socket when it is closed, and unlike a copy does not keep it open.
    servers: OwnedFd,
}

impl Mirror {
    fn is_needed(&self) -> bool {
        let facts = fs::read_to_string(format!("/proc/self/fdinfo/{}", self.servers.as_raw_fd()));
        facts.is_ok_and(|facts| facts.contains("tfd:"))
    }
}

impl Drop for Mirror {
    /// Frees the port and wakes the thread that accepts on it.
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.door, rustix::net::Shutdown::Both);
    }
}

impl<'a> Mirrors<'a> {
    pub fn new(stage: &'a Stage, is_on_host: bool) -> Self {
        let (open, relays) = Default::default();
        Self { stage, is_on_host, open, relays, relay_ended: Condvar::new() }
    }

    /// Makes a socket in the session's network.
    pub fn inside<T: Send>(&self, make: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        on_own_thread(|| self.stage.join_private_network().and_then(|()| make()))
    }

    /// A port that is taken on the other side stays with its owner.
    pub fn show<'scope>(
        &'scope self,
        server: &OwnedFd,
        address: SocketAddr,
        scope: &'scope thread::Scope<'scope, '_>,
    ) {
        let ips: Vec<IpAddr> = match address.ip().to_canonical() {
            ip if ip.is_loopback() => vec![ip],
            ip if ip == Ipv4Addr::UNSPECIFIED => vec![Ipv4Addr::LOCALHOST.into()],
            ip if ip.is_unspecified() => {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            _ => Vec::new(),
        };
        let mut open = lock(&self.open);
        open.retain(|_, mirror| mirror.is_needed());
        for address in ips.into_iter().map(|ip| SocketAddr::new(ip, address.port())) {
            let Ok(mirror) = open.remove(&address).map_or_else(|| self.start(address, scope), Ok)
            else {
                continue;
            };
            let nothing = (epoll::EventData::new_u64(0), epoll::EventFlags::empty());
            let _ = epoll::add(&mirror.servers, server, nothing.0, nothing.1);
            open.insert(address, mirror);
        }
    }

    fn start<'scope>(
        &'scope self,
        address: SocketAddr,
        scope: &'scope thread::Scope<'scope, '_>,
    ) -> io::Result<Mirror> {
        let bind = || TcpListener::bind(address);
        let door = Arc::new(if self.is_on_host { self.inside(bind) } else { bind() }?);
        let mirror =
            Mirror { door: door.clone(), servers: epoll::create(epoll::CreateFlags::CLOEXEC)? };
        thread::Builder::new().spawn_scoped(scope, move || {
            while let Ok((client, _)) = door.accept() {
                let _ = thread::Builder::new()
                    .spawn_scoped(scope, move || self.admit(&client, address));
            }
        })?;
        Ok(mirror)
    }

    fn admit(&self, client: &TcpStream, address: SocketAddr) -> io::Result<()> {
        let mut open = lock(&self.open);
        open.retain(|_, mirror| mirror.is_needed());
        if open.contains_key(&address) {
            drop(open);
            let connect = || TcpStream::connect(address);
            self.relay(client, &if self.is_on_host { connect() } else { self.inside(connect) }?);
        }
        Ok(())
    }

    /// Passes bytes both ways until both have ended.
    pub fn relay(&self, one: &TcpStream, other: &TcpStream) {
        let pass = |mut from: &TcpStream, mut to: &TcpStream| {
            let _ = to.set_nodelay(true);
            let failed = io::copy(&mut from, &mut to).is_err();
            let _ = to.shutdown(if failed { Shutdown::Both } else { Shutdown::Write });
        };
        *lock(&self.relays) += 1;
        thread::scope(|scope| {
            if thread::Builder::new().spawn_scoped(scope, || pass(one, other)).is_ok() {
                pass(other, one);
            }
        });
        *lock(&self.relays) -= 1;
        self.relay_ended.notify_all();
    }

    pub fn close(&self) {
        lock(&self.open).clear();
    }

    pub fn drain(&self) {
        drop(self.relay_ended.wait_timeout_while(lock(&self.relays), DRAIN, |count| *count > 0));
    }
}
