//! Work that ends the process would be taken up at the next start, and end it again. So each
//! piece leaves a file behind while it is under way, whose length counts the attempts.

use std::fs::{self, File};
use std::path::PathBuf;

use crate::platform::dirs::{Dirs, create_private, remove_stale};

/// For work that waits on the network, and so may be under way when other work crashes.
pub const MOST_CRASHES: u32 = 6;

/// Dropping it acquits the work.
pub struct Trial {
    file: PathBuf,
    /// How many processes in a row have ended during this work.
    pub crashes: u32,
}

impl Trial {
    /// The file need only outlast the process, so nothing waits for the disk. If it cannot be
    /// written, the work goes ahead uncounted.
    pub fn begin(dirs: &Dirs, work: &[u8]) -> Self {
        let file = folder(dirs).join(blake3::hash(work).to_hex().as_str());
        let count = || {
            create_private(&folder(dirs))?;
            let tally = File::options().write(true).create(true).truncate(false).open(&file)?;
            let crashes = tally.metadata()?.len();
            tally.set_len(crashes + 1).map(|()| crashes)
        };
        Self { crashes: count().unwrap_or(0).try_into().unwrap_or(u32::MAX), file }
    }

    /// For work that may be offered again.
    pub fn keep_on_record(self) {
        std::mem::forget(self);
    }

    pub fn forget_old(dirs: &Dirs) {
        remove_stale(&folder(dirs));
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.file);
    }
}

fn folder(dirs: &Dirs) -> PathBuf {
    dirs.data.join("serve.trials")
}
