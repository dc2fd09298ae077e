//! Keeps every session from changing a workspace while a program with no sandbox may load its files.
//!
//! Each side shares one lock, takes its own, and only then looks at the other's.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::sleep;

use crate::platform::dirs::{Dirs, create_private};

const CHANGING: &str = "changing.lock";
const LOADING: &str = "loading.lock";
const RETRY: Duration = Duration::from_millis(10);
/// Enough for a file tool or a quick command to end.
const RETRIES_FOR_STILLNESS: usize = 200;

pub struct Truce(PathBuf);

/// Counts until it is dropped. It is empty where the data folder cannot be written.
#[derive(Default)]
pub struct Hold {
    _lock: Option<File>,
}

impl Truce {
    pub fn of(workspace: &Path, dirs: &Dirs) -> Self {
        Self(dirs.workspace_data(workspace))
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

    fn hold(&self, name: &str) -> Hold {
        let open = || {
            File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(self.0.join(name))
        };
        let file = open().or_else(|_| create_private(&self.0).and_then(|()| open()));
        Hold { _lock: file.ok().filter(|file| file.lock_shared().is_ok()) }
    }

    fn is_held(&self, name: &str) -> bool {
        let file = File::open(self.0.join(name));
        file.is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
    }
}
