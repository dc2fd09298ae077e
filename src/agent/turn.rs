//! One turn: steps of asking the model and running its calls, until it answers or is stopped.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::brain::Thought;
use super::guard::{Guard, Verdict};
use super::next::{Ending, Next, Setbacks};
use super::{Body, Brain, Caller, Journal, Note, Shape, TurnInfo, window};
use crate::platform::lock;
use crate::platform::store::StoreError;
use crate::protocol::text::{counted, one_line};
use crate::protocol::{
    Block, EventKind, Image, Level, ModelInfo, Outcome, Reply, Stop, ToolCall, Usage, calls_of,
};
use crate::provider::ProviderError;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub max_steps: u32,
    pub timeout: Option<Duration>,
}

/// Prompts that wait for the next step.
#[derive(Clone, Default)]
pub struct Inbox(Arc<Mutex<Vec<Prompt>>>);

struct Prompt {
    text: String,
    images: Vec<Image>,
}

impl Inbox {
    pub fn push(&self, text: String, images: Vec<Image>) {
        if !text.trim().is_empty() || !images.is_empty() {
            lock(&self.0).push(Prompt { text, images });
        }
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    fn take(&self) -> Vec<Prompt> {
        std::mem::take(&mut lock(&self.0))
    }
}

pub struct Agent {
    pub brain: Brain,
    pub body: Body,
    pub journal: Journal,
    pub inbox: Inbox,
    pub limits: Limits,
    pub shape: Option<Arc<Shape>>,
}

/// What a turn has to remember from step to step.
struct Progress<'a> {
    info: &'a TurnInfo,
    model: ModelInfo,
    setbacks: Setbacks,
    guard: Guard,
    /// For the model, before the next step.
    notes: Vec<Note>,
}

impl From<StoreError> for Ending {
    fn from(error: StoreError) -> Self {
        Self::because(Outcome::Failed, error)
    }
}

impl From<ProviderError> for Ending {
    fn from(error: ProviderError) -> Self {
        Self::because(Outcome::Failed, error)
    }
}

impl Agent {
    /// Connects, and has the server read the history while the user is still typing.
    pub async fn warm_up(&mut self) -> Result<(), ProviderError> {
        self.wake(&self.body.notes()).await?;
        self.brain.warm_up(&self.journal.history);
        Ok(())
    }

    async fn wake(&mut self, notes: &[Note]) -> Result<ModelInfo, ProviderError> {
        self.brain.wake(&mut self.journal, || self.body.toolbox.offered(), notes).await
    }

    /// Takes a turn on the prompts in the inbox. With none, goes on with a turn that was cut short.
    pub async fn turn(&mut self, cancel: &CancellationToken) {
        lock(&self.inbox.0).iter_mut().for_each(|prompt| self.body.redactor.mask(&mut prompt.text));
        let title = lock(&self.inbox.0).first().map(|prompt| one_line(&prompt.text, 80));
        let info = TurnInfo {
            session: self.journal.session().into(),
            seq: self.journal.record(EventKind::TurnStart),
            title: title.unwrap_or_else(|| "continue".into()),
            cancel: cancel.child_token(),
            emitter: self.journal.emitter.clone(),
        };
        let ending = self.steps_within_time(&info).await;

        self.brain.leave_fallback();
        self.journal.answer_open_calls();
        if ending != Ending::DONE {
            // What the user typed meanwhile is kept, but a stopped agent stays stopped.
            self.take_prompts(None);
        }
        let refused = self.body.approvals.take_unattended_refusal();
        let Ending(outcome, reason) = match ending {
            Ending(Outcome::Done, _) if refused => Ending::because(
                Outcome::Refused,
                "the agent needed an approval that it did not get",
            ),
            other => other,
        };
        self.journal.end_turn(outcome, reason);
        if let Err(error) = self.save_if_begun().await
            && outcome != Outcome::Failed
        {
            info.emitter.notice(Level::Error, error.to_string());
        }
        self.body.after_turn(&info).await;
    }

