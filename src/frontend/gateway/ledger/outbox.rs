//! Answers on their way to a service.

use anyhow::Result;
use rusqlite::{Transaction, params};

use super::Ledger;
use crate::frontend::gateway::channel::{Doubt, Outgoing, Receipt};
use crate::platform::random_id;

const KEY_CHARS: usize = 24;

pub struct Parcel {
    pub number: i64,
    pub message: Outgoing,
    pub age_in_days: u32,
    pub doubt: Option<Doubt>,
    /// How often it was set aside or replaced.
    pub setbacks: u32,
}

/// How the attempts at a parcel have ended.
#[derive(Clone)]
pub enum Fate {
    Delivered(Receipt),
    /// Until its chat is heard again.
    SetAside,
    /// By a notice with this text.
    Replaced(String),
}

/// `address` is in its stored form.
pub(super) fn post(
    db: &Transaction<'_>,
    channel: &str,
    address: &str,
    parts: &[String],
) -> Result<()> {
    for part in parts {
        let sql = "INSERT INTO outbox (channel, address, text, key) VALUES (?, ?, ?, ?)";
        db.execute(sql, [channel, address, part, &random_id(KEY_CHARS)])?;
    }
    Ok(())
}

/// Gives what was set aside for a chat another try.
pub(super) fn take_up(db: &Transaction<'_>, channel: &str, chat: &str) -> Result<()> {
    let sql = "UPDATE outbox SET is_set_aside = 0
               WHERE is_set_aside AND channel = ? AND address ->> 'chat' = ?";
    Ok(db.execute(sql, [channel, chat]).map(drop)?)
}

impl Ledger {
    /// For each chat of the channel, the part that is next.
    pub async fn next_parcels(&self, channel: String) -> Result<Vec<Parcel>> {
        self.with(move |db| {
            let mut select = db.prepare_cached(
                "SELECT min(number), address, text, key, max(0, unixepoch() - at) / 86400,
                        in_doubt_since, receipt, setbacks
                 FROM outbox LEFT JOIN receipts ON receipts.channel = ?1 AND chat = address ->> 'chat'
                 WHERE outbox.channel = ?1 AND NOT is_set_aside
                 GROUP BY address ->> 'chat' ORDER BY 1",
            )?;
            let parcels = select.query_and_then([channel], |row| {
                let to = serde_json::from_str(&row.get::<_, String>(1)?)?;
                let (since, after): (Option<i64>, _) = (row.get(5)?, row.get(6)?);
                Ok(Parcel {
                    number: row.get(0)?,
                    message: Outgoing { to, text: row.get(2)?, key: row.get(3)? },
                    age_in_days: row.get(4)?,
                    doubt: since.map(|since| Doubt { since, after }),
                    setbacks: row.get(7)?,
                })
            });
            parcels?.collect()
        })
        .await
    }

    pub async fn set_doubt(&self, number: i64, is_in_doubt: bool) -> Result<()> {
        let sql = "UPDATE outbox SET in_doubt_since = iif(?, unixepoch(), NULL) WHERE number = ?";
        self.with(move |db| Ok(db.execute(sql, params![is_in_doubt, number]).map(drop)?)).await
    }

    pub async fn settle(&self, number: i64, fate: Fate) -> Result<()> {
        self.with(move |db| {
            match fate {
                Fate::Delivered(receipt) => {
                    db.execute(
                        "REPLACE INTO receipts SELECT channel, address ->> 'chat', ?1 FROM outbox
                         WHERE number = ?2 AND ?1 IS NOT NULL",
                        params![receipt, number],
                    )?;
                    db.execute("DELETE FROM outbox WHERE number = ?", [number])?
                }
                Fate::SetAside => db.execute(
                    "UPDATE outbox SET is_set_aside = 1, setbacks = setbacks + 1 WHERE number = ?",
                    [number],
                )?,
                Fate::Replaced(text) => db.execute(
                    "UPDATE outbox SET text = ?, key = ?, in_doubt_since = NULL, setbacks = 2
                     WHERE number = ?",
                    params![text, random_id(KEY_CHARS), number],
                )?,
            };
            Ok(())
        })
        .await
    }
}
