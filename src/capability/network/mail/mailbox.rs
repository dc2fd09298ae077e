//! One agent's `mailbox/`: its three folders, and which of their letters it has read.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Message;
use crate::capability::network::Network;
use crate::platform::dirs::{create_private, read_text, write_private};
use crate::protocol::text::one_line;

pub(super) const MESSAGE_FILE: &str = "message.json";
pub(super) const ATTACHMENTS: &str = "attachments";
const MAX_MESSAGE_BYTES: usize = 4 << 20;
const MAX_LIST_BYTES: usize = 256 << 20;
/// The kernel's, which is the one that is written, and lingtai-node's.
const READ_FILES: [&str; 2] = ["read.json", ".read_state.json"];
/// A letter that has been unreadable for this long is not being written.
const ABANDONED_AFTER: Duration = Duration::from_secs(30);
const SHORTEST_RETRY: Duration = Duration::from_millis(5);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Folder {
    #[default]
    Inbox,
    Sent,
    Archive,
}

impl Folder {
    pub const ALL: [Self; 3] = [Self::Inbox, Self::Sent, Self::Archive];

    pub fn name(self) -> &'static str {
        match self {
            Self::Inbox => "inbox",
            Self::Sent => "sent",
            Self::Archive => "archive",
        }
    }
}

#[derive(Clone)]
pub struct Mailbox {
    pub(super) network: Network,
    pub(super) owner: String,
    pub(super) dir: PathBuf,
}

/// Where a copy is: `<id>/message.json` or `<id>.json`.
pub(super) struct Entry {
    pub id: String,
    pub path: PathBuf,
    pub is_flat: bool,
}

impl Entry {
    pub fn list(folder: &Path) -> impl Iterator<Item = Self> + use<> {
        fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|found| {
            let name = found.file_name().into_string().ok()?;
            let is_flat = !found.file_type().ok()?.is_dir();
            let id = if is_flat { name.strip_suffix(".json")?.into() } else { name };
            let is_id = !id.is_empty() && !id.starts_with('.') && !id.contains(char::is_control);
            is_id.then(|| Self { id, path: found.path(), is_flat })
        })
    }

    /// `id` is one that [`Self::list`] gave.
    pub fn named(folder: &Path, id: &str) -> Self {
        let is_flat = !folder.join(id).is_dir();
        let path = folder.join(if is_flat { format!("{id}.json") } else { id.into() });
        Self { id: id.into(), path, is_flat }
    }

    /// `None` if it is malformed or not yet whole.
    pub fn load(&self, network: &Network) -> Option<Message> {
        let file = if self.is_flat { &self.path } else { &self.path.join(MESSAGE_FILE) };
        let text = read_text(file, MAX_MESSAGE_BYTES).ok()??;
        let mut message = Message::parse(&text, &self.id, network.root())?;
        // The paths in the file go stale when the letter or its network is moved.
        for listed in &mut message.letter.attachments {
            let own = listed.file_name().map(|name| self.path.join(ATTACHMENTS).join(name));
            if let Some(own) = own.filter(|own| own.is_file()) {
                *listed = own;
            }
        }
        Some(message)
    }

    /// When to look again at one that did not load. A kernel makes the folder first and fills it
    /// later; a few looks cost less than a watch for each letter.
    pub fn retry_after(&self) -> Option<Duration> {
        let age = self.path.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        (age < ABANDONED_AFTER).then(|| (age / 2).max(SHORTEST_RETRY))
    }
}

impl Mailbox {
    /// Touches no file.
    pub fn of(network: &Network, owner: &str) -> anyhow::Result<Self> {
        let dir = network.dir(owner)?.join("mailbox");
        Ok(Self { network: network.clone(), owner: owner.into(), dir })
    }

