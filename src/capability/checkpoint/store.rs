//! One workspace's checkpoint database, and the blobs in it.
//!
//! A [`Store`] exists only while its process holds the workspace's lock, so scans and restores
//! never interleave. Its writes are one transaction until [`Store::commit`]; a crash or a full
//! disk takes it back to the last commit.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use blake3::Hash;
use rusqlite::{Connection, ErrorCode, OptionalExtension};
use tokio_util::sync::CancellationToken;

use crate::platform::dirs::create_private;

const VERSION: u32 = 2;
const DATABASE: &str = "checkpoints.db";
const LOCK: &str = "lock";

#[derive(Debug, thiserror::Error)]
#[error("a stored record is malformed")]
pub struct Malformed;

/// The database was moved out of the way; the next use starts a new one.
#[derive(Debug, thiserror::Error)]
#[error("the checkpoints were damaged, so earlier turns cannot be undone. They are now in {0}")]
pub struct SetAside(String);

pub struct Store {
    pub(super) db: Connection,
    pub(super) folder: PathBuf,
    lock: File,
}

pub fn exists(folder: &Path) -> bool {
    folder.join(DATABASE).exists()
}

/// The number of the latest [`Store::next_claim`]. It is the length of the lock file, so that
/// each step of a turn can ask with one system call.
pub fn last_claim(folder: &Path) -> Option<u64> {
    Some(fs::metadata(folder.join(LOCK)).ok()?.len())
}

/// Opens a file that is only there to be locked.
pub fn lock_file(path: &Path) -> std::io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(path)
}

/// Waits for the lock, runs `work`, and commits if it succeeds.
pub fn with<T>(
    folder: &Path,
    cancel: &CancellationToken,
    work: impl FnOnce(&Store) -> Result<T>,
) -> Result<T> {
    let lock = wait_for_lock(folder, cancel).with_context(|| cannot_use(folder))?;
    let outcome = Store::open(folder, &lock).and_then(|store| {
        let value = work(&store)?;
        store.db.execute_batch("COMMIT")?;
        Ok(value)
    });
    match outcome {
        Err(error) if is_damage(&error) => {
            let moved = folder.join("damaged.db");
            fs::rename(folder.join(DATABASE), &moved)?;
            Err(SetAside(moved.display().to_string()).into())
        }
        Err(error) if error.is::<rusqlite::Error>() => Err(error.context(cannot_use(folder))),
        other => other,
    }
}

fn cannot_use(folder: &Path) -> String {
    format!("cannot use {}; check that it is writable and that its disk has room", folder.display())
}

fn wait_for_lock(folder: &Path, cancel: &CancellationToken) -> Result<File> {
    create_private(folder)?;
    let lock = lock_file(&folder.join(LOCK))?;
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::Error(error)) => return Err(error.into()),
            Err(TryLockError::WouldBlock) if cancel.is_cancelled() => bail!("interrupted"),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}

fn is_damage(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    error.is::<Malformed>()
        || matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

impl Store {
    fn open(folder: &Path, lock: &File) -> Result<Self> {
        let db = Connection::open(folder.join(DATABASE))?;
        let version: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(version <= VERSION, "a newer troop wrote {}. Upgrade troop", folder.display());
        if version == 0 {
            db.execute_batch("PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL")?;
        }
        // A rollback journal, unlike a write-ahead log, writes new content only once.
        db.execute_batch(
            "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = NORMAL;
             PRAGMA foreign_keys = ON; BEGIN",
        )?;
        if version == 0 {
            db.execute_batch(include_str!("schema.sql"))?;
            // A turn that outlives its database must not find its id taken in the next one.
            let first_id = jiff::Timestamp::now().as_millisecond();
            db.execute("INSERT INTO sqlite_sequence VALUES ('records', ?)", [first_id])?;
        }
        if version < 2 {
            db.execute_batch(include_str!("2_goals.sql"))?;
            db.pragma_update(None, "user_version", VERSION)?;
        }
        Ok(Self { db, folder: folder.into(), lock: lock.try_clone()? })
    }

    /// Makes what was written so far last, whatever becomes of the rest.
    pub fn commit(&self) -> Result<()> {
        Ok(self.db.execute_batch("COMMIT; BEGIN")?)
    }

    pub fn next_claim(&self) -> Result<u64> {
        let claim = self.lock.metadata()?.len() + 1;
        self.lock.set_len(claim)?;
        Ok(claim)
    }

    pub fn put(&self, data: &[u8]) -> Result<Hash> {
        self.put_hashed(blake3::hash(data), data)
    }

    pub fn put_hashed(&self, hash: Hash, data: &[u8]) -> Result<Hash> {
        let mut insert = self.db.prepare_cached("INSERT OR IGNORE INTO blobs VALUES (?, ?)")?;
        insert.execute((hash.as_bytes(), data))?;
        Ok(hash)
    }

    /// Never gives other bytes than were put.
    pub fn get(&self, hash: Hash) -> Result<Vec<u8>> {
        let mut select = self.db.prepare_cached("SELECT data FROM blobs WHERE hash = ?")?;
        let data: Option<Vec<u8>> =
            select.query_row([hash.as_bytes()], |row| row.get(0)).optional()?;
        data.filter(|data| blake3::hash(data) == hash).context("its stored copy is damaged")
    }
}
