//! Molting: shedding the context, to go on from a handover and the user's request.
//!
//! It has no dead end. The model is asked at the end of the cached prompt; whatever goes
//! wrong with that, a handover made from the latest steps takes its place.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::brain::{Manner, Thought};
use super::next::Ending;
use super::{Agent, Errand, Note, handover, report, window};
use crate::protocol::text::clip_middle;
use crate::protocol::{
    EventKind, Level, ModelInfo, Molt, MoltCause, Outcome, Stop, Usage, text_of,
};
use crate::provider::ErrorKind;

const REQUEST: &str = include_str!("../../assets/prompts/molt.md");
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
            }
        }
        Ok(())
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
                (MoltCause::User, self.ask_for_handover(budget, &mut usage, cancel).await?)
            }
            Shedding::Threshold => {
                (MoltCause::Threshold, self.ask_for_handover(budget, &mut usage, cancel).await?)
            }
        };
        let is_bare = cause == MoltCause::Overflow && !self.journal.history.has_replies();
        if is_bare && self.brain.renew_prefix(model, &mut self.journal, &self.body) {
            // The user may have shortened what was in the way.
            return Ok(self.journal.save().await?);
        }
        let history = &self.journal.history;
        let mut handover = handover::compose(written.as_deref(), history, budget);
        if is_bare && history.molts() > 0 {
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
        self.body.redactor.mask(&mut handover);
        let molt = Molt {
            cause,
            handover,
            mechanical: written.is_none(),
            request,
            tokens_before: gauge.used,
            usage,
        };
        self.journal.record(EventKind::Molt(molt.clone()));
        self.journal.save().await?;
        self.body.after_molt(&molt).await;
        self.brain.renew_prefix(model, &mut self.journal, &self.body);
        Ok(self.journal.save().await?)
    }

    /// `None` if there is no room to ask, or the reply is empty, cut off or over `budget` bytes.
    async fn ask_for_handover(
        &mut self,
        budget: usize,
        usage: &mut Usage,
        cancel: &CancellationToken,
    ) -> Result<Option<String>, Ending> {
        let (history, emitter) = (&mut self.journal.history, &self.journal.emitter);
        if !history.gauge().has_room_for_handover() {
            return Ok(None);
        }
        history.begin_aside(
            REQUEST.trim_end().replace("{words}", &(budget / BYTES_PER_WORD).to_string()),
        );
        let manner = Manner::Handover { max_bytes: budget };
        let mut thought = self.brain.think(history, manner, emitter, cancel).await;
        if matches!(&thought, Thought::Failed(error) if matches!(error.kind, ErrorKind::Passing { .. }))
        {
            cancel.run_until_cancelled(tokio::time::sleep(SECOND_TRY_AFTER)).await;
            thought = self.brain.think(history, manner, emitter, cancel).await;
        }
        history.end_aside();
        match thought {
            Thought::Cancelled(_) => Err(Ending::INTERRUPTED),
            Thought::Reply(reply) => {
                *usage = reply.usage;
                let text = text_of(&reply.blocks).trim().to_owned();
                Ok(Some(text)
                    .filter(|text| reply.stop == Stop::Done && (1..=budget).contains(&text.len())))
            }
            // Shedding would not help with that, and the model can be asked again later.
            Thought::Failed(error) if error.kind == ErrorKind::Unreachable => Err(error.into()),
            Thought::Runaway | Thought::Failed(_) => Ok(None),
        }
    }

    fn explain_full_window(&self) -> Ending {
        let mut parts = report::of(&self.journal.history).parts;
        parts.sort_by_key(|part| std::cmp::Reverse(part.tokens));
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
