//! What the user asks of an agent besides a turn with the model.

use tokio_util::sync::CancellationToken;

use super::brain::{Manner, Thought};
use super::history::History;
use super::molt::Shedding;
use super::next::Ending;
use super::{Agent, Caller, Connector, Errand, report, window};
use crate::protocol::text::clip_middle;
use crate::protocol::{
    Event, EventKind, Level, ModelInfo, Outcome, ToolCall, Wait, surviving, text_of,
};
use crate::provider::ProviderError;

const ASIDE: &str = "A side question. Answer it briefly from what you know, and call no tool:";

impl Agent {
    /// Carries out the errands in the inbox while no turn runs.
    pub async fn run_errands(&mut self, cancel: &CancellationToken) {
        let errands = self.inbox.take_errands();
        let work = async {
            let model =
                cancel.run_until_cancelled(self.wake()).await.ok_or(Ending::INTERRUPTED)??;
            self.carry_out(errands, &model, cancel).await
        };
        match work.await {
            Ok(()) => {}
            Err(Ending(_, Some(reason))) => self.journal.emitter.notice(Level::Error, reason),
            Err(_) => self.journal.emitter.notice(Level::Info, "interrupted"),
        }
        self.body.floor.leave();
    }

    pub(super) async fn carry_out(
        &mut self,
        errands: Vec<Errand>,
        model: &ModelInfo,
        cancel: &CancellationToken,
    ) -> Result<(), Ending> {
        for errand in errands {
            match errand {
                Errand::Molt if self.journal.history.has_replies() => {
                    self.molt(Shedding::User, model, cancel).await?
                }
                Errand::Molt => {
                    self.journal.emitter.notice(Level::Info, "there is nothing to shed yet")
                }
                Errand::ShowContext => {
                    let report = report::of(&self.journal.history);
                    self.journal.emitter.emit(EventKind::Context(report));
                }
                Errand::Aside(question) => self.answer_aside(question, cancel).await,
            }
        }
        Ok(())
    }

    /// Asks `text` at the end of the cached prompt, and keeps both it and the reply out of the history.
    pub(super) async fn think_aside(
        &mut self,
        text: String,
        manner: Manner<'_>,
        cancel: &CancellationToken,
    ) -> Thought {
        self.journal.history.begin_aside(text);
        let thought = self.think(manner, cancel).await;
        self.journal.history.end_aside();
        thought
    }

    async fn answer_aside(&mut self, mut question: String, cancel: &CancellationToken) {
        self.body.redactor.mask(&mut question);
        let manner = Manner::Quiet { on: Wait::Aside, max_bytes: usize::MAX };
        let thought = self.think_aside(format!("{ASIDE}\n{question}"), manner, cancel).await;
        let emitter = &self.journal.emitter;
        let answer = match thought {
            Thought::Reply(reply) => text_of(&reply.blocks).trim().to_owned(),
            Thought::Cancelled(text) => text,
            Thought::Runaway => String::new(),
            Thought::Failed(error) => {
                emitter.notice(Level::Error, error.to_string());
                String::new()
            }
        };
        if answer.is_empty() && !cancel.is_cancelled() {
            emitter.notice(Level::Warning, "the side question got no answer. Ask it as a message");
        }
        emitter.emit(EventKind::Aside { question, answer });
    }

    /// Runs a call of the user's own as a turn with no model, and tells the model of it.
    pub async fn run_for_user(
        &mut self,
        title: &str,
        call: ToolCall,
        cancel: &CancellationToken,
    ) -> Outcome {
        let mut title = title.to_owned();
        self.body.redactor.mask(&mut title);
        let info = self.begin_turn(&title, cancel);
        let budget = window::output_budget(self.journal.history.gauge().window);
        let ran = self.body.run(&[call], Caller::User, budget, &info, &mut self.journal).await;
        let ending = match ran {
            Ok(finished) => {
                let output = finished.results.first().map_or("", |result| &result.text);
                let text = format!("The user ran: {title}\n{}", clip_middle(output, budget));
                self.nudge_with(text);
                if cancel.is_cancelled() { Ending::INTERRUPTED } else { Ending::DONE }
            }
            Err(error) => error.into(),
        };
        self.end_turn(&info, ending).await
    }
}

/// The body of the request that followed the `step_start` event numbered `step`.
pub async fn request_at(
    mut stored: Vec<Event>,
    step: u64,
    connector: impl FnOnce(&ModelInfo) -> Box<dyn Connector>,
) -> Result<String, ProviderError> {
    stored.retain(|event| event.seq <= step);
    let mut history = History::default();
    let is_step = stored.last().is_some_and(|last| last.seq == step);
    surviving(stored).iter().for_each(|event| history.apply(&event.kind));
    let model = history.model().filter(|_| is_step);
    let model = model.ok_or_else(|| ProviderError::fatal("this session has no such step"))?;
    let body = connector(model).connect().await?.encode(history.request())?;
    Ok(String::from_utf8_lossy(&body).into_owned())
}
