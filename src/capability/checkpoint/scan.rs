//! Brings the store up to date with the workspace, and gives what changed to the turn that did it.
//!
//! That is the running turn with the latest claim. With none, the change is the user's and no
//! record has it.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use blake3::Hash;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::Place;
use super::limits::{MAX_FILE_BYTES, SMALL_FILE_BYTES, WORKSPACE_BYTES};
use super::node::{Change, Node, Why, split};
use super::records::{PAUSED, Record};
use super::stamp::{is_past, stamp};
use super::store::Store;
use super::tree::{Entry, Listings, Tree, position};
use super::walk::{Unread, walk};
use crate::platform::fs::tree::{self as disk, Facts};
use crate::platform::fs::{self, Kind};

/// How much work a scan that is killed can lose.
const COMMIT_EVERY: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    TurnStart,
    /// These changes were troop's own.
    Restored(&'a [Change]),
    Other,
}

pub fn scan(
    place: &Place,
    store: &Store,
    occasion: Occasion<'_>,
    cancel: &CancellationToken,
) -> Result<Tree> {
    let running: Vec<_> = store.records()?.into_iter().filter(|r| r.claim.is_some()).collect();
    let mut tree = Tree::load(store)?;
    let started = Timestamp::now().as_nanosecond();
    let is_fresh_start = matches!(occasion, Occasion::TurnStart) && running.is_empty();
    let mut walked = walk(place, &tree, is_fresh_start, cancel)?;
    let unread = that_fit(walked.unread, &tree);
    store_files(place, store, unread, &mut walked.listings, started, cancel)?;

    let claimants = running.iter().filter(|turn| turn.claim != Some(PAUSED));
    if let Some(author) = claimants.max_by_key(|turn| turn.claim) {
        let mut changes = changes_since(place, &tree, &walked.listings, author);
        if let Occasion::Restored(own) = occasion {
            changes.retain(|change| own.binary_search_by(|it| it.path.cmp(&change.path)).is_err());
        }
        store.add_changes(author.id, &changes)?;
    }
    tree.update(walked.listings, store)?;
    for turn in running {
        if store.lease(turn.id)?.is_some() {
            store.close_turn(turn.id, " (cut off)")?;
        }
    }
    Ok(tree)
}

fn changes_since(place: &Place, tree: &Tree, listings: &Listings, turn: &Record) -> Vec<Change> {
    let inodes = LazyCell::new(|| {
        let stored = tree.entries().filter(|(_, it)| !matches!(it.node, Node::LeftOut { .. }));
        stored.map(|(_, entry)| entry.inode).collect::<HashSet<_>>()
    });
    let began = i128::from(turn.at) * 1_000_000;
    // What is older than the turn and was not in the checkpoint may be the only copy there is.
    tree.changes(listings, |path, entry| {
        entry.inode != 0
            && !matches!(entry.node, Node::LeftOut { .. })
            && disk::born(&place.path(path)).is_some_and(|born| is_past(born, began))
            && !inodes.contains(&entry.inode)
    })
}

/// Smaller files come first, and a file that is stored already keeps its place.
fn that_fit(mut unread: Vec<Unread>, tree: &Tree) -> Vec<Unread> {
    let mut bytes: u64 = tree.entries().map(|(_, entry)| entry.size).sum();
    unread.sort_unstable_by_key(|file| file.facts.size);
    unread.retain(|Unread { facts, stored, .. }| {
        let then = bytes - stored.unwrap_or(0) + facts.size;
        let reserve = if facts.size <= SMALL_FILE_BYTES { WORKSPACE_BYTES / 2 } else { 0 };
        let fits = then <= WORKSPACE_BYTES + reserve || stored.is_some();
        bytes = if fits { then } else { bytes };
        fits
    });
    unread.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    unread
}

