//! Finds what a command means by a name, and holds on to it, so that the file that is judged is the
//! file that is used.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{CWD, Mode, OFlags, PROC_SUPER_MAGIC, ResolveFlags, openat, openat2, readlinkat};
use rustix::io::Errno;

use super::path_of;
use super::requests::Request;

/// The kernel's own limit.
const MOST_LINKS: u8 = 40;
const PIN: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// A name in a paused call.
pub struct Name<'a> {
    pub request: &'a Request<'a>,
    /// The caller's descriptor at which a relative name starts.
    pub folder: i32,
    pub text: Vec<u8>,
}

/// A file, or an entry of a folder, which need not exist.
pub struct Place {
    pub file: OwnedFd,
    pub entry: Option<Vec<u8>>,
}

impl Place {
    /// Where it is by now. That of a pipe or a socket is not absolute.
    pub fn path(&self) -> io::Result<PathBuf> {
        let mut path = fs::read_link(path_of(&self.file))?;
        path.extend(self.entry.as_deref().map(OsStr::from_bytes));
        Ok(path)
    }

    /// A path that leads this process there, whatever the command does meanwhile.
    pub fn handle(&self) -> Vec<u8> {
        let file = path_of(&self.file).into_bytes();
        match &self.entry {
            Some(entry) => [&file[..], b"/", entry].concat(),
            None => file,
        }
    }
}

impl From<OwnedFd> for Place {
    fn from(file: OwnedFd) -> Self {
        Self { file, entry: None }
    }
}

impl Name<'_> {
    /// The file behind the descriptor.
    pub fn start(&self) -> io::Result<OwnedFd> {
        let link = match self.folder {
            libc::AT_FDCWD => "cwd".into(),
            descriptor => format!("fd/{descriptor}"),
        };
        let opened = openat(CWD, self.request.caller.join(link), PIN, Mode::empty());
        Ok(opened.map_err(|error| if error == Errno::NOENT { Errno::BADF } else { error })?)
    }

    pub fn file(&self, follows: bool) -> io::Result<Place> {
        self.find(&self.text, follows)
    }

    /// The file, or else the entry that creating it would make.
    pub fn file_or_entry(&self, follows: bool) -> io::Result<Place> {
        self.file(follows)
            .or_else(|_| self.walk(self.start_of(&self.text)?, &self.text, follows, &mut 0))
    }

    /// The last part of the name, in its folder.
    pub fn entry(&self) -> io::Result<Place> {
        let last = self.text.iter().rposition(|byte| *byte != b'/');
        let slash = last.and_then(|last| memchr::memrchr(b'/', &self.text[..last]));
        let (folder, entry) = match (last, slash) {
            (None, _) => (&self.text[..], &b"."[..]),
            (_, None) => (&b"."[..], &self.text[..]),
            (_, Some(slash)) => self.text.split_at(slash + 1),
        };
        Ok(Place { entry: Some(entry.into()), ..self.find(folder, true)? })
    }

    fn start_of(&self, text: &[u8]) -> io::Result<Option<OwnedFd>> {
        match text.first() {
            None => Err(Errno::NOENT.into()),
            Some(b'/') => Ok(None),
            Some(_) => self.start().map(Some),
        }
    }

    fn find(&self, text: &[u8], follows: bool) -> io::Result<Place> {
        let start = self.start_of(text)?;
        let flags = if follows { PIN } else { PIN | OFlags::NOFOLLOW };
        let from = start.as_ref().map_or(CWD, std::os::fd::AsFd::as_fd);
        match openat2(from, text, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            // The last two come from containers that filter the call.
            Err(Errno::LOOP | Errno::NOSYS | Errno::PERM) => {}
            found => return Ok(found?.into()),
        }
        existing(self.walk(start, text, follows, &mut 0)?).map(Place::from)
    }

    /// Goes part by part, since any link may lead through `/proc/self`, which means the caller.
    fn walk(
        &self,
        start: Option<OwnedFd>,
        text: &[u8],
        follows: bool,
        links: &mut u8,
    ) -> io::Result<Place> {
        let mut at = Place::from(match start.filter(|_| !text.starts_with(b"/")) {
            Some(start) => start,
            None => openat(CWD, "/", PIN, Mode::empty())?,
        });
        let parts = text.split(|byte| *byte == b'/').filter(|part| !part.is_empty());
        let mut parts = parts.chain(text.ends_with(b"/").then_some(&b"."[..])).peekable();
        while let Some(part) = parts.next() {
            let folder = existing(at)?;
            let next = match openat(&folder, part, PIN | OFlags::NOFOLLOW, Mode::empty()) {
                Err(Errno::NOENT) if parts.peek().is_none() => {
                    return Ok(Place { file: folder, entry: Some(part.into()) });
                }
                next => next?,
            };
            let goes_on = follows || parts.peek().is_some();
            at = match goes_on.then(|| readlinkat(&next, "", Vec::new())) {
                // The second is how a file that is no link answers.
                None | Some(Err(Errno::NOENT)) => next.into(),
                Some(target) => self.follow(folder, part, target?.as_bytes(), links)?,
            };
        }
        Ok(at)
    }

    fn follow(
        &self,
        folder: OwnedFd,
        link: &[u8],
        target: &[u8],
        links: &mut u8,
    ) -> io::Result<Place> {
        *links += 1;
        if *links > MOST_LINKS {
            return Err(Errno::LOOP.into());
        }
        let mut target = target.to_vec();
        if rustix::fs::fstatfs(&folder)?.f_type == PROC_SUPER_MAGIC {
            let process = || self.request.status("Tgid:");
            match link {
                b"self" => target = process()?.into(),
                b"thread-self" => {
                    target = format!("{}/task/{}", process()?, self.request.thread).into()
                }
                _ if target.starts_with(b"self/") => {}
                _ if is_of_keeper(&fs::read_link(path_of(&folder))?) => {
                    return Err(Errno::ACCESS.into());
                }
                // These lead to an open file, whatever their text says.
                _ => return Ok(openat(&folder, link, PIN, Mode::empty())?.into()),
            }
        }
        self.walk(Some(folder), &target, true, links)
    }
}

fn existing(place: Place) -> io::Result<OwnedFd> {
    if place.entry.is_none() { Ok(place.file) } else { Err(Errno::NOENT.into()) }
}

/// The part of a path that follows `/proc`.
pub fn entry_in_proc(path: &Path) -> Option<&OsStr> {
    path.strip_prefix("/proc").ok()?.iter().next()
}

/// Whether it is in this process's part of `/proc`, which the kernel lets only this process see.
pub fn is_of_keeper(path: &Path) -> bool {
    entry_in_proc(path).is_some_and(|id| Path::new("/proc/self/task").join(id).exists())
}