    /// That of an agent which exists. The error lists those that do.
    pub fn find(network: &Network, name: &str) -> anyhow::Result<Self> {
        Self::of(network, &network.find(name.trim())?)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn folder(&self, folder: Folder) -> PathBuf {
        self.dir.join(folder.name())
    }

    pub(super) fn entries(&self, folder: Folder) -> impl Iterator<Item = Entry> + use<> {
        Entry::list(&self.folder(folder))
    }

    /// Newest first.
    pub fn messages(&self, folder: Folder) -> Vec<Message> {
        let mut messages: Vec<_> =
            self.entries(folder).filter_map(|entry| entry.load(&self.network)).collect();
        messages.sort_by(|a, b| (b.letter.at, &b.letter.id).cmp(&(a.letter.at, &a.letter.id)));
        messages
    }

    /// An id is only ever compared with the names that are there, so it cannot lead elsewhere.
    fn locate(&self, given: &str) -> anyhow::Result<(Folder, Entry)> {
        let all = || Folder::ALL.into_iter().flat_map(|it| self.entries(it).map(move |e| (it, e)));
        if let Some(found) = all().find(|(_, entry)| entry.id == given) {
            return Ok(found);
        }
        let id = complete_id(given, all().map(|(_, entry)| entry.id))?;
        all().find(|(_, entry)| entry.id == id).context("that letter has just been removed")
    }

    /// Marks nothing.
    pub fn message(&self, id: &str) -> anyhow::Result<(Folder, Message)> {
        let (folder, entry) = self.locate(id)?;
        let message = entry.load(&self.network);
        Ok((folder, message.with_context(|| format!("letter {} is damaged", entry.id))?))
    }

    /// As its owner reads it.
    pub fn read(&self, id: &str) -> anyhow::Result<(Folder, Message)> {
        let (folder, message) = self.message(id)?;
        if folder == Folder::Inbox {
            self.mark_read(std::slice::from_ref(&message.letter.id))?;
        }
        Ok((folder, message))
    }

    /// Those that the owner has asked to read.
    pub(super) fn opened_ids(&self) -> BTreeSet<String> {
        let ids_in = |name: &str| {
            let text = read_text(&self.dir.join(name), MAX_LIST_BYTES).ok()??;
            serde_json::from_str::<Vec<String>>(&text).ok()
        };
        READ_FILES.into_iter().filter_map(ids_in).flatten().collect()
    }

    pub fn mark_read(&self, ids: &[String]) -> anyhow::Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let _lock = self.lock()?;
        let mut read = self.opened_ids();
        if ids.iter().all(|id| read.contains(id)) {
            return Ok(());
        }
        read.extend(ids.iter().cloned());
        self.save(READ_FILES[0], &read)
    }

    /// Gives the whole id.
    pub fn archive(&self, id: &str) -> anyhow::Result<String> {
        let (folder, entry) = self.locate(id)?;
        ensure!(folder == Folder::Inbox, "{} is in {}, not in the inbox", entry.id, folder.name());
        let archive = self.folder(Folder::Archive);
        let place = archive.join(entry.path.file_name().unwrap_or_default());
        create_private(&archive)
            .and_then(|()| fs::rename(&entry.path, place))
            .with_context(|| format!("cannot archive {}", entry.path.display()))?;
        Ok(entry.id)
    }

    /// Gives the whole id.
    pub fn delete(&self, id: &str) -> anyhow::Result<String> {
        let (_, Entry { id, path, is_flat }) = self.locate(id)?;
        let removed = if is_flat { fs::remove_file(&path) } else { fs::remove_dir_all(&path) };
        removed.with_context(|| format!("cannot delete {}", path.display()))?;
        Ok(id)
    }

    /// Held while a file of the mailbox is read, changed and written back.
    pub(super) fn lock(&self) -> anyhow::Result<File> {
        let take = || {
            create_private(&self.dir)?;
            let file = File::create(self.dir.join(".lock"))?;
            file.lock().map(|()| file)
        };
        take().with_context(|| format!("cannot write in {}", self.dir.display()))
    }

    pub(super) fn save(
        &self,
        name: impl AsRef<Path>,
        value: &impl Serialize,
    ) -> anyhow::Result<()> {
        let file = self.dir.join(name);
        write_private(&file, &serde_json::to_vec(value)?)
            .with_context(|| format!("cannot write {}", file.display()))
    }
}

/// The one id that is `given`, or starts or ends with it.
pub(super) fn complete_id(
    given: &str,
    ids: impl Iterator<Item = String>,
) -> anyhow::Result<String> {
    let given = given.trim();
    ensure!(!given.is_empty(), "give the letter's id");
    let mut fitting: BTreeSet<_> =
        ids.filter(|id| id.starts_with(given) || id.ends_with(given)).collect();
    let (count, shown) = (fitting.len(), one_line(given, 60));
    match fitting.take(given).or_else(|| fitting.pop_first().filter(|_| count == 1)) {
        Some(id) => Ok(id),
        None if count == 0 => bail!("there is no letter {shown}. List the mail to see the ids"),
        None => bail!("{count} letters fit {shown}. Give the whole id"),
    }
}
