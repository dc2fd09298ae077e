//! Work relative to an open folder, which stays that folder whatever happens to its path.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Component, Path};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::{Kind, link_in_the_way};

const READ: OFlags = OFlags::RDONLY.union(OFlags::NONBLOCK).union(OFlags::NOCTTY);
/// On Linux this needs no right to list the folder.
#[cfg(target_os = "linux")]
const ENTER: OFlags = OFlags::DIRECTORY.union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
const ENTER: OFlags = OFlags::DIRECTORY;
const OWN_FILES: &str = "/proc/self/fd";
/// The most that Linux allows for one attribute, and for the list of their names.
const ATTRIBUTE_BYTES: usize = 64 << 10;

/// The permission bits.
pub fn mode(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    // Some mounts have one mode for all files and refuse any change.
    if self::mode(&file.metadata()?) == mode {
        return Ok(());
    }
    file.set_permissions(Permissions::from_mode(mode))
}

pub fn open(path: &Path) -> io::Result<File> {
    open_without_links(path, READ).map(File::from)
}

fn open_without_links(path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    #[cfg(target_os = "linux")]
    let opened = {
        let (all, rule) = (flags | OFlags::CLOEXEC, fs::ResolveFlags::NO_SYMLINKS);
        match fs::openat2(fs::CWD, path, all, Mode::empty(), rule) {
            // Kernels before 5.6, and containers that filter the call.
            Err(Errno::NOSYS | Errno::PERM) => open_stepwise(path, flags),
            opened => opened,
        }
    };
    #[cfg(not(target_os = "linux"))]
    let opened = open_stepwise(path, flags);
    opened.map_err(|errno| if errno == Errno::LOOP { link_in_the_way() } else { errno.into() })
}

pub(super) fn open_stepwise(path: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
    let mut at = fs::open("/", ENTER | OFlags::CLOEXEC, Mode::empty())?;
    let mut parts = path.components().filter(|part| *part != Component::RootDir).peekable();
    while let Some(part) = parts.next() {
        at = open_in(&at, part.as_os_str(), if parts.peek().is_some() { ENTER } else { flags })?;
    }
    Ok(at)
}

fn open_in(folder: &OwnedFd, name: &OsStr, flags: OFlags) -> Result<OwnedFd, Errno> {
    fs::openat(folder, name, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

pub fn kind_of(file_type: FileType) -> Kind {
    match file_type {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Folder,
        FileType::Symlink => Kind::Link,
        _ => Kind::Special,
    }
}

pub struct Folder(pub(super) OwnedFd);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        open_without_links(path, ENTER).map(Self)
    }

    pub fn kind(&self, name: &OsStr) -> io::Result<Kind> {
        let stat = fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?;
        Ok(kind_of(FileType::from_raw_mode(stat.st_mode)))
    }

    pub fn entries(&self) -> io::Result<Vec<(OsString, Kind)>> {
        let mut entries = Vec::new();
        for entry in fs::Dir::new(open_in(&self.0, ".".as_ref(), OFlags::DIRECTORY)?)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            match entry.file_type() {
                _ if name == "." || name == ".." => {}
                FileType::Unknown => entries.extend(self.kind(name).map(|it| (name.into(), it))),
                known => entries.push((name.into(), kind_of(known))),
            }
        }
        Ok(entries)
    }

    /// A new file, and whether it had to be given `name` at once.
    pub fn create(&self, name: &OsStr, private: bool) -> io::Result<(File, bool)> {
        let flags = OFlags::WRONLY | OFlags::CLOEXEC;
        let mode = Mode::from_raw_mode(if private { 0o600 } else { 0o666 });
        #[cfg(target_os = "linux")]
        if Path::new(OWN_FILES).exists()
            && let Ok(file) = fs::openat(&self.0, ".", flags | OFlags::TMPFILE, mode)
        {
            return Ok((file.into(), false));
        }
        Ok((fs::openat(&self.0, name, flags | OFlags::CREATE | OFlags::EXCL, mode)?.into(), true))
    }

    pub fn give_name(&self, file: &File, name: &OsStr) -> io::Result<()> {
        let source = format!("{OWN_FILES}/{}", file.as_raw_fd());
        Ok(fs::linkat(fs::CWD, source, &self.0, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    /// Gives `heir` the owner, extended attributes and mode of the file `name`.
    pub fn inherit(&self, name: &OsStr, heir: &File) -> io::Result<()> {
        let stat = fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?;
        if fchown(heir, Some(stat.st_uid), Some(stat.st_gid)).is_err() {
            // Somebody else's file: it becomes ours, and only if we may write it.
            fs::accessat(&self.0, name, fs::Access::WRITE_OK, AtFlags::empty())?;
            let _ = fchown(heir, None, Some(stat.st_gid));
        }
        if let Ok(old) = open_in(&self.0, name, READ) {
            copy_attributes(&old, heir);
        }
        set_mode(heir, stat.st_mode as u32 & 0o7777)
    }

    pub fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        Ok(fs::renameat(&self.0, from, &self.0, to)?)
    }

    pub fn symlink(&self, name: &OsStr, target: &Path) -> io::Result<()> {
        Ok(fs::symlinkat(target, &self.0, name)?)
    }

    pub fn create_folder(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::mkdirat(&self.0, name, Mode::from_raw_mode(0o777))?)
    }

    pub fn remove_file(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::empty())?)
    }

    pub fn remove_folder(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::REMOVEDIR)?)
    }
}

/// Access lists and labels, as far as the system lets us set them.
fn copy_attributes(from: &OwnedFd, to: &File) {
    let (mut names, mut value) = (vec![0_u8; ATTRIBUTE_BYTES], vec![0_u8; ATTRIBUTE_BYTES]);
    let length = fs::flistxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        if let Ok(length) = fs::fgetxattr(from, name, &mut value[..]) {
            let _ = fs::fsetxattr(to, name, &value[..length], fs::XattrFlags::empty());
        }
    }
}
