//! Has the kernel say which folders have changed, so that a large workspace need not be asked.
//!
//! An event is queued before the call that causes it returns, so the answer never lags.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// File systems that only this kernel changes: ext4, Btrfs, XFS, tmpfs, F2FS, ZFS, bcachefs, overlay.
const LOCAL: [u32; 8] =
    [0xEF53, 0x9123683E, 0x58465342, 0x01021994, 0xF2F52010, 0x2FC12FC1, 0xCA451A4E, 0x794C7630];

pub struct Changes {
    events: OwnedFd,
    /// A mount changes what a folder holds without an event.
    mounts: File,
    /// The highest watch to ask for. The user's editor needs most of the allowance.
    most: i32,
    /// What `take` will give.
    changed: Option<Vec<i32>>,
}

impl Changes {
    pub fn new() -> Option<Self> {
        let allowance = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
        Some(Self {
            events: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?,
            mounts: File::open("/proc/self/mounts").ok()?,
            most: allowance.trim().parse::<i32>().ok()? / 4,
            changed: Some(Vec::new()),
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

    /// An edit of the file then counts as news.
    pub fn watch_content(&mut self, file: &Path) {
        let _ = inotify::add_watch(&self.events, file, WatchFlags::MODIFY | WatchFlags::MASK_ADD);
    }

    /// The folders that have changed since the last call, sorted. `None` if any may have.
    pub fn take(&mut self) -> Option<Vec<i32>> {
        let mut mounts = [PollFd::new(&self.mounts, PollFlags::PRI)];
        let has_same_mounts = poll(&mut mounts, Some(&Timespec::default())) == Ok(0);
        self.sift(&|_| false);
        self.changed.replace(Vec::new()).filter(|_| has_same_mounts)
    }

    /// Reads the events that wait. Says whether one was about a folder, or a name that matters.
    pub fn sift(&mut self, matters: &dyn Fn(&OsStr) -> bool) -> bool {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let (mut events, mut has_news) = (inotify::Reader::new(&self.events, &mut buffer), false);
        loop {
            match events.next() {
                Err(Errno::AGAIN) => return has_news,
                Ok(event) if !event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                    has_news |=
                        event.events().contains(ReadFlags::ISDIR) || name.is_none_or(matters);
                    if let Some(changed) = &mut self.changed
                        && let Err(at) = changed.binary_search(&event.wd())
                    {
                        changed.insert(at, event.wd());
                    }
                }
                lost => {
                    (self.changed, has_news) = (None, true);
                    if lost.is_err() {
                        return true;
                    }
                }
            }
        }
    }

    pub fn alarm(&self) -> Option<Alarm> {
        // SAFETY: the alarm owns this descriptor, and nothing else closes or replaces it.
        let events = unsafe {
            AsyncFd::register_with_interest(self.events.try_clone().ok()?, Interest::READABLE)
        };
        events.ok().map(Alarm)
    }
}

pub struct Alarm(AsyncFd<OwnedFd>);

impl Alarm {
    /// Waits for an event. False if it never can.
    pub async fn rings(&self) -> bool {
        self.0.readable().await.map(|mut ready| ready.clear_ready()).is_ok()
    }
}
