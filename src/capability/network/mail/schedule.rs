//! Mail that recurs, and the list of all that is still to be sent.
//!
//! The id of a run follows from its time, so a run that a crash cut short is not sent twice. Runs
//! that were missed while nothing was running become one.

use std::fs;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::mailbox::complete_id;
use super::outbox::{flush_names, id_at, milliseconds, now, random_tail};
use super::{Draft, Mailbox, dispatch};
use crate::capability::network::{HUMAN, Network, read_json};
use crate::protocol::order::Order;
use crate::protocol::text::one_line;

const FOLDER: &str = "schedules";
const VERSION: u32 = 1;
const MAX_SCHEDULES: usize = 100;

#[derive(Serialize, Deserialize)]
struct Schedule {
    version: u32,
    id: String,
    every_ms: i64,
    /// Unix milliseconds.
    next: i64,
    /// `None` until it is cancelled.
    runs_left: Option<u32>,
    /// That of the next run. Each run is a hop, or a schedule could keep agents awake for ever.
    hops: u32,
    draft: Draft,
}

impl Schedule {
    fn load(entry: &Entry) -> Option<Self> {
        let schedule: Self = read_json(&entry.path())?;
        let is_timed = schedule.every_ms >= 1000 && schedule.next >= 0;
        (schedule.version == VERSION && schedule.id == entry.id && is_timed).then_some(schedule)
    }
}

/// A delayed or a recurring letter.
#[derive(Serialize)]
pub struct Pending {
    pub id: String,
    pub from: String,
    pub to: Vec<String>,
    /// Or the start of the body, if it has none.
    pub subject: String,
    /// Unix milliseconds.
    pub due: i64,
    pub every_seconds: Option<i64>,
    pub runs_left: Option<u32>,
}

impl Pending {
    /// Those of the whole network, soonest first.
    pub fn all(network: &Network) -> Vec<Self> {
        let mailboxes = network.names().into_iter().filter_map(|it| Mailbox::of(network, &it).ok());
        let mut all: Vec<_> = mailboxes.flat_map(|mailbox| mailbox.pending()).collect();
        all.order_by_key(|it| it.due);
        all
    }

    pub fn find(among: Vec<Self>, id: &str) -> anyhow::Result<Self> {
        let id = complete_id(id, &mut among.iter().map(|it| it.id.as_str())).ok();
        let found = among.into_iter().find(|it| Some(&it.id) == id.as_ref());
        found.context("no one delayed or recurring letter has that id. `pending` lists them")
    }

    /// Such as "every 60 s, 3 more".
    pub fn rhythm(&self) -> String {
        match (self.every_seconds, self.runs_left) {
            (None, _) => "once".into(),
            (Some(every), None) => format!("every {every} s"),
            (Some(every), Some(left)) => format!("every {every} s, {left} more"),
        }
    }
}

fn heading(subject: &str, body: &str) -> String {
    one_line(if subject.is_empty() { body } else { subject }, 80)
}

fn file_of(id: &str) -> PathBuf {
    PathBuf::from(FOLDER).join(format!("{id}.json"))
}

impl Mailbox {
    /// The first goes out after `delay`, or else after one period. Gives the schedule's id.
    pub fn schedule(
        &self,
        draft: Draft,
        every: Duration,
        delay: Option<Duration>,
        times: Option<NonZeroU32>,
    ) -> anyhow::Result<String> {
        ensure!(every >= Duration::from_secs(1), "mail recurs at most once a second");
        ensure!(draft.attachments.is_empty(), "recurring mail takes no attachments. Give a path");
        let schedule = Schedule {
            version: VERSION,
            id: random_tail(),
            every_ms: milliseconds(every)?,
            next: now() + milliseconds(delay.unwrap_or(every))?,
            runs_left: times.map(NonZeroU32::get),
            hops: self.next_hop(),
            draft: draft.checked(self)?,
        };
        ensure!(
            self.schedules().len() < MAX_SCHEDULES,
            "{MAX_SCHEDULES} letters recur already. Cancel one first"
        );
        self.network.enrol(&self.owner)?;
        self.save(file_of(&schedule.id), &schedule)?;
        flush_names(&self.dir.join(FOLDER));
        dispatch::ring(&self.network);
        Ok(schedule.id)
    }

