//! Sessions and their events.

use std::fs::{File, TryLockError};
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior, params};
use serde::Serialize;

use super::{Fault, Store, StoreError, explain, path_bytes, search};
use crate::platform::dirs::create_private;
use crate::protocol::text::one_line;
use crate::protocol::{Event, EventKind, GoalEvent, Notification};

pub(super) const TITLE_CHARS: usize = 80;
const MANY_EVENTS: usize = 2000;

/// What a session's row is made from when its first event is saved.
#[derive(Debug)]
pub struct SessionKey {
    pub id: String,
    pub workspace: PathBuf,
    pub agent: Arc<str>,
}

#[derive(Debug, Clone, Serialize)]
pub struct SessionSummary {
    pub id: String,
    /// The start of the first prompt, unless the user named it.
    pub title: String,
    pub workspace: String,
    pub agent: String,
    pub model: String,
    /// Unix time in milliseconds.
    pub created_at: i64,
    pub updated_at: i64,
    #[serde(skip)]
    pub(super) number: i64,
}

pub(super) const SUMMARY: &str =
    "SELECT id, title, workspace, agent, model, created_at, updated_at, number FROM sessions";

pub(super) fn summary(row: &Row<'_>) -> rusqlite::Result<SessionSummary> {
    Ok(SessionSummary {
        id: row.get(0)?,
        title: row.get(1)?,
        workspace: String::from_utf8_lossy(&row.get::<_, Vec<u8>>(2)?).into_owned(),
        agent: row.get(3)?,
        model: row.get(4)?,
        created_at: row.get(5)?,
        updated_at: row.get(6)?,
        number: row.get(7)?,
    })
}

/// An event that is ready to be saved.
#[derive(Debug)]
pub struct EventRow {
    seq: i64,
    at: i64,
    json: String,
    title: Option<String>,
    model: Option<String>,
    ends_turn: bool,
}

impl EventRow {
    pub fn new(event: &Event) -> serde_json::Result<Self> {
        let (title, model) = match &event.kind {
            EventKind::User { text, .. } | EventKind::Goal(GoalEvent::GoalStart { text, .. }) => {
                (Some(one_line(text, TITLE_CHARS)), None)
            }
            EventKind::Notification(Notification { source, text, .. }) if source == "mission" => {
                (Some(one_line(text, TITLE_CHARS)), None)
            }
            EventKind::Notification(Notification { source, subject, .. }) if source == "cron" => {
                (Some(one_line(subject, TITLE_CHARS)), None)
            }
            EventKind::Model(model) => (None, Some(model.name.clone())),
            _ => (None, None),
        };
        Ok(Self {
            seq: event.seq.cast_signed(),
            at: event.at,
            json: serde_json::to_string(event)?,
            title,
            model,
            ends_turn: matches!(event.kind, EventKind::TurnEnd { .. }),
        })
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    pub fn ends_turn(&self) -> bool {
        self.ends_turn
    }
}

/// Keeps other processes from writing to a session. The system frees it if this one dies.
pub struct SessionLease {
    path: PathBuf,
    _file: File,
}

impl Drop for SessionLease {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

impl Store {
    pub fn lease(&self, id: &str) -> Result<SessionLease, StoreError> {
        let take = || -> Result<_, Fault> {
            let folder = self.0.file.with_file_name("leases");
            create_private(&folder)?;
            let path = folder.join(id);
            let file = File::create(&path)?;
            match file.try_lock() {
                // The last holder removes the file, so a lock on a nameless one proves nothing.
                Ok(()) if path.exists() => Ok(SessionLease { path, _file: file }),
                Err(TryLockError::Error(error)) => Err(error.into()),
                _ => Err(StoreError::InUse(id.to_owned()).into()),
            }
        };
        take().map_err(|fault| explain(fault, &self.0.file))
    }

