//! Listing trees with the facts that tell whether a file has changed. Names are plain bytes.

use std::io;
use std::path::{Path, PathBuf};

use super::os::Folder;
use super::{Kind, locate};
use crate::protocol::order::Order;
pub use system::{path_from_bytes, read_link, set_folder_mode};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Facts {
    pub kind: Kind,
    pub mode: u32,
    pub size: u64,
    /// Zero where the system does not tell.
    pub inode: u64,
    /// Unix time in nanoseconds.
    pub modified: i128,
    /// The time of the last change of any kind, which a program cannot set back. Where the system
    /// has no such time, `modified`.
    pub changed: i128,
    /// It is a file with several names.
    pub is_shared: bool,
}

impl Facts {
    pub fn unknown(kind: Kind) -> Self {
        Self { kind, mode: 0, size: 0, inode: 0, modified: 0, changed: 0, is_shared: false }
    }

    /// `changed`, unless that also moves whenever the file gains or loses a name elsewhere.
    pub fn written(&self) -> i128 {
        if self.is_shared { self.modified } else { self.changed }
    }
}

pub fn facts(path: &Path) -> io::Result<Facts> {
    locate(path).and_then(|(folder, name)| system::facts(&folder.0, name))
}

/// When what is at `path` was created, as Unix time in nanoseconds, if that is known.
pub fn born(path: &Path) -> Option<i128> {
    let metadata = path.symlink_metadata().ok()?;
    let created = metadata.created().ok()?;
    // There, an unpacker that sets back the modification time sets this one back with it.
    if cfg!(target_os = "macos") && metadata.modified().ok() == Some(created) {
        return None;
    }
    Some(jiff::Timestamp::try_from(created).ok()?.as_nanosecond()).filter(|time| *time > 0)
}

/// The entries of a folder, sorted by name. One that cannot be examined has only its kind.
pub fn list(path: &Path) -> io::Result<Vec<(Vec<u8>, Facts)>> {
    let mut entries = Vec::new();
    system::visit(path, |name, kind, facts| match facts {
        Ok(facts) => entries.push((name.to_vec(), facts)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(_) => entries.push((name.to_vec(), Facts::unknown(kind))),
    })?;
    entries.order_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

/// The path of `names`, which are joined by `/`, below `root`.
pub fn below(root: &Path, names: &[u8]) -> PathBuf {
    let mut path = root.to_owned();
    path.extend(&*path_from_bytes(names));
    path
}

#[cfg(unix)]
mod system {
    use std::ffi::OsStr;
    use std::io;
    use std::os::fd::{AsFd, AsRawFd};
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    use rustix::fs::{self, AtFlags, FileType, Mode};
    use rustix::path::Arg;

    use super::{Facts, Folder, Kind, locate};
    use crate::platform::fs::os::{self, kind_of};

    pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
        OsStr::from_bytes(bytes).into()
    }

    /// Opens the folder once, for both its names and their facts.
    pub fn visit(
        path: &Path,
        mut each: impl FnMut(&[u8], Kind, io::Result<Facts>),
    ) -> io::Result<()> {
        let mut folder = fs::Dir::new(os::open(path)?)?;
        while let Some(entry) = folder.read().transpose()? {
            let name = entry.file_name();
            if name == c"." || name == c".." {
                continue;
            }
            let found = facts(folder.fd()?, name);
            if found.is_err() {
                // Fails if the folder can be listed but not entered.
                facts(folder.fd()?, c".")?;
            }
            each(name.to_bytes(), kind_of(entry.file_type()), found);
        }
        Ok(())
    }

    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    pub fn facts(folder: impl AsFd, name: impl Arg) -> io::Result<Facts> {
        let stat = fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
        let kind = kind_of(FileType::from_raw_mode(stat.st_mode));
        Ok(Facts {
            kind,
            is_shared: kind == Kind::File && stat.st_nlink > 1,
            mode: stat.st_mode as u32 & 0o7777,
            size: stat.st_size as u64,
            inode: stat.st_ino as u64,
            modified: stat.st_mtime as i128 * 1_000_000_000 + stat.st_mtime_nsec as i128,
            changed: stat.st_ctime as i128 * 1_000_000_000 + stat.st_ctime_nsec as i128,
        })
    }

    pub fn read_link(path: &Path) -> io::Result<Vec<u8>> {
        let (folder, name) = locate(path)?;
        Ok(fs::readlinkat(&folder.0, name, Vec::new())?.into_bytes())
    }

    /// Works on a folder that its owner cannot read, too.
    pub fn set_folder_mode(path: &Path, mode: u32) -> io::Result<()> {
        let mode = Mode::from_raw_mode(mode as _);
        // Older Linux kernels can change a mode without following links only through `/proc`.
        if cfg!(target_os = "linux") {
            let folder = Folder::open(path)?;
            return Ok(fs::chmod(format!("/proc/self/fd/{}", folder.0.as_raw_fd()), mode)?);
        }
        let (folder, name) = locate(path)?;
        Ok(fs::chmodat(&folder.0, name, mode, AtFlags::SYMLINK_NOFOLLOW)?)
    }
}

#[cfg(windows)]
mod system {
    use std::ffi::OsStr;
    use std::io;
    use std::path::{Path, PathBuf};

    use super::{Facts, Folder, Kind, locate};

    pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
        String::from_utf8_lossy(bytes).into_owned().into()
    }

    pub fn visit(
        path: &Path,
        mut each: impl FnMut(&[u8], Kind, io::Result<Facts>),
    ) -> io::Result<()> {
        for (name, kind) in Folder::open(path)?.entries()? {
            each(name.as_encoded_bytes(), kind, facts(path, &name));
        }
        Ok(())
    }

    pub fn facts(folder: &Path, name: &OsStr) -> io::Result<Facts> {
        let metadata = folder.join(name).symlink_metadata()?;
        let modified = jiff::Timestamp::try_from(metadata.modified()?).unwrap_or_default();
        let modified = modified.as_nanosecond();
        let (kind, mode) = match metadata.file_type() {
            it if it.is_symlink() => (Kind::Link, 0o777),
            it if it.is_dir() => (Kind::Folder, 0o755),
            _ => (Kind::File, crate::platform::fs::mode(&metadata)),
        };
        Ok(Facts {
            mode,
            size: metadata.len(),
            modified,
            changed: modified,
            ..Facts::unknown(kind)
        })
    }

    pub fn read_link(path: &Path) -> io::Result<Vec<u8>> {
        let (folder, name) = locate(path)?;
        Ok(folder.0.join(name).read_link()?.into_os_string().into_encoded_bytes())
    }

    /// Folders have no mode here.
    pub fn set_folder_mode(path: &Path, _mode: u32) -> io::Result<()> {
        Folder::open(path).map(drop)
    }
}
