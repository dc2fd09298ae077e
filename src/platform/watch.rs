//! Waiting for files to change.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use notify::{Config, EventKindMask, PathOp, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::mpsc;

use super::lock;

/// The system reports that a file was closed just before it lets go of that file's lock.
const UNLOCK_DELAY: Duration = Duration::from_millis(30);

pub struct Watch {
    watcher: RecommendedWatcher,
    folders: Arc<Mutex<HashSet<PathBuf>>>,
    changes: mpsc::UnboundedReceiver<PathBuf>,
}

impl Watch {
    /// Call on a tokio runtime, or in its blocking work.
    pub fn new() -> io::Result<Self> {
        let (sender, changes) = mpsc::unbounded_channel();
        let folders = Arc::<Mutex<HashSet<PathBuf>>>::default();
        let (watched, runtime) = (folders.clone(), tokio::runtime::Handle::try_current().ok());
        let report = move |event: notify::Result<notify::Event>| {
            let paths = match event {
                Ok(event) if !event.need_rescan() => event.paths,
                // Events were lost, so anything may have changed.
                _ => lock(&watched).iter().cloned().collect(),
            };
            for path in paths {
                if let Some(runtime) = runtime.as_ref().filter(|_| is_lock(&path)) {
                    let (sender, path) = (sender.clone(), path.clone());
                    runtime.spawn(async move {
                        tokio::time::sleep(UNLOCK_DELAY).await;
                        let _ = sender.send(path);
                    });
                }
                let _ = sender.send(path);
            }
        };
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let watcher = RecommendedWatcher::new(report, Config::default().with_event_kinds(kinds));
        Ok(Self { watcher: watcher.map_err(io::Error::other)?, folders, changes })
    }

    /// Watches the entries of one folder, and not what is below them.
    pub fn add(&mut self, folder: &Path) -> io::Result<()> {
        self.watcher.watch(folder, RecursiveMode::NonRecursive).map_err(io::Error::other)?;
        lock(&self.folders).insert(folder.into());
        Ok(())
    }

    /// The same for those of them that exist, with one wait for the watcher's thread.
    pub fn add_all(&mut self, mut folders: Vec<PathBuf>) -> io::Result<()> {
        folders.retain(|folder| folder.is_dir());
        let mut waiting: Vec<_> = folders.iter().map(PathOp::watch_non_recursive).collect();
        lock(&self.folders).extend(folders);
        while !waiting.is_empty()
            && let Err(error) = self.watcher.update_paths(std::mem::take(&mut waiting))
        {
            if error.origin.is_none_or(|failed| failed.as_path().is_dir()) {
                return Err(io::Error::other(error.source));
            }
            waiting = error.remaining;
        }
        Ok(())
    }

    /// The paths that have changed; after lost events, the watched folders. Safe to cancel.
    pub async fn next(&mut self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        if self.changes.recv_many(&mut paths, usize::MAX).await == 0 {
            return std::future::pending().await;
        }
        paths.dedup();
        paths
    }
}

fn is_lock(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "lock")
}
