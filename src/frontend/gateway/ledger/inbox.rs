//! Messages that wait for an answer, and how far each conversation has got.

use anyhow::Result;
use rusqlite::{Row, Transaction, params};
use serde::{Deserialize, Serialize};

use super::{Ledger, outbox};
use crate::frontend::gateway::channel::{Address, Attachment, Incoming};

/// Longer than any service goes on repeating a message.
const REMEMBERED_DAYS: u32 = 30;

/// Whom a conversation is with.
#[derive(Debug, Clone)]
pub struct Party {
    pub key: String,
    pub channel: String,
    pub tenant: Option<String>,
    pub sender: String,
    pub is_group: bool,
}

/// How far a conversation has got in its session.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    pub session: Option<String>,
    /// The session may have done work that the chat has not heard of.
    pub is_open: bool,
    /// The chat is owed nothing for the events up to this one.
    pub told: u64,
    /// The message that the session was given after that event.
    pub handed: Option<i64>,
    /// How often the work since then was taken up again.
    pub revivals: u32,
}

pub struct Waiting {
    pub number: i64,
    pub from: Address,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    Queued,
    Repeat,
    /// Nothing was written.
    Full,
}

const PARTY: &str = "SELECT key, channel, tenant, sender, is_group, place FROM conversations";

fn party(row: &Row<'_>) -> rusqlite::Result<Party> {
    Ok(Party {
        key: row.get(0)?,
        channel: row.get(1)?,
        tenant: row.get(2)?,
        sender: row.get(3)?,
        is_group: row.get(4)?,
    })
}

/// Says whether the message is new.
fn note(db: &Transaction<'_>, channel: &str, message: &Incoming) -> Result<bool> {
    // A chat's last hour stays, since catching up reads a little of it again, however much later.
    let sql = "DELETE FROM messages AS old WHERE conversation IS NULL AND at < unixepoch() - ? * 86400
               AND at + 3600 < (SELECT max(at) FROM messages WHERE (channel, chat) = (old.channel, old.chat))";
    db.execute(sql, [REMEMBERED_DAYS])?;
    let sql = "INSERT OR IGNORE INTO messages (channel, chat, id) VALUES (?, ?, ?)";
    Ok(db.execute(sql, [channel, &message.from.chat, &message.id])? > 0)
}

