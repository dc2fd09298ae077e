//! Finding sessions, and glimpses of what was said in them.

use std::path::Path;

use rusqlite::params;

use super::sessions::{SUMMARY, summary};
use super::{SessionSummary, Store, StoreError, path_bytes};
use crate::protocol::{Event, surviving};

impl Store {
    /// Newest first. With a workspace, only the sessions of that one.
    pub async fn sessions(
        &self,
        workspace: Option<&Path>,
        limit: u32,
    ) -> Result<Vec<SessionSummary>, StoreError> {
        let workspace = workspace.map(path_bytes);
        self.with(move |connection| {
            let mut query = connection.prepare(&format!(
                "{SUMMARY} WHERE ?1 IS NULL OR workspace = ?1
                 ORDER BY updated_at DESC, number DESC LIMIT ?2"
            ))?;
            Ok(query.query_map(params![workspace, limit], summary)?.collect::<Result<_, _>>()?)
        })
        .await
    }

    /// Those of one agent, newest first.
    pub async fn sessions_of(
        &self,
        workspace: &Path,
        agent: &str,
        limit: u32,
    ) -> Result<Vec<SessionSummary>, StoreError> {
        let wanted = (path_bytes(workspace), agent.to_owned(), limit);
        self.with(move |connection| {
            let mut query = connection.prepare(&format!(
                "{SUMMARY} WHERE workspace = ? AND agent = ?
                 ORDER BY updated_at DESC, number DESC LIMIT ?"
            ))?;
            Ok(query.query_map(wanted, summary)?.collect::<Result<_, _>>()?)
        })
        .await
    }

    pub async fn latest(
        &self,
        workspace: &Path,
        agent: &str,
    ) -> Result<Option<SessionSummary>, StoreError> {
        Ok(self.sessions_of(workspace, agent, 1).await?.pop())
    }

    /// The sessions of a workspace that have had a goal, newest first.
    pub async fn sessions_with_goals(
        &self,
        workspace: &Path,
    ) -> Result<Vec<SessionSummary>, StoreError> {
        let workspace = path_bytes(workspace);
        self.with(move |connection| {
            let mut query = connection.prepare(&format!(
                r#"{SUMMARY} WHERE workspace = ? AND EXISTS (SELECT 1 FROM events INDEXED BY goals
                       WHERE key > number << 32 AND key < (number + 1) << 32
                         AND json GLOB '{{"type":"goal_start",*')
                   ORDER BY updated_at DESC, number DESC"#
            ))?;
            Ok(query.query_map([workspace], summary)?.collect::<Result<_, _>>()?)
        })
        .await
    }

    /// The session with this id, or the only one whose id starts so.
    pub async fn session(&self, id: &str) -> Result<SessionSummary, StoreError> {
        let id = id.trim().to_lowercase();
        self.with(move |connection| {
            let sql = format!("{SUMMARY} WHERE ?1 != '' AND id >= ?1 AND id < ?1 || '~' LIMIT 2");
            let mut query = connection.prepare(&sql)?;
            let mut found = query.query_map([&id], summary)?;
            match (found.next().transpose()?, found.next()) {
                (Some(session), None) => Ok(session),
                (None, _) => Err(StoreError::NoSuchSession(id).into()),
                _ => Err(StoreError::Ambiguous(id).into()),
            }
        })
        .await
    }

    /// The last few prompts and replies that are not rewound, in order.
    pub async fn last_messages(
        &self,
        session: &SessionSummary,
        limit: u32,
    ) -> Result<Vec<Event>, StoreError> {
        let range = [session.number << 32, (session.number + 1) << 32, limit.into()];
        self.with(move |connection| {
            let mut query = connection.prepare_cached(
                "SELECT json FROM events WHERE key > ? AND key < ?
                 AND json ->> 'type' IN ('user', 'reply', 'rewound') ORDER BY key DESC LIMIT ?",
            )?;
            let mut events = Vec::new();
            for json in query.query_map(range, |row| row.get::<_, String>(0))? {
                events.push(Event::from_json(json?.as_bytes())?);
            }
            events.reverse();
            Ok(surviving(events))
        })
        .await
    }

    /// What the user wrote to an agent of a workspace, newest first.
    pub async fn recent_prompts(
        &self,
        workspace: &Path,
        agent: &str,
        limit: usize,
    ) -> Result<Vec<String>, StoreError> {
        let sessions = self.sessions_of(workspace, agent, limit as u32).await?;
        self.with(move |connection| {
            let mut query = connection.prepare(
                r#"SELECT json ->> 'text' FROM events INDEXED BY prompts
                   WHERE key > ? AND key < ? AND json GLOB '{"type":"user",*' ORDER BY key DESC LIMIT ?"#,
            )?;
            let mut prompts = Vec::new();
            for SessionSummary { number, .. } in sessions {
                let range = [number << 32, (number + 1) << 32, (limit - prompts.len()) as i64];
                for prompt in query.query_map(range, |row| row.get(0))? {
                    prompts.push(prompt?);
                }
            }
            Ok(prompts)
        })
        .await
    }
}
