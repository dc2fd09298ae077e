//! Works out what taking changes back would do to the workspace as it is now. Changes no file, and
//! looks only at the paths concerned and the folders around them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use super::intake::{node_of, read};
use super::limits::MAX_FILE_BYTES;
use super::node::{Change, Node, RelPath, Why, join, shown, split, steps_to};
use super::stamp::stamp;
use super::store::Store;
use super::walk::left_out;
use super::{Place, merge};
use crate::platform::fs::Kind;
use crate::platform::fs::tree::{self as disk, Facts};
use crate::protocol::LeftOut;

pub struct Plan<'a> {
    place: &'a Place,
    store: &'a Store,
    /// What was looked at, as it would be.
    nodes: BTreeMap<RelPath, Node>,
    /// The other entries of the folders in `nodes`. Names come from listings, as a look-up would
    /// find `A` for `a` on some systems.
    unseen: BTreeMap<RelPath, Facts>,
    has_listed_the_top: bool,
    /// What is there now, for each path that would change.
    original: BTreeMap<RelPath, Option<Node>>,
    pub kept: BTreeSet<String>,
    pub conflicts: BTreeMap<String, String>,
    pub left_out: Vec<LeftOut>,
}

impl<'a> Plan<'a> {
    pub fn new(place: &'a Place, store: &'a Store) -> Self {
        let (nodes, unseen, has_listed_the_top, original, kept, conflicts, left_out) =
            Default::default();
        Self {
            place,
            store,
            nodes,
            unseen,
            has_listed_the_top,
            original,
            kept,
            conflicts,
            left_out,
        }
    }

    /// From what is there now to what would be, sorted by path.
    pub fn steps(&self) -> Vec<Change> {
        let step = |(path, &before): (&RelPath, _)| Change {
            path: path.clone(),
            before,
            after: self.nodes.get(path).copied(),
        };
        self.original.iter().map(step).filter(|step| step.before != step.after).collect()
    }

    /// Takes back one record's changes, which are sorted by path.
    pub fn take_back(&mut self, changes: &[Change]) -> Result<()> {
        for change in changes {
            let has_content =
                [change.before, change.after].iter().flatten().any(|it| it.blob().is_some());
            self.look(&change.path, has_content || change.left_out().is_none())?;
        }
        // A folder is emptied before it goes, and made before it is filled.
        let (present, absent): (Vec<_>, Vec<_>) =
            changes.iter().partition(|change| self.nodes.contains_key(&change.path));
        present.into_iter().rev().chain(absent).try_for_each(|change| self.take(change))
    }

    /// If `path` is in conflict, puts `file` next to it, under a name that is free.
    pub fn keep_beside(&mut self, path: &RelPath, file: Option<Node>, ending: &str) -> Result<()> {
        if matches!(file, Some(Node::File { .. }))
            && self.conflicts.contains_key(&shown(path, false))
        {
            let mut beside = [path, ending.as_bytes()].concat();
            while self.look(&beside, true)?.is_some_and(|there| Some(there) != file) {
                beside.extend(ending.as_bytes());
            }
            self.set(&beside, file);
        }
        Ok(())
    }

    /// Examines `path` and the folders around it. Without `may_read`, a file stays unseen.
    fn look(&mut self, path: &[u8], may_read: bool) -> Result<Option<Node>> {
        if !std::mem::replace(&mut self.has_listed_the_top, true) {
            let top = self.place.workspace();
            self.list(b"").with_context(|| format!("cannot list {}", top.display()))?;
        }
        for at in steps_to(path) {
            let is_wanted = |facts: &Facts| may_read || facts.kind == Kind::Folder;
            if let Some(facts) = self.unseen.get(at).copied().filter(is_wanted) {
                self.unseen.remove(at);
                let node = self.examine(at, &facts)?;
                self.nodes.insert(at.into(), node);
            }
        }
        Ok(self.nodes.get(path).copied())
    }

