//! Answers on their way to a service.

use anyhow::Result;
use rusqlite::Transaction;

use super::Ledger;
use crate::frontend::gateway::channel::Outgoing;
use crate::platform::random_id;

const KEY_CHARS: usize = 24;

pub struct Parcel {
    pub number: i64,
    pub message: Outgoing,
    pub age_in_days: u32,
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

impl Ledger {
    /// For each chat of the channel, the part that is next.
    pub async fn next_parcels(&self, channel: String) -> Result<Vec<Parcel>> {
        self.with(move |db| {
            let mut select = db.prepare_cached(
                "SELECT min(number), address, text, key, max(0, unixepoch() - at) / 86400
                 FROM outbox WHERE channel = ? GROUP BY address ->> 'chat' ORDER BY 1",
            )?;
            let parcels = select.query_and_then([channel], |row| {
                let to = serde_json::from_str(&row.get::<_, String>(1)?)?;
                let message = Outgoing { to, text: row.get(2)?, key: row.get(3)? };
                Ok(Parcel { number: row.get(0)?, message, age_in_days: row.get(4)? })
            });
            parcels?.collect()
        })
        .await
    }

    pub async fn strike_parcel(&self, number: i64) -> Result<()> {
        let sql = "DELETE FROM outbox WHERE number = ?";
        self.with(move |db| Ok(db.execute(sql, [number]).map(drop)?)).await
    }
}