/// Stores the content of `unread` and enters it in `listings`.
fn store_files(
    place: &Place,
    store: &Store,
    unread: Vec<Unread>,
    listings: &mut Listings,
    started: i128,
    cancel: &CancellationToken,
) -> Result<()> {
    let mut progress = Progress::load(store)?;
    for Unread { path, facts, .. } in unread {
        if cancel.is_cancelled() || progress.saved.elapsed() > COMMIT_EVERY {
            progress.save(store)?;
            ensure!(!cancel.is_cancelled(), "interrupted");
        }
        let (folder, name) = split(&path);
        let Some(entries) = listings.get_mut(folder) else { continue };
        let Some(at) = position(entries, name) else { continue };
        let (stamp, is_settled) = (stamp(&facts), is_past(facts.changed, started));
        let key = Progress::key(&path, stamp);
        let hash = match progress.earlier.get(&key) {
            Some(hash) => *hash,
            None => match read(&place.path(&path), &facts) {
                Ok(content) => store.put(&content)?,
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    entries.remove(at);
                    continue;
                }
                Err(_) => {
                    entries[at].node =
                        Node::LeftOut { why: Why::Unreadable, is_folder: false, stamp };
                    continue;
                }
            },
        };
        if is_settled {
            progress.add(key, hash);
        }
        let Entry { node, size, stamp: trusted, .. } = &mut entries[at];
        (*node, *size) = (node_of(&facts, hash), facts.size);
        *trusted = if is_settled { stamp } else { 0 };
    }
    store.db.execute("DELETE FROM progress WHERE true", [])?;
    Ok(())
}

/// A file's content or a link's target.
pub fn read(path: &Path, facts: &Facts) -> io::Result<Vec<u8>> {
    if facts.kind == Kind::Link {
        return disk::read_link(path);
    }
    let mut content = Vec::with_capacity(facts.size.min(MAX_FILE_BYTES) as usize + 1);
    match fs::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut content)? as u64 {
        ..=MAX_FILE_BYTES => Ok(content),
        _ => Err(io::ErrorKind::FileTooLarge.into()),
    }
}

pub fn node_of(facts: &Facts, hash: Hash) -> Node {
    match facts.kind {
        Kind::Link => Node::Link { target: hash },
        _ => Node::File { mode: facts.mode, content: hash },
    }
}

/// Lets a scan go on where an interrupted one stopped.
struct Progress {
    earlier: HashMap<Hash, Hash>,
    unsaved: Vec<u8>,
    saved: Instant,
}

impl Progress {
    fn key(path: &[u8], stamp: u64) -> Hash {
        blake3::Hasher::new().update(&stamp.to_le_bytes()).update(path).finalize()
    }

    fn load(store: &Store) -> Result<Self> {
        let mut earlier = HashMap::new();
        let mut select = store.db.prepare("SELECT pairs FROM progress")?;
        for pairs in select.query_map([], |row| row.get::<_, Vec<u8>>(0))? {
            let pairs = pairs?;
            let pairs = pairs.as_chunks::<32>().0.as_chunks().0.iter();
            earlier.extend(pairs.map(|&[key, hash]| (Hash::from(key), Hash::from(hash))));
        }
        Ok(Self { earlier, unsaved: Vec::new(), saved: Instant::now() })
    }

    fn add(&mut self, key: Hash, hash: Hash) {
        self.unsaved.extend_from_slice([*key.as_bytes(), *hash.as_bytes()].as_flattened());
    }

    fn save(&mut self, store: &Store) -> Result<()> {
        store.db.execute("INSERT INTO progress VALUES (?)", [std::mem::take(&mut self.unsaved)])?;
        store.commit()?;
        self.saved = Instant::now();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn file(name: &str, size: u64) -> Unread {
        let facts = Facts { kind: Kind::File, mode: 0, size, inode: 0, modified: 1, changed: 1 };
        Unread { path: name.into(), facts, stored: None }
    }

    fn in_store<T>(folder: &Path, work: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        crate::capability::checkpoint::store::with(folder, &CancellationToken::new(), work)
    }

    #[test]
    fn the_largest_files_make_way_in_a_full_workspace() {
        let folder = tempfile::tempdir().unwrap();
        let tree = in_store(folder.path(), Tree::load).unwrap();
        let mut files: Vec<_> = (0..40).map(|_| file("data", 32 * MIB)).collect();
        files.push(file("source", 100));
        let fitting = that_fit(files, &tree);
        assert_eq!((fitting.len(), &fitting[31].path[..]), (32, &b"source"[..]));
    }

    #[test]
    fn saved_progress_outlives_a_scan_that_is_given_up() {
        let folder = tempfile::tempdir().unwrap();
        let key = Progress::key(b"file", 7);
        let given_up = in_store(folder.path(), |store| -> Result<()> {
            let mut progress = Progress::load(store)?;
            progress.add(key, store.put(b"content")?);
            progress.save(store)?;
            anyhow::bail!("interrupted")
        });
        assert!(given_up.is_err());
        let read = |store: &Store| store.get(Progress::load(store)?.earlier[&key]);
        assert_eq!(in_store(folder.path(), read).unwrap(), b"content");
    }
}
