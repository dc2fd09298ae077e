//! Where each memory file lives, and changing one without losing anything.
//!
//! A change holds a lock across processes, keeps the text that it replaces, and is atomic.

use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::OnceLock;

use anyhow::{Context, anyhow, ensure};

use crate::platform::dirs::{create_private, read_text, write_private};
use crate::platform::machine;
use crate::protocol::order::Order;

pub const MAX_PAGE_BYTES: usize = 256 << 10;
const VERSIONS_KEPT: usize = 20;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Page {
    Covenant,
    Soul,
    User,
    Name,
    Nickname,
    Identity,
    Pad,
    Handover,
    /// By file name, without `.md`.
    Knowledge(String),
    /// By date.
    Daily(String),
}

/// Each page that there is exactly one of, its name, and what it is for.
pub const FIXED: [(Page, &str, &str); 8] = [
    (Page::Covenant, "covenant", "Your standing rules. No tool can change them"),
    (Page::Soul, "soul", "The agent's personality, in every workspace"),
    (Page::User, "user", "About you, in every workspace"),
    (Page::Name, "name", "The agent's true name, which it can set once"),
    (Page::Nickname, "nickname", "What the agent likes to be called"),
    (Page::Identity, "identity", "The agent's role in this workspace"),
    (Page::Pad, "pad", "This session's working notes"),
    (Page::Handover, "handover", "This session's last handover"),
];

impl Page {
    pub fn today() -> Self {
        Self::Daily(machine::today().to_string())
    }

    pub fn is_knowledge(&self) -> bool {
        matches!(self, Self::Knowledge(_))
    }
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Knowledge(id) => write!(f, "knowledge/{id}"),
            Self::Daily(date) => write!(f, "daily/{date}"),
            _ => {
                f.write_str(FIXED.iter().find(|fixed| fixed.0 == *self).map_or("", |fixed| fixed.1))
            }
        }
    }
}

impl FromStr for Page {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> anyhow::Result<Self> {
        let is_file_name =
            |id: &str| !id.is_empty() && !id.starts_with('.') && !id.contains(['/', '\\', ':']);
        match name.split_once('/') {
            Some(("knowledge", id)) if is_file_name(id) => Ok(Self::Knowledge(id.into())),
            Some(("daily", date)) if is_file_name(date) => Ok(Self::Daily(date.into())),
            _ => {
                let fixed = FIXED.into_iter().find(|fixed| fixed.1 == name);
                fixed
                    .map(|fixed| fixed.0)
                    .ok_or_else(|| anyhow!("there is no memory called {name}"))
            }
        }
    }
}

pub struct Shelf {
    pub agent: PathBuf,
    /// troop's config folder.
    pub user: PathBuf,
    /// The page about the user is then about the tenant, and is kept with the agent.
    pub is_tenants: bool,
    pub session: OnceLock<String>,
}

impl Shelf {
    pub fn path(&self, page: &Page) -> PathBuf {
        let session = self.session.get().map_or("no-session", String::as_str);
        self.root(page).join(match page {
            Page::Covenant | Page::Soul | Page::User => {
                format!("{}.md", page.to_string().to_uppercase())
            }
            Page::Pad | Page::Handover => format!("{page}s/{session}.md"),
            _ => format!("{page}.md"),
        })
    }

    /// A change to it reaches every project.
    pub fn is_global(&self, page: &Page) -> bool {
        matches!(page, Page::Covenant | Page::Soul) || *page == Page::User && !self.is_tenants
    }

    fn root(&self, page: &Page) -> &Path {
        if self.is_global(page) { &self.user } else { &self.agent }
    }

    fn versions(&self, page: &Page) -> PathBuf {
        let (root, file) = (self.root(page), self.path(page));
        root.join(".versions").join(file.strip_prefix(root).unwrap_or(&file))
    }

    /// Removes a page and its earlier versions.
    pub fn erase(&self, page: &Page) -> anyhow::Result<()> {
        let file = self.path(page);
        let removals = [fs::remove_file(&file), fs::remove_dir_all(self.versions(page))];
        let failure = removals
            .into_iter()
            .filter_map(Result::err)
            .find(|it| it.kind() != std::io::ErrorKind::NotFound);
        failure.map_or(Ok(()), Err).with_context(|| format!("cannot remove {}", file.display()))
    }

    /// Empty if there is no such file.
    pub fn read(&self, page: &Page) -> anyhow::Result<String> {
        let file = self.path(page);
        let text = read_text(&file, MAX_PAGE_BYTES)
            .with_context(|| format!("cannot read {}", file.display()))?;
        Ok(text.unwrap_or_default())
    }

    /// The latest changed first.
    pub fn knowledge(&self) -> Vec<Page> {
        self.sized_knowledge().into_iter().map(|(page, _)| page).collect()
    }

    pub(super) fn sized_knowledge(&self) -> Vec<(Page, u64)> {
        let describe = |(id, file): (String, fs::DirEntry)| {
            let facts = file.metadata().ok();
            let changed = facts.as_ref().and_then(|it| it.modified().ok());
            (std::cmp::Reverse(changed), id, facts.map_or(0, |it| it.len()))
        };
        let mut entries: Vec<_> = files_in(&self.agent.join("knowledge")).map(describe).collect();
        entries.sort();
        entries.into_iter().map(|(_, id, size)| (Page::Knowledge(id), size)).collect()
    }

    /// The latest day first.
    pub fn days(&self) -> Vec<Page> {
        let mut days: Vec<_> =
            files_in(&self.agent.join("daily")).map(|(date, _)| Page::Daily(date)).collect();
        days.order_by(|a, b| b.cmp(a));
        days
    }

    /// Replaces a page with what `edit` makes of its text. An empty text removes the file.
    pub fn change(
        &self,
        page: &Page,
        edit: impl FnOnce(&str) -> anyhow::Result<String>,
    ) -> anyhow::Result<()> {
        let (root, file) = (self.root(page), self.path(page));
        let cannot_write = || format!("cannot write {}", file.display());
        create_private(root).with_context(cannot_write)?;
        let lock = File::create(root.join(".lock")).with_context(cannot_write)?;
        lock.lock().with_context(cannot_write)?;

        let before = self.read(page)?;
        let after = edit(&before)?;
        let after = after.trim();
        ensure!(
            after.len() < MAX_PAGE_BYTES,
            "a memory file holds at most 256 KiB. Shorten {page}"
        );
        if after == before {
            return Ok(());
        }
        let save = || {
            if !before.is_empty() {
                keep_version(&file, &self.versions(page))?;
            }
            if after.is_empty() {
                return fs::remove_file(&file);
            }
            if !self.is_global(page) {
                ["skills", "mailbox/inbox", "mailbox/sent", "mailbox/archive"]
                    .iter()
                    .try_for_each(|folder| create_private(&root.join(folder)))?;
            }
            write_private(&file, format!("{after}\n").as_bytes())
        };
        save().with_context(cannot_write)
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = (String, fs::DirEntry)> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|file| {
        let stem = file.file_name().to_str()?.strip_suffix(".md")?.to_owned();
        (!stem.starts_with('.')).then_some((stem, file))
    })
}

fn keep_version(file: &Path, versions: &Path) -> std::io::Result<()> {
    let stamp = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.6f");
    write_private(&versions.join(format!("{stamp}.md")), &fs::read(file)?)?;
    let mut kept: Vec<_> = files_in(versions).map(|(_, version)| version.path()).collect();
    kept.sort();
    kept.iter().rev().skip(VERSIONS_KEPT).try_for_each(fs::remove_file)
}
