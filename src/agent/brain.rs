//! Turns the history into a request, and the stream that comes back into a reply. Runs nothing.

use std::collections::HashSet;
use std::time::Instant;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::history::History;
use super::{Body, Emitter, Journal, Note, guard};
use crate::platform::random_id;
use crate::protocol::{Block, EventKind, ModelInfo, Prefix, Reply, Stop, ToolSpec, Wait};
use crate::provider::{Delta, Provider, ProviderError, Request};

/// A streaming reply is checked for endless repetition each time it grows by this much.
const RUNAWAY_CHECK_BYTES: usize = 512;

/// How the runtime supplies a model and its prompt.
#[async_trait]
pub trait Connector: Send + Sync {
    async fn connect(&self) -> Result<Box<dyn Provider>, ProviderError>;

    /// Called when the first choice failed. Gives the model that takes over, if there is one.
    async fn fall_back(&self, error: ProviderError) -> Result<Box<dyn Provider>, ProviderError>;

    /// The tools that this model sees besides the core ones.
    fn direct_tools(&self, model: &ModelInfo) -> Vec<String>;

    fn prefix(&self, model: &ModelInfo, tools: Vec<ToolSpec>, notes: &[Note]) -> Prefix;
}

pub struct Brain {
    connector: Box<dyn Connector>,
    provider: Option<Box<dyn Provider>>,
    warm_up: Option<AbortOnDropHandle<()>>,
    is_warm: bool,
    on_fallback: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Manner<'a> {
    /// The reply streams to the frontend. `format` is a schema for the server to enforce.
    Aloud { format: Option<&'a serde_json::Value> },
    /// The reply is not shown, and one that is longer counts as a runaway.
    Quiet { on: Wait, max_bytes: usize },
}

pub(super) enum Thought {
    Reply(Reply),
    /// Cancelled, with the text that had come by then.
    Cancelled(String),
    Runaway,
    Failed(ProviderError),
}

impl Brain {
    /// Connects on first use.
    pub fn new(connector: Box<dyn Connector>) -> Self {
        Self { connector, provider: None, warm_up: None, is_warm: false, on_fallback: false }
    }

    /// Finds the model, and records it and its prefix unless the history already has them.
    pub(super) async fn wake(
        &mut self,
        journal: &mut Journal,
        body: &Body,
    ) -> Result<ModelInfo, ProviderError> {
        let provider = match self.provider.take() {
            Some(provider) => provider,
            None => match self.connector.connect().await {
                Ok(provider) => provider,
                Err(error) => self.fallback(error).await?,
            },
        };
        let model = self.provider.insert(provider).model().clone();
        let before = journal.history.model();
        let keeps_prefix = journal.history.has_prefix()
            && before
                .is_some_and(|old| (&old.provider, &old.name) == (&model.provider, &model.name));
        if before != Some(&model) {
            journal.record(EventKind::Model(model.clone()));
        }
        if !keeps_prefix {
            self.renew_prefix(&model, journal, body);
        }
        Ok(model)
    }

    /// Says whether the prefix has changed.
    pub(super) fn renew_prefix(
        &self,
        model: &ModelInfo,
        journal: &mut Journal,
        body: &Body,
    ) -> bool {
        let tools = body.toolbox.offered(&self.connector.direct_tools(model));
        let prefix = self.connector.prefix(model, tools, &body.notes(model));
        let has_changed = *journal.history.request().prefix != prefix;
        if has_changed {
            journal.record(EventKind::Prefix(prefix.into()));
        }
        has_changed
    }

    /// Hands over to the fallback after `error`, unless that is the one that failed.
    pub(super) async fn fall_back(&mut self, error: ProviderError) -> Result<(), ProviderError> {
        self.provider = None;
        if self.on_fallback {
            return Err(error);
        }
        self.provider = Some(self.fallback(error).await?);
        Ok(())
    }

    async fn fallback(&mut self, error: ProviderError) -> Result<Box<dyn Provider>, ProviderError> {
        let provider = self.connector.fall_back(error).await?;
        self.on_fallback = true;
        Ok(provider)
    }

    /// Makes the next [`Self::wake`] try the first choice again.
    pub(super) fn leave_fallback(&mut self) {
        if std::mem::take(&mut self.on_fallback) {
            self.provider = None;
        }
    }

