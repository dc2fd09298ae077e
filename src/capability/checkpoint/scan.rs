//! Brings the store up to date with the workspace, and gives what changed to the turn that did it.
//!
//! That is the running turn with the latest claim. With none, the change is the user's and no
//! record has it.

use std::cell::LazyCell;
use std::collections::HashSet;

use anyhow::Result;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::Place;
use super::intake::store_files;
use super::node::{Change, Node};
use super::prune::count_as_swept;
use super::records::{PAUSED, Record};
use super::stamp::is_past;
use super::store::Store;
use super::tree::{Listings, Tree};
use super::walk::walk;
use crate::platform::fs::tree as disk;

/// Ends the title of a turn whose process died.
pub const CUT_OFF: &str = " (cut off)";

#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    /// The first scan of a turn, whose record this is if it has one already.
    TurnStart(Option<i64>),
    /// These changes, sorted by path, are recorded already.
    Known(&'a [Change]),
    Other,
}

pub fn scan(
    place: &Place,
    store: &Store,
    occasion: Occasion<'_>,
    cancel: &CancellationToken,
) -> Result<Tree> {
    let running = store.running()?;
    let mut tree = Tree::load(store)?;
    let (started, is_first) = (Timestamp::now().as_nanosecond(), tree.folder_count() == 0);
    let is_fresh_start =
        matches!(occasion, Occasion::TurnStart(own) if running.iter().all(|it| Some(it.id) == own));
    let mut walked = walk(place, &tree, is_fresh_start, cancel)?;
    store_files(place, store, &tree, &mut walked, started, cancel)?;

    if let Some(author) = claimant(&running) {
        let mut changes = changes_since(place, &tree, &walked.listings, author);
        if let Occasion::Known(own) = occasion {
            changes.retain(|change| own.binary_search_by(|it| it.path.cmp(&change.path)).is_err());
        }
        store.add_changes(author.id, &changes)?;
    }
    tree.update(walked.listings, store)?;
    if is_first {
        count_as_swept(store)?;
    }
    close_cut_off(store, &running)?;
    Ok(tree)
}

/// Brings the running turns up to date. Only one that claims changes needs a scan for that.
pub fn settle(place: &Place, store: &Store, occasion: Occasion<'_>) -> Result<()> {
    let running = store.running()?;
    match claimant(&running) {
        Some(_) => scan(place, store, occasion, &CancellationToken::new()).map(drop),
        None => close_cut_off(store, &running),
    }
}

/// The turn that gets what a scan finds.
pub fn claimant(running: &[Record]) -> Option<&Record> {
    running.iter().filter(|turn| turn.claim != Some(PAUSED)).max_by_key(|turn| turn.claim)
}

fn close_cut_off(store: &Store, running: &[Record]) -> Result<()> {
    for turn in running {
        if store.lease(turn.id)?.is_some() {
            store.close_turn(turn.id, CUT_OFF)?;
        }
    }
    Ok(())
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