    /// Saves all of the rows or none. Saving a row again does no harm.
    pub async fn append(
        &self,
        session: Arc<SessionKey>,
        rows: Vec<Arc<EventRow>>,
    ) -> Result<(), StoreError> {
        self.with(move |connection| {
            let Some(last) = rows.last() else { return Ok(()) };
            // A flush of the disk takes as long as a step, so only the end of a turn waits for one.
            let ends_turn = rows.iter().any(|row| row.ends_turn);
            let level = if ends_turn { "FULL" } else { "NORMAL" };
            connection.pragma_update(None, "synchronous", level)?;
            let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let title = rows.iter().find_map(|row| row.title.as_deref()).unwrap_or_default();
            let model = rows.iter().rev().find_map(|row| row.model.as_deref()).unwrap_or_default();
            let workspace = path_bytes(&session.workspace);
            let number: i64 = change
                .prepare_cached(
                    "INSERT INTO sessions
                         (id, workspace, agent, title, model, created_at, updated_at, last_seq)
                     VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6, ?7)
                     ON CONFLICT (id) DO UPDATE SET updated_at = ?6, last_seq = ?7,
                         title = iif(title = '', ?4, title), model = iif(?5 = '', model, ?5)
                     RETURNING number",
                )?
                .query_row(
                    params![
                        session.id,
                        workspace,
                        &*session.agent,
                        title,
                        model,
                        last.at,
                        last.seq
                    ],
                    |row| row.get(0),
                )?;
            for row in &rows {
                change
                    .prepare_cached("INSERT OR IGNORE INTO events VALUES (?, ?)")?
                    .execute(params![number << 32 | row.seq, row.json])?;
            }
            if ends_turn {
                search::catch_up(&change, number)?;
            }
            Ok(change.commit()?)
        })
        .await
    }

    /// Every stored event of a session, in order. One that is not saved yet has none.
    pub async fn events(&self, id: &str) -> Result<Vec<Event>, StoreError> {
        let id = id.to_owned();
        self.with(move |connection| {
            let sql = "SELECT number FROM sessions WHERE id = ?";
            let mut rows = Vec::new();
            if let Some(number) = connection.query_row(sql, [id], |row| row.get(0)).optional()? {
                each_event(connection, number, 0, |_, json| {
                    rows.push(json.to_vec());
                    Ok(())
                })?;
            }
            Ok(parse_events(&rows)?)
        })
        .await
    }

    /// Removes a session and overwrites its text on disk.
    pub async fn delete(&self, session: &SessionSummary) -> Result<(), StoreError> {
        let _lease = self.lease(&session.id)?;
        let number = session.number;
        self.with(move |connection| {
            let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let range = [number << 32, (number + 1) << 32];
            search::forget(&change, number)?;
            change.execute("DELETE FROM events WHERE key >= ? AND key < ?", range)?;
            change.execute("DELETE FROM sessions WHERE number = ?", [number])?;
            change.commit()?;
            Ok(connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
        })
        .await
    }
}

/// Parsing is most of the time that a long session takes to open, so two threads share that.
fn parse_events(rows: &[Vec<u8>]) -> serde_json::Result<Vec<Event>> {
    let parse = |rows: &[Vec<u8>]| -> serde_json::Result<Vec<Event>> {
        rows.iter().map(|json| Event::from_json(json)).collect()
    };
    if rows.len() < MANY_EVENTS {
        return parse(rows);
    }
    let (first, second) = rows.split_at(rows.len() / 2);
    std::thread::scope(|scope| {
        let later = scope.spawn(|| parse(second));
        let mut events = parse(first)?;
        events.append(&mut later.join().unwrap_or_else(|panic| resume_unwind(panic))?);
        Ok(events)
    })
}

/// Visits the JSON of one session's events that come after `after_seq`, with their keys.
pub(super) fn each_event(
    connection: &Connection,
    number: i64,
    after_seq: i64,
    mut visit: impl FnMut(i64, &[u8]) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut query =
        connection.prepare_cached("SELECT key, json FROM events WHERE key > ? AND key < ?")?;
    let mut rows = query.query([number << 32 | after_seq, (number + 1) << 32])?;
    while let Some(row) = rows.next()? {
        let json = row.get_ref(1)?.as_bytes().map_err(rusqlite::Error::from)?;
        visit(row.get(0)?, json)?;
    }
    Ok(())
}
