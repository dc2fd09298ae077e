//! The life of a turn that may change files.
//!
//! It claims the workspace's changes before a call that may change anything. While its model
//! thinks for long, or a question is open, it pauses, so that what the user edits meanwhile stays
//! the user's. A turn that has only used the file tools is paused all along.

use std::fs::File;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::followed::Followed;
use super::limits::RETENTION;
use super::node::Change;
use super::prune::prune;
use super::records::{PAUSED, Part, Record};
use super::scan::{Occasion, scan};
use super::store::{self, SetAside, Store};
use super::tree::Tree;
use super::view::summary;
use super::{Place, unstored};
use crate::agent::TurnInfo;
use crate::platform::lock;
use crate::protocol::{Level, UndoEvent};

/// A pause costs two scans, so a turn waits this long for its next call, and longer if they are slow.
const LEAST_PATIENCE: Duration = Duration::from_millis(250);
const PATIENCE_IN_SCANS: u32 = 4;

pub struct RunningTurn {
    pub record: i64,
    pub has_scanned: bool,
    pub followed: Followed,
    claim: u64,
    /// When it first claimed, in nanoseconds.
    claimed_at: Option<i128>,
    patience: Duration,
    /// Calls off a pause that is planned or under way.
    pausing: CancellationToken,
    /// Tells other processes that this turn was not cut off.
    _lease: File,
}

/// A turn that is about to change files.
pub struct Turn<'a> {
    pub place: &'a Place,
    pub running: &'a Mutex<Option<RunningTurn>>,
    pub info: TurnInfo,
    pub part: Option<Part>,
}

impl Turn<'_> {
    /// Tries once more with a new store if the old one is damaged.
    pub fn with_store(&self, work: &mut dyn FnMut(&Store) -> Result<()>) -> Result<()> {
        let mut attempt = || store::with(&self.place.store, &self.info.cancel, &mut *work);
        match attempt() {
            Err(error) if error.is::<SetAside>() => {
                self.info.emitter.notice(Level::Warning, error.to_string());
                attempt()
            }
            done => done,
        }
    }

    /// Makes the workspace's state safe, and has the changes from here on count as this turn's.
    pub fn claim(&self, store: &Store) -> Result<()> {
        // Taken first, so that the calls of other turns wait for the scan.
        let claim = store.next_claim()?;
        let (at, started) = (Timestamp::now(), Instant::now());
        let own = lock(self.running).as_ref().map(|it| (it.record, it.has_scanned));
        let occasion = match own {
            Some((_, true)) => Occasion::Other,
            _ => Occasion::TurnStart(own.map(|(record, _)| record)),
        };
        scan(self.place, store, occasion, &self.info.cancel)?;
        follow(self.place, store, self.running)?;
        let patience = LEAST_PATIENCE.max(started.elapsed() * PATIENCE_IN_SCANS);
        match own {
            Some((record, _)) if store.set_claim(record, claim)? => store.commit()?,
            _ => drop(self.open(store, at, claim, &[])?),
        }
        if let Some(running) = lock(self.running).as_mut() {
            (running.claim, running.patience, running.has_scanned) = (claim, patience, true);
            running.claimed_at.get_or_insert(Timestamp::now().as_nanosecond());
        }
        Ok(())
    }

    /// Commits the turn's record, with its first changes.
    pub fn open(
        &self,
        store: &Store,
        at: Timestamp,
        claim: u64,
        changes: &[Change],
    ) -> Result<i64> {
        let record = store.add_record(&Record {
            is_turn: true,
            session: self.info.session.clone(),
            seq: Some(self.info.seq),
            title: self.info.title.clone(),
            at: at.as_millisecond(),
            part: self.part,
            ..Record::default()
        })?;
        let lease = store.lease(record)?.context("another turn holds this one's lock")?;
        store.set_claim(record, claim)?;
        store.add_changes(record, changes)?;
        store.commit()?;

        // After an interrupt, the turn may have ended without waiting for this.
        let mut running = lock(self.running);
        if self.info.cancel.is_cancelled() {
            drop((running, lease));
            store.replace_changes(record, &[])?;
            store.close_turn(record, "")?;
            store.commit()?;
            bail!("interrupted");
        }
        *running = Some(RunningTurn {
            record,
            has_scanned: false,
            followed: Followed::default(),
            claim,
            claimed_at: None,
            patience: LEAST_PATIENCE,
            pausing: CancellationToken::new(),
            _lease: lease,
        });
        Ok(record)
    }
}

/// Catches up on the files that the turn follows. The lock is not held meanwhile, as the agent's
/// thread takes it too.
pub fn follow(place: &Place, store: &Store, running: &Mutex<Option<RunningTurn>>) -> Result<()> {
    let taken = lock(running)
        .as_mut()
        .map(|it| (it.followed.clone(), it.record, (it.claim != PAUSED).then_some(it.record)));
    let Some((mut followed, record, author)) = taken else { return Ok(()) };
    followed.look(place, store, author)?;
    if let Some(running) = lock(running).as_mut().filter(|it| it.record == record) {
        running.followed = followed;
    }
    Ok(())
}

/// Books the turn's changes so far, and claims no more until its next call.
pub fn pause(
    place: &Place,
    running: &Mutex<Option<RunningTurn>>,
    pausing: &CancellationToken,
) -> Result<()> {
    store::with(&place.store, pausing, |store| {
        scan(place, store, Occasion::Other, pausing)?;
        follow(place, store, running)?;
        store.commit()?;
        let record = match lock(running).as_mut() {
            Some(running) if !pausing.is_cancelled() => {
                running.claim = PAUSED;
                running.record
            }
            _ => return Ok(()),
        };
        store.set_claim(record, PAUSED).map(drop)
    })
}

impl RunningTurn {
    /// Calls off any pause. False if it came too late, or another turn has claimed since.
    pub fn keep_claim(&self, place: &Place) -> bool {
        self.pausing.cancel();
        self.claim != PAUSED && store::last_claim(&place.store) == Some(self.claim)
    }

    pub fn call_off_pause(&self) {
        self.pausing.cancel();
    }

    /// How long to wait before a pause, and what calls it off. `None` if it has paused already.
    pub fn plan_pause(&mut self) -> Option<(Duration, CancellationToken)> {
        std::mem::take(&mut self.pausing).cancel();
        (self.claim != PAUSED).then(|| (self.patience, self.pausing.clone()))
    }

    /// Says what the turn changed, if anything. Nobody is told that of a goal's check.
    pub fn end(
        mut self,
        place: &Place,
        store: &Store,
        is_check: bool,
    ) -> Result<Option<UndoEvent>> {
        let tree = match (self.claim, self.claimed_at) {
            (PAUSED, None) => None,
            (PAUSED, Some(_)) => Some(Tree::load(store)?),
            _ => Some(scan(place, store, Occasion::Other, &CancellationToken::new())?),
        };
        if self.claim != PAUSED {
            self.followed.look(place, store, Some(self.record))?;
        }
        let mut changes = store.changes(self.record)?;
        if let (Some(tree), Some(since), false) = (&tree, self.claimed_at, is_check) {
            let deep = unstored::changed_folders(place, tree, since, &changes);
            // A build alone must not stand between an undo and the turn before it.
            if !changes.is_empty() {
                store.add_changes(self.record, &deep)?;
            }
            changes.extend(deep);
        }
        store.close_turn(self.record, "")?;
        prune(store, tree.as_ref(), RETENTION)?;
        Ok((!is_check && !changes.is_empty()).then(|| {
            let (files, left_out) = summary(&changes, tree.as_ref());
            UndoEvent::Checkpoint { files, left_out }
        }))
    }
}
