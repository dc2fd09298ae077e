//! Molting: shedding the context, to go on from a handover and the user's request.
//!
//! It has no dead end. The model is asked at the end of the cached prompt; whatever goes
//! wrong with that, a handover made from the latest steps takes its place.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::brain::{Manner, Thought};
use super::next::Ending;
use super::{Agent, Caller, Note, TurnInfo, handover, report, window};
use crate::platform::store::StoreError;
use crate::protocol::order::Order;
use crate::protocol::text::{clip_middle, counted};
use crate::protocol::{
    EventKind, Level, ModelInfo, Molt, MoltCause, Outcome, Stop, Usage, Wait, calls_of, text_of,
};
use crate::provider::ErrorKind;

const REQUEST: &str = include_str!("../../assets/prompts/molt.md");
const OFFER: &str = include_str!("../../assets/prompts/molt-offer.md");
const NO_CALLS: &str = "Reply with the handover only, and call no tool.";
const SECOND_TRY_AFTER: Duration = Duration::from_millis(500);
const BYTES_PER_WORD: usize = 12;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Shedding {
    User,
    /// With the handover that the agent wrote.
    Agent(String),
    Threshold,
    Overflow,
}

pub(super) fn warning() -> Note {
    let text = "Your context is filling up and will be cleared soon. At a good stopping point, save \
                what should last, then call use_tool molt {\"handover\": what you need to go on}.";
    Note { source: "window".into(), text: text.into() }
}

impl Agent {
    /// Sheds the context with no request to the model, and gives up what was asked so far.
    pub async fn start_afresh(&mut self, handover: String) -> Result<(), StoreError> {
        let (request, usage) = Default::default();
        let tokens_before = self.journal.history.gauge().used;
        let cause = MoltCause::Agent;
        self.shed(Molt { cause, handover, mechanical: true, request, tokens_before, usage }).await
    }

    async fn shed(&mut self, mut molt: Molt) -> Result<(), StoreError> {
        self.body.redactor.mask(&mut molt.handover);
        self.journal.record(EventKind::Molt(molt.clone()));
        self.journal.save().await?;
        self.body.after_molt(&molt).await;
        if let Some(model) = self.journal.history.model().cloned() {
            self.brain.renew_prefix(&model, &mut self.journal, &self.body);
        }
        self.journal.emitter.emit(EventKind::Context(report::of(&self.journal.history)));
        self.journal.save().await
    }

    pub(super) async fn molt(
        &mut self,
        shedding: Shedding,
        model: &ModelInfo,
        cancel: &CancellationToken,
    ) -> Result<(), Ending> {
        let budget = window::handover_budget(model.window);
        let gauge = self.journal.history.gauge();
        let mut request = self.journal.history.open_request().to_vec();
        let mut usage = Usage::default();
        let (cause, written) = match shedding {
            Shedding::Agent(text) => (MoltCause::Agent, Some(text)),
            Shedding::Overflow => (MoltCause::Overflow, None),
            Shedding::User => {
                (MoltCause::User, self.ask_for_handover(model, &mut usage, cancel).await?)
            }
            Shedding::Threshold => {
                (MoltCause::Threshold, self.ask_for_handover(model, &mut usage, cancel).await?)
            }
        };
        let is_bare = cause == MoltCause::Overflow && !self.journal.history.has_replies();
        if is_bare && self.brain.renew_prefix(model, &mut self.journal, &self.body) {
            // The user may have shortened what was in the way.
            return Ok(self.journal.save().await?);
        }
        let history = &self.journal.history;
        let mut handover = handover::compose(written.as_deref(), history, budget);
        let dropped = handover::drop_old_news(&mut request, window::output_budget(model.window));
        if dropped > 0 {
            handover += &format!("\nThe history tool has {}.", counted(dropped, "earlier message"));
        }
        if is_bare && history.molts() > 0 && !history.has_open_images() {
            // Even a fresh context was too much, so the request itself has to give.
            let share = budget * 2 / request.len().max(1);
            let is_cut = |text: &String| text.ends_with(handover::REST_IS_IN_HISTORY);
            if request.iter().all(|text| text.len() <= share || is_cut(text)) {
                return Err(self.explain_full_window());
            }
            for text in request.iter_mut().filter(|text| text.len() > share) {
                *text = format!("{}\n{}", clip_middle(text, share), handover::REST_IS_IN_HISTORY);
            }
            let cut = "the message does not fit in the window, so the model sees its start and \
                       its end, and can look up the rest";
            self.journal.emitter.notice(Level::Warning, cut);
        }
        let molt = Molt {
            cause,
            handover,
            mechanical: written.is_none(),
            request,
            tokens_before: gauge.used,
            usage,
        };
        if let lost @ 1.. = history.images_lost_in(&molt) {
            let text = format!(
                "the window has no room for {} of your request. Attach what matters again, or \
                 raise --context",
                counted(lost, "image")
            );
            self.journal.emitter.notice(Level::Warning, text);
        }
        Ok(self.shed(molt).await?)
    }

