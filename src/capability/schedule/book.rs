//! A workspace's jobs on disk, which any number of processes share.
//!
//! They are one file in troop's data folder, out of the sandbox's reach, changed under a lock.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use super::ScheduleConfig;
use super::rule::Rule;
use crate::platform::dirs::{Dirs, create_private, read_optional, write_private};
use crate::platform::{blocking, random_id};
use crate::protocol::order::Order;
use crate::protocol::schedule::time::show;
use crate::protocol::text::one_line;
use crate::protocol::{Job, JobRequest};

pub(super) const JOBS_FILE: &str = "jobs.json";
const VERSION: u32 = 1;
const MAX_JOBS: usize = 100;
const MAX_TEXT_BYTES: usize = 10_000;

#[derive(Clone)]
pub struct Book {
    pub(super) workspace: PathBuf,
    pub(super) folder: PathBuf,
    pub(super) config: ScheduleConfig,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Pages {
    version: u32,
    pub jobs: Vec<Entry>,
    /// Unix milliseconds.
    pub last_heartbeat: Option<i64>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub id: String,
    pub text: String,
    pub rule: Rule,
    pub time_zone: Option<String>,
    /// Unix milliseconds.
    pub next: i64,
    pub origin: Origin,
    /// It came due while nothing was running.
    pub was_missed: bool,
    pub handed: Option<Handed>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub chat: Option<String>,
    pub session: Option<String>,
    /// `human`, or the agent that wrote it.
    pub author: String,
}

/// The run that a session has taken on, until the turn on it has ended.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Handed {
    pub session: String,
    pub due: i64,
}

/// What may be there to fire jobs. Each holds a shared lock on a file of its kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keeper {
    Service,
    Session,
}

pub struct Added {
    pub job: Job,
    /// Why it may not fire on time.
    pub warning: Option<&'static str>,
}

impl Book {
    /// Touches no file.
    pub fn new(dirs: &Dirs, workspace: &Path, config: &ScheduleConfig) -> Self {
        let folder = dirs.workspace_data(workspace).join("schedule");
        Self { workspace: workspace.into(), folder, config: config.clone() }
    }

    pub async fn add(&self, request: JobRequest, origin: Origin) -> anyhow::Result<Added> {
        let text = request.text.trim().to_owned();
        ensure!(!text.is_empty(), "a job needs a text. Say what is to be done");
        ensure!(
            text.len() <= MAX_TEXT_BYTES,
            "a job's text has at most {MAX_TEXT_BYTES} bytes. Put the rest in a file"
        );
        self.edit(move |book, pages| {
            let zone = book.config.zone(request.time_zone.as_deref())?;
            let (rule, first) =
                Rule::of(&request, &Timestamp::now().to_zoned_datetime(zone.clone()))?;
            ensure!(
                pages.jobs.iter().filter(|it| it.origin.chat == origin.chat).count() < MAX_JOBS,
                "there are {MAX_JOBS} jobs already. Remove one first"
            );
            let warning = book.warning(origin.chat.is_some());
            let time_zone = zone.iana_name().map(Into::into);
            let entry =
                Entry { text, rule, time_zone, ..Entry::at(first.as_millisecond(), origin) };
            Ok(Added { job: pages.jobs.push_mut(entry).describe(), warning })
        })
        .await
    }

    /// Soonest first. A chat sees only its own; with none, all are seen.
    pub async fn list(&self, chat: Option<String>) -> anyhow::Result<Vec<Job>> {
        let book = self.clone();
        blocking(move || {
            let entries = book.read()?.jobs.into_iter().filter(|it| it.is_seen_by(&chat));
            let mut jobs: Vec<_> = entries.map(|it| it.describe()).collect();
            jobs.order_by_key(|job| job.next);
            Ok(jobs)
        })
        .await
    }

