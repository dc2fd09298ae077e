//! Approving the files of a workspace that a server would run outside the sandbox.
//!
//! A model or a clone can write them, so each counts only with content that the user approved.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::Place;
use super::code::{Code, real};
use super::values::Opened;
use crate::platform::dirs::write_private;
use crate::platform::fs::{self, tree};

/// A larger file is known by its facts alone.
const MAX_READ_BYTES: u64 = 256 << 20;
const MOST_NAMED: usize = 3;

type Mark = [u8; 16];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Script {
    path: PathBuf,
    /// The path with the file's facts, which spares reading it again, and with its content.
    marks: [Mark; 2],
}

impl Script {
    fn unless_approved(path: PathBuf, approved: &[Mark]) -> Option<Self> {
        let mark = |what: &[u8]| {
            let mut mark = Mark::default();
            let mut hasher = blake3::Hasher::new();
            hasher.update(path.as_os_str().as_encoded_bytes()).update(b"\0").update(what);
            hasher.finalize_xof().fill(&mut mark);
            approved.binary_search(&mark).is_err().then_some(mark)
        };
        let real = real(&path);
        let facts = tree::facts(&real).ok()?;
        if facts.kind == fs::Kind::Folder {
            let marks = [mark(real.as_os_str().as_encoded_bytes())?; 2];
            return Some(Self { path, marks });
        }
        let by_facts = mark(format!("{:?}", (facts.inode, facts.size, facts.changed)).as_bytes())?;
        let by_content = match (facts.size <= MAX_READ_BYTES).then(|| content(&real)).flatten() {
            Some(content) => mark(content.as_bytes())?,
            None => by_facts,
        };
        Some(Self { path, marks: [by_facts, by_content] })
    }
}

fn content(file: &Path) -> Option<blake3::Hash> {
    Some(blake3::Hasher::new().update_reader(fs::open(file).ok()?).ok()?.finalize())
}

fn record(place: &Place) -> PathBuf {
    place.dirs.data.join("mcp/approved.marks")
}

/// Sorted. A record that cannot be read approves nothing.
fn approved(place: &Place) -> Vec<Mark> {
    std::fs::read(record(place)).unwrap_or_default().as_chunks().0.into()
}

/// Waits on the disk.
pub fn unapproved(opened: &Opened, place: &Place) -> BTreeSet<Script> {
    let files = Code::of(opened, place).files();
    let approved = if files.is_empty() { Vec::new() } else { approved(place) };
    files.into_iter().filter_map(|file| Script::unless_approved(file, &approved)).collect()
}

pub fn approve(scripts: &BTreeSet<Script>, place: &Place) -> anyhow::Result<()> {
    if scripts.is_empty() {
        return Ok(());
    }
    let (file, mut marks) = (record(place), approved(place));
    marks.extend(scripts.iter().flat_map(|script| script.marks));
    marks.sort_unstable();
    marks.dedup();
    write_private(&file, marks.as_flattened())
        .with_context(|| format!("cannot write {}", file.display()))
}

pub fn names(scripts: &BTreeSet<Script>) -> String {
    let names = scripts.iter().take(MOST_NAMED).map(|script| script.path.display().to_string());
    let names = names.collect::<Vec<_>>().join(", ");
    match scripts.len().saturating_sub(MOST_NAMED) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}
