//! The namespaces that a session's commands share: users, processes, a loopback, and the private
//! `/dev`, `/tmp` and cache layers from which each plan's view is put together.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use rustix::mount::{
    FsPickFlags, MountFlags, MountPropagationFlags, fsconfig_reconfigure, fspick, mount,
    mount_bind_recursive, mount_change,
};
use rustix::net::{AddressFamily, SocketType, socket};
use rustix::process::{Pid, WaitOptions, getegid, geteuid, waitpid};
use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space, unshare_unsafe};

use super::keeper::on_own_thread;
use super::{checked, path_of, view};
use crate::platform::dirs::create_private;

/// Where the parts are kept. Every view covers it with the private `/dev`.
const STAGE: &str = "/dev/pts";
/// Graphics cards are there for tests that use one.
const DEVICES: [&str; 9] =
    ["null", "zero", "full", "random", "urandom", "tty", "dri", "kfd", "dxg"];

pub fn is_harmless_device(name: &str) -> bool {
    DEVICES.contains(&name) || name.starts_with("nvidia")
}

pub struct Stage {
    /// The mounts as the host has them, with the stage added.
    mounts: OwnedFd,
    network: OwnedFd,
    /// Holds a mark for each Unix socket on which a command listens.
    pub own_sockets: OwnedFd,
    /// Where each folder is shown with a layer over it, if that could be done.
    layers: BTreeMap<PathBuf, Option<(PathBuf, File)>>,
    /// Held while this session's layers are the workspace's lasting ones.
    lease: Option<Option<File>>,
    parts: usize,
}

/// Returns in a new process, the first of its namespaces. This one waits for it, then exits.
pub fn enter(at_exit: impl FnOnce()) -> anyhow::Result<Stage> {
    let (mut mapped, mut tell_mapped) = io::pipe()?;
    let new = libc::CLONE_NEWUSER | libc::CLONE_NEWPID | libc::CLONE_NEWNS | libc::CLONE_NEWIPC;
    // SAFETY: with no stack given this is a fork, and the process has one thread.
    let child = checked(unsafe { libc::syscall(libc::SYS_clone, new | libc::SIGCHLD, 0, 0, 0, 0) });
    if let Some(child) = Pid::from_raw(child.context("cannot create namespaces")? as i32) {
        let _ = map_users(child).and_then(|()| tell_mapped.write_all(b"y"));
        drop(tell_mapped);
        let _ = rustix::stdio::dup2_stdin(io::stderr());
        let _ = rustix::io::retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()));
        at_exit();
        std::process::exit(0);
    }
    drop(tell_mapped);
    mapped.read_exact(&mut [0]).context("cannot map the user into a namespace")?;

    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mount("proc", "/proc", "proc", flags, None).context("cannot mount /proc")?;
    mount("tmpfs", STAGE, "tmpfs", MountFlags::NOSUID, c"mode=700")?;
    make_devices(&Stage::devices()).context("cannot make a private /dev")?;
    let own_sockets = Path::new(STAGE).join("sockets");
    fs::create_dir(&own_sockets)?;
    Ok(Stage {
        mounts: File::open("/proc/self/ns/mnt")?.into(),
        network: on_own_thread(make_network).context("cannot make a private loopback")?,
        own_sockets: File::open(own_sockets)?.into(),
        layers: BTreeMap::new(),
        lease: None,
        parts: 0,
    })
}

/// Everyone keeps their id. Only root may map more than itself.
fn map_users(child: Pid) -> io::Result<()> {
    let process = PathBuf::from(format!("/proc/{}", child.as_raw_nonzero()));
    fs::write(process.join("setgroups"), "deny")?;
    for (map, id) in [("uid_map", geteuid().as_raw()), ("gid_map", getegid().as_raw())] {
        let ranges = fs::read_to_string(Path::new("/proc/self").join(map))?;
        let words: Vec<_> = ranges.split_whitespace().collect();
        let all: String =
            words.as_chunks().0.iter().map(|[at, _, n]| format!("{at} {at} {n}\n")).collect();
        let map = process.join(map);
        fs::write(&map, all).or_else(|_| fs::write(&map, format!("{id} {id} 1")))?;
    }
    Ok(())
}

fn make_network() -> io::Result<OwnedFd> {
    // SAFETY: this leaves the table of descriptors shared.
    unsafe { unshare_unsafe(UnshareFlags::NEWNET) }?;
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: zeroes are a valid `ifreq`, and the call reads one.
    checked(unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    })?;
    Ok(File::open("/proc/thread-self/ns/net")?.into())
}

