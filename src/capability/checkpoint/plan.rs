//! Works out what taking changes back would do to the workspace as it is now. Touches no file.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::merge;
use super::node::{Change, Node, RelPath, Why, join, shown, split};
use super::store::Store;
use super::tree::Tree;
use crate::protocol::LeftOut;

#[derive(Default)]
pub struct Plan {
    /// The whole workspace as it would be.
    nodes: BTreeMap<RelPath, Node>,
    /// What is there now, for each path that would change.
    original: BTreeMap<RelPath, Option<Node>>,
    pub kept: BTreeSet<String>,
    pub conflicts: BTreeMap<String, String>,
    pub left_out: Vec<LeftOut>,
}

impl Plan {
    pub fn new(tree: &Tree) -> Self {
        let nodes = tree.entries().map(|(folder, entry)| (join(folder, &entry.name), entry.node));
        Self { nodes: nodes.collect(), ..Self::default() }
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
    pub fn take_back(&mut self, store: &Store, changes: &[Change]) -> Result<()> {
        // A folder is emptied before it goes, and made before it is filled.
        let (present, absent): (Vec<_>, Vec<_>) =
            changes.iter().partition(|change| self.nodes.contains_key(&change.path));
        present.into_iter().rev().chain(absent).try_for_each(|change| self.take(store, change))
    }

    /// If `path` is in conflict, puts `file` next to it, under a name that is free.
    pub fn keep_beside(&mut self, path: &RelPath, file: Option<Node>, ending: &str) {
        if matches!(file, Some(Node::File { .. }))
            && self.conflicts.contains_key(&shown(path, false))
        {
            let mut beside = [path, ending.as_bytes()].concat();
            while self.nodes.get(&*beside).is_some_and(|there| Some(*there) != file) {
                beside.extend(ending.as_bytes());
            }
            self.set(&beside, file);
        }
    }

    fn take(&mut self, store: &Store, change: &Change) -> Result<()> {
        let path = &change.path;
        let now = self.nodes.get(path).copied();
        if let Some(folder) = self.left_out_around(change) {
            self.left_out.push(folder);
            return Ok(());
        }
        if now == change.before {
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
        let wanted = merge::without(store, change, now)?;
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
        let next = self.nodes.range(inside.clone()..).next();
        let has_entries = next.is_some_and(|(next, _)| next.starts_with(&inside));
        let has_folder = folder.is_empty() || self.nodes.get(folder).is_some_and(|n| n.is_folder());
        match wanted {
            None if has_entries => Ok(now),
            Some(node) if has_entries && !node.is_folder() => Err("holds files that are kept"),
            Some(_) if !has_folder => Err("its folder was deleted or replaced since"),
            _ => Ok(wanted),
        }
    }

    /// The folder that has been left out since, with the changed path in it.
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
