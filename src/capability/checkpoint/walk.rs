//! Lists the workspace on several threads and finds the folders that differ from the tree.
//! It reads no file's content.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use tokio_util::sync::CancellationToken;

use super::Place;
use super::ignored::{Rules, is_generated};
use super::limits::{IGNORED_BYTES, IGNORED_ENTRIES, MAX_FILE_BYTES, WORKSPACE_ENTRIES};
use super::node::{Node, RelPath, Why, join, split};
use super::stamp::stamp;
use super::tree::{Entry, Listings, Tree, position};
use crate::platform::fs::Kind;
use crate::platform::fs::tree::{self as disk, Facts};
use crate::platform::lock;

const MAX_THREADS: usize = 8;
/// A walk of fewer folders is over before another thread could help.
const FOLDERS_PER_THREAD: usize = 32;
const HISTORIES: [&[u8]; 4] = [b".git", b".hg", b".jj", b".svn"];

#[derive(Default)]
pub struct Walked {
    /// Each of `unread` is in here as left out for want of room.
    pub listings: Listings,
    pub unread: Vec<Unread>,
    /// Folders that are in their parent's listing as walked, but were not.
    refused: Vec<(RelPath, Node)>,
}

/// A file or link that is new or may have changed.
pub struct Unread {
    pub path: RelPath,
    pub facts: Facts,
    /// The size of what is stored for it, if anything is.
    pub stored: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Zone {
    Plain,
    /// In an ignored folder that is small enough.
    Ignored,
    /// In an ignored folder that has become too large: only what is known is followed.
    Outgrown,
}

struct Job {
    path: RelPath,
    stamp: u64,
    was: Option<Node>,
    rules: Rules,
    zone: Zone,
}

#[derive(Default)]
struct Queue {
    jobs: Vec<Job>,
    busy: usize,
}

struct Walk<'a> {
    place: &'a Place,
    tree: &'a Tree,
    drop_outgrown: bool,
    cancel: &'a CancellationToken,
    entries: AtomicUsize,
    queue: Mutex<Queue>,
    queued: Condvar,
}

/// An ignored folder that has become too large is left out only with `drop_outgrown`, so that a
/// turn can never put its own changes out of reach.
pub fn walk(
    place: &Place,
    tree: &Tree,
    drop_outgrown: bool,
    cancel: &CancellationToken,
) -> Result<Walked> {
    let (entries, queue, queued) =
        (tree.entries().count().into(), Mutex::default(), Condvar::new());
    let walk = Walk { place, tree, drop_outgrown, cancel, entries, queue, queued };
    let root = place.workspace();
    let listed = disk::list(root).with_context(|| format!("cannot list {}", root.display()))?;
    let mut all = Walked::default();
    let rules = Rules::around(root);
    let job = Job { path: RelPath::new(), stamp: 0, was: None, rules, zone: Zone::Plain };
    lock(&walk.queue).jobs = walk.compare(job, listed, &mut all);

    // Before the first scan, the folders at the top stand for all.
    let at_the_top = lock(&walk.queue).jobs.len() * FOLDERS_PER_THREAD / 2;
    let folders = if tree.folder_count() == 0 { at_the_top } else { tree.folder_count() };
    let helpers = match folders / FOLDERS_PER_THREAD {
        0 => 0,
        wanted => std::thread::available_parallelism()?.get().min(MAX_THREADS).min(wanted) - 1,
    };
    let all = Mutex::new(all);
    std::thread::scope(|scope| {
        for _ in 0..helpers {
            // With no thread to be had, this one does it all.
            let _ = std::thread::Builder::new().spawn_scoped(scope, || walk.work(&all));
        }
        walk.work(&all);
    });
    ensure!(!cancel.is_cancelled(), "interrupted");

    let mut all = all.into_inner().unwrap_or_else(PoisonError::into_inner);
    for (path, node) in std::mem::take(&mut all.refused) {
        let (folder, name) = split(&path);
        let unchanged = || tree.folder(folder).into_iter().map(Entry::into_owned).collect();
        let entries = all.listings.entry(folder.into()).or_insert_with(unchanged);
        if let Some(at) = position(entries, name) {
            entries[at].node = node;
        }
    }
    Ok(all)
}

