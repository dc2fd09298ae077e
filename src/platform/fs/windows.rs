//! Work by path. Links are looked for just before each step, which narrows the race with one that
//! is swapped in but does not close it.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, FileType, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use super::{Kind, link_in_the_way};

/// The read-only flag, as permission bits.
pub fn mode(metadata: &Metadata) -> u32 {
    if metadata.permissions().readonly() { 0o444 } else { 0o644 }
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    let mut permissions = file.metadata()?.permissions();
    permissions.set_readonly(mode & 0o222 == 0);
    file.set_permissions(permissions)
}

pub fn open(path: &Path) -> io::Result<File> {
    refuse_links(path)?;
    File::open(path)
}

fn refuse_links(path: &Path) -> io::Result<()> {
    for part in path.ancestors() {
        if part.symlink_metadata()?.is_symlink() {
            return Err(link_in_the_way());
        }
    }
    Ok(())
}

fn kind_of(file_type: FileType) -> Kind {
    match file_type {
        it if it.is_symlink() => Kind::Link,
        it if it.is_dir() => Kind::Folder,
        _ => Kind::File,
    }
}

pub struct Folder(pub(super) PathBuf);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        refuse_links(path)?;
        if path.is_dir() { Ok(Self(path.into())) } else { Err(io::ErrorKind::NotADirectory.into()) }
    }

    pub fn kind(&self, name: &OsStr) -> io::Result<Kind> {
        Ok(kind_of(self.0.join(name).symlink_metadata()?.file_type()))
    }

    pub fn entries(&self) -> io::Result<Vec<(OsString, Kind)>> {
        let describe = |entry: fs::DirEntry| Ok((entry.file_name(), kind_of(entry.file_type()?)));
        fs::read_dir(&self.0)?.map(|entry| entry.and_then(describe)).collect()
    }

    /// A new file always has its name at once, and takes its access list from its folder.
    pub fn create(&self, name: &OsStr, _private: bool) -> io::Result<(File, bool)> {
        Ok((File::create_new(self.0.join(name))?, true))
    }

    pub fn give_name(&self, _file: &File, _name: &OsStr) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn inherit(&self, name: &OsStr, heir: &File) -> io::Result<()> {
        set_mode(heir, mode(&self.0.join(name).symlink_metadata()?))
    }

    pub fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        fs::rename(self.0.join(from), self.0.join(to))
    }

    pub fn symlink(&self, name: &OsStr, target: &Path) -> io::Result<()> {
        if self.0.join(target).is_dir() {
            std::os::windows::fs::symlink_dir(target, self.0.join(name))
        } else {
            std::os::windows::fs::symlink_file(target, self.0.join(name))
        }
    }

    pub fn create_folder(&self, name: &OsStr) -> io::Result<()> {
        fs::create_dir(self.0.join(name))
    }

    pub fn remove_file(&self, name: &OsStr) -> io::Result<()> {
        use std::os::windows::fs::FileTypeExt;

        let path = self.0.join(name);
        if path.symlink_metadata()?.file_type().is_symlink_dir() {
            fs::remove_dir(path)
        } else {
            fs::remove_file(path)
        }
    }

    pub fn remove_folder(&self, name: &OsStr) -> io::Result<()> {
        fs::remove_dir(self.0.join(name))
    }
}
