//! One agent's `mailbox/`: its three folders, and which of their letters it has read.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Message;
use super::entry::Entry;
use crate::capability::network::Network;
use crate::platform::dirs::{create_private, read_text, write_private};
use crate::protocol::text::one_line;

/// The kernel's, which is the one that is written, and lingtai-node's.
const READ_FILES: [&str; 2] = ["read.json", ".read_state.json"];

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

    /// An id is only ever compared with the names that are there, or is too plain to lead elsewhere.
    fn locate(&self, given: &str) -> anyhow::Result<(Folder, Entry)> {
        let probe = |folder| Some((folder, Entry::probe(&self.folder(folder), given)?));
        if let Some(found) = Folder::ALL.into_iter().find_map(probe) {
            return Ok(found);
        }
        let mut others = Vec::new();
        for folder in Folder::ALL {
            for entry in self.entries(folder) {
                if entry.id == given {
                    return Ok((folder, entry));
                }
                others.push((folder, entry));
            }
        }
        let id = complete_id(given, &mut others.iter().map(|(_, entry)| entry.id.as_str()))?;
        others.into_iter().find(|(_, entry)| entry.id == id).context("there is no such letter")
    }

    /// Marks nothing.
    pub fn message(&self, id: &str) -> anyhow::Result<(Folder, Message)> {
        let (folder, entry) = self.locate(id)?;
        let message = entry.load(&self.network).map_err(|miss| {
            anyhow!("cannot read {}", entry.fault(miss).unwrap_or_else(|| entry.id.clone()))
        });
        Ok((folder, message?))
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
            let text = read_text(&self.dir.join(name), usize::MAX).ok()??;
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
        let (archive, path) = (self.folder(Folder::Archive), entry.path());
        let place = archive.join(path.file_name().unwrap_or_default());
        create_private(&archive)
            .and_then(|()| fs::rename(&path, place))
            .with_context(|| format!("cannot archive {}", path.display()))?;
        Ok(entry.id)
    }

    /// Gives the whole id.
    pub fn delete(&self, id: &str) -> anyhow::Result<String> {
        let (_, entry) = self.locate(id)?;
        let path = entry.path();
        let removed =
            if entry.is_flat { fs::remove_file(&path) } else { fs::remove_dir_all(&path) };
        removed.with_context(|| format!("cannot delete {}", path.display()))?;
        Ok(entry.id)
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
    ids: &mut dyn Iterator<Item = &str>,
) -> anyhow::Result<String> {
    let given = given.trim();
    ensure!(!given.is_empty(), "give the letter's id");
    let mut fitting: BTreeSet<_> =
        ids.filter(|id| id.starts_with(given) || id.ends_with(given)).collect();
    let (count, shown) = (fitting.len(), one_line(given, 60));
    match fitting.take(given).or_else(|| fitting.pop_first().filter(|_| count == 1)) {
        Some(id) => Ok(id.into()),
        None if count == 0 => bail!("there is no letter {shown}. List the mail to see the ids"),
        None => bail!("{count} letters fit {shown}. Give the whole id"),
    }
}
