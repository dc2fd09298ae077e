//! Has the kernel say which folders have changed, so that a large workspace need not be asked.
//!
//! An event is queued before the call that causes it returns, so the answer never lags.

use std::fs::{self, File};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

/// File systems that only this kernel changes: ext4, Btrfs, XFS, tmpfs, F2FS, ZFS, bcachefs, overlay.
const LOCAL: [u32; 8] =
    [0xEF53, 0x9123683E, 0x58465342, 0x01021994, 0xF2F52010, 0x2FC12FC1, 0xCA451A4E, 0x794C7630];

pub struct Changes {
    events: OwnedFd,
    /// A mount changes what a folder holds without an event.
    mounts: File,
    /// The highest watch to ask for. The user's editor needs most of the allowance.
    most: i32,
}

impl Changes {
    pub fn new() -> Option<Self> {
        let allowance = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
        Some(Self {
            events: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?,
            mounts: File::open("/proc/self/mounts").ok()?,
            most: allowance.trim().parse::<i32>().ok()? / 4,
        })
    }

    /// The number by which `take` will name the folder, if its changes can be known.
    pub fn watch(&mut self, folder: &Path) -> Option<i32> {
        if self.most == 0 || !LOCAL.contains(&(rustix::fs::statfs(folder).ok()?.f_type as u32)) {
            return None;
        }
        let entries = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let itself = WatchFlags::MOVE_SELF | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
        let watch = inotify::add_watch(&self.events, folder, entries | itself);
        if watch.map_or_else(|error| error == Errno::NOSPC, |watch| watch >= self.most) {
            self.most = 0;
        }
        watch.ok()
    }

    /// The folders that have changed since the last call, sorted. `None` if any may have.
    pub fn take(&mut self) -> Option<Vec<i32>> {
        let mut mounts = [PollFd::new(&self.mounts, PollFlags::PRI)];
        let mut is_whole = poll(&mut mounts, Some(&Timespec::default())) == Ok(0);
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.events, &mut buffer);
        let mut changed = Vec::new();
        loop {
            match events.next() {
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => is_whole = false,
                Ok(event) => {
                    if let Err(at) = changed.binary_search(&event.wd()) {
                        changed.insert(at, event.wd());
                    }
                }
                Err(error) => return (is_whole && error == Errno::AGAIN).then_some(changed),
            }
        }
    }
}