    /// `None` if there is no room to ask, or the reply is empty, cut off or over `budget` bytes.
    async fn ask_for_handover(
        &mut self,
        model: &ModelInfo,
        usage: &mut Usage,
        cancel: &CancellationToken,
    ) -> Result<Option<String>, Ending> {
        if !self.journal.history.gauge().has_room_for_handover() {
            return Ok(None);
        }
        let budget = window::handover_budget(model.window);
        let request = REQUEST.trim_end().replace("{words}", &(budget / BYTES_PER_WORD).to_string());
        let manner = Manner::Quiet { on: Wait::Handover, max_bytes: budget };
        // A small model would take the offer for its task, and never write the handover.
        let mut may_save = !model.small && self.body.toolbox.all().any(|it| it.0.name == "memory");
        let mut may_retry = true;
        loop {
            let text = format!("{request} {}", if may_save { OFFER.trim_end() } else { NO_CALLS });
            let reply = match self.think_aside(text, manner, cancel).await {
                Thought::Reply(reply) => reply,
                Thought::Cancelled(_) => return Err(Ending::INTERRUPTED),
                Thought::Failed(error) => match error.kind {
                    // Shedding would not help with that, and the model can be asked again later.
                    ErrorKind::Unreachable => return Err(error.into()),
                    ErrorKind::Passing { .. } if std::mem::take(&mut may_retry) => {
                        cancel.run_until_cancelled(tokio::time::sleep(SECOND_TRY_AFTER)).await;
                        continue;
                    }
                    _ => return Ok(None),
                },
                Thought::Runaway => return Ok(None),
            };
            *usage += reply.usage;
            let saves = calls_of(&reply.blocks).filter(|it| self.body.only_remembers(it));
            let saves: Vec<_> = saves.cloned().collect();
            if std::mem::take(&mut may_save) && !saves.is_empty() {
                let (session, emitter) =
                    (self.journal.session().into(), self.journal.emitter.clone());
                let title = String::new();
                let info = TurnInfo { session, seq: 0, title, cancel: cancel.clone(), emitter };
                let caller = Caller::Model { vision: false };
                self.body.run(&saves, caller, budget, &info, &mut self.journal).await?;
                continue;
            }
            let text = text_of(&reply.blocks).trim().to_owned();
            return Ok(Some(text)
                .filter(|text| reply.stop == Stop::Done && (1..=budget).contains(&text.len())));
        }
    }

    fn explain_full_window(&self) -> Ending {
        let mut parts = report::of(&self.journal.history).parts;
        parts.order_by_key(|part| std::cmp::Reverse(part.tokens));
        let largest: Vec<_> =
            parts.iter().take(3).map(|part| format!("{} {}", part.name, part.tokens)).collect();
        let reason = format!(
            "even a fresh context does not fit in the model's window. Its largest parts, in tokens: \
             {}. Shorten those, or raise --context",
            largest.join(", ")
        );
        Ending::because(Outcome::WindowFull, reason)
    }
}
