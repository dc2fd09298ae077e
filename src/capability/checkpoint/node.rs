//! What a checkpoint knows about one path, and its stored form.
//!
//! A path is the bytes of its names below the workspace, joined by `/`. The workspace is the
//! empty path.

use blake3::Hash;

use super::limits::{IGNORED_BYTES, IGNORED_ENTRIES, MAX_FILE_BYTES};
use crate::protocol::{ChangeKind, FileChange, LeftOut};

pub type RelPath = Vec<u8>;

pub fn join(folder: &[u8], name: &[u8]) -> RelPath {
    if folder.is_empty() { name.into() } else { [folder, name].join(&b'/') }
}

/// The folder and the name.
pub fn split(path: &[u8]) -> (&[u8], &[u8]) {
    memchr::memrchr(b'/', path).map_or((&[], path), |at| (&path[..at], &path[at + 1..]))
}

/// The folders around `path` but for the workspace, outermost first, and then `path`.
pub fn steps_to(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr::memchr_iter(b'/', path).map(|end| &path[..end]).chain([path])
}

/// The path as the protocol gives it.
pub fn shown(path: &[u8], is_folder: bool) -> String {
    String::from_utf8_lossy(path).into_owned() + if is_folder { "/" } else { "" }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Node {
    Folder {
        mode: u32,
    },
    File {
        mode: u32,
        content: Hash,
    },
    Link {
        target: Hash,
    },
    /// Nothing of it or below it is stored. `stamp` differs when it is seen to have changed.
    LeftOut {
        why: Why,
        is_folder: bool,
        stamp: u64,
    },
}

/// The numbers are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Why {
    TooLarge = 0,
    Ignored = 1,
    NoRoom = 2,
    Unreadable = 3,
    Special = 4,
    History = 5,
    Own = 6,
    MovedIn = 7,
}

impl Why {
    const ALL: [Self; 8] = [
        Self::TooLarge,
        Self::Ignored,
        Self::NoRoom,
        Self::Unreadable,
        Self::Special,
        Self::History,
        Self::Own,
        Self::MovedIn,
    ];

    pub fn reason(self) -> String {
        match self {
            Self::TooLarge => format!("larger than {} MiB", MAX_FILE_BYTES >> 20),
            Self::Ignored => format!(
                "an ignored tree of over {IGNORED_ENTRIES} entries or {} MiB",
                IGNORED_BYTES >> 20
            ),
            Self::NoRoom => "the workspace is larger than a checkpoint can be".into(),
            Self::Unreadable => "not readable".into(),
            Self::Special => "a socket, pipe or device".into(),
            Self::History => "version control data".into(),
            Self::Own => "troop's own data".into(),
            Self::MovedIn => "moved here from a place that no checkpoint holds".into(),
        }
    }

    pub fn at(self, path: &[u8], is_folder: bool, changed: bool) -> LeftOut {
        LeftOut { path: shown(path, is_folder), reason: self.reason(), changed }
    }
}

impl Node {
    pub fn is_folder(self) -> bool {
        matches!(self, Self::Folder { .. } | Self::LeftOut { is_folder: true, .. })
    }

    /// The stored bytes that it refers to.
    pub fn blob(self) -> Option<Hash> {
        match self {
            Self::File { content: hash, .. } | Self::Link { target: hash } => Some(hash),
            _ => None,
        }
    }

    pub fn encode(self, out: &mut Vec<u8>) {
        match self {
            Self::Folder { mode } => {
                out.push(b'd');
                out.extend(mode.to_le_bytes());
            }
            Self::File { mode, content } => {
                out.push(b'f');
                out.extend(mode.to_le_bytes());
                out.extend(content.as_bytes());
            }
            Self::Link { target } => {
                out.push(b'l');
                out.extend(target.as_bytes());
            }
            Self::LeftOut { why, is_folder, stamp } => {
                out.extend([b'x', why as u8, is_folder.into()]);
                out.extend(stamp.to_le_bytes());
            }
        }
    }

    pub fn decode(bytes: &mut &[u8]) -> Option<Self> {
        Some(match take(bytes)? {
            [b'd'] => Self::Folder { mode: u32::from_le_bytes(take(bytes)?) },
            [b'f'] => {
                Self::File { mode: u32::from_le_bytes(take(bytes)?), content: take(bytes)?.into() }
            }
            [b'l'] => Self::Link { target: take(bytes)?.into() },
            [b'x'] => {
                let [why, is_folder] = take(bytes)?;
                let (why, stamp) = (*Why::ALL.get(usize::from(why))?, take(bytes)?);
                Self::LeftOut { why, is_folder: is_folder != 0, stamp: u64::from_le_bytes(stamp) }
            }
            _ => return None,
        })
    }
}

/// Takes the next `N` bytes off the front.
pub fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}

/// `None` stands for a path where there is nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: RelPath,
    pub before: Option<Node>,
    pub after: Option<Node>,
}

impl Change {
    /// What is to be said if either side is not stored.
    pub fn left_out(&self) -> Option<LeftOut> {
        [self.before, self.after].into_iter().find_map(|node| match node? {
            Node::LeftOut { why, is_folder, .. } => Some(why.at(&self.path, is_folder, true)),
            _ => None,
        })
    }

    pub fn described(&self) -> FileChange {
        let kind = match (self.before, self.after) {
            (None, _) => ChangeKind::Created,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Changed,
        };
        let is_folder = self.after.or(self.before).is_some_and(Node::is_folder);
        FileChange { path: shown(&self.path, is_folder), kind }
    }
}
