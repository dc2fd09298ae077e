//! The copies of letters in a folder: listing them, and reading one or very many.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::{Message, Query};
use crate::capability::network::Network;
use crate::platform::fs::small::SmallFiles;
use crate::platform::lock;
use crate::protocol::text::counted;

pub(super) const MESSAGE_FILE: &str = "message.json";
pub(super) const ATTACHMENTS: &str = "attachments";
const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// A letter that has been unreadable for this long is not being written.
const ABANDONED_AFTER: Duration = Duration::from_secs(30);
const SHORTEST_RETRY: Duration = Duration::from_millis(5);
/// What a thread reads before it asks for more.
const BATCH: usize = 256;
const MAX_THREADS: usize = 4;
const FAULTS_NAMED: usize = 5;

/// Where a copy is: `<id>/message.json` or `<id>.json`.
#[derive(Clone)]
pub(super) struct Entry {
    pub id: String,
    folder: Arc<Path>,
    pub is_flat: bool,
}

/// Why a copy gave no letter.
#[derive(Clone, Copy)]
pub(super) enum Miss {
    Unreadable(ErrorKind),
    Malformed,
    /// It does not match the search.
    Unwanted {
        shares_id: bool,
    },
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

    /// The copy with a whole id of the usual form, found with no listing.
    pub fn probe(folder: &Path, id: &str) -> Option<Self> {
        // Any other could lead out of the folder, or differ from the name in its letter case.
        let is_plain = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'z' | b'-');
        let is_usual = is_dated(id) && id.replacen('T', "", 1).bytes().all(is_plain);
        is_usual.then(|| Self::named(folder, id)).filter(|entry| entry.path().exists())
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

    pub fn load(&self, network: &Network) -> Result<Message, Miss> {
        self.load_with(&mut SmallFiles::default(), network, None)
    }

    /// In their order. `finish` is work on each that the threads share too.
    pub fn load_all<T: Send>(
        entries: &[&Self],
        network: &Network,
        query: Option<&Query>,
        finish: &(dyn Fn(Message) -> T + Sync),
    ) -> Vec<Result<T, Miss>> {
        let mut loaded: Vec<_> = entries.iter().map(|_| Err(Miss::Malformed)).collect();
        let batches = Mutex::new(entries.chunks(BATCH).zip(loaded.chunks_mut(BATCH)));
        on_threads(entries.len() / BATCH, &|| {
            let mut files = SmallFiles::default();
            let batches = std::iter::from_fn(|| lock(&batches).next());
            for (entry, slot) in batches.flat_map(|(entries, slots)| entries.iter().zip(slots)) {
                *slot = entry.load_with(&mut files, network, query).map(finish);
            }
        });
        loaded
    }

    fn load_with(
        &self,
        files: &mut SmallFiles,
        network: &Network,
        query: Option<&Query>,
    ) -> Result<Message, Miss> {
        let bytes = files.read(&self.folder, &self.file(), MAX_MESSAGE_BYTES);
        let text = encoding_rs::UTF_8.decode(bytes.map_err(|it| Miss::Unreadable(it.kind()))?).0;
        if query.is_some_and(|query| query.rules_out(&text)) {
            return Err(Miss::Unwanted { shares_id: Message::opens_with_id(&text, &self.id) });
        }
        let mut message = Message::parse(&text, &self.id, network.root()).ok_or(Miss::Malformed)?;
        if query.is_some_and(|query| !query.matches(&message.letter)) {
            return Err(Miss::Unwanted { shares_id: message.shares_id });
        }
        // The paths in the file go stale when the letter or its network is moved.
        for listed in &mut message.letter.attachments {
            let own = listed.file_name().map(|name| self.path().join(ATTACHMENTS).join(name));
            if let Some(own) = own.filter(|own| own.is_file()) {
                *listed = own;
            }
        }
        Ok(message)
    }

    /// Its file and what is wrong with that. A folder with no file is no letter yet.
    pub fn fault(&self, miss: Miss) -> Option<String> {
        let cause = match miss {
            Miss::Unwanted { .. } | Miss::Unreadable(ErrorKind::NotFound) => return None,
            Miss::Unreadable(ErrorKind::FileTooLarge) => "larger than 4 MiB".into(),
            Miss::Unreadable(kind) => kind.to_string(),
            Miss::Malformed => "not JSON with a sender and a body".into(),
        };
        Some(format!("{} ({cause})", self.folder.join(self.file()).display()))
    }

    /// When to look again at one that did not load. A kernel makes the folder first and fills it
    /// later; a few looks cost less than a watch for each letter.
    pub fn retry_after(&self) -> Option<Duration> {
        let age = self.path().metadata().ok()?.modified().ok()?.elapsed().ok()?;
        (age < ABANDONED_AFTER).then(|| (age / 2).max(SHORTEST_RETRY))
    }
}

/// An id starts with its time, but for lingtai-node's.
pub(super) fn is_dated(id: &str) -> bool {
    id.as_bytes().get("YYYYMMDD".len()) == Some(&b'T')
}

/// One message about the [faults](Entry::fault) that were met, if there were any.
pub fn complaint(faults: &[String]) -> Option<String> {
    let named = faults.chunks(FAULTS_NAMED).next()?.join(", ");
    let count = counted(faults.len(), "unreadable letter");
    Some(format!("Left out {count}. Repair or delete {named}"))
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
