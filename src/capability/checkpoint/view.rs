//! Changes as people read them.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::limits::MAX_TEXT_BYTES;
use super::merge::combine;
use super::node::{Change, Node, Why, shown};
use super::records::Record;
use super::scan::{Occasion, settle};
use super::store::Store;
use super::tree::Tree;
use super::{Asker, Place};
use crate::capability::files::file_diff;
use crate::platform::sandbox::Access;
use crate::protocol::order::Order;
use crate::protocol::{DiffSpan, FileChange, FileDiff, LeftOut, UndoEvent};

const MAX_DIFFS: usize = 200;
const MAX_DIFF_BYTES: usize = 1 << 20;
/// An install can add thousands of entries to an ignored folder that was small.
const MOST_NAMED_IN_A_FOLDER: usize = 5;
pub const NO_CHANGES: &str = "no turn has changed files, or all that did are undone";

/// The records, after a turn that was cut off has been given its changes.
pub fn settled_records(place: &Place, store: &Store) -> Result<Vec<Record>> {
    settle(place, store, Occasion::Other)?;
    store.records()
}

pub fn diff(place: &Place, store: &Store, asker: &Asker, span: DiffSpan) -> Result<UndoEvent> {
    let mut turns = settled_records(place, store)?;
    match span {
        DiffSpan::LastTurn => turns = asker.last_turn(turns)?,
        DiffSpan::Session => turns.retain(|turn| turn.is_in_force() && asker.owns(turn)),
    }
    turns.first().context(NO_CHANGES)?;
    let changes =
        total(store, turns.iter().map(|it| store.changes(it.id)).collect::<Result<_>>()?)?;
    let (files, left_out) = summary(&changes, Some(&Tree::load(store)?));
    Ok(UndoEvent::Diff { span, files, diffs: diffs(place, store, &changes), left_out })
}

/// What these changes, oldest first, make together. Sorted by path.
pub fn total(store: &Store, turns: Vec<Vec<Change>>) -> Result<Vec<Change>> {
    let mut total = BTreeMap::<_, Change>::new();
    for turn in turns.into_iter().rev() {
        for change in turn {
            let both = total.get(&change.path).map(|later| combine(store, &change, later));
            total.insert(change.path.clone(), both.transpose()?.unwrap_or(change));
        }
    }
    Ok(total.into_values().filter(|it| it.before != it.after).collect())
}

/// The changes that are stored, and all that is not.
pub fn summary(changes: &[Change], tree: Option<&Tree>) -> (Vec<FileChange>, Vec<LeftOut>) {
    let stored = changes.iter().filter(|change| change.left_out().is_none());
    let changed = changes.iter().filter_map(Change::left_out).collect();
    (stored.map(Change::described).collect(), all_left_out(changed, tree))
}

/// Each path once, and those that were changed first.
pub fn all_left_out(changed: Vec<LeftOut>, tree: Option<&Tree>) -> Vec<LeftOut> {
    let by_path: BTreeMap<_, _> = tree
        .into_iter()
        .flat_map(Tree::left_out)
        .chain(changed)
        .map(|it| (it.path.clone(), it))
        .collect();
    let (ignored, mut all) = (Why::Ignored.reason(), Vec::new());
    let mut by_folder = BTreeMap::<String, Vec<LeftOut>>::new();
    for it in by_path.into_values() {
        match it.path.trim_end_matches('/').rsplit_once('/').filter(|_| it.reason == ignored) {
            Some((folder, _)) => by_folder.entry(format!("{folder}/")).or_default().push(it),
            None => all.push(it),
        }
    }
    for (path, mut entries) in by_folder {
        if entries.len() > MOST_NAMED_IN_A_FOLDER {
            let reason = format!("{} of its entries are, or are part of, {ignored}", entries.len());
            entries = vec![LeftOut { path, reason, changed: entries.iter().any(|it| it.changed) }];
        }
        all.append(&mut entries);
    }
    all.order_by(|one, other| other.changed.cmp(&one.changed).then(one.path.cmp(&other.path)));
    all
}

/// The content before and after. `None` if it is hidden by the sandbox, not stored or too large.
pub fn sides(place: &Place, store: &Store, change: &Change) -> Option<(Vec<u8>, Vec<u8>)> {
    let content = |node: Option<Node>| match node.and_then(Node::blob) {
        Some(hash) => store.get(hash).ok().filter(|data| data.len() <= MAX_TEXT_BYTES),
        None => Some(Vec::new()),
    };
    let is_visible = place.sandbox.read_access(&place.path(&change.path)) == Access::Allowed;
    let is_known = is_visible && change.left_out().is_none();
    is_known.then(|| content(change.before).zip(content(change.after)))?
}

/// A file that the sandbox hides shows no content, like a binary one.
pub fn diffs(place: &Place, store: &Store, changes: &[Change]) -> Vec<FileDiff> {
    let has_content =
        |it: &&Change| [it.before, it.after].iter().flatten().any(|n| n.blob().is_some());
    let mut diffs = Vec::new();
    let mut bytes = 0;
    for change in changes.iter().filter(has_content).filter(|it| it.left_out().is_none()) {
        if diffs.len() == MAX_DIFFS || bytes > MAX_DIFF_BYTES {
            break;
        }
        let (old, new) = sides(place, store, change).unwrap_or_default();
        let diff = file_diff(&shown(&change.path, false), &old, &new);
        bytes += diff.hunks.len();
        diffs.push(diff);
    }
    diffs
}
