//! Keeps the store bounded: the oldest records go, and then the blobs that nothing refers to.

use std::collections::HashSet;

use anyhow::Result;

use super::limits::Retention;
use super::records::Record;
use super::store::Store;
use super::tree::Tree;
use super::{notes, opening};

/// A sweep visits every blob, so it waits until the store has grown by a quarter and by this.
const SWEEP_SLACK: u64 = 8 << 20;

/// The newest record and those of running turns always stay. `tree` spares loading it.
pub fn prune(store: &Store, tree: Option<&Tree>, keep: Retention) -> Result<()> {
    let mut records = store.records()?;
    records.pop();
    records.retain(|record| record.claim.is_none());
    let oldest = jiff::Timestamp::now().as_millisecond() - keep.age.as_millis() as i64;
    let expired = records.iter().take_while(|record| record.at < oldest).count();
    let surplus = (records.len() + 1).saturating_sub(keep.records as usize);
    let (gone, mut rest) = records.split_at(expired.max(surplus));
    forget(store, gone)?;

    let swept = number(store, "SELECT bytes FROM swept")?;
    if expired > 0 || size(store)? > (swept + swept / 4 + SWEEP_SLACK).min(keep.bytes) {
        sweep(store, tree)?;
    }
    while size(store)? > keep.bytes && !rest.is_empty() {
        let (gone, newer) = rest.split_at(rest.len().div_ceil(4));
        forget(store, gone)?;
        sweep(store, tree)?;
        rest = newer;
    }
    Ok(())
}

/// Whether changes that the session made in the turn `seq` or later are no longer stored.
pub fn has_pruned(store: &Store, session: &str, seq: u64) -> Result<bool> {
    let mut select = store.db.prepare("SELECT 1 FROM pruned WHERE session = ? AND seq >= ?")?;
    Ok(select.exists((session, seq.cast_signed()))?)
}

fn forget(store: &Store, records: &[Record]) -> Result<()> {
    for record in records {
        if record.is_in_force() {
            store.db.execute(
                "INSERT OR REPLACE INTO pruned SELECT session, seq FROM records WHERE id = ?",
                [record.id],
            )?;
        }
        if !record.is_turn {
            notes::forget(&store.folder, &record.session);
        }
        store.delete_record(record.id)?;
    }
    records.last().map_or(Ok(()), |newest| opening::forget(store, newest.id))
}

fn sweep(store: &Store, tree: Option<&Tree>) -> Result<()> {
    let Some(tree) = tree else { return sweep(store, Some(&Tree::load(store)?)) };
    let mut used: HashSet<_> = tree.entries().filter_map(|(_, entry)| entry.node.blob()).collect();
    for record in store.db.prepare("SELECT id FROM records")?.query_map([], |row| row.get(0))? {
        let sides = store.changes(record?)?.into_iter().flat_map(|c| [c.before, c.after]);
        used.extend(sides.filter_map(|node| node?.blob()));
    }
    let mut select = store.db.prepare("SELECT hash FROM blobs")?;
    let stored = select.query_map([], |row| row.get::<_, [u8; 32]>(0))?;
    let mut delete = store.db.prepare("DELETE FROM blobs WHERE hash = ?")?;
    for hash in stored.collect::<Result<Vec<_>, _>>()? {
        if !used.contains(&hash.into()) {
            delete.execute([hash])?;
        }
    }
    // Each row of the answer is one page given back.
    store
        .db
        .prepare("PRAGMA incremental_vacuum")?
        .query_map([], |_| Ok(()))?
        .try_for_each(|r| r)?;
    count_as_swept(store)
}

pub fn count_as_swept(store: &Store) -> Result<()> {
    store.db.execute("UPDATE swept SET bytes = ?", [size(store)?.cast_signed()])?;
    Ok(())
}

fn size(store: &Store) -> Result<u64> {
    Ok(number(store, "PRAGMA page_count")? * number(store, "PRAGMA page_size")?)
}

fn number(store: &Store, query: &str) -> Result<u64> {
    Ok(store.db.query_row(query, [], |row| row.get::<_, i64>(0))?.cast_unsigned())
}
