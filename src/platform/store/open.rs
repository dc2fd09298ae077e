//! Opening the database: migrations, and moving a damaged file out of the way.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, ffi};

use super::{Fault, StoreError};
use crate::platform::dirs::create_private;

/// `user_version` counts the ones applied. A released migration is never edited.
const MIGRATIONS: &[&str] =
    &[include_str!("migrations/1_sessions.sql"), include_str!("migrations/2_indexes.sql")];

/// Each start reads the whole log, so it is folded into the database while still short.
const WAL_PAGES: u32 = 256;

pub(super) fn open(file: &Path) -> Result<Connection, Fault> {
    create_private(file.parent().unwrap_or(file))?;
    let mut connection = Connection::open(file)?;
    connection.busy_timeout(Duration::from_secs(30))?;
    // Folding the log at each exit would cost two disk flushes.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    if version(&connection)? != MIGRATIONS.len() {
        migrate(&mut connection, file)?;
    }
    connection.execute_batch(&format!(
        "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -512; PRAGMA secure_delete = ON;
         PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = {WAL_PAGES}; PRAGMA journal_size_limit = 4194304;"
    ))?;
    Ok(connection)
}

fn version(connection: &Connection) -> rusqlite::Result<usize> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0)).map(|v: u32| v as usize)
}

fn migrate(connection: &mut Connection, file: &Path) -> Result<(), Fault> {
    // SQLite does not wait for its own lock while it changes the journal mode.
    let _alone = maintenance_lock(file)?;
    let pending =
        MIGRATIONS.get(version(connection)?..).ok_or_else(|| StoreError::TooNew(file.into()))?;
    let mode = if is_on_network_mount(file) { "DELETE" } else { "WAL" };
    connection.pragma_update(None, "journal_mode", mode)?;
    let change = connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
    for migration in pending {
        change.execute_batch(migration)?;
    }
    change.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    Ok(change.commit()?)
}

fn maintenance_lock(file: &Path) -> io::Result<File> {
    let lock = File::create(file.with_extension("lock"))?;
    lock.lock()?;
    Ok(lock)
}

/// The write-ahead log needs shared memory, which these file systems do not give.
#[cfg(target_os = "linux")]
fn is_on_network_mount(file: &Path) -> bool {
    const NFS_SMB_CIFS_9P: [u32; 5] = [0x6969, 0x517b, 0xfe53_4d42, 0xff53_4d42, 0x0102_1997];
    rustix::fs::statfs(file).is_ok_and(|mount| NFS_SMB_CIFS_9P.contains(&(mount.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
fn is_on_network_mount(_: &Path) -> bool {
    false
}

pub(super) fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// Reads every page of every table. The whole check also walks each word of the search index,
/// which takes ten times as long.
pub(super) fn check_pages(connection: &Connection) -> rusqlite::Result<()> {
    let sql = "SELECT ifnull((
        SELECT quick_check FROM (
            SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0
            UNION ALL SELECT 'sqlite_schema'
        ), pragma_quick_check(name) WHERE quick_check != 'ok'
    ), 'ok')";
    check(connection, sql)
}

fn check(connection: &Connection, sql: &str) -> rusqlite::Result<()> {
    let verdict: String = connection.query_row(sql, [], |row| row.get(0))?;
    if verdict == "ok" {
        return Ok(());
    }
    Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CORRUPT), Some(verdict)))
}

/// Renames a damaged database and its log. `None` means that another process did so first.
pub(super) fn set_aside(file: &Path) -> Result<Option<PathBuf>, Fault> {
    let _alone = maintenance_lock(file)?;
    let connection = Connection::open(file)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    if !check(&connection, "PRAGMA quick_check(1)").is_err_and(|error| is_damage(&error)) {
        return Ok(None);
    }
    drop(connection);
    let stamp = jiff::Timestamp::now().as_millisecond();
    let moved = file.with_file_name(format!("history-damaged-{stamp}.db"));
    for extension in ["db-wal", "db-shm", "db"] {
        match fs::rename(file.with_extension(extension), moved.with_extension(extension)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
            _ => {}
        }
    }
    Ok(Some(moved))
}
