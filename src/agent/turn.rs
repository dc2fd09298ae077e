//! One turn: steps of asking the model and running its calls, until it answers or is stopped.

use std::ops::ControlFlow::Break;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::inbox::Prompt;
use super::journal::CUT_OFF;
use super::next::Ending;
use super::step::Progress;
use super::{Body, Brain, Caller, Inbox, Journal, Note, Shape, ToolOutput, TurnInfo, window};
use crate::platform::random_id;
use crate::platform::store::StoreError;
use crate::protocol::text::{counted, one_line};
use crate::protocol::{EventKind, Level, ModelInfo, Outcome, Usage, Wait};
use crate::provider::ProviderError;

const TITLE_CHARS: usize = 80;
const CLOCK_TICK: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub max_steps: u32,
    pub timeout: Option<Duration>,
}

pub struct Agent {
    pub brain: Brain,
    pub body: Body,
    pub journal: Journal,
    pub inbox: Inbox,
    pub limits: Limits,
    pub shape: Option<Arc<Shape>>,
}

impl Agent {
    /// Connects, and has the server read the history while the user is still typing.
    pub async fn warm_up(&mut self) -> Result<(), ProviderError> {
        self.wake().await?;
        self.brain.warm_up(&self.journal.history);
        Ok(())
    }

    pub async fn wake(&mut self) -> Result<ModelInfo, ProviderError> {
        self.brain.wake(&mut self.journal, &self.body).await
    }

    /// Takes a turn on the prompts in the inbox. With none, goes on with a turn that was cut short.
    pub async fn turn(&mut self, cancel: &CancellationToken) -> Outcome {
        self.inbox.release_letters();
        let mut title = self.inbox.headline().unwrap_or_else(|| "continue".into());
        self.body.redactor.mask(&mut title);
        let info = self.begin_turn(&title, cancel);
        let mut ending = self.steps_within_time(&info).await;
        if ending == Ending::INTERRUPTED && self.inbox.is_closed() {
            ending = Ending::because(Outcome::Interrupted, CUT_OFF);
        }

        self.brain.leave_fallback();
        self.body.floor.leave();
        self.journal.answer_open_calls();
        // What the user typed meanwhile is kept, but a stopped agent stays stopped.
        while let Some(prompt) =
            (ending != Ending::DONE).then(|| self.inbox.take_prompt()).flatten()
        {
            self.record_prompt(prompt, &info).await;
        }
        if ending != Ending::DONE {
            self.inbox.hold_letters();
            self.record_news(usize::MAX);
        }
        self.end_turn(&info, ending).await
    }

    pub(super) fn begin_turn(&mut self, title: &str, cancel: &CancellationToken) -> TurnInfo {
        TurnInfo {
            session: self.journal.session().into(),
            seq: self.journal.record(EventKind::TurnStart),
            title: one_line(title, TITLE_CHARS),
            cancel: cancel.child_token(),
            emitter: self.journal.emitter.clone(),
        }
    }

    pub(super) async fn end_turn(&mut self, info: &TurnInfo, ending: Ending) -> Outcome {
        let refused = self.body.approvals.take_unattended_refusal(info.emitter.agent());
        let Ending(outcome, reason) = match ending {
            Ending(Outcome::Done, _) if refused => Ending::because(
                Outcome::Refused,
                "the agent needed an approval that it did not get",
            ),
            other => other,
        };
        self.journal.end_turn(outcome, reason);
        self.inbox.set_winding_up(true);
        if let Err(error) = self.save_if_begun().await
            && outcome != Outcome::Failed
        {
            info.emitter.notice(Level::Error, error.to_string());
        }
        self.body.after_turn(info).await;
        self.inbox.set_winding_up(false);
        outcome
    }

    /// Saves what an earlier failure left unsaved. Says whether the session is in the history.
    pub async fn finish(mut self) -> bool {
        if self.journal.has_unsaved_turn() {
            // The failure was reported when it first happened.
            let _ = self.save_if_begun().await;
        }
        self.journal.is_saved()
    }

