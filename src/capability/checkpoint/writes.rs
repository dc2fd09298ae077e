//! The changes of the file tools. They are recorded as the tools tell them, with no scan, so they
//! can be undone in a folder that is left out too, and nobody else's edit counts as one of them.

use std::path::Path;

use anyhow::{Result, ensure};

use super::Place;
use super::ignored::makes_rules;
use super::node::{Change, Node, RelPath, join};
use super::records::PAUSED;
use super::scan::{Occasion, claimant, scan, settle};
use super::stamp::is_past;
use super::store::Store;
use super::tree::Tree;
use super::turn::{Turn, follow};
use super::walk::is_history;
use crate::capability::files::{Version, Writing};
use crate::platform::fs::tree as disk;
use crate::platform::lock;
use crate::protocol::order::Order;

impl Turn<'_> {
    /// Calls `replace`, which says whether it worked, once the changes are on disk.
    pub fn record(
        &self,
        store: &Store,
        writing: &Writing,
        replace: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        let (place, running) = (self.place, store.running()?);
        let own = lock(self.running).as_ref().map(|it| (it.record, it.has_scanned));
        let (own, has_scanned) = own.filter(|own| running.iter().any(|it| it.id == own.0)).unzip();
        // While the turn claims every change, its next scan finds those that the tree covers.
        let claims = own.is_some() && claimant(&running).map(|it| it.id) == own;
        if let Some(began) = claimant(&running).filter(|_| claims).map(|turn| turn.at) {
            follow(place, store, self.running)?;
            if replaces_a_newcomer(place, store, writing, began)? {
                scan(place, store, Occasion::Other, &self.info.cancel)?;
            }
        }
        let changes = changes(place, store, writing, claims)?;

        // Or the turn could get a folder left out before any scan has stored it.
        let mut names = writing.files.iter().filter_map(|file| file.path.file_name());
        let must_scan = has_scanned != Some(true) && names.any(makes_rules);
        let made = Vec::from_iter(changes.iter().filter(|it| is_folder(it)).cloned());
        if must_scan {
            scan(place, store, Occasion::Known(&made), &self.info.cancel)?;
        } else if !claims {
            settle(place, store, Occasion::Known(&made))?;
        }

        ensure!(!self.info.cancel.is_cancelled(), "interrupted");
        let (record, earlier) = match own {
            Some(record) if changes.is_empty() => (record, None),
            Some(record) => {
                let earlier = store.changes(record)?;
                store.add_changes(record, &changes)?;
                store.commit()?;
                (record, Some(earlier))
            }
            None => (self.open(store, writing.began, PAUSED, &changes)?, Some(Vec::new())),
        };
        lock(self.running).iter_mut().for_each(|running| running.has_scanned |= must_scan);
        let is_replaced = replace();
        if let Some(running) = lock(self.running).as_mut().filter(|_| is_replaced) {
            running.followed.add(&changes);
        }
        match (is_replaced, earlier) {
            (false, Some(earlier)) => store.replace_changes(record, &earlier),
            (true, _) if !claims => settle(place, store, Occasion::Known(&changes)),
            _ => Ok(()),
        }
    }
}

/// Whether a checkpoint could hold any of it.
pub fn matters(place: &Place, writing: &Writing) -> bool {
    writing.files.iter().any(|file| file.path.starts_with(place.workspace()))
}

/// Whether a file that is older than the turn has come to a path that the tree lacks. A scan must see
/// it first, as only its time of birth tells that it was moved in.
fn replaces_a_newcomer(
    place: &Place,
    store: &Store,
    writing: &Writing,
    began: i64,
) -> Result<bool> {
    for file in &writing.files {
        if disk::born(file.path).is_some_and(|born| is_past(born, i128::from(began) * 1_000_000))
            && let Some(path) = stored_path(place, file.path)
            && Tree::stored_node(store, &path)?.is_none()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_folder(change: &Change) -> bool {
    change.after.is_some_and(Node::is_folder)
}

/// Sorted by path.
fn changes(
    place: &Place,
    store: &Store,
    writing: &Writing,
    only_left_out: bool,
) -> Result<Vec<Change>> {
    let wanted = |path: &Path| -> Result<Option<RelPath>> {
        Ok(match stored_path(place, path) {
            Some(path) if only_left_out && !Tree::leaves_out(store, &path)? => None,
            path => path,
        })
    };
    let node = |version: Option<Version>| -> Result<Option<Node>> {
        let Some(Version { bytes, mode }) = version else { return Ok(None) };
        Ok(Some(Node::File { mode, content: store.put(bytes)? }))
    };
    let mut changes = Vec::new();
    for folder in writing.folders {
        if let Some(path) = wanted(folder)? {
            let after = Some(Node::Folder { mode: disk::facts(folder)?.mode });
            changes.push(Change { path, before: None, after });
        }
    }
    for file in &writing.files {
        if let Some(path) = wanted(file.path)? {
            changes.push(Change { path, before: node(file.before)?, after: node(file.after)? });
        }
    }
    changes.order_by(|one, other| one.path.cmp(&other.path));
    Ok(changes)
}

/// `None` outside the workspace, in version control data and in troop's own folders.
fn stored_path(place: &Place, path: &Path) -> Option<RelPath> {
    let mut names = path.strip_prefix(place.workspace()).ok()?.iter();
    names.try_fold(RelPath::new(), |folder, name| {
        let name = name.as_encoded_bytes();
        (!is_history(name) && !place.is_own(&folder, name)).then(|| join(&folder, name))
    })
}