fn make_devices(dev: &Path) -> io::Result<()> {
    fs::create_dir(dev)?;
    mount("tmpfs", dev, "tmpfs", MountFlags::NOSUID, c"mode=755")?;
    for entry in fs::read_dir("/dev")?.flatten() {
        if entry.file_name().to_str().is_some_and(is_harmless_device) {
            let inside = dev.join(entry.file_name());
            if entry.path().is_dir() { fs::create_dir(&inside) } else { fs::write(&inside, "") }?;
            mount_bind_recursive(entry.path(), inside)?;
        }
    }
    for (name, number) in [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")] {
        symlink(format!("/proc/self/fd{number}"), dev.join(name))?;
    }
    symlink("pts/ptmx", dev.join("ptmx"))?;
    fs::create_dir(dev.join("pts"))?;
    fs::create_dir(dev.join("shm"))?;
    view::restrict(&File::open(dev)?, libc::MOUNT_ATTR_RDONLY)?;
    mount("devpts", dev.join("pts"), "devpts", MountFlags::NOSUID, c"ptmxmode=666,mode=620")?;
    Ok(mount("tmpfs", dev.join("shm"), "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, None)?)
}

impl Stage {
    pub fn devices() -> PathBuf {
        Path::new(STAGE).join("dev")
    }

    /// Goes back to the host's mounts.
    pub fn leave_view(&self) -> io::Result<()> {
        Ok(move_into_link_name_space(self.mounts.as_fd(), Some(LinkNameSpaceType::Mount))?)
    }

    /// Moves the calling thread, and no other.
    pub fn join_private_network(&self) -> io::Result<()> {
        Ok(move_into_link_name_space(self.network.as_fd(), Some(LinkNameSpaceType::Network))?)
    }

    /// An unused name on the stage.
    pub fn new_part(&mut self) -> PathBuf {
        self.parts += 1;
        Path::new(STAGE).join(self.parts.to_string())
    }

    /// A place that shows `folder` but keeps changes apart: in `store`, or else in memory.
    pub fn layer(&mut self, folder: &Path, store: Option<&Path>) -> Option<PathBuf> {
        if !self.layers.contains_key(folder) {
            let (shown, memory) = (self.new_part(), self.new_part());
            let lasting = store.filter(|store| self.take_lease(store));
            let is_laid = lasting.is_some_and(|store| overlay(&[folder], store, &shown).is_ok())
                || store.is_some_and(|it| {
                    overlay(&[&it.join("files"), folder], &memory, &shown).is_ok()
                })
                || overlay(&[folder], &memory, &shown).is_ok();
            let root = File::open(&shown).ok().filter(|_| is_laid);
            self.layers.insert(folder.into(), root.map(|root| (shown, root)));
        }
        self.layers.get(folder)?.as_ref().map(|(shown, _)| shown.clone())
    }

    /// Two sessions must not write one layer. One that has just ended gets a moment to let go.
    fn take_lease(&mut self, store: &Path) -> bool {
        let take = || {
            let folder = store.parent()?;
            let lease = create_private(folder).and_then(|()| File::open(folder)).ok()?;
            let pause = || std::thread::sleep(Duration::from_millis(5));
            (0..60).any(|_| lease.try_lock().inspect_err(|_| pause()).is_ok()).then_some(lease)
        };
        self.lease.get_or_insert_with(take).is_some()
    }

    /// A layer remembers what it found below. This has it look again, for what the user has changed.
    pub fn forget_lookups(&self) {
        for (_, root) in self.layers.values().flatten() {
            let _ = fspick(root, "", FsPickFlags::FSPICK_EMPTY_PATH).and_then(fsconfig_reconfigure);
        }
    }
}

fn overlay(below: &[&Path], store: &Path, shown: &Path) -> io::Result<()> {
    let (files, work) = (store.join("files"), store.join("work"));
    // A volatile layer leaves a mark there that would stop the next mount.
    let _ = fs::remove_dir_all(&work);
    [&files, &work, shown].into_iter().try_for_each(create_private)?;
    if let Some(shown) = below.last() {
        fs::set_permissions(&files, fs::metadata(shown)?.permissions())?;
    }
    // Descriptors stand in for the names, in which a comma or a colon would be syntax.
    let below = below.iter().map(File::open).collect::<io::Result<Vec<_>>>()?;
    let (upper, scratch) = (File::open(files)?, File::open(&work)?);
    let lower = below.iter().map(path_of).collect::<Vec<_>>().join(":");
    // Without `volatile`, ending the session would flush the whole disk.
    let options = format!(
        "lowerdir={lower},upperdir={},workdir={},userxattr,index=off,volatile",
        path_of(&upper),
        path_of(&scratch)
    );
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    mount("overlay", shown, "overlay", flags, CString::new(options)?.as_c_str())?;
    // The kernel makes these without any rights, so the user could not delete the cache.
    for folder in ["work", "work/incompat", "work/incompat/volatile"] {
        let _ = fs::set_permissions(work.join(folder), fs::Permissions::from_mode(0o700));
    }
    Ok(())
}
