//! What has become of the letters in an inbox, and the owner's hop count.
//!
//! The file is a log of lines, `WORD VALUE`, in which the last word on a letter holds. Any process
//! may append to it with no lock. Unknown words are passed over.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};

use anyhow::Context;

use super::{Folder, Mailbox, Message};
use crate::capability::network::HUMAN;
use crate::platform::dirs::create_private;

const FILE: &str = "marks-v1.log";
const HOPS: &str = "hops";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    /// The model knows that it is there.
    Announced,
    /// The model was given all of it, so it counts as read.
    Shown,
    /// It is not worth waking the model for.
    Passed,
    /// It is past the hop budget.
    Held,
    /// It was held, and the user has let it through.
    Released,
}

impl Mark {
    const ALL: [Self; 5] = [Self::Announced, Self::Shown, Self::Passed, Self::Held, Self::Released];

    fn word(self) -> &'static str {
        match self {
            Self::Announced => "announced",
            Self::Shown => "shown",
            Self::Passed => "passed",
            Self::Held => "held",
            Self::Released => "released",
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Marks {
    pub by_id: HashMap<String, Mark>,
    /// That of the letter which the owner is acting on; zero when it acts for the human.
    pub hops: u32,
    /// How many bytes of the log these come from.
    read: u64,
}

impl Marks {
    /// Takes in the lines that were added since, so a wake costs the same however old the log is.
    pub fn catch_up(&mut self, mailbox: &Mailbox) {
        let Ok(mut log) = File::open(mailbox.dir.join(FILE)) else {
            *self = Self::default();
            return;
        };
        if log.metadata().is_ok_and(|facts| facts.len() < self.read) {
            *self = Self::default();
        }
        let mut added = Vec::new();
        let _ = log.seek(SeekFrom::Start(self.read)).and_then(|_| log.read_to_end(&mut added));
        let whole = whole_lines(&added);
        self.read += whole.len() as u64;
        for line in String::from_utf8_lossy(whole).lines() {
            self.hops = hops_in(line).unwrap_or(self.hops);
            self.by_id.extend(line.split_once(' ').and_then(|(word, id)| {
                Some((id.into(), Mark::ALL.into_iter().find(|mark| mark.word() == word)?))
            }));
        }
    }

    pub fn of(&self, id: &str) -> Option<Mark> {
        self.by_id.get(id).copied()
    }

    pub fn ids_with(&self, mark: Mark) -> impl Iterator<Item = String> {
        self.by_id.iter().filter(move |(_, it)| **it == mark).map(|(id, _)| id.clone())
    }

    /// A letter from a runtime that does not count is taken to answer the owner's last one.
    pub fn hops_of(&self, message: &Message) -> u32 {
        if message.letter.from == HUMAN || self.of(&message.letter.id) == Some(Mark::Released) {
            return 0;
        }
        message.hops.unwrap_or(self.hops.saturating_add(2))
    }
}

impl Mailbox {
    pub(super) fn marks(&self) -> Marks {
        let mut marks = Marks::default();
        marks.catch_up(self);
        marks
    }

    pub fn read_ids(&self) -> BTreeSet<String> {
        self.read_ids_by(&self.marks())
    }

    pub(super) fn read_ids_by(&self, marks: &Marks) -> BTreeSet<String> {
        let mut read = self.opened_ids();
        read.extend(marks.ids_with(Mark::Shown));
        read
    }

    pub(super) fn hops(&self) -> u32 {
        let log = fs::read(self.dir.join(FILE)).unwrap_or_default();
        String::from_utf8_lossy(whole_lines(&log)).lines().rev().find_map(hops_in).unwrap_or(0)
    }

    pub(super) fn mark(&self, mark: Mark, ids: &[String]) -> anyhow::Result<()> {
        self.append(ids.iter().map(|id| format!("{} {id}\n", mark.word())).collect())
    }

    /// Zero also gives the owner's recurring mail a fresh budget.
    pub(super) fn set_hops(&self, hops: u32) -> anyhow::Result<()> {
        if hops != self.hops() {
            self.append(format!("{HOPS} {hops}\n"))?;
        }
        if hops == 0 { self.refresh_schedules() } else { Ok(()) }
    }

    /// Has the owner's next letters continue the chain of this one.
    pub fn follow(&self, message: &Message) -> anyhow::Result<()> {
        self.set_hops(message.hops.unwrap_or_default())
    }

    /// Lets held letters wake the owner.
    pub(super) fn release(&self, ids: &[String]) -> anyhow::Result<()> {
        self.mark(Mark::Released, ids)?;
        // The owner's process watches only the inbox.
        tempfile::NamedTempFile::new_in(self.folder(Folder::Inbox))
            .map(drop)
            .with_context(|| format!("cannot wake {}", self.owner))
    }

    fn append(&self, lines: String) -> anyhow::Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        let file = self.dir.join(FILE);
        let write = || {
            create_private(&self.dir)?;
            let mut log = File::options().create(true).read(true).append(true).open(&file)?;
            // A full disk may have cut the last line short, and it must not swallow the next.
            let mut last = [b'\n'];
            let _ = log.seek(SeekFrom::End(-1)).and_then(|_| log.read(&mut last));
            log.write_all([if last == [b'\n'] { "" } else { "\n" }, &lines].concat().as_bytes())
        };
        write().with_context(|| format!("cannot write {}", file.display()))
    }
}

fn whole_lines(log: &[u8]) -> &[u8] {
    &log[..memchr::memrchr(b'\n', log).map_or(0, |last| last + 1)]
}

fn hops_in(line: &str) -> Option<u32> {
    line.strip_prefix(HOPS)?.trim().parse().ok()
}
