//! Approving the files of a workspace that a server would run outside the sandbox.
//!
//! A model or a clone can write them, so each counts only with content that the user approved.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::Place;
use super::code::{Code, is_data, real};
use crate::platform::dirs::write_private;
use crate::platform::fs::tree::{self, Facts};
use crate::platform::fs::{self, Kind};

/// A larger file is known by its facts alone.
const MAX_READ_BYTES: u64 = 1 << 20;
const MOST_NAMED: usize = 3;
/// The workspace's own tools keep these among the packages.
const CACHES: [&str; 2] = ["node_modules/.cache", "node_modules/.vite"];

type Mark = [u8; 16];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Script {
    path: PathBuf,
    /// The path with the file's facts, which spares reading it again, and with its content.
    marks: [Mark; 2],
}

/// Sorted.
#[derive(Clone, Default)]
pub struct Marks(Vec<Mark>);

impl Marks {
    /// A record that cannot be read approves nothing.
    fn recorded(place: &Place) -> Self {
        Self(std::fs::read(record(place)).unwrap_or_default().as_chunks().0.into())
    }

    pub fn add(&mut self, scripts: &BTreeSet<Script>) {
        self.0.extend(scripts.iter().flat_map(|script| script.marks));
        self.0.sort_unstable();
        self.0.dedup();
    }
}

impl Script {
    /// `facts` are those of `real`, where `path` leads.
    fn unless_among(known: [&Marks; 2], path: &Path, real: &Path, facts: Facts) -> Option<Self> {
        let mark = |what: &[u8]| {
            let mut mark = Mark::default();
            let mut hasher = blake3::Hasher::new();
            hasher.update(path.as_os_str().as_encoded_bytes()).update(b"\0").update(what);
            hasher.finalize_xof().fill(&mut mark);
            known.iter().all(|marks| marks.0.binary_search(&mark).is_err()).then_some(mark)
        };
        if facts.kind == Kind::Folder {
            let marks = [mark(real.as_os_str().as_encoded_bytes())?; 2];
            return Some(Self { path: path.into(), marks });
        }
        let by_facts = mark(format!("{:?}", (facts.inode, facts.size, facts.changed)).as_bytes())?;
        let by_content = match (facts.size <= MAX_READ_BYTES).then(|| content(real)).flatten() {
            Some(content) => mark(content.as_bytes())?,
            None => by_facts,
        };
        Some(Self { path: path.into(), marks: [by_facts, by_content] })
    }
}

fn content(file: &Path) -> Option<blake3::Hash> {
    Some(blake3::Hasher::new().update_reader(fs::open(file).ok()?).ok()?.finalize())
}

fn record(place: &Place) -> PathBuf {
    place.dirs.data.join("mcp/approved.marks")
}

/// Those that are neither approved nor `allowed`. Waits on the disk.
pub fn unapproved(code: &Code, allowed: &Marks, place: &Place) -> BTreeSet<Script> {
    let (recorded, mut found) = (Marks::recorded(place), BTreeSet::new());
    // A link to a folder counts as a file, as does a folder that cannot be listed.
    let mut check = |path: &Path, facts: Option<Facts>| {
        let real = if facts.is_some() { path.into() } else { real(path) };
        let facts = facts.or_else(|| tree::facts(&real).ok());
        found.extend(
            facts.and_then(|it| Script::unless_among([&recorded, allowed], path, &real, it)),
        );
    };
    let mut folders = code.workspaces.clone();
    for path in &code.named {
        let is_walked = |real: &Path| code.workspaces.iter().any(|it| real.starts_with(it));
        if !path.is_dir() || path.is_symlink() {
            check(path, None);
        }
        folders.extend(Some(real(path)).filter(|real| real.is_dir() && !is_walked(real)));
    }
    let own = [&place.dirs.data, &place.dirs.cache].map(|folder| real(folder));
    let is_passed_over = |folder: &PathBuf| {
        let is_cache = !code.is_the_servers() && CACHES.iter().any(|it| folder.ends_with(it));
        is_cache || folder.ends_with(".git") || own.contains(folder)
    };
    while let Some(folder) = folders.pop() {
        let Ok(entries) = tree::list(&folder) else {
            check(&folder, None);
            continue;
        };
        for (name, facts) in entries {
            let path = tree::below(&folder, &name);
            match facts.kind {
                Kind::Folder => folders.extend(Some(path).filter(|it| !is_passed_over(it))),
                Kind::Link => check(&path, None),
                _ if is_data(&path) => {}
                _ => check(&path, Some(facts)),
            }
        }
    }
    found
}

pub fn approve(scripts: &BTreeSet<Script>, place: &Place) -> anyhow::Result<()> {
    if scripts.is_empty() {
        return Ok(());
    }
    let (file, mut marks) = (record(place), Marks::recorded(place));
    marks.add(scripts);
    write_private(&file, marks.0.as_flattened())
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