    pub async fn remove(&self, id: &str, chat: Option<String>) -> anyhow::Result<Job> {
        let id = one_line(id, 40).to_lowercase();
        self.edit(move |_, pages| {
            let is_meant =
                |it: &mut Entry| !id.is_empty() && it.id.starts_with(&id) && it.is_seen_by(&chat);
            match &pages.jobs.extract_if(.., is_meant).collect::<Vec<_>>()[..] {
                [entry] => Ok(entry.describe()),
                [] => bail!("there is no job `{id}`. List the jobs to see their ids"),
                _ => bail!("more than one job starts with {id}. Give more of the id"),
            }
        })
        .await
    }

    pub(super) fn read(&self) -> anyhow::Result<Pages> {
        let file = self.folder.join(JOBS_FILE);
        let Some(text) = read_optional(&file)? else { return Ok(Pages::default()) };
        let pages: Pages = serde_json::from_str(&text)
            .with_context(|| format!("cannot read the jobs. Mend or delete {}", file.display()))?;
        ensure!(pages.version <= VERSION, "the jobs were written by a newer troop. Upgrade troop");
        Ok(pages)
    }

    /// Alone among all processes. Nothing is saved if `change` fails or changes nothing.
    pub(super) async fn edit<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Self, &mut Pages) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let book = self.clone();
        blocking(move || {
            let alone = book.open("lock")?;
            alone.lock()?;
            let before = book.read()?;
            let mut pages = before.clone();
            let outcome = change(&book, &mut pages)?;
            if pages != before {
                let json = serde_json::to_vec_pretty(&Pages { version: VERSION, ..pages })?;
                write_private(&book.folder.join(JOBS_FILE), &json).with_context(|| {
                    format!("cannot save the jobs in {}", book.folder.display())
                })?;
            }
            Ok(outcome)
        })
        .await
    }

    /// An empty file that serves as a lock.
    pub(super) fn open(&self, name: &str) -> anyhow::Result<File> {
        let file = create_private(&self.folder).and_then(|()| File::create(self.folder.join(name)));
        file.with_context(|| format!("cannot write in {}", self.folder.display()))
    }

    fn warning(&self, is_for_chat: bool) -> Option<&'static str> {
        let is_there = |keeper: Keeper| {
            let file = File::open(self.folder.join(keeper.file()));
            file.is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
        };
        if is_there(Keeper::Service) {
            None
        } else if is_for_chat {
            Some(
                "Nothing is running to fire it. It fires, late if need be, once `troop serve` runs",
            )
        } else if is_there(Keeper::Session) {
            Some("It fires only while troop is open in this folder. `troop serve` keeps it running")
        } else {
            Some(
                "Nothing is running to fire it. It fires, late if need be, once `troop serve` or \
                 the workbench runs in this folder",
            )
        }
    }
}

impl Keeper {
    pub fn file(self) -> &'static str {
        match self {
            Self::Service => "service",
            Self::Session => "session",
        }
    }
}

impl Entry {
    pub fn at(next: i64, origin: Origin) -> Self {
        let (text, time_zone, was_missed, handed) = Default::default();
        Self {
            id: random_id(6),
            text,
            rule: Rule::Once,
            time_zone,
            next,
            origin,
            was_missed,
            handed,
        }
    }

    fn is_seen_by(&self, chat: &Option<String>) -> bool {
        !self.is_heartbeat() && (chat.is_none() || *chat == self.origin.chat)
    }

    /// A time in Unix milliseconds, on the job's clock.
    pub fn local(&self, time: i64) -> ZonedDateTime {
        let zone = self.time_zone.as_deref().and_then(|name| TimeZone::get(name).ok());
        let time = Timestamp::from_millisecond(time).unwrap_or_default();
        time.to_zoned_datetime(zone.unwrap_or_else(TimeZone::system))
    }

    fn describe(&self) -> Job {
        Job {
            id: self.id.clone(),
            text: self.text.clone(),
            schedule: self.rule.to_string(),
            next: self.next,
            next_local: show(&self.local(self.next)),
            time_zone: self.time_zone.clone(),
            chat: self.origin.chat.clone(),
        }
    }
}

pub(super) fn now() -> i64 {
    Timestamp::now().as_millisecond()
}
