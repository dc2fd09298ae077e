//! Carries out a plan's steps on the disk, and says which of them it really made.
//!
//! Each path is checked again just before it is touched, and no link is followed on the way to it.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use anyhow::{Result, ensure};

use super::Place;
use super::intake::{node_of, read};
use super::node::{Change, Node, RelPath, split};
use super::stamp::stamp;
use super::store::Store;
use crate::platform::fs::tree as disk;
use crate::platform::fs::{self, Kind};

const OWNER_ALL: u32 = 0o700;

pub struct Applied {
    /// What happened to the disk, sorted by path. A step that failed halfway is in both.
    pub changes: Vec<Change>,
    pub failures: BTreeMap<RelPath, String>,
}

struct Applier<'a> {
    place: &'a Place,
    store: &'a Store,
    /// Folders stay open to their owner until their entries are in place, and then get these.
    modes: BTreeMap<RelPath, u32>,
}

/// `steps` are sorted by path.
pub fn apply(place: &Place, store: &Store, steps: &[Change]) -> Applied {
    let mut applier = Applier { place, store, modes: BTreeMap::new() };
    let mut failures = BTreeMap::new();
    let mut changes: Vec<_> =
        steps.iter().map(|it| Change { after: it.before, ..it.clone() }).collect();
    for (step, change) in steps.iter().zip(&mut changes).rev().filter(|it| must_clear(it.0)) {
        match applier.remove(step) {
            Ok(()) => change.after = None,
            Err(error) => drop(failures.insert(step.path.clone(), error.to_string())),
        }
    }
    for (step, change) in steps.iter().zip(&mut changes) {
        let Some(node) = step.after.filter(|_| !failures.contains_key(&step.path)) else {
            continue;
        };
        match applier.write(&step.path, change.after, node) {
            Ok(()) => change.after = step.after,
            Err(error) => drop(failures.insert(step.path.clone(), error.to_string())),
        }
    }
    for (path, mode) in applier.modes.into_iter().rev() {
        if let Err(error) = disk::set_folder_mode(&place.path(&path), mode) {
            failures.insert(path, error.to_string());
        }
    }
    changes.retain(|change| change.before != change.after);
    Applied { changes, failures }
}

/// A file or link is put in place of another in one step, but a folder is not.
fn must_clear(step: &Change) -> bool {
    step.before.is_some_and(|old| step.after.is_none_or(|new| new.is_folder() != old.is_folder()))
}

impl Applier<'_> {
    fn remove(&mut self, step: &Change) -> Result<()> {
        let path = self.place.path(&step.path);
        expect(&path, step.before)?;
        let is_folder = step.before.is_some_and(Node::is_folder);
        let remove = if is_folder { fs::remove_folder } else { fs::remove_file };
        self.in_folder(&step.path, || remove(&path))?;
        self.modes.remove(&step.path);
        Ok(())
    }

    fn write(&mut self, name: &[u8], now: Option<Node>, node: Node) -> Result<()> {
        let path = self.place.path(name);
        let content = node.blob().map(|hash| self.store.get(hash)).transpose()?.unwrap_or_default();
        expect(&path, now)?;
        match node {
            Node::File { mode, .. } => {
                self.in_folder(name, || fs::replace(&path, content.as_slice(), Some(mode)))?;
            }
            Node::Link { .. } => {
                self.in_folder(name, || fs::symlink(&path, &disk::path_from_bytes(&content)))?;
            }
            Node::Folder { mode } => {
                self.in_folder(name, || fs::create_folders(&path).map(drop))?;
                self.modes.remove(name);
                self.open_up(name, mode)?;
            }
            Node::LeftOut { why, .. } => anyhow::bail!(why.reason()),
        }
        Ok(())
    }

    /// Does `work` on `path`, also if that is in a read-only folder.
    fn in_folder(&mut self, path: &[u8], work: impl Fn() -> io::Result<()>) -> io::Result<()> {
        match work() {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                let folder = split(path).0;
                self.open_up(folder, disk::facts(&self.place.path(folder))?.mode)?;
                work()
            }
            done => done,
        }
    }

    /// Gives a folder `mode`, but for now with all of its owner's rights.
    fn open_up(&mut self, folder: &[u8], mode: u32) -> io::Result<()> {
        let path = self.place.path(folder);
        if disk::facts(&path)?.mode != mode | OWNER_ALL {
            disk::set_folder_mode(&path, mode | OWNER_ALL)?;
        }
        if mode | OWNER_ALL != mode {
            self.modes.entry(folder.into()).or_insert(mode);
        }
        Ok(())
    }
}

fn expect(path: &Path, node: Option<Node>) -> Result<()> {
    let facts = match disk::facts(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        facts => Some(facts?),
    };
    let holds = match (node, facts) {
        (Some(node), Some(facts)) if node.is_folder() => facts.kind == Kind::Folder,
        (Some(Node::LeftOut { stamp: seen, .. }), Some(facts)) => stamp(&facts) == seen,
        (Some(node), Some(facts)) => node == node_of(&facts, blake3::hash(&read(path, &facts)?)),
        (node, facts) => node.is_none() && facts.is_none(),
    };
    ensure!(holds, "changed during the restore");
    Ok(())
}
