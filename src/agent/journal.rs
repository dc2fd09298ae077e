//! Records stored events: into the history, to the frontend, and then to disk.

use std::sync::Arc;

use super::Emitter;
use super::history::History;
use crate::platform::store::{EventRow, SessionKey, Store, StoreError};
use crate::protocol::{Event, EventKind, Level, Outcome, ToolResult, ToolStatus, surviving};

pub struct Journal {
    pub(super) history: History,
    pub(super) emitter: Emitter,
    session: Arc<SessionKey>,
    store: Option<Store>,
    /// Kept until a save succeeds, so a full disk loses nothing while troop runs.
    unsaved: Vec<Arc<EventRow>>,
    saved: bool,
}

impl Journal {
    /// With no store, nothing is kept.
    pub fn new(session: SessionKey, store: Option<Store>, emitter: Emitter) -> Self {
        let (history, session) = (History::default(), Arc::new(session));
        Self { history, emitter, session, store, unsaved: Vec::new(), saved: false }
    }

    pub fn session(&self) -> &str {
        &self.session.id
    }

    pub fn is_saved(&self) -> bool {
        self.saved
    }

    pub(super) fn has_unsaved_turn(&self) -> bool {
        self.unsaved.iter().any(|row| row.ends_turn())
    }

    /// The provider and the name of the model that the session last used.
    pub fn last_model(&self) -> Option<(&str, &str)> {
        self.history.model().map(|model| (model.provider.as_str(), model.name.as_str()))
    }

    /// Rebuilds the history from the store, and with `show` sends its events to the frontend.
    pub async fn load(&mut self, show: bool) -> Result<(), StoreError> {
        let events = self.stored().await?;
        self.saved = !events.is_empty();
        self.emitter.number_after(events.last().map_or(0, |last| last.seq));
        self.history = self.history.successor();
        for event in surviving(events) {
            self.history.apply(&event.kind);
            if show {
                self.emitter.send(event);
            }
        }
        Ok(())
    }

    /// Every event that is on disk, rewound ones included.
    pub async fn stored(&self) -> Result<Vec<Event>, StoreError> {
        match &self.store {
            Some(store) => store.events(&self.session.id).await,
            None => Ok(Vec::new()),
        }
    }

    /// Takes the session back to just before event `to`. Rewinding to the number that this
    /// returns takes that back in turn.
    pub async fn rewind(&mut self, to: u64) -> Result<u64, StoreError> {
        let seq = self.record(EventKind::Rewound { to });
        self.save().await?;
        self.load(true).await?;
        Ok(seq)
    }

    /// Ends the turn that a crash left open, if there is one.
    pub fn close_crashed_turn(&mut self) {
        if self.history.is_in_turn() {
            self.end_turn(Outcome::Interrupted, Some("troop stopped during this turn".into()));
        }
    }

    pub(super) fn end_turn(&mut self, outcome: Outcome, reason: Option<String>) {
        self.answer_open_calls();
        self.record(EventKind::TurnEnd { outcome, reason });
    }

    pub(super) fn answer_open_calls(&mut self) {
        let open: Vec<_> =
            self.history.unanswered().map(|call| (call.id.clone(), call.name.clone())).collect();
        for (id, name) in open {
            let text = "Interrupted. It may not have run, or only in part.".into();
            let result =
                ToolResult { id, name, status: ToolStatus::Interrupted, text, images: Vec::new() };
            self.record(EventKind::ToolResult { result, diffs: Vec::new(), elapsed_ms: 0 });
        }
    }

    /// Gives the event's number. It is on disk after the next [`Self::save`].
    pub(super) fn record(&mut self, kind: EventKind) -> u64 {
        debug_assert!(kind.is_stored());
        self.history.apply(&kind);
        let event = self.emitter.stamp(kind);
        let seq = event.seq;
        if self.store.is_some() {
            // Stored events hold only strings, numbers and JSON values, which always encode.
            self.unsaved.extend(EventRow::new(&event).map(Arc::new));
        }
        self.emitter.send(event);
        seq
    }

    pub(super) async fn save(&mut self) -> Result<(), StoreError> {
        let Some(store) = self.store.as_ref().filter(|_| !self.unsaved.is_empty()) else {
            return Ok(());
        };
        let append = || store.append(self.session.clone(), self.unsaved.clone());
        match append().await {
            Err(moved @ StoreError::SetAside(_)) => {
                self.emitter.notice(Level::Warning, moved.to_string());
                append().await?;
            }
            other => other?,
        }
        self.unsaved.clear();
        self.saved = true;
        Ok(())
    }
}
