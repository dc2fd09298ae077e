//! The SQLite database: sessions, their events, the search index and lasting grants.
//!
//! Any number of processes may use it at once. Every call leaves the caller's thread.

mod copies;
mod grants;
mod lists;
mod open;
mod search;
mod sessions;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rusqlite::{Connection, ErrorCode};

pub use copies::FORK_MARK;
pub use search::SearchHit;
pub use sessions::{EventRow, SessionKey, SessionLease, SessionSummary};

use super::{blocking, lock};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(
        "the history was damaged, so troop moved it to {} and began a new one. \
         `sqlite3 FILE .recover` can read what is left of it",
        .0.display()
    )]
    SetAside(PathBuf),
    #[error("the disk that holds {} is full. Free some space, then try again", .0.display())]
    Full(PathBuf),
    #[error("{} was written by a newer troop. Upgrade troop to open it", .0.display())]
    TooNew(PathBuf),
    #[error(
        "cannot use the history in {}: {cause}. Check that its disk has room and that you may \
         write there, or set TROOP_HOME to another folder",
        file.display()
    )]
    Unusable { file: PathBuf, cause: String },
    #[error("there is no session {0}. `troop session list --all` shows the ones there are")]
    NoSuchSession(String),
    #[error("more than one session starts with {0}. Give more of the id")]
    Ambiguous(String),
    #[error("session {0} is open in another troop. Quit that one first, or start a new session")]
    InUse(String),
}

/// What goes wrong inside a call, before it is explained to the user.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("a stored record cannot be read ({0})")]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Explained(#[from] StoreError),
}

/// A handle that opens the database on first use.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    file: PathBuf,
    connection: Mutex<Option<Connection>>,
}

impl Store {
    pub fn in_folder(data: &Path) -> Self {
        Self(Arc::new(Shared { file: data.join("history.db"), connection: Mutex::new(None) }))
    }

    /// Runs SQLite's own check of every page.
    pub async fn check(&self) -> Result<(), StoreError> {
        self.with(|connection| Ok(open::check_pages(connection)?)).await
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, StoreError> {
        let shared = self.0.clone();
        blocking(move || {
            let mut slot = lock(&shared.connection);
            let opened = slot.take().map_or_else(|| open::open(&shared.file), Ok);
            opened.and_then(|connection| work(slot.insert(connection))).map_err(|fault| {
                if !matches!(fault, Fault::Explained(_)) {
                    *slot = None;
                }
                explain(fault, &shared.file)
            })
        })
        .await
    }
}

fn explain(fault: Fault, file: &Path) -> StoreError {
    let unusable = |cause| StoreError::Unusable { file: file.into(), cause };
    match fault {
        Fault::Explained(error) => error,
        Fault::Sql(error) if open::is_damage(&error) => match open::set_aside(file) {
            Ok(Some(moved)) => StoreError::SetAside(moved),
            Ok(None) => unusable(error.to_string()),
            Err(cause) => unusable(format!("it is damaged and cannot be moved away ({cause})")),
        },
        Fault::Sql(error) if error.sqlite_error_code() == Some(ErrorCode::DiskFull) => {
            StoreError::Full(file.into())
        }
        Fault::Io(error) if error.kind() == std::io::ErrorKind::StorageFull => {
            StoreError::Full(file.into())
        }
        other => unusable(other.to_string()),
    }
}

fn path_bytes(path: &Path) -> Vec<u8> {
    path.as_os_str().as_encoded_bytes().to_vec()
}
