//! What other agents' turns had changed already when a goal began, so that it is not the goal's.
//!
//! An opening is a record that nothing lists. Its `seq` is the turn, and its changes are the
//! reverse of that turn's at the time, so the two together are what the turn has changed since.

use anyhow::Result;

use super::Stage;
use super::node::Change;
use super::store::Store;

pub const ROLE: u8 = 3;

pub struct Opening {
    pub record: i64,
    pub turn: i64,
}

pub fn of(store: &Store, stage: &Stage) -> Result<Vec<Opening>> {
    let sql = "SELECT id, seq FROM records WHERE role = ? AND session = ? AND goal = ?";
    let mut select = store.db.prepare(sql)?;
    let read = |row: &rusqlite::Row| Ok(Opening { record: row.get(0)?, turn: row.get(1)? });
    Ok(select.query_map((ROLE, &stage.session, stage.goal), read)?.collect::<Result<_, _>>()?)
}

/// Does nothing if the turn has one already.
pub fn add(store: &Store, stage: &Stage, turn: i64) -> Result<()> {
    if of(store, stage)?.iter().any(|opening| opening.turn == turn) {
        return Ok(());
    }
    store.db.execute(
        "INSERT INTO records (kind, session, seq, title, at, goal, role)
         VALUES ('restore', ?, ?, '', ?, ?, ?)",
        (&stage.session, turn, stage.started_at, stage.goal, ROLE),
    )?;
    let record = store.db.last_insert_rowid();
    let reverse = |Change { path, before, after }| Change { path, before: after, after: before };
    store.add_changes(record, &Vec::from_iter(store.changes(turn)?.into_iter().map(reverse)))
}

/// Forgets those of the turns up to `newest`, which are being pruned.
pub fn forget(store: &Store, newest: i64) -> Result<()> {
    let sql = "DELETE FROM records WHERE role = ? AND seq <= ?";
    Ok(store.db.execute(sql, (ROLE, newest)).map(drop)?)
}
