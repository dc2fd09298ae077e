//! The log of turns and restores. Each is stored as its changes only.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::Result;
use rusqlite::{OptionalExtension, Row};

use super::merge::combine;
use super::node::{Change, Node};
use super::opening;
use super::store::{Malformed, Store, lock_file};

/// The claim of a running turn that takes no changes for its own.
pub const PAUSED: u64 = 0;

#[derive(Debug, Clone, Default)]
pub struct Record {
    pub id: i64,
    pub is_turn: bool,
    pub session: String,
    /// Of a turn, its first event. Of a restore, its `rewound` event if it has one.
    pub seq: Option<u64>,
    pub title: String,
    /// Unix time in milliseconds.
    pub at: i64,
    /// Set while the turn runs.
    pub claim: Option<u64>,
    pub undone_by: Option<i64>,
    pub part: Option<Part>,
}

/// A record's place in a goal.
#[derive(Debug, Clone, Copy)]
pub struct Part {
    pub goal: i64,
    /// 0 for the baseline.
    pub round: u32,
    pub role: Role,
}

/// The numbers are stored, and [`opening::ROLE`] has the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A turn of the model, or a retreat from some.
    Work = 0,
    Check = 1,
    /// Setting the work aside, or putting it back.
    Proof = 2,
}

impl Record {
    /// The session and the goal that it is part of.
    pub fn goal(&self) -> Option<(&str, i64)> {
        Some((&self.session, self.part?.goal))
    }

    /// A turn that has ended and is not undone.
    pub fn is_in_force(&self) -> bool {
        self.is_turn && self.claim.is_none() && self.undone_by.is_none()
    }
}

impl Store {
    /// Oldest first.
    pub fn records(&self) -> Result<Vec<Record>> {
        let mut select = self.db.prepare(
            "SELECT id, kind = 'turn', session, seq, title, at, claim, undone_by, goal, round, role
             FROM records WHERE role IS NOT ? ORDER BY id",
        )?;
        let unsigned = |number: Option<i64>| number.map(i64::cast_unsigned);
        let records = select.query_map([opening::ROLE], |row| {
            let role: Option<u8> = row.get(10)?;
            let roles = [Role::Work, Role::Check, Role::Proof];
            let part = match roles.into_iter().find(|it| Some(*it as u8) == role) {
                Some(role) => Some(Part { goal: row.get(8)?, round: row.get(9)?, role }),
                None => None,
            };
            Ok(Record {
                id: row.get(0)?,
                is_turn: row.get(1)?,
                session: row.get(2)?,
                seq: unsigned(row.get(3)?),
                title: row.get(4)?,
                at: row.get(5)?,
                claim: unsigned(row.get(6)?),
                undone_by: row.get(7)?,
                part,
            })
        })?;
        Ok(records.collect::<Result<_, _>>()?)
    }

    pub fn running(&self) -> Result<Vec<Record>> {
        let mut records = self.records()?;
        records.retain(|record| record.claim.is_some());
        Ok(records)
    }

    /// Gives the new record's id.
    pub fn add_record(&self, record: &Record) -> Result<i64> {
        let Record { session, title, at, part, .. } = record;
        let (goal, round) = part.map(|part| (part.goal, part.round)).unzip();
        let (role, seq) = (part.map(|part| part.role as u8), record.seq.map(u64::cast_signed));
        let kind = if record.is_turn { "turn" } else { "restore" };
        self.db.execute(
            "INSERT INTO records (kind, session, seq, title, at, goal, round, role)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (kind, session, seq, title, at, goal, round, role),
        )?;
        Ok(self.db.last_insert_rowid())
    }

    /// The turns that it had undone are in force again.
    pub fn delete_record(&self, id: i64) -> Result<()> {
        self.db.execute("DELETE FROM records WHERE id = ?", [id])?;
        Ok(())
    }

    pub fn set_undone(&self, turn: i64, by: i64) -> Result<()> {
        self.db.execute("UPDATE records SET undone_by = ? WHERE id = ?", [by, turn])?;
        Ok(())
    }