    pub(super) async fn record_prompt(&mut self, prompt: Prompt, info: &TurnInfo) {
        let Prompt { mut text, mut images } = prompt;
        if !images.is_empty() {
            let model = self.journal.history.model();
            let budget = window::output_budget(model.and_then(|model| model.window));
            let mut cx = self.body.context(info, "prompt", budget);
            cx.caller = Caller::Model { vision: model.is_none_or(|model| model.vision) };
            let mut shown = ToolOutput { images, ..ToolOutput::default() };
            self.body.fit_images(&mut shown, &cx).await;
            // A source of its own, or it would supersede the note on an earlier prompt's images.
            let (source, about) = (format!("images-{}", random_id(4)), shown.text.trim());
            self.tell((!about.is_empty()).then(|| Note { source, text: about.into() }));
            images = shown.images;
        }
        self.body.redactor.mask(&mut text);
        self.journal.record(EventKind::User { text, images });
    }

    pub(super) fn record_news(&mut self, max_bytes: usize) {
        for mut news in self.inbox.take_news(max_bytes) {
            self.body.redactor.mask(&mut news.subject);
            self.body.redactor.mask(&mut news.text);
            self.journal.record(EventKind::Notification(news.clone()));
            self.journal.news.push(news);
        }
    }

    async fn save(&mut self) -> Result<(), StoreError> {
        self.journal.save().await?;
        let news = std::mem::take(&mut self.journal.news);
        if !news.is_empty() {
            self.body.after_news(&news).await;
        }
        Ok(())
    }

    /// A session in which nothing was ever said is not worth a place in the history.
    async fn save_if_begun(&mut self) -> Result<(), StoreError> {
        if self.journal.history.messages().is_empty() && !self.journal.is_saved() {
            return Ok(());
        }
        self.save().await
    }

    async fn steps_within_time(&mut self, info: &TurnInfo) -> Ending {
        let (timeout, floor) = (self.limits.timeout, self.body.floor.clone());
        let mut steps = std::pin::pin!(async { self.steps(info).await.unwrap_or_else(|end| end) });
        let Some(timeout) = timeout else { return steps.await };
        // The time spent behind other agents does not count.
        let (began, waited_before) = (Instant::now(), floor.waited());
        let left =
            || timeout.saturating_add(floor.waited() - waited_before).checked_sub(began.elapsed());
        while let Some(left) = left() {
            if let Ok(ending) = tokio::time::timeout(left.max(CLOCK_TICK), &mut steps).await {
                return ending;
            }
        }
        info.cancel.cancel();
        steps.await;
        let reason = format!("the turn reached its time limit of {timeout:?}. Raise --timeout");
        Ending::because(Outcome::TimedOut, reason)
    }

    async fn await_expected(&mut self, turn: &Progress<'_>) -> Result<(), Ending> {
        let TurnInfo { cancel, emitter, .. } = turn.info;
        while self.inbox.is_expecting() && !self.inbox.has_prompts() {
            self.body.floor.leave();
            emitter.emit(EventKind::Waiting { on: Wait::Workers });
            let waited = cancel.run_until_cancelled(self.inbox.arrival_of_expected()).await;
            waited.ok_or(Ending::INTERRUPTED)?;
            self.carry_out(self.inbox.take_errands(), &turn.model, cancel).await?;
        }
        Ok(())
    }

    async fn steps(&mut self, info: &TurnInfo) -> Result<Ending, Ending> {
        if !self.inbox.has_prompts() && !self.journal.history.awaits_reply() {
            let reason = "there is no unfinished turn to go on with. Give a prompt";
            return Err(Ending::because(Outcome::Failed, reason));
        }
        let model =
            info.cancel.run_until_cancelled(self.wake()).await.ok_or(Ending::INTERRUPTED)??;
        let mut turn = Progress::new(info, model);

        for step in 1..=self.limits.max_steps {
            if self.body.meter.is_spent() {
                return Ok(Ending::because(Outcome::BudgetSpent, "the budget of tokens is spent"));
            }
            self.prepare_step(&mut turn).await?;
            let has_news = self.journal.history.has_unsent_input();
            self.journal.record(EventKind::StepStart { step });
            if has_news {
                self.save().await?;
            }
            let mut usage = Usage::default();
            let flow = self.step(&mut turn, &mut usage).await;
            self.journal.answer_open_calls();
            self.journal.save().await?;
            self.journal.record(EventKind::StepEnd { step, usage });
            let flow = flow?;
            if flow == Break(Ending::DONE) {
                self.await_expected(&turn).await?;
            }
            match flow {
                _ if info.cancel.is_cancelled() => return Ok(Ending::INTERRUPTED),
                Break(ending) if ending != Ending::DONE || !self.inbox.has_prompts() => {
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
}
