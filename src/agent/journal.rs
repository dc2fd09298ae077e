//! Records stored events: into the history, to the frontend, and then to disk.

use std::collections::HashSet;
use std::sync::Arc;

use super::Emitter;
use super::history::History;
use crate::platform::store::{SessionKey, Store, StoreError};
use crate::protocol::{
    Event, EventKind, Level, Notification, Outcome, Role, ToolResult, ToolStatus, surviving,
    text_of,
};

pub(super) const CUT_OFF: &str = "troop stopped during this turn";

pub struct Journal {
    pub(super) history: History,
    pub(super) emitter: Emitter,
    session: Arc<SessionKey>,
    store: Option<Store>,
    /// Recorded, and not yet reported to the hooks.
    pub(super) news: Vec<Notification>,
    last_reason: Option<String>,
    saved: bool,
}

impl Journal {
    /// With no store, nothing is kept.
    pub fn new(session: SessionKey, store: Option<Store>, emitter: Emitter) -> Self {
        let (history, session) = (History::default(), Arc::new(session));
        Self { history, emitter, session, store, news: Vec::new(), last_reason: None, saved: false }
    }

    pub fn session(&self) -> &str {
        &self.session.id
    }

    pub fn is_saved(&self) -> bool {
        self.saved
    }

    pub(super) fn has_unsaved_turn(&self) -> bool {
        self.emitter.unsaved().iter().any(|row| row.ends_turn())
    }

    /// Why the last turn of this process ended, unless it was done.
    pub fn last_ending(&self) -> Option<String> {
        self.last_reason.clone()
    }

    /// What the model said last, if that was its answer.
    pub fn last_answer(&self) -> Option<String> {
        let last = self.history.messages().last().filter(|last| last.role == Role::Assistant)?;
        Some(text_of(&last.blocks).trim().to_owned())
    }

    /// A prompt or a notification has no finished turn yet.
    pub fn awaits_reply(&self) -> bool {
        self.history.awaits_reply()
    }

    /// The ids of the notifications in the history.
    pub fn heard(&self) -> HashSet<String> {
        self.history.heard().clone()
    }

    /// The provider and the name of the model that the session last used.
    pub fn last_model(&self) -> Option<(&str, &str)> {
        self.history.model().map(|model| (model.provider.as_str(), model.name.as_str()))
    }

    /// Rebuilds the history from the store, and with `show` sends its events to the frontend.
    /// `fold` sees each of them.
    pub async fn load(
        &mut self,
        show: bool,
        mut fold: impl FnMut(&Event),
    ) -> Result<(), StoreError> {
        let events = self.stored().await?;
        self.saved = !events.is_empty();
        self.emitter.number_after(events.last().map_or(0, |last| last.seq));
        self.history = self.history.successor();
        for event in surviving(events) {
            self.history.apply(&event.kind);
            fold(&event);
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
        self.load(true, |_| {}).await?;
        Ok(seq)
    }

    /// Ends the turn that a crash left open, if there is one.
    pub fn close_crashed_turn(&mut self) {
        if self.history.is_in_turn() {
            self.end_turn(Outcome::Interrupted, Some(CUT_OFF.into()));
        }
    }

    pub(super) fn end_turn(&mut self, outcome: Outcome, reason: Option<String>) {
        self.answer_open_calls();
        self.last_reason.clone_from(&reason);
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
        self.history.apply(&kind);
        self.emitter.keep(kind)
    }

    pub async fn save(&mut self) -> Result<(), StoreError> {
        let rows = self.emitter.unsaved();
        if let Some(store) = self.store.as_ref().filter(|_| !rows.is_empty()) {
            let append = || store.append(self.session.clone(), rows.clone());
            match append().await {
                Err(moved @ StoreError::SetAside(_)) => {
                    self.emitter.notice(Level::Warning, moved.to_string());
                    append().await?;
                }
                other => other?,
            }
            self.saved = true;
        }
        self.emitter.forget_saved(rows.len());
        Ok(())
    }
}