    /// Saves what an earlier failure left unsaved. Says whether the session is in the history.
    pub async fn finish(mut self) -> bool {
        if self.journal.has_unsaved_turn() {
            // The failure was reported when it first happened.
            let _ = self.save_if_begun().await;
        }
        self.journal.is_saved()
    }

    /// A session in which nothing was ever said is not worth a place in the history.
    async fn save_if_begun(&mut self) -> Result<(), StoreError> {
        if self.journal.history.request().messages.is_empty() && !self.journal.is_saved() {
            return Ok(());
        }
        self.journal.save().await
    }

    async fn steps_within_time(&mut self, info: &TurnInfo) -> Ending {
        let timeout = self.limits.timeout;
        let mut steps = std::pin::pin!(async { self.steps(info).await.unwrap_or_else(|end| end) });
        let Some(timeout) = timeout else { return steps.await };
        if let Ok(ending) = tokio::time::timeout(timeout, &mut steps).await {
            return ending;
        }
        info.cancel.cancel();
        steps.await;
        let reason = format!("the turn reached its time limit of {timeout:?}. Raise --timeout");
        Ending::because(Outcome::TimedOut, reason)
    }

    async fn steps(&mut self, info: &TurnInfo) -> Result<Ending, Ending> {
        if self.inbox.is_empty() && !self.journal.history.awaits_reply() {
            let reason = "there is no unfinished turn to go on with. Give a prompt";
            return Err(Ending::because(Outcome::Failed, reason));
        }
        let mut notes = self.body.notes();
        let woken = info.cancel.run_until_cancelled(self.wake(&notes)).await;
        let model = woken.ok_or(Ending::INTERRUPTED)??;
        notes.extend(self.shape.as_deref().map(Shape::note));
        let mut turn =
            Progress { info, model, setbacks: Setbacks::default(), guard: Guard::default(), notes };

        for step in 1..=self.limits.max_steps {
            self.prepare_step(&mut turn)?;
            let has_news = self.journal.history.has_unsent_input();
            self.journal.record(EventKind::StepStart { step });
            if has_news {
                self.journal.save().await?;
            }
            let mut usage = Usage::default();
            let flow = self.step(&mut turn, &mut usage).await;
            self.journal.answer_open_calls();
            self.journal.save().await?;
            self.journal.record(EventKind::StepEnd { step, usage });
            match flow? {
                _ if info.cancel.is_cancelled() => return Ok(Ending::INTERRUPTED),
                Break(ending) if ending != Ending::DONE || self.inbox.is_empty() => {
                    return Ok(ending);
                }
                _ => {}
            }
        }
        let steps = counted(self.limits.max_steps as usize, "step");
        let reason =
            format!("stopped at the limit of {steps}. Tell it to go on, or raise --max-steps");
        Ok(Ending::because(Outcome::StepLimit, reason))
    }

    /// Adds the notes and prompts that wait, and checks that the request can fit.
    fn prepare_step(&mut self, turn: &mut Progress<'_>) -> Result<(), Ending> {
        for note in std::mem::take(&mut turn.notes) {
            if !self.journal.history.knows(&note) {
                self.journal.record(EventKind::Note { source: note.source, text: note.text });
            }
        }
        let window = turn.model.window;
        if let Some(refusal) = self.take_prompts(window) {
            return Err(refusal);
        }
        let (tokens, bytes) = self.journal.history.size();
        if window::surely_overflows(window, tokens, bytes) {
            return Err(Ending::window_full());
        }
        Ok(())
    }

    /// A prompt that cannot fit in `window` by itself is refused, so that the session stays usable.
    fn take_prompts(&mut self, window: Option<u32>) -> Option<Ending> {
        let mut refusal = None;
        for Prompt { mut text, images } in self.inbox.take() {
            self.body.redactor.mask(&mut text);
            if window::surely_overflows(window, 0, text.len()) {
                let (bytes, tokens) = (text.len(), window.unwrap_or_default());
                let reason = format!(
                    "the message ({bytes} bytes) is too long for the model's window of {tokens} \
                     tokens. Save it in a file and name the file, or raise --context"
                );
                refusal = Some(Ending::because(Outcome::WindowFull, reason));
            } else {
                self.journal.record(EventKind::User { text, images });
            }
        }
        refusal
    }

