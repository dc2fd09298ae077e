//! The copies of letters in a folder: listing them, and reading one or very many.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::Message;
use crate::capability::network::Network;
use crate::platform::fs::small::SmallFiles;
use crate::platform::lock;

pub(super) const MESSAGE_FILE: &str = "message.json";
pub(super) const ATTACHMENTS: &str = "attachments";
const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// A letter that has been unreadable for this long is not being written.
const ABANDONED_AFTER: Duration = Duration::from_secs(30);
const SHORTEST_RETRY: Duration = Duration::from_millis(5);
/// What a thread reads before it asks for more.
const BATCH: usize = 256;
const MAX_THREADS: usize = 4;

/// Where a copy is: `<id>/message.json` or `<id>.json`.
#[derive(Clone)]
pub(super) struct Entry {
    pub id: String,
    folder: Arc<Path>,
    pub is_flat: bool,
}

impl Entry {
    pub fn list(folder: &Path) -> impl Iterator<Item = Self> + use<> {
        let folder = Arc::<Path>::from(folder);
        fs::read_dir(&folder).into_iter().flatten().flatten().filter_map(move |found| {
            let name = found.file_name().into_string().ok()?;
            let is_flat = !found.file_type().ok()?.is_dir();
            let id = if is_flat { name.strip_suffix(".json")?.into() } else { name };
            let is_id = !id.is_empty() && !id.starts_with('.') && !id.contains(char::is_control);
            is_id.then(|| Self { id, folder: folder.clone(), is_flat })
        })
    }

    /// `id` is one that [`Self::list`] gave.
    pub fn named(folder: &Path, id: &str) -> Self {
        Self { id: id.into(), folder: folder.into(), is_flat: !folder.join(id).is_dir() }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(if self.is_flat { self.file() } else { self.id.clone() })
    }

    fn file(&self) -> String {
        if self.is_flat {
            [&self.id, ".json"].concat()
        } else {
            [&self.id, "/", MESSAGE_FILE].concat()
        }
    }

    /// `None` if it is malformed or not yet whole.
    pub fn load(&self, network: &Network) -> Option<Message> {
        self.load_with(&mut SmallFiles::default(), network)
    }

    /// In their order. `finish` is work on each that the threads share too.
    pub fn load_all<T: Send>(
        entries: &[&Self],
        network: &Network,
        finish: fn(Message) -> T,
    ) -> Vec<Option<T>> {
        let mut loaded: Vec<_> = entries.iter().map(|_| None).collect();
        let batches = Mutex::new(entries.chunks(BATCH).zip(loaded.chunks_mut(BATCH)));
        on_threads(entries.len() / BATCH, &|| {
            let mut files = SmallFiles::default();
            let batches = std::iter::from_fn(|| lock(&batches).next());
            for (entry, slot) in batches.flat_map(|(entries, slots)| entries.iter().zip(slots)) {
                *slot = entry.load_with(&mut files, network).map(finish);
            }
        });
        loaded
    }

    fn load_with(&self, files: &mut SmallFiles, network: &Network) -> Option<Message> {
        let bytes = files.read(&self.folder, &self.file(), MAX_MESSAGE_BYTES).ok()?;
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let mut message = Message::parse(&text, &self.id, network.root())?;
        // The paths in the file go stale when the letter or its network is moved.
        for listed in &mut message.letter.attachments {
            let own = listed.file_name().map(|name| self.path().join(ATTACHMENTS).join(name));
            if let Some(own) = own.filter(|own| own.is_file()) {
                *listed = own;
            }
        }
        Some(message)
    }

    /// When to look again at one that did not load. A kernel makes the folder first and fills it
    /// later; a few looks cost less than a watch for each letter.
    pub fn retry_after(&self) -> Option<Duration> {
        let age = self.path().metadata().ok()?.modified().ok()?.elapsed().ok()?;
        (age < ABANDONED_AFTER).then(|| (age / 2).max(SHORTEST_RETRY))
    }
}

/// Runs `work` on this thread, and on more up to `wanted` in all.
pub(super) fn on_threads(wanted: usize, work: &(dyn Fn() + Sync)) {
    if wanted < 2 {
        return work();
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for _ in 1..wanted.min(cores).min(MAX_THREADS) {
            // With no thread to be had, this one does it all.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
}
