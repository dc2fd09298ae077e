//! Fires each run once, whatever the number of processes and wherever one of them dies.
//!
//! A session claims a job with a lock that the system frees, and writes down that it has the run.
//! The job moves on when the run is in that session's history. Whoever finds a run handed out and
//! its lock free looks in that history. The claim lasts until the turn ends, so a job that recurs
//! faster than the agent works cannot pile up.

use std::fs::{self, File};

use async_trait::async_trait;
use jiff::SignedDuration;

use super::book::{Entry, Handed, now};
use super::{Schedule, heartbeat};
use crate::agent::{Hook, TurnInfo};
use crate::platform::{blocking, lock};
use crate::protocol::order::Order;
use crate::protocol::schedule::time::show;
use crate::protocol::text::one_line;
use crate::protocol::{EventKind, Notification};

const LATE_MS: i64 = 60_000;

pub(super) struct Claim {
    job: Entry,
    is_heard: bool,
    _lock: File,
}

impl Entry {
    fn run_id(&self) -> String {
        format!("{}-{}", self.id, self.next)
    }

    fn claim_file(&self) -> String {
        format!("{}.claim", self.id)
    }

    fn news(&self) -> Notification {
        let (behind, due) = (now().saturating_sub(self.next), show(&self.local(self.next)));
        let (mark, state) = if self.was_missed || behind > LATE_MS {
            let behind = SignedDuration::from_secs(behind / 1000);
            ("(late) ", format!("is late by {behind:#}: it was due {due}. Say so"))
        } else {
            ("", format!("is due now, {due}"))
        };
        Notification {
            source: "cron".into(),
            from: self.origin.author.clone(),
            subject: format!("{mark}{}", one_line(&self.text, 120)),
            text: format!(
                "{}\n\nThis job {state}. Do it, and do not schedule it again. If it is a \
                 reminder, just tell the user.",
                self.text
            ),
            id: String::new(),
        }
    }
}

impl Schedule {
    pub(super) async fn fire(
        &self,
        session: &str,
        chat: Option<String>,
        takes_heartbeat: bool,
    ) -> anyhow::Result<()> {
        let claims = self.book.edit(move |book, pages| {
            let mut claims = Vec::new();
            for job in pages.jobs.iter().filter(|it| it.next <= now() && it.origin.chat == chat) {
                if takes_heartbeat || !job.is_heartbeat() {
                    let file = book.open(&job.claim_file())?;
                    if file.try_lock().is_ok() {
                        claims.push(Claim { job: job.clone(), is_heard: false, _lock: file });
                    }
                }
            }
            claims.order_by_key(|claim| claim.job.next);
            Ok(claims)
        });
        let mut fired = Vec::new();
        let mut claims = claims.await?;
        // A quiet answer to a heartbeat would hide the answer to a job in the same turn.
        if claims.len() > 1 {
            claims.retain(|claim| !claim.job.is_heartbeat());
        }
        for claim in claims {
            let Some(news) = self.news(&claim.job).await? else {
                self.settle(claim.job.clone()).await?;
                self.release(claim).await?;
                continue;
            };
            fired.push((Notification { id: claim.job.run_id(), ..news }, claim));
        }
        let (session, ids): (String, Vec<_>) =
            (session.into(), fired.iter().map(|(_, claim)| claim.job.id.clone()).collect());
        let hand = self.book.edit(move |_, pages| {
            for job in pages.jobs.iter_mut().filter(|job| ids.contains(&job.id)) {
                job.handed = Some(Handed { session: session.clone(), due: job.next });
            }
            Ok(())
        });
        hand.await?;
        for (news, claim) in fired {
            lock(&self.claims).push(claim);
            self.inbox.notify(news);
        }
        Ok(())
    }

    /// `None` if there is nothing to tell, or a session that died has heard it.
    async fn news(&self, job: &Entry) -> anyhow::Result<Option<Notification>> {
        if let Some(handed) = job.handed.as_ref().filter(|handed| handed.due == job.next) {
            let (events, run) = (self.store.events(&handed.session).await?, job.run_id());
            if events
                .iter()
                .any(|it| matches!(&it.kind, EventKind::Notification(it) if it.id == run))
            {
                return Ok(None);
            }
        }
        let (job, sandbox, config) = (job.clone(), self.sandbox.clone(), self.book.config.clone());
        let compose = move || {
            if !job.is_heartbeat() {
                return Ok(Some(job.news()));
            }
            let time = jiff::Timestamp::now().to_zoned_datetime(config.zone(None)?);
            heartbeat::news(&sandbox, &show(&time))
        };
        Ok(self.report(blocking(compose).await).flatten())
    }

    /// Moves the job on to its next run, or drops it.
    async fn settle(&self, fired: Entry) -> anyhow::Result<()> {
        let settle = self.book.edit(move |_, pages| {
            pages.jobs.retain_mut(|job| {
                if job.run_id() != fired.run_id() {
                    return true;
                }
                let Some(next) = job.rule.next(&job.local(now().max(job.next))) else {
                    return false;
                };
                (job.next, job.was_missed) = (next.as_millisecond(), false);
                true
            });
            Ok(())
        });
        settle.await
    }

    async fn release(&self, claim: Claim) -> anyhow::Result<()> {
        let release = self.book.edit(move |book, pages| {
            let (file, job) = (book.folder.join(claim.job.claim_file()), claim.job.clone());
            drop(claim);
            // A run that could not be settled keeps the trace of where it went.
            let is_settled = |it: &&mut Entry| it.id == job.id && it.next != job.next;
            pages.jobs.iter_mut().filter(is_settled).for_each(|it| it.handed = None);
            let _ = fs::remove_file(file);
            Ok(())
        });
        release.await
    }
}

#[async_trait]
impl Hook for Schedule {
    async fn after_news(&self, news: &[Notification]) {
        let mut heard = Vec::new();
        for claim in lock(&self.claims).iter_mut() {
            if news.iter().any(|it| it.id == claim.job.run_id()) {
                claim.is_heard = true;
                heard.push(claim.job.clone());
            }
        }
        for job in heard {
            self.report(self.settle(job).await);
        }
    }

    async fn after_turn(&self, _: &TurnInfo) {
        let done: Vec<_> = lock(&self.claims).extract_if(.., |claim| claim.is_heard).collect();
        for claim in done {
            self.report(self.release(claim).await);
        }
    }
}
