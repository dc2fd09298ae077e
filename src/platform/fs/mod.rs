//! Reading and replacing files without following a link that was swapped in.
//!
//! A policy judges the path that [`resolve`] gives. Every other function here takes such a path
//! and fails if one of its folders has become a link since. None follows a link in the last
//! component either: that link is itself what gets replaced or removed.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
pub mod small;
#[cfg(test)]
#[cfg(unix)]
mod tests;
pub mod tree;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use super::random_id;
use os::Folder;
pub use os::mode;

const MAX_LINKS: usize = 40;
const MAX_PATH_BYTES: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// A pipe, a socket or a device.
    Special,
}

/// Where an absolute path really leads, also if it or the target of a link does not exist yet.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    if path.as_os_str().len() > MAX_PATH_BYTES {
        return Err(io::Error::other("the path is too long"));
    }
    dunce::canonicalize(path).or_else(|_| resolve_missing(path, &mut 0))
}

fn resolve_missing(path: &Path, links: &mut usize) -> io::Result<PathBuf> {
    let mut real = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            Component::Prefix(_) | Component::RootDir => real.push(part),
            // Windows would create `.git` for `.git.`, which the policy takes for another name.
            Component::Normal(name) if cfg!(windows) && is_alias(&name.to_string_lossy()) => {
                return Err(io::Error::other(
                    "a name cannot hold a colon, or end in a dot or a space",
                ));
            }
            Component::Normal(name) => {
                let next = real.join(name);
                real = match (dunce::canonicalize(&next), std::fs::read_link(&next)) {
                    (Ok(found), _) => found,
                    (Err(_), Err(_)) => next,
                    (Err(_), Ok(_)) if *links == MAX_LINKS => {
                        return Err(io::Error::other("its links form a loop"));
                    }
                    (Err(_), Ok(target)) => {
                        *links += 1;
                        resolve_missing(&real.join(target), links)?
                    }
                };
            }
        }
    }
    Ok(real)
}

fn is_alias(name: &str) -> bool {
    name.ends_with(['.', ' ']) || name.contains(':')
}

/// What is at `path`, or `None` if nothing is.
pub fn kind(path: &Path) -> io::Result<Option<Kind>> {
    if path.parent().is_none() {
        return Ok(Some(Kind::Folder));
    }
    match locate(path).and_then(|(folder, name)| folder.kind(name)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    }
}

/// Opens a regular file for reading. It never waits, as opening a pipe would.
pub fn open(path: &Path) -> io::Result<File> {
    let file = os::open(path)?;
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

/// The entries of a folder, in no order.
pub fn list(path: &Path) -> io::Result<Vec<(OsString, Kind)>> {
    Folder::open(path)?.entries()
}

/// Creates or replaces a file in one step. Its folder must exist. See [`Draft::new`].
pub fn replace(path: &Path, content: impl Read, mode: Option<u32>) -> io::Result<()> {
    Draft::new(path, content, mode)?.commit()
}

/// Creates a symbolic link, or puts one in place of a file or link, in one step.
pub fn symlink(path: &Path, target: &Path) -> io::Result<()> {
    let draft = Draft::empty(path)?;
    draft.folder.symlink(&draft.temporary, target)?;
    draft.commit()
}

/// Creates a folder and its missing parents. Gives those that it made, outermost first.
pub fn create_folders(path: &Path) -> io::Result<Vec<PathBuf>> {
    let is_missing = |folder: &&Path| {
        Folder::open(folder).is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    };
    let missing: Vec<_> = path.ancestors().take_while(is_missing).collect();
    let mut made = Vec::<PathBuf>::new();
    for next in missing.into_iter().rev() {
        match locate(next).and_then(|(folder, name)| folder.create_folder(name)) {
            Ok(()) => made.push(next.into()),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => {
                made.iter().rev().for_each(|folder| drop(remove_folder(folder)));
                return Err(error);
            }
        }
    }
    Folder::open(path).map(|_| made)
}

/// Removes a file or a link.
pub fn remove_file(path: &Path) -> io::Result<()> {
    locate(path).and_then(|(folder, name)| folder.remove_file(name))
}

/// Removes a folder if it is empty.
pub fn remove_folder(path: &Path) -> io::Result<()> {
    locate(path).and_then(|(folder, name)| folder.remove_folder(name))
}

fn locate(path: &Path) -> io::Result<(Folder, &OsStr)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
    Ok((Folder::open(parent)?, name))
}

fn link_in_the_way() -> io::Error {
    io::Error::other("a part of the path has become a link")
}

/// New content, written in full beside its file. Dropping it leaves no trace.
pub struct Draft {
    folder: Folder,
    name: OsString,
    /// What the content is called just before it takes `name`.
    temporary: OsString,
    /// Where the system allows it the content has no name yet, so not even a kill leaves it behind.
    unnamed: Option<File>,
    /// The permission bits that the file will have.
    pub mode: u32,
    is_committed: bool,
}

impl Draft {
    /// The draft takes the owner and attributes of the file that it is to replace. With no `mode`
    /// it takes that file's mode too, or the usual one for a new file.
    pub fn new(path: &Path, mut content: impl Read, mode: Option<u32>) -> io::Result<Self> {
        let mut draft = Self::empty(path)?;
        let replaces = draft.folder.kind(&draft.name).is_ok_and(|kind| kind == Kind::File);
        let private = replaces || mode.is_some();
        let (mut file, is_named) = draft.folder.create(&draft.temporary, private)?;
        io::copy(&mut content, &mut file)?;
        if replaces {
            draft.folder.inherit(&draft.name, &file)?;
        }
        if let Some(mode) = mode {
            os::set_mode(&file, mode)?;
        }
        if replaces {
            // Or a power cut could leave neither the old content nor the new.
            file.sync_data()?;
        }
        draft.mode = os::mode(&file.metadata()?);
        draft.unnamed = (!is_named).then_some(file);
        Ok(draft)
    }

    fn empty(path: &Path) -> io::Result<Self> {
        let (folder, name) = locate(path)?;
        let temporary = format!(".troop-{}.tmp", random_id(12)).into();
        Ok(Self {
            folder,
            name: name.into(),
            temporary,
            unnamed: None,
            mode: 0,
            is_committed: false,
        })
    }

    pub fn commit(mut self) -> io::Result<()> {
        if let Some(file) = &self.unnamed {
            self.folder.give_name(file, &self.temporary)?;
        }
        self.folder.rename(&self.temporary, &self.name)?;
        self.is_committed = true;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.is_committed {
            let _ = self.folder.remove_file(&self.temporary);
        }
    }
}
