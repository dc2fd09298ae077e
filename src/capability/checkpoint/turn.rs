//! The start and the end of a turn that may change files.

use std::fs::File;
use std::sync::Mutex;

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use super::Place;
use super::limits::RETENTION;
use super::prune::prune;
use super::records::Record;
use super::scan::{Occasion, scan};
use super::store::{self, SetAside, Store};
use super::view::summary;
use crate::agent::TurnInfo;
use crate::platform::lock;
use crate::protocol::{Level, UndoEvent};

pub struct RunningTurn {
    record: i64,
    claim: u64,
    /// Tells other processes that this turn was not cut off.
    _lease: File,
}

/// Makes the workspace's state safe, and has the changes from here on count as this turn's.
pub fn claim(place: &Place, running: &Mutex<Option<RunningTurn>>, turn: &TurnInfo) -> Result<()> {
    let attempt =
        || store::with(&place.store, &turn.cancel, |it| claim_in(place, it, running, turn));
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
) -> Result<()> {
    // Taken first, so that the calls of other turns wait for the scan.
    let claim = store.next_claim()?;
    let (session, title) = (turn.session.clone(), turn.title.clone());
    let at = jiff::Timestamp::now().as_millisecond();
    let new =
        Record { is_turn: true, session, seq: Some(turn.seq), title, at, ..Record::default() };
    scan(place, store, Occasion::TurnStart, &turn.cancel)?;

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
    *running = Some(RunningTurn { record, claim, _lease: lease });
    Ok(())
}

impl RunningTurn {
    /// No other turn has begun a call since this one last did.
    pub fn is_author(&self, place: &Place) -> bool {
        store::last_claim(&place.store) == Some(self.claim)
    }

    /// Says what the turn changed, if anything.
    pub fn end(self, place: &Place, store: &Store) -> Result<Option<UndoEvent>> {
        let tree = scan(place, store, Occasion::Other, &CancellationToken::new())?;
        let changes = store.changes(self.record)?;
        store.close_turn(self.record, "")?;
        prune(store, &tree, RETENTION)?;
        Ok((!changes.is_empty()).then(|| {
            let (files, left_out) = summary(&changes, &tree);
            UndoEvent::Checkpoint { files, left_out }
        }))
    }
}
