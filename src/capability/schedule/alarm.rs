//! Waits until a job is due, in any number of workspaces. With no job, only a file event wakes it.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use super::book::{Book, Entry, JOBS_FILE, Keeper, now};
use super::heartbeat;
use crate::platform::blocking;
use crate::platform::watch::Watch;

/// How long a job that stays due waits to ring again. Also the longest sleep while a job waits,
/// since timers stand still when the machine is suspended.
const AGAIN_MS: i64 = 30_000;
/// The head start of the session in which a job was made.
const COURTESY_MS: i64 = 700;

pub struct Alarm {
    /// The session that it rings for. A service's rings for every chat, and for heartbeats.
    session: Option<String>,
    files: Watch,
    watched: Vec<Watched>,
}

struct Watched {
    book: Book,
    /// When to ring, and for which chat.
    rings: Vec<(i64, Option<String>)>,
    is_stale: bool,
    next_beat: Option<i64>,
    _presence: File,
}

/// A session of this workspace should be told to fire this chat's jobs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Due {
    pub workspace: PathBuf,
    pub chat: Option<String>,
}

impl Alarm {
    pub fn for_service() -> std::io::Result<Self> {
        Ok(Self { session: None, files: Watch::new()?, watched: Vec::new() })
    }

    pub(super) fn for_session(session: &str) -> std::io::Result<Self> {
        Ok(Self { session: Some(session.into()), ..Self::for_service()? })
    }

    /// Adds a workspace, unless it is watched already.
    pub async fn watch(&mut self, book: impl Into<Book>) -> anyhow::Result<()> {
        let book: Book = book.into();
        if self.watched.iter().any(|known| known.book.folder == book.folder) {
            return Ok(());
        }
        let keeper = if self.session.is_some() { Keeper::Session } else { Keeper::Service };
        let arrive = book.edit(move |book, pages| {
            let presence = book.open(keeper.file())?;
            presence.lock_shared()?;
            let due = pages.jobs.iter_mut().filter(|job| job.next <= now());
            due.for_each(|job| job.was_missed = true);
            // Or a service that restarts more often than it beats would never beat.
            if keeper == Keeper::Service && book.workspace.join(heartbeat::FILE).exists() {
                pages.last_heartbeat.get_or_insert_with(now);
            }
            Ok((presence, pages.last_heartbeat))
        });
        let (_presence, last_beat) = arrive.await?;
        self.files.add(&book.folder)?;
        let pulse = book.config.heartbeat_ms().filter(|_| keeper == Keeper::Service);
        let next_beat = pulse.map(|pulse| last_beat.unwrap_or(i64::MAX).min(now()) + pulse);
        self.watched.push(Watched {
            book,
            rings: Vec::new(),
            is_stale: true,
            next_beat,
            _presence,
        });
        Ok(())
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Due {
        loop {
            for watched in &mut self.watched {
                watched.catch_up(self.session.as_deref()).await;
                if let Some(due) = watched.ring() {
                    return due;
                }
            }
            let wait = self.watched.iter().filter_map(Watched::wait).min();
            tokio::select! {
                () = tokio::time::sleep(wait.unwrap_or_default()), if wait.is_some() => {}
                paths = self.files.next() => for Watched { book, is_stale, .. } in &mut self.watched {
                    let file = book.folder.join(JOBS_FILE);
                    *is_stale |= paths.contains(&file) || paths.contains(&book.folder);
                },
            }
        }
    }
}

impl Watched {
    /// A file that cannot be read or written is reported by whatever next adds, lists or fires.
    async fn catch_up(&mut self, session: Option<&str>) {
        if self.next_beat.is_some_and(|beat| beat <= now()) {
            let _ = self.book.beat().await;
            self.next_beat = self.book.config.heartbeat_ms().map(|pulse| now() + pulse);
        }
        if self.is_stale {
            let book = self.book.clone();
            if let Ok(pages) = blocking(move || book.read()).await {
                self.rings =
                    pages.jobs.into_iter().filter_map(|job| ring_for(job, session)).collect();
            }
            self.is_stale = false;
        }
    }

    fn ring(&mut self) -> Option<Due> {
        let now = now();
        let chat = self.rings.iter().find(|(time, _)| *time <= now)?.1.clone();
        let rung = self.rings.iter_mut().filter(|(time, of)| *time <= now && *of == chat);
        rung.for_each(|(time, _)| *time = now + AGAIN_MS);
        Some(Due { workspace: self.book.workspace.clone(), chat })
    }

    fn wait(&self) -> Option<Duration> {
        let jobs = self.rings.iter().map(|(time, _)| time.saturating_sub(now()).min(AGAIN_MS));
        let soonest = jobs.chain(self.next_beat.map(|beat| beat - now())).min()?;
        Some(Duration::from_millis(soonest.max(0).cast_unsigned()))
    }
}

fn ring_for(job: Entry, session: Option<&str>) -> Option<(i64, Option<String>)> {
    if session.is_some() && (job.origin.chat.is_some() || job.is_heartbeat()) {
        return None;
    }
    let maker = job.origin.session.as_deref().filter(|_| job.origin.chat.is_none());
    let courtesy = if maker.is_some() && maker != session { COURTESY_MS } else { 0 };
    Some((job.next.saturating_add(courtesy), job.origin.chat))
}