impl Ledger {
    /// Queues a message, unless `most` are waiting in its conversation.
    pub async fn admit(&self, party: Party, message: Incoming, most: u32) -> Result<Admission> {
        self.with(move |db| {
            let Party { key, channel, tenant, sender, is_group } = party;
            let sql = "SELECT count(*) >= ? AND NOT EXISTS (
                           SELECT 1 FROM messages WHERE (channel, chat, id) = (?, ?, ?)
                       ) FROM messages WHERE conversation = ?";
            let values = params![most, channel, message.from.chat, message.id, key];
            if db.query_row(sql, values, |row| row.get(0))? {
                return Ok(Admission::Full);
            }
            if !note(db, &channel, &message)? {
                return Ok(Admission::Repeat);
            }
            let address = serde_json::to_string(&message.from)?;
            db.execute(
                "UPDATE messages SET conversation = ?, address = ?, text = ?, attachments = ?
                 WHERE number = last_insert_rowid()",
                [&key, &address, &message.text, &serde_json::to_string(&message.attachments)?],
            )?;
            db.execute(
                "INSERT INTO conversations (key, channel, tenant, sender, is_group, address)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (key) DO UPDATE
                 SET address = ?6, heard_at = unixepoch('subsec')",
                params![key, channel, tenant, sender, is_group, address],
            )?;
            outbox::take_up(db, &channel, &message.from.chat)?;
            Ok(Admission::Queued)
        })
        .await
    }

    /// Answers a message that no agent is to see, unless it is a repeat.
    pub async fn dismiss(
        &self,
        channel: String,
        message: Incoming,
        parts: Vec<String>,
    ) -> Result<()> {
        self.with(move |db| match note(db, &channel, &message)? {
            true => outbox::post(db, &channel, &serde_json::to_string(&message.from)?, &parts),
            false => Ok(()),
        })
        .await
    }

    /// Oldest first.
    pub async fn waiting(&self, key: String) -> Result<Vec<Waiting>> {
        self.with(move |db| {
            let mut select = db.prepare_cached(
                "SELECT number, address, text FROM messages WHERE conversation = ? ORDER BY number",
            )?;
            let messages = select.query_and_then([key], |row| {
                let from = serde_json::from_str(&row.get::<_, String>(1)?)?;
                Ok(Waiting { number: row.get(0)?, from, text: row.get(2)? })
            });
            messages?.collect()
        })
        .await
    }

    pub async fn attachments(&self, number: i64) -> Result<Vec<Attachment>> {
        self.with(move |db| {
            let sql = "SELECT attachments FROM messages WHERE number = ?";
            Ok(serde_json::from_str(&db.query_row(sql, [number], |row| row.get::<_, String>(0))?)?)
        })
        .await
    }

    /// Saves a conversation's place, strikes out the messages that are `answered`, and posts
    /// `parts` in reply to the first of those, or else to the latest message.
    pub async fn advance(
        &self,
        party: &Party,
        place: &Place,
        answered: Vec<i64>,
        parts: Vec<String>,
    ) -> Result<()> {
        let (Party { key, channel, .. }, place) = (party.clone(), serde_json::to_string(place)?);
        self.with(move |db| {
            let address: String = db.query_row(
                "UPDATE conversations SET place = ? WHERE key = ?
                 RETURNING coalesce((SELECT address FROM messages WHERE number = ?), address)",
                params![place, key, answered.first()],
                |row| row.get(0),
            )?;
            for number in answered {
                db.execute(
                    "UPDATE messages SET (conversation, address, text, attachments)
                     = (NULL, NULL, NULL, NULL) WHERE number = ?",
                    [number],
                )?;
            }
            outbox::post(db, &channel, &address, &parts)
        })
        .await
    }

    pub async fn conversation(&self, key: String) -> Result<(Party, Place)> {
        self.with(move |db| {
            db.query_row_and_then(&format!("{PARTY} WHERE key = ?"), [key], |row| {
                Ok((party(row)?, serde_json::from_str(&row.get::<_, String>(5)?)?))
            })
        })
        .await
    }

    /// Those of one tenant, or of the owner's workspace. The one that was heard last is first.
    pub async fn parties(&self, tenant: Option<String>) -> Result<Vec<Party>> {
        self.with(move |db| {
            let mut select =
                db.prepare(&format!("{PARTY} WHERE tenant IS ? ORDER BY heard_at DESC"))?;
            Ok(select.query_map([tenant], party)?.collect::<Result<_, _>>()?)
        })
        .await
    }

    /// A channel's chats, and whether each is a group. The one that was heard last is first.
    pub async fn chats(&self, channel: String) -> Result<Vec<(String, bool)>> {
        self.with(move |db| {
            let mut select = db.prepare(
                "SELECT address ->> 'chat', is_group FROM conversations WHERE channel = ?
                 GROUP BY 1 ORDER BY max(heard_at) DESC",
            )?;
            let chats = select.query_map([channel], |row| Ok((row.get(0)?, row.get(1)?)))?;
            Ok(chats.collect::<Result<_, _>>()?)
        })
        .await
    }

    /// Those of `senders` who have had no private chat on the channel.
    pub async fn unmet(&self, channel: String, senders: Vec<String>) -> Result<Vec<String>> {
        self.with(move |db| {
            let mut select = db.prepare(
                "SELECT lower(trim(value)) FROM json_each(?)
                 EXCEPT SELECT sender FROM conversations WHERE channel = ? AND NOT is_group",
            )?;
            let values = [serde_json::to_string(&senders)?, channel];
            Ok(select.query_map(values, |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
        .await
    }

    /// The conversations that the last process may have left in the middle of something.
    pub async fn unfinished(&self) -> Result<Vec<String>> {
        self.with(|db| {
            let mut select = db.prepare(
                "SELECT key FROM conversations
                 WHERE place ->> 'is_open' OR key IN (SELECT conversation FROM messages)",
            )?;
            Ok(select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
        .await
    }
}
