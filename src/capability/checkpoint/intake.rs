//! Stores the content of the files that a walk found new or changed.
//!
//! One thread reads a batch while the other stores the batch before.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use blake3::Hash;
use tokio_util::sync::CancellationToken;

use super::Place;
use super::limits::{MAX_FILE_BYTES, SMALL_FILE_BYTES, WORKSPACE_BYTES};
use super::node::{Node, Why, split};
use super::stamp::{is_past, stamp};
use super::store::Store;
use super::tree::{Entry, Listings, Tree, position};
use super::walk::{Unread, Walked};
use crate::platform::fs::tree::{self as disk, Facts};
use crate::platform::fs::{self, Kind};

/// How much work a scan that is killed can lose: this, or half of it. Each commit rewrites most
/// of the index of blobs.
const COMMIT_EVERY: Duration = Duration::from_millis(250);
const BATCH_FILES: usize = 1024;
const BATCH_BYTES: u64 = 4 << 20;
/// From this many files on, the index of blobs outgrows SQLite's usual cache.
const MANY_FILES: usize = 20_000;

/// The content is `None` if an earlier scan has stored it.
struct Fetched {
    key: Hash,
    content: io::Result<(Hash, Option<Vec<u8>>)>,
}

/// Stores what is unread and has room, and enters it in the listings.
pub fn store_files(
    place: &Place,
    store: &Store,
    tree: &Tree,
    walked: &mut Walked,
    started: i128,
    cancel: &CancellationToken,
) -> Result<()> {
    let unread = that_fit(std::mem::take(&mut walked.unread), tree);
    if unread.len() > MANY_FILES {
        store.db.execute_batch("PRAGMA cache_size = -32768")?;
    }
    let (earlier, mut progress) = (Progress::load(store)?, Progress::new());
    let fetch = |batch: &[Unread]| batch.iter().map(|it| fetch(place, it, &earlier)).collect();
    let mut rest = &unread[..];
    let mut batch = next_batch(&mut rest);
    let mut fetched: Vec<Fetched> = fetch(batch);
    while !batch.is_empty() {
        let next = next_batch(&mut rest);
        fetched = std::thread::scope(|scope| {
            let helper = || std::thread::Builder::new().spawn_scoped(scope, || fetch(next)).ok();
            let helper = if next.is_empty() { None } else { helper() };
            for (file, Fetched { key, content }) in batch.iter().zip(fetched) {
                if cancel.is_cancelled() || progress.is_due() {
                    progress.save(store)?;
                    ensure!(!cancel.is_cancelled(), "interrupted");
                }
                let is_settled = is_past(file.facts.changed, started);
                if let Ok((hash, Some(bytes))) = &content {
                    store.put_hashed(*hash, bytes)?;
                    if is_settled {
                        progress.add(key, *hash);
                    }
                }
                enter(&mut walked.listings, file, content.map(|(hash, _)| hash), is_settled);
            }
            Ok(helper.and_then(|it| it.join().ok()).unwrap_or_else(|| fetch(next)))
        })?;
        batch = next;
    }
    store.db.execute("DELETE FROM progress WHERE true", [])?;
    Ok(())
}

/// Smaller files come first, and a file that is stored already keeps its place.
fn that_fit(mut unread: Vec<Unread>, tree: &Tree) -> Vec<Unread> {
    if unread.is_empty() {
        return unread;
    }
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

fn next_batch<'a>(rest: &mut &'a [Unread]) -> &'a [Unread] {
    let mut bytes = 0;
    let has_room = |file: &&Unread| {
        bytes += file.facts.size;
        bytes - file.facts.size < BATCH_BYTES
    };
    let count = rest.iter().take(BATCH_FILES).take_while(has_room).count();
    rest.split_off(..count).unwrap_or_default()
}

fn fetch(place: &Place, file: &Unread, earlier: &HashMap<Hash, Hash>) -> Fetched {
    let key = Progress::key(&file.path, stamp(&file.facts));
    let content = match earlier.get(&key) {
        Some(hash) => Ok((*hash, None)),
        None => read(&place.path(&file.path), &file.facts).map(|it| (blake3::hash(&it), Some(it))),
    };
    Fetched { key, content }
}

fn enter(listings: &mut Listings, file: &Unread, hash: io::Result<Hash>, is_settled: bool) {
    let ((folder, name), stamp) = (split(&file.path), stamp(&file.facts));
    let Some(entries) = listings.get_mut(folder) else { return };
    let Some(at) = position(entries, name) else { return };
    let Entry { node, size, stamp: trusted, .. } = &mut entries[at];
    match hash {
        Ok(hash) => {
            (*node, *size) = (node_of(&file.facts, hash), file.facts.size);
            *trusted = if is_settled { stamp } else { 0 };
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => drop(entries.remove(at)),
        Err(_) => *node = Node::LeftOut { why: Why::Unreadable, is_folder: false, stamp },
    }
}

/// A file's content or a link's target.
pub fn read(path: &Path, facts: &Facts) -> io::Result<Vec<u8>> {
    if facts.kind == Kind::Link {
        return disk::read_link(path);
    }
    let mut file = fs::open(path)?.take(MAX_FILE_BYTES + 1);
    let mut content = vec![0; facts.size.min(MAX_FILE_BYTES) as usize + 1];
    let length = file.read(&mut content)?;
    content.truncate(length);
    // With just its known size, a file needs no second read to show where it ends.
    if length as u64 != facts.size {
        file.read_to_end(&mut content)?;
    }
    match content.len() as u64 {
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
    unsaved: Vec<u8>,
    started: Instant,
    saved: Instant,
}

impl Progress {
    fn new() -> Self {
        Self { unsaved: Vec::new(), started: Instant::now(), saved: Instant::now() }
    }

    fn is_due(&self) -> bool {
        self.saved.elapsed() > COMMIT_EVERY.max(self.saved - self.started)
    }

    fn key(path: &[u8], stamp: u64) -> Hash {
        blake3::Hasher::new().update(&stamp.to_le_bytes()).update(path).finalize()
    }

    /// The hash of the content for each key.
    fn load(store: &Store) -> Result<HashMap<Hash, Hash>> {
        let mut earlier = HashMap::new();
        let mut select = store.db.prepare("SELECT pairs FROM progress")?;
        for pairs in select.query_map([], |row| row.get::<_, Vec<u8>>(0))? {
            let pairs = pairs?;
            let pairs = pairs.as_chunks::<32>().0.as_chunks().0.iter();
            earlier.extend(pairs.map(|&[key, hash]| (Hash::from(key), Hash::from(hash))));
        }
        Ok(earlier)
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
        let facts = Facts { size, ..Facts::unknown(Kind::File) };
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
            let mut progress = Progress::new();
            progress.add(key, store.put(b"content")?);
            progress.save(store)?;
            anyhow::bail!("interrupted")
        });
        assert!(given_up.is_err());
        let read = |store: &Store| store.get(Progress::load(store)?[&key]);
        assert_eq!(in_store(folder.path(), read).unwrap(), b"content");
    }
}