    fn examine(&mut self, path: &[u8], facts: &Facts) -> Result<Node> {
        let unstored = |why| left_out(why, facts.kind == Kind::Folder, stamp(facts));
        Ok(match facts.kind {
            Kind::Folder if self.list(path).is_ok() => Node::Folder { mode: facts.mode },
            Kind::Folder => unstored(Why::Unreadable),
            Kind::Special => left_out(Why::Special, false, 0),
            _ if facts.size > MAX_FILE_BYTES => unstored(Why::TooLarge),
            _ => match read(&self.place.path(path), facts) {
                Ok(content) => node_of(facts, self.store.put(&content)?),
                Err(_) => unstored(Why::Unreadable),
            },
        })
    }

    fn list(&mut self, folder: &[u8]) -> std::io::Result<()> {
        for (name, facts) in disk::list(&self.place.path(folder))? {
            self.unseen.insert(join(folder, &name), facts);
        }
        Ok(())
    }

    fn take(&mut self, change: &Change) -> Result<()> {
        let path = &change.path;
        let now = self.nodes.get(path).copied();
        if let Some(folder) = self.left_out_around(change) {
            self.left_out.push(folder);
            return Ok(());
        }
        if now == change.before && !self.unseen.contains_key(path) {
            return Ok(());
        }
        if let Some(mut left_out) = change.left_out() {
            if now == change.after && replaces_unstored(change) {
                left_out.reason += " as the turn left it, so only its earlier state was stored";
                self.set(path, change.before);
            }
            self.left_out.push(left_out);
            return Ok(());
        }
        let name = shown(path, now.or(change.before).is_some_and(Node::is_folder));
        let wanted = merge::without(self.store, change, now)?;
        match wanted.and_then(|wanted| self.fit(path, now, wanted)) {
            Ok(wanted) => {
                self.kept.extend((wanted != change.before).then_some(name));
                self.set(path, wanted);
            }
            Err(reason) => {
                self.conflicts.entry(name).or_insert_with(|| reason.into());
            }
        }
        Ok(())
    }

    /// What can be at `path`, given what is above and below it.
    fn fit(
        &self,
        path: &[u8],
        now: Option<Node>,
        wanted: Option<Node>,
    ) -> Result<Option<Node>, &'static str> {
        let (folder, inside) = (split(path).0, [path, b"/"].concat());
        let seen = self.nodes.range(inside.clone()..).next().map(|(next, _)| next);
        let unseen = self.unseen.range(inside.clone()..).next().map(|(next, _)| next);
        let has_entries = [seen, unseen].iter().flatten().any(|next| next.starts_with(&inside));
        let has_folder = folder.is_empty() || self.nodes.get(folder).is_some_and(|n| n.is_folder());
        match wanted {
            None if has_entries => Ok(now),
            Some(node) if has_entries && !node.is_folder() => Err("holds files that are kept"),
            Some(_) if !has_folder => Err("its folder was deleted or replaced since"),
            _ => Ok(wanted),
        }
    }

    /// The folder that has become unreadable since, with the changed path in it.
    fn left_out_around(&self, change: &Change) -> Option<LeftOut> {
        let is_stored_folder = matches!(change.after, Some(Node::Folder { .. }));
        let mut path = if is_stored_folder { &change.path } else { split(&change.path).0 };
        while !path.is_empty() {
            match self.nodes.get(path) {
                Some(Node::LeftOut { why, is_folder: true, .. }) => {
                    return Some(why.at(path, true, true));
                }
                Some(_) => break,
                None => path = split(path).0,
            }
        }
        None
    }

    fn set(&mut self, path: &RelPath, node: Option<Node>) {
        let now = match node {
            Some(node) => self.nodes.insert(path.clone(), node),
            None => self.nodes.remove(path),
        };
        self.original.entry(path.clone()).or_insert(now);
    }
}

/// Whether the change made something stored unfit for storing, by its size or its mode. That is
/// the one case in which a restore touches what it has no copy of.
fn replaces_unstored(change: &Change) -> bool {
    let Some(Node::LeftOut { why, is_folder, .. }) = change.after else { return false };
    match change.before {
        Some(Node::File { .. }) => !is_folder && matches!(why, Why::TooLarge | Why::Unreadable),
        Some(Node::Folder { .. }) => is_folder && why == Why::Unreadable,
        _ => false,
    }
}