    /// Lets the server read the history in the background.
    pub(super) fn warm_up(&mut self, history: &History) {
        if let Some(provider) = self.provider.as_mut().filter(|_| !self.is_warm) {
            let work = provider.warm_up(history.request());
            self.warm_up = work.map(|work| AbortOnDropHandle::new(tokio::spawn(work)));
            self.is_warm = true;
        }
    }

    pub(super) async fn think(
        &mut self,
        history: &History,
        manner: Manner<'_>,
        emitter: &Emitter,
        cancel: &CancellationToken,
    ) -> Thought {
        let Some(provider) = &mut self.provider else {
            return Thought::Failed(ProviderError::fatal("no model is connected"));
        };
        // A server with several slots would otherwise read the prefix a second time.
        if let Some(warm_up) = self.warm_up.as_mut().filter(|work| !work.is_finished()) {
            emitter.emit(EventKind::Waiting { on: Wait::WarmUp });
            if cancel.run_until_cancelled(warm_up).await.is_none() {
                return Thought::Cancelled(String::new());
            }
        }
        (self.warm_up, self.is_warm) = (None, true);
        let (on, format, max_text) = match manner {
            Manner::Aloud { format } => (Wait::Model, format, usize::MAX),
            Manner::Quiet { on, max_bytes } => (on, None, max_bytes),
        };
        emitter.emit(EventKind::Waiting { on });

        let stop = cancel.child_token();
        let started = Instant::now();
        let mut first_output = None;
        let [mut text, mut thinking, mut held] = [const { String::new() }; 3];
        let mut sink = |delta: Delta<'_>| {
            let (so_far, piece) = match delta {
                Delta::Text("") | Delta::Thinking("") | Delta::Held("") => return,
                Delta::Text(piece) => (&mut text, piece),
                Delta::Thinking(piece) => (&mut thinking, piece),
                Delta::Held(piece) => (&mut held, piece),
            };
            first_output.get_or_insert_with(|| started.elapsed());
            match (on, delta) {
                (Wait::Model, Delta::Text(_)) => {
                    emitter.emit(EventKind::Text { text: piece.into() })
                }
                (Wait::Model, Delta::Thinking(_)) => {
                    emitter.emit(EventKind::Think { text: piece.into() })
                }
                _ => {}
            }
            let checks_before = so_far.len() / RUNAWAY_CHECK_BYTES;
            so_far.push_str(piece);
            let is_due = so_far.len() / RUNAWAY_CHECK_BYTES > checks_before;
            if (is_due && guard::is_runaway(so_far)) || text.len() > max_text {
                stop.cancel();
            }
        };
        let request = Request { format, ..history.request() };
        match stop.run_until_cancelled(provider.reply(request, &mut sink)).await {
            None if cancel.is_cancelled() => Thought::Cancelled(text),
            None => Thought::Runaway,
            Some(Err(error)) => Thought::Failed(error),
            Some(Ok(mut reply)) => {
                let timing = &mut reply.timing;
                timing.total_ms = started.elapsed().as_millis() as u64;
                if timing.read_ms == 0 && timing.write_ms == 0 {
                    timing.read_ms = first_output.map_or(0, |wait| wait.as_millis() as u64);
                    timing.write_ms = timing.total_ms - timing.read_ms;
                }
                make_calls_safe(&mut reply, history);
                Thought::Reply(reply)
            }
        }
    }
}

/// Gives each call an id of its own, and keeps one that may be incomplete from running.
fn make_calls_safe(reply: &mut Reply, history: &History) {
    let mut taken = HashSet::new();
    for block in &mut reply.blocks {
        if let Block::ToolCall(call) = block
            && (call.id.is_empty() || history.has_call(&call.id) || !taken.insert(call.id.clone()))
        {
            call.id = format!("call_{}", random_id(9));
        }
    }
    if let (Stop::Length, Some(Block::ToolCall(last))) = (reply.stop, reply.blocks.last_mut()) {
        last.fault = Some("Not run: the token limit cut this call off. Send less at once.".into());
    }
    guard::limit_calls(&mut reply.blocks);
}
