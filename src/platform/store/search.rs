//! Full-text search over all sessions.
//!
//! A session is indexed when a turn ends, not at each step. A search first indexes what a crash or
//! a running turn has left out.

use std::borrow::Cow;
use std::path::Path;

use rusqlite::{Connection, TransactionBehavior, params};
use serde::Serialize;

use super::sessions::{SUMMARY, each_event, summary};
use super::{Fault, SessionSummary, Store, StoreError, path_bytes};
use crate::protocol::text::excerpt;
use crate::protocol::{Event, EventKind, GoalEvent, text_of};

const EXCERPT_CHARS: usize = 120;

#[derive(Debug, Clone, Serialize)]
pub struct SearchHit {
    #[serde(flatten)]
    pub session: SessionSummary,
    /// The latest event of the session that matches.
    pub seq: u64,
    pub excerpt: String,
}

impl Store {
    /// Sessions with an event that holds every word, newest first. A word also matches longer
    /// ones that start with it. No character of the text is an operator.
    pub async fn search(
        &self,
        workspace: Option<&Path>,
        text: &str,
        limit: u32,
    ) -> Result<Vec<SearchHit>, StoreError> {
        let workspace = workspace.map(path_bytes);
        let words: Vec<_> = text
            .split_whitespace()
            .filter(|word| word.contains(char::is_alphanumeric))
            .map(str::to_lowercase)
            .collect();
        let quoted = |word: &String| format!("\"{}\"*", spaced(word).replace(['"', '\0'], " "));
        let query = words.iter().map(quoted).collect::<Vec<_>>().join(" ");
        self.with(move |connection| {
            let Some(first_word) = words.first() else { return Ok(Vec::new()) };
            index_stale_sessions(connection)?;
            let mut matches = connection.prepare(
                "SELECT max(search.rowid) FROM search JOIN sessions ON number = search.rowid >> 32
                 WHERE search MATCH ?1 AND (?2 IS NULL OR workspace = ?2)
                 GROUP BY number ORDER BY updated_at DESC LIMIT ?3",
            )?;
            let keys = matches.query_map(params![query, workspace, limit], |row| row.get(0))?;
            keys.map(|key| hit(connection, key?, first_word)).collect()
        })
        .await
    }
}

fn hit(connection: &Connection, key: i64, word: &str) -> Result<SearchHit, Fault> {
    let mut by_number = connection.prepare_cached(&format!("{SUMMARY} WHERE number = ?"))?;
    let mut by_key = connection.prepare_cached("SELECT json FROM events WHERE key = ?")?;
    let event =
        Event::from_json(by_key.query_row([key], |row| row.get::<_, String>(0))?.as_bytes())?;
    Ok(SearchHit {
        session: by_number.query_row([key >> 32], summary)?,
        seq: event.seq,
        excerpt: excerpt(&searchable(&event.kind), word, EXCERPT_CHARS),
    })
}

fn index_stale_sessions(connection: &mut Connection) -> Result<(), Fault> {
    let stale: Vec<i64> = connection
        .prepare("SELECT number FROM sessions WHERE indexed_seq < last_seq")?
        .query_map([], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    for number in stale {
        let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        catch_up(&change, number)?;
        change.commit()?;
    }
    Ok(())
}

pub(super) fn catch_up(connection: &Connection, number: i64) -> Result<(), Fault> {
    let sql = "SELECT ifnull(max(indexed_seq), 0) FROM sessions WHERE number = ?";
    let indexed = connection.query_row(sql, [number], |row| row.get(0))?;
    for_each_text(connection, number, indexed, "INSERT INTO search (rowid, text) VALUES (?, ?)")?;
    connection.execute("UPDATE sessions SET indexed_seq = last_seq WHERE number = ?", [number])?;
    Ok(())
}

/// Takes a session's words out of the index.
pub(super) fn forget(connection: &Connection, number: i64) -> Result<(), Fault> {
    catch_up(connection, number)?;
    let sql = "INSERT INTO search (search, rowid, text) VALUES ('delete', ?, ?)";
    for_each_text(connection, number, 0, sql)
}

/// A change to the text that an event gives needs a migration that builds the index anew.
fn for_each_text(
    connection: &Connection,
    number: i64,
    after_seq: i64,
    sql: &str,
) -> Result<(), Fault> {
    let mut statement = connection.prepare_cached(sql)?;
    each_event(connection, number, after_seq, |key, json| {
        let event = Event::from_json(json)?;
        let text = searchable(&event.kind);
        if !text.is_empty() {
            statement.execute(params![key, spaced(&text)])?;
        }
        Ok(())
    })
}

fn searchable(kind: &EventKind) -> Cow<'_, str> {
    match kind {
        EventKind::User { text, .. } | EventKind::ToolCall { title: text, .. } => text.into(),
        EventKind::Goal(GoalEvent::GoalStart { text, .. }) => text.into(),
        // A goal's are troop's own words, and whole files.
        EventKind::Notification(news) if news.source != "goal" => news.text.as_str().into(),
        EventKind::Reply(reply) => text_of(&reply.blocks).into(),
        EventKind::ToolResult { result, .. } => result.text.as_str().into(),
        _ => "".into(),
    }
}

/// Makes each Chinese or Japanese character a word, as those scripts put no spaces between words.
fn spaced(text: &str) -> Cow<'_, str> {
    let stands_alone = |c| matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}');
    if !text.contains(stands_alone) {
        return text.into();
    }
    let mut spaced = String::with_capacity(text.len() * 2);
    for c in text.chars() {
        if stands_alone(c) { spaced.extend([' ', c, ' ']) } else { spaced.push(c) }
    }
    spaced.into()
}