    pub fn forget_titles(&self, session: &str) -> Result<()> {
        self.db.execute_batch("PRAGMA secure_delete = ON")?;
        let sql = "UPDATE records SET title = 'a deleted session' WHERE session = ?";
        Ok(self.db.execute(sql, [session]).map(drop)?)
    }

    pub fn set_seq(&self, id: i64, seq: u64) -> Result<()> {
        self.db.execute("UPDATE records SET seq = ? WHERE id = ?", [seq.cast_signed(), id])?;
        Ok(())
    }

    /// Says whether there is such a turn.
    pub fn set_claim(&self, turn: i64, claim: u64) -> Result<bool> {
        let values = [claim.cast_signed(), turn];
        Ok(self.db.execute("UPDATE records SET claim = ? WHERE id = ?", values)? > 0)
    }

    /// A turn runs for as long as this file stays open. `None` if another holds it.
    pub fn lease(&self, turn: i64) -> Result<Option<File>> {
        let lease = lock_file(&self.lease_path(turn))?;
        Ok(lease.try_lock().is_ok().then_some(lease))
    }

    fn lease_path(&self, turn: i64) -> PathBuf {
        self.folder.join(format!("turn-{turn}.lock"))
    }

    /// Ends a turn, and forgets it if it changed nothing.
    pub fn close_turn(&self, turn: i64, title_suffix: &str) -> Result<()> {
        self.db.execute(
            "UPDATE records SET claim = NULL, title = title || ? WHERE id = ?",
            (title_suffix, turn),
        )?;
        if self.count_changes(turn)? == 0 {
            self.delete_record(turn)?;
        }
        // An empty file that stays behind does no harm.
        let _ = fs::remove_file(self.lease_path(turn));
        Ok(())
    }

    pub fn count_changes(&self, record: i64) -> Result<usize> {
        let mut count = self.db.prepare_cached("SELECT count(*) FROM changes WHERE record = ?")?;
        Ok(count.query_row([record], |row| row.get::<_, u32>(0))? as usize)
    }

    /// Sorted by path, so a folder comes before what is in it.
    pub fn changes(&self, record: i64) -> Result<Vec<Change>> {
        let mut select = self.db.prepare_cached(
            "SELECT path, before, after FROM changes WHERE record = ? ORDER BY path",
        )?;
        select.query_map([record], stored_change)?.map(|row| decode(row?)).collect()
    }

    /// Adds changes that came after those which the record has.
    pub fn add_changes(&self, record: i64, changes: &[Change]) -> Result<()> {
        let mut take = self.db.prepare_cached(
            "DELETE FROM changes WHERE record = ? AND path = ? RETURNING path, before, after",
        )?;
        let mut insert = self.db.prepare_cached("INSERT INTO changes VALUES (?, ?, ?, ?)")?;
        for change in changes {
            let earlier = take.query_row((record, &change.path), stored_change).optional()?;
            let Change { path, before, after } = match earlier {
                Some(earlier) => combine(self, &decode(earlier)?, change)?,
                None => change.clone(),
            };
            if before != after {
                insert.execute((record, path, before.map(encode), after.map(encode)))?;
            }
        }
        Ok(())
    }

    pub fn replace_changes(&self, record: i64, changes: &[Change]) -> Result<()> {
        self.db.execute("DELETE FROM changes WHERE record = ?", [record])?;
        self.add_changes(record, changes)
    }
}

type StoredChange = (Vec<u8>, Option<Vec<u8>>, Option<Vec<u8>>);

fn stored_change(row: &Row<'_>) -> rusqlite::Result<StoredChange> {
    row.try_into()
}

fn decode((path, before, after): StoredChange) -> Result<Change> {
    let node = |bytes: Vec<u8>| Node::decode(&mut bytes.as_slice()).ok_or(Malformed);
    Ok(Change { path, before: before.map(node).transpose()?, after: after.map(node).transpose()? })
}

fn encode(node: Node) -> Vec<u8> {
    let mut bytes = Vec::new();
    node.encode(&mut bytes);
    bytes
}
