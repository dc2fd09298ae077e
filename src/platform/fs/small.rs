//! Reading many small files, at three system calls each.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

const FIRST_READ_BYTES: usize = 16 << 10;

/// Keeps the last folder open, so that the system does not walk its path for each file.
#[derive(Default)]
pub struct SmallFiles {
    folder: Option<(Arc<Path>, system::Folder)>,
    buffer: Vec<u8>,
}

impl SmallFiles {
    /// `name` may have several parts. It never waits for a pipe.
    pub fn read(&mut self, folder: &Arc<Path>, name: &str, max_bytes: usize) -> io::Result<&[u8]> {
        let open = match self.folder.take_if(|(path, _)| Arc::ptr_eq(path, folder)) {
            Some(open) => open,
            None => (folder.clone(), system::folder(folder)?),
        };
        let mut file: File = system::file(&self.folder.insert(open).1, name)?;
        self.buffer.resize(FIRST_READ_BYTES, 0);
        let mut length = file.read(&mut self.buffer)?;
        // A file gives less than is asked of it only at its end.
        if length == FIRST_READ_BYTES {
            length += file.take(max_bytes as u64).read_to_end(&mut self.buffer)?;
        }
        if length > max_bytes {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(&self.buffer[..length])
    }
}

#[cfg(unix)]
mod system {
    use rustix::fs::{Mode, OFlags, open, openat};

    use super::{File, Path, io};

    pub type Folder = std::os::fd::OwnedFd;

    pub fn folder(path: &Path) -> io::Result<Folder> {
        Ok(open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)
    }

    /// A link could lead to a device.
    pub fn file(folder: &Folder, name: &str) -> io::Result<File> {
        let flags = OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Ok(openat(folder, name, flags, Mode::empty())?.into())
    }
}

#[cfg(windows)]
mod system {
    use super::{File, Path, io};

    pub type Folder = Box<Path>;

    pub fn folder(path: &Path) -> io::Result<Folder> {
        Ok(path.into())
    }

    pub fn file(folder: &Folder, name: &str) -> io::Result<File> {
        File::open(Path::new(name).components().fold(folder.to_path_buf(), |at, it| at.join(it)))
    }
}
