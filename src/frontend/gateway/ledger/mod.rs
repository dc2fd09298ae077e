//! `serve.db`: the messages that are not answered yet, and the answers that are not delivered yet.
//!
//! Each change is on the disk when its call returns. A message leaves the first queue in the same
//! transaction in which its answer enters the second.

mod inbox;
mod outbox;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params};
use tokio::sync::Mutex;

pub use self::inbox::{Admission, Party, Place, Waiting};
pub use self::outbox::{Fate, Parcel};
use crate::platform::blocking;
use crate::platform::dirs::{Dirs, create_private};
use crate::platform::secrets::random_word;

const MIGRATIONS: [&str; 2] = [include_str!("schema.sql"), include_str!("receipts.sql")];
const PAIRING_CHARS: usize = 12;
const PAIRING_SECONDS: u32 = 3600;

pub struct Ledger {
    file: PathBuf,
    connection: Arc<Mutex<Connection>>,
}

impl Ledger {
    pub async fn open(dirs: &Dirs) -> Result<Self> {
        let file = dirs.data.join("serve.db");
        let path = file.clone();
        let connection = blocking(move || connect(&path)).await.with_context(|| {
            let shown = file.display();
            format!("cannot use {shown}. Moving it away loses only what waits to be answered")
        })?;
        Ok(Self { file, connection: Arc::new(Mutex::new(connection)) })
    }

    /// Runs `work` as one transaction, off the caller's thread.
    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut connection = self.connection.clone().lock_owned().await;
        let run = move || {
            let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = work(&change)?;
            change.commit()?;
            anyhow::Ok(value)
        };
        blocking(run).await.with_context(|| format!("cannot use {}", self.file.display()))
    }

    pub async fn bookmark(&self, owner: String) -> Result<Option<String>> {
        let sql = "SELECT value FROM bookmarks WHERE owner = ?";
        self.with(move |db| Ok(db.query_row(sql, [owner], |row| row.get(0)).optional()?)).await
    }

    pub async fn set_bookmark(&self, owner: String, value: String) -> Result<()> {
        let sql = "REPLACE INTO bookmarks VALUES (?, ?)";
        self.with(move |db| Ok(db.execute(sql, [owner, value]).map(drop)?)).await
    }

    /// A code with which one sender can join the channel's allow list.
    pub async fn new_pairing(&self, channel: String) -> Result<String> {
        self.with(move |db| {
            let code = random_word(PAIRING_CHARS)?;
            db.execute("DELETE FROM pairings WHERE expires < unixepoch()", [])?;
            let sql = "INSERT INTO pairings VALUES (?, ?, unixepoch() + ?)";
            db.execute(sql, params![code, channel, PAIRING_SECONDS])?;
            Ok(code)
        })
        .await
    }

    /// The channel's code that `text` holds, if that is still good.
    pub async fn pairing_in(&self, channel: String, text: String) -> Result<Option<String>> {
        let sql = "SELECT code FROM pairings
                   WHERE channel = ? AND expires >= unixepoch() AND instr(lower(?), code)";
        self.with(move |db| Ok(db.query_row(sql, [channel, text], |row| row.get(0)).optional()?))
            .await
    }

    pub async fn spend_pairing(&self, code: String) -> Result<()> {
        let sql = "DELETE FROM pairings WHERE code = ?";
        self.with(move |db| Ok(db.execute(sql, [code]).map(drop)?)).await
    }

    /// Drops what another account of this name would misread. Its conversations stay.
    pub async fn forget_channel(&self, channel: String) -> Result<()> {
        self.with(move |db| {
            for table in ["messages", "outbox", "receipts", "pairings"] {
                db.execute(&format!("DELETE FROM {table} WHERE channel = ?"), [&channel])?;
            }
            Ok(db.execute("DELETE FROM bookmarks WHERE owner = ?", [&channel]).map(drop)?)
        })
        .await
    }
}

fn connect(file: &Path) -> Result<Connection> {
    create_private(file.parent().unwrap_or(file))?;
    let mut connection = Connection::open(file)?;
    connection.busy_timeout(Duration::from_secs(30))?;
    connection.execute_batch(
        "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL;
         PRAGMA cache_size = -256; PRAGMA secure_delete = ON",
    )?;
    let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let version: u8 = change.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let due =
        MIGRATIONS.get(version.into()..).context("a newer troop wrote it, so upgrade troop")?;
    for migration in due {
        change.execute_batch(migration)?;
    }
    change.commit()?;
    Ok(connection)
}
