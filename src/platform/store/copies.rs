//! Renaming a session, and copying one.

use rusqlite::{TransactionBehavior, params};

use super::sessions::TITLE_CHARS;
use super::{SessionSummary, Store, StoreError};
use crate::platform::random_id;
use crate::protocol::text::one_line;

pub const FORK_MARK: &str = " (fork)";

impl Store {
    /// Gives the title as it is kept.
    pub async fn rename(
        &self,
        session: &SessionSummary,
        title: &str,
    ) -> Result<String, StoreError> {
        let (number, title) = (session.number, one_line(title, TITLE_CHARS));
        self.with(move |connection| {
            let sql = "UPDATE sessions SET title = ? WHERE number = ?";
            connection.execute(sql, params![title, number])?;
            Ok(title)
        })
        .await
    }

    /// Copies all of a session's events, or those before one, to a new session. Gives its id.
    pub async fn fork(
        &self,
        session: &SessionSummary,
        before: Option<u64>,
    ) -> Result<String, StoreError> {
        let (source, id) = (session.number, random_id(session.id.len()));
        let title =
            one_line(session.title.trim_end_matches(FORK_MARK), TITLE_CHARS - FORK_MARK.len());
        let end = before.and_then(|seq| u32::try_from(seq).ok()).unwrap_or(u32::MAX);
        let now = jiff::Timestamp::now().as_millisecond();
        self.with(move |connection| {
            let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let copy: i64 = change.query_row(
                "INSERT INTO sessions
                     (id, workspace, agent, title, model, created_at, updated_at, last_seq)
                 SELECT ?1, workspace, agent, ?2, model, ?3, ?3, ifnull(
                     (SELECT max(key) FROM events WHERE key > ?4 << 32 AND key < (?4 << 32 | ?5))
                     & 0xffffffff, 0)
                 FROM sessions WHERE number = ?4 RETURNING number",
                params![id, title + FORK_MARK, now, source, end],
                |row| row.get(0),
            )?;
            change.execute(
                "INSERT INTO events SELECT ?1 << 32 | (key & 0xffffffff), json FROM events
                 WHERE key > ?2 << 32 AND key < (?2 << 32 | ?3)",
                params![copy, source, end],
            )?;
            change.commit()?;
            Ok(id)
        })
        .await
    }
}