impl Walk<'_> {
    fn work(&self, all: &Mutex<Walked>) {
        let mut found = Walked::default();
        let mut queue = lock(&self.queue);
        loop {
            if let Some(job) = queue.jobs.pop().filter(|_| !self.cancel.is_cancelled()) {
                queue.busy += 1;
                drop(queue);
                let more = self.visit(job, &mut found);
                queue = lock(&self.queue);
                if queue.jobs.is_empty() && more.len() > 1 {
                    self.queued.notify_all();
                }
                queue.jobs.extend(more);
                queue.busy -= 1;
            } else if queue.busy > 0 {
                queue = self.queued.wait(queue).unwrap_or_else(PoisonError::into_inner);
            } else {
                break;
            }
        }
        self.queued.notify_all();
        let mut all = lock(all);
        all.listings.append(&mut found.listings);
        all.unread.append(&mut found.unread);
        all.refused.append(&mut found.refused);
    }

    /// Gives the jobs for the folders inside.
    fn visit(&self, mut job: Job, found: &mut Walked) -> Vec<Job> {
        match self.enter(&mut job) {
            Ok(listed) => self.compare(job, listed, found),
            Err(why) => {
                found.refused.push((job.path, left_out(why, true, job.stamp)));
                Vec::new()
            }
        }
    }

    fn enter(&self, job: &mut Job) -> Result<Vec<(Vec<u8>, Facts)>, Why> {
        let (path, name) = (self.place.path(&job.path), split(&job.path).1);
        let is_known = self.tree.has_folder(&job.path);
        let was_too_large = job.was == Some(left_out(Why::Ignored, true, job.stamp));
        let has_entry = |name: &str| path.join(name).exists();
        if was_too_large && (job.rules.ignore(&path) || is_generated(name, has_entry)) {
            return Err(Why::Ignored);
        }
        if !is_known && self.entries.load(Ordering::Relaxed) >= WORKSPACE_ENTRIES {
            return Err(Why::NoRoom);
        }
        let listed = match disk::list(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            listed => listed.map_err(|_| Why::Unreadable)?,
        };
        let has_entry = |name: &str| has(&listed, name);
        if job.zone == Zone::Plain && (is_generated(name, has_entry) || job.rules.ignore(&path)) {
            job.zone = match self.is_small(&job.path) {
                true => Zone::Ignored,
                false if is_known && !self.drop_outgrown => Zone::Outgrown,
                false => return Err(Why::Ignored),
            };
        }
        if !is_known {
            self.entries.fetch_add(listed.len(), Ordering::Relaxed);
        }
        Ok(listed)
    }

    fn is_small(&self, folder: &[u8]) -> bool {
        let (mut entries, mut bytes, mut waiting) = (0, 0, vec![folder.to_vec()]);
        while let Some(folder) = waiting.pop() {
            for (name, facts) in disk::list(&self.place.path(&folder)).unwrap_or_default() {
                entries += 1;
                match facts.kind {
                    Kind::Folder if !is_history(&name) => waiting.push(join(&folder, &name)),
                    Kind::File if facts.size <= MAX_FILE_BYTES => bytes += facts.size,
                    _ => {}
                }
            }
            if entries > IGNORED_ENTRIES || bytes > IGNORED_BYTES {
                return false;
            }
        }
        true
    }

    fn compare(&self, job: Job, listed: Vec<(Vec<u8>, Facts)>, found: &mut Walked) -> Vec<Job> {
        let Job { path, mut rules, zone, .. } = job;
        let has_folders = listed.iter().any(|(_, facts)| facts.kind == Kind::Folder);
        if zone == Zone::Plain && has_folders && has(&listed, ".gitignore") {
            rules = rules.with(&self.place.path(&path), ".gitignore");
        }
        let old = self.tree.folder(&path);
        let mut known = old.iter().peekable();
        let (mut jobs, unread_before) = (Vec::new(), found.unread.len());
        let mut entries = Vec::with_capacity(listed.len());
        for (name, facts) in listed {
            while known.next_if(|old| *old.name < *name).is_some() {}
            let was = known.next_if(|old| old.name == name);
            let is_stored = was.is_some_and(|was| !matches!(was.node, Node::LeftOut { .. }));
            let (stamp, is_folder) = (stamp(&facts), facts.kind == Kind::Folder);
            let node = match (facts.kind, was) {
                _ if is_history(&name) => left_out(Why::History, is_folder, 0),
                (Kind::Folder, _) if self.place.is_own(&path, &name) => left_out(Why::Own, true, 0),
                (Kind::Special, _) => left_out(Why::Special, false, 0),
                _ if zone == Zone::Outgrown && !is_stored => {
                    left_out(Why::Ignored, is_folder, stamp)
                }
                (Kind::Folder, _) => {
                    let (path, was) = (join(&path, &name), was.map(|was| was.node));
                    jobs.push(Job { path, stamp, was, rules: rules.clone(), zone });
                    Node::Folder { mode: facts.mode }
                }
                (_, Some(was)) if is_stored && was.stamp == stamp => was.node,
                _ if facts.size > MAX_FILE_BYTES => left_out(Why::TooLarge, false, stamp),
                _ => {
                    let stored = was.filter(|was| was.node.blob().is_some()).map(|was| was.size);
                    found.unread.push(Unread { path: join(&path, &name), facts, stored });
                    left_out(Why::NoRoom, false, stamp)
                }
            };
            let (size, stamp) = if node.blob().is_some() { (facts.size, stamp) } else { (0, 0) };
            entries.push(Entry { name: name.into(), node, size, inode: facts.inode, stamp });
        }
        if !self.tree.has_folder(&path) || old != entries || found.unread.len() > unread_before {
            found.listings.insert(path, entries);
        }
        jobs
    }
}

pub fn has(listed: &[(Vec<u8>, Facts)], name: &str) -> bool {
    listed.binary_search_by(|(other, _)| other.as_slice().cmp(name.as_bytes())).is_ok()
}

pub fn is_history(name: &[u8]) -> bool {
    HISTORIES.iter().any(|history| history.eq_ignore_ascii_case(name))
}

pub fn left_out(why: Why, is_folder: bool, stamp: u64) -> Node {
    Node::LeftOut { why, is_folder, stamp }
}