    async fn step(
        &mut self,
        turn: &mut Progress<'_>,
        usage: &mut Usage,
    ) -> Result<ControlFlow<Ending>, Ending> {
        let TurnInfo { cancel, emitter, .. } = turn.info;
        loop {
            let mut calls = Vec::new();
            let enforced = self.shape.as_deref().filter(|_| turn.setbacks.only_form_is_left());
            let format = enforced.map(|shape| &shape.schema);
            let next = match self.brain.think(&self.journal.history, format, emitter, cancel).await
            {
                Thought::Cancelled(text) => {
                    self.record_cut_reply(text);
                    return Ok(Break(Ending::INTERRUPTED));
                }
                Thought::Runaway => {
                    self.record_cut_reply(String::new());
                    return Ok(self.heed(turn.guard.after_runaway()));
                }
                Thought::Failed(error) => turn.setbacks.after_error(error),
                Thought::Reply(mut reply) => {
                    *usage = reply.usage;
                    calls.extend(calls_of(&reply.blocks).cloned());
                    let mut next = turn.setbacks.after_reply(&reply);
                    if let Some(shape) =
                        self.shape.as_deref().filter(|_| next == Next::End(Ending::DONE))
                        && let Err(problem) = shape.check(&mut reply)
                    {
                        next = turn.setbacks.after_mismatch(&problem);
                    }
                    self.journal.record(EventKind::Reply(reply));
                    next
                }
            };
            match next {
                Next::RunCalls => return self.run_calls(&calls, turn).await,
                Next::End(ending) => return Ok(Break(ending)),
                Next::Nudge(text) => {
                    self.nudge(text);
                    return Ok(Continue(()));
                }
                Next::FallBack(error) => {
                    let handing_over = async {
                        self.brain.fall_back(error).await?;
                        self.wake(&self.body.notes()).await
                    };
                    turn.model = cancel
                        .run_until_cancelled(handing_over)
                        .await
                        .ok_or(Ending::INTERRUPTED)??;
                }
                Next::Retry { attempt, wait, reason } => {
                    let wait_ms = wait.as_millis() as u64;
                    self.journal.record(EventKind::Retry { attempt, wait_ms, reason });
                    let waited = cancel.run_until_cancelled(tokio::time::sleep(wait)).await;
                    waited.ok_or(Ending::INTERRUPTED)?;
                }
            }
        }
    }

    async fn run_calls(
        &mut self,
        calls: &[ToolCall],
        turn: &mut Progress<'_>,
    ) -> Result<ControlFlow<Ending>, Ending> {
        let caller = Caller::Model { vision: turn.model.vision };
        let budget = window::output_budget(turn.model.window);
        let finished = self.body.run(calls, caller, budget, turn.info, &mut self.journal).await?;
        if turn.info.cancel.is_cancelled() {
            return Ok(Break(Ending::INTERRUPTED));
        }
        turn.notes = finished.notes;
        Ok(self.heed(turn.guard.after_step(calls, &finished.results)))
    }

    fn heed(&mut self, verdict: Verdict) -> ControlFlow<Ending> {
        match verdict {
            Verdict::Fine => {}
            Verdict::Warn(text) => self.nudge(text.into()),
            Verdict::Stop(why) => {
                let reason = format!("{why}. Give it a hint, or try another model");
                return Break(Ending::because(Outcome::Stuck, reason));
            }
        }
        Continue(())
    }

    fn nudge(&mut self, text: String) {
        self.journal.record(EventKind::Note { source: "troop".into(), text });
    }

    fn record_cut_reply(&mut self, text: String) {
        let blocks = Vec::from_iter((!text.is_empty()).then_some(Block::Text { text }));
        let reply = Reply { blocks, stop: Stop::Interrupted, ..Reply::default() };
        self.journal.record(EventKind::Reply(reply));
    }
}
