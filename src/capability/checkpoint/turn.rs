//! The life of a turn that may change files.
//!
//! It claims the workspace's changes before a call. While its model thinks for long, it pauses,
//! so that what the user edits meanwhile stays the user's.

use std::fs::File;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use super::Place;
use super::limits::RETENTION;
use super::prune::prune;
use super::records::{PAUSED, Part, Record};
use super::scan::{Occasion, scan};
use super::store::{self, SetAside, Store};
use super::tree::Tree;
use super::view::summary;
use crate::agent::TurnInfo;
use crate::platform::lock;
use crate::protocol::{Level, UndoEvent};

/// A pause costs two scans, so a turn waits this long for its next call, and longer if they are slow.
const LEAST_PATIENCE: Duration = Duration::from_millis(250);
const PATIENCE_IN_SCANS: u32 = 4;

pub struct RunningTurn {
    record: i64,
    claim: u64,
    patience: Duration,
    /// Calls off a pause that is planned or under way.
    pausing: CancellationToken,
    /// Tells other processes that this turn was not cut off.
    _lease: File,
}

/// Makes the workspace's state safe, and has the changes from here on count as this turn's.
pub fn claim(
    place: &Place,
    running: &Mutex<Option<RunningTurn>>,
    turn: &TurnInfo,
    part: Option<Part>,
) -> Result<()> {
    let attempt =
        || store::with(&place.store, &turn.cancel, |it| claim_in(place, it, running, turn, part));
    match attempt() {
        Err(error) if error.is::<SetAside>() => {
            turn.emitter.notice(Level::Warning, error.to_string());
            attempt()
        }
        done => done,
    }
}

fn claim_in(
    place: &Place,
    store: &Store,
    running: &Mutex<Option<RunningTurn>>,
    turn: &TurnInfo,
    part: Option<Part>,
) -> Result<()> {
    // Taken first, so that the calls of other turns wait for the scan.
    let claim = store.next_claim()?;
    let (session, title) = (turn.session.clone(), turn.title.clone());
    let at = jiff::Timestamp::now().as_millisecond();
    let new = Record {
        is_turn: true,
        session,
        seq: Some(turn.seq),
        title,
        at,
        part,
        ..Record::default()
    };
    let started = Instant::now();
    scan(place, store, Occasion::TurnStart, &turn.cancel)?;
    let patience = LEAST_PATIENCE.max(started.elapsed() * PATIENCE_IN_SCANS);

    let own = lock(running).as_ref().map(|running| running.record);
    if let Some(record) = own
        && store.set_claim(record, claim)?
    {
        store.commit()?;
        lock(running).iter_mut().for_each(|running| running.claim = claim);
        return Ok(());
    }
    let record = store.add_record(&new)?;
    let lease = store.lease(record)?.context("another turn holds this one's lock")?;
    store.set_claim(record, claim)?;
    store.commit()?;

    // After an interrupt, the turn may have ended without waiting for this.
    let mut running = lock(running);
    if turn.cancel.is_cancelled() {
        drop((running, lease));
        return store.close_turn(record, "");
    }
    let pausing = CancellationToken::new();
    *running = Some(RunningTurn { record, claim, patience, pausing, _lease: lease });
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

    /// How long to wait before a pause, and what calls it off.
    pub fn plan_pause(&mut self) -> (Duration, CancellationToken) {
        std::mem::take(&mut self.pausing).cancel();
        (self.patience, self.pausing.clone())
    }

    /// Says what the turn changed, if anything.
    pub fn end(self, place: &Place, store: &Store) -> Result<Option<UndoEvent>> {
        let tree = match self.claim {
            PAUSED => Tree::load(store)?,
            _ => scan(place, store, Occasion::Other, &CancellationToken::new())?,
        };
        let changes = store.changes(self.record)?;
        store.close_turn(self.record, "")?;
        prune(store, &tree, RETENTION)?;
        Ok((!changes.is_empty()).then(|| {
            let (files, left_out) = summary(&changes, &tree);
            UndoEvent::Checkpoint { files, left_out }
        }))
    }
}
