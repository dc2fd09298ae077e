//! Keeps every session from changing a folder while a program with no sandbox may load its files.
//!
//! Each side takes its own lock, and only then looks at the other's. A side's locks lie in a tree
//! that mirrors the paths, so that those of the folders above and below are found too.

use std::fs::{self, File, TryLockError};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use tokio::time::sleep;

use crate::platform::dirs::{Dirs, create_private};

const CHANGING: &str = "changing";
const LOADING: &str = "loading";
const LOCK: &str = "truce.lock";
const RETRY: Duration = Duration::from_millis(10);
/// Enough for a file tool or a quick command to end.
const RETRIES_FOR_STILLNESS: usize = 200;

pub struct Truce {
    top: PathBuf,
    /// Without their roots.
    paths: Vec<PathBuf>,
}

/// Counts until it is dropped. It is empty where the data folder cannot be written.
#[derive(Default)]
pub struct Hold {
    _locks: Vec<File>,
}

impl Truce {
    pub fn over(paths: &[PathBuf], dirs: &Dirs) -> Self {
        let is_name = |part: &Component| matches!(part, Component::Normal(_));
        let paths = paths.iter().map(|path| path.components().filter(is_name).collect()).collect();
        Self { top: dirs.data.join("truce"), paths }
    }

    /// Waits until no truce is called.
    pub async fn begin_change(&self) -> Hold {
        loop {
            let hold = self.hold(CHANGING);
            if !self.is_held(LOADING) {
                return hold;
            }
            drop(hold);
            sleep(RETRY).await;
        }
    }

    /// No change begins from here on.
    pub fn call(&self) -> Hold {
        self.hold(LOADING)
    }

    /// Waits a little for the changes that are under way, and says whether they have ended.
    pub async fn is_kept(&self) -> bool {
        for _ in 0..RETRIES_FOR_STILLNESS {
            if !self.is_held(CHANGING) {
                return true;
            }
            sleep(RETRY).await;
        }
        false
    }

    fn hold(&self, side: &str) -> Hold {
        let take = |path: &PathBuf| {
            let folder = self.top.join(side).join(path);
            let mut options = File::options();
            options.read(true).write(true).create(true).truncate(false);
            let open = || options.open(folder.join(LOCK));
            let file = open().or_else(|_| create_private(&folder).and_then(|()| open()));
            file.ok().filter(|file| file.lock_shared().is_ok())
        };
        Hold { _locks: self.paths.iter().filter_map(take).collect() }
    }

    fn is_held(&self, side: &str) -> bool {
        let tree = self.top.join(side);
        tree.exists()
            && self.paths.iter().any(|path| {
                path.ancestors().skip(1).any(|above| is_locked(&tree.join(above)))
                    || is_locked_within(&tree.join(path))
            })
    }
}

fn is_locked(folder: &Path) -> bool {
    let file = File::open(folder.join(LOCK));
    file.is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}

fn is_locked_within(folder: &Path) -> bool {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|it| match it.file_name() == LOCK {
        true => is_locked(folder),
        false => is_locked_within(&it.path()),
    })
}