    fn schedules(&self) -> Vec<Schedule> {
        Entry::list(&self.dir.join(FOLDER)).filter_map(|entry| Schedule::load(&entry)).collect()
    }

    pub(super) fn faults_in_schedules(&self) -> Vec<String> {
        let unusable =
            Entry::list(&self.dir.join(FOLDER)).filter(|it| Schedule::load(it).is_none());
        // One that has had its last run is gone.
        let files = unusable.map(|entry| entry.path()).filter(|file| file.is_file());
        files
            .map(|file| format!("{} (no recurring letter of this version)", file.display()))
            .collect()
    }

    /// Puts the runs that are due in the outbox, and says when the next is.
    pub(super) fn fire_schedules(&self) -> anyhow::Result<Option<i64>> {
        let first = || self.schedules().iter().map(|schedule| schedule.next).min();
        let due = first();
        if due.is_none_or(|due| due > now()) {
            return Ok(due);
        }
        let _lock = self.lock()?;
        self.schedules()
            .into_iter()
            .filter(|it| it.next <= now())
            .try_for_each(|it| self.fire(it))?;
        Ok(first())
    }

    fn fire(&self, mut schedule: Schedule) -> anyhow::Result<()> {
        let (id, now) = (id_at(schedule.next, &schedule.id), now());
        if !self.has_accepted(&id) {
            self.accept(&schedule.draft.message(id, &self.owner, now, schedule.hops), &[], now)?;
        }
        let periods = now.saturating_sub(schedule.next) / schedule.every_ms + 1;
        schedule.next = schedule.next.saturating_add(periods.saturating_mul(schedule.every_ms));
        schedule.hops = schedule.hops.saturating_add((self.owner != HUMAN).into());
        schedule.runs_left = schedule.runs_left.map(|left| left.saturating_sub(1));
        let names = self.network.names();
        let is_wanted = schedule.draft.recipients().any(|name| names.contains(name));
        if is_wanted && schedule.runs_left != Some(0) {
            return self.save(file_of(&schedule.id), &schedule);
        }
        Ok(fs::remove_file(self.dir.join(file_of(&schedule.id)))?)
    }

    pub(super) fn refresh_schedules(&self) -> anyhow::Result<()> {
        if self.schedules().iter().all(|schedule| schedule.hops <= 1) {
            return Ok(());
        }
        let _lock = self.lock()?;
        let mut fresh = self.schedules().into_iter().map(|it| Schedule { hops: 1, ..it });
        fresh.try_for_each(|schedule| self.save(file_of(&schedule.id), &schedule))
    }

    /// Soonest first.
    pub fn pending(&self) -> Vec<Pending> {
        let delayed = self.parcels().filter_map(|parcel| {
            let letter = parcel.letter(&self.network)?;
            Some(Pending {
                to: letter.recipients().map(String::from).collect(),
                id: parcel.id,
                from: letter.from,
                subject: heading(&letter.subject, &letter.body),
                due: parcel.due,
                every_seconds: None,
                runs_left: None,
            })
        });
        let recurring = self.schedules().into_iter().map(|schedule| Pending {
            id: schedule.id,
            from: self.owner.clone(),
            to: schedule.draft.recipients().cloned().collect(),
            subject: heading(&schedule.draft.subject, &schedule.draft.body),
            due: schedule.next,
            every_seconds: Some(schedule.every_ms / 1000),
            runs_left: schedule.runs_left,
        });
        let mut pending: Vec<_> = delayed.chain(recurring).collect();
        pending.order_by_key(|it| it.due);
        pending
    }

    /// Takes back a delayed letter, or ends a recurring one. Gives the whole id.
    pub fn cancel(&self, id: &str) -> anyhow::Result<String> {
        let _lock = self.lock()?;
        let id = Pending::find(self.pending(), id)?.id;
        let removed = match self.parcels().find(|parcel| parcel.id == id) {
            Some(parcel) => self.discard(&parcel.path),
            None => fs::remove_file(self.dir.join(file_of(&id))),
        };
        removed.with_context(|| format!("cannot cancel {id}; it may just have been sent"))?;
        Ok(id)
    }
}
