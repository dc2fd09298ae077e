//! One step: bringing the history up to date, one reply, and its calls.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::brain::{Manner, Thought};
use super::guard::{Guard, Verdict};
use super::history::OWN_SOURCE;
use super::molt::Shedding;
use super::next::{Ending, Next, Setbacks};
use super::{Agent, Caller, Note, Shape, TurnInfo, window};
use crate::protocol::text::clip_middle;
use crate::protocol::{
    Block, EventKind, ModelInfo, Outcome, Reply, Role, Stop, ToolCall, Usage, Wait, calls_of,
};

const NOT_CHANGED: &str =
    "You only read the file; it is not changed yet. Call edit now to do what I asked.";
const DELETED: &str = "This was deleted and no longer holds.";
/// A result of up to this many bytes survives in a handover's list of steps.
const BRIEF_RESULT: usize = 150;
/// Calls that take longer leave a shared server to other agents.
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// What a turn has to remember from step to step.
pub(super) struct Progress<'a> {
    pub info: &'a TurnInfo,
    pub model: ModelInfo,
    setbacks: Setbacks,
    guard: Guard,
    is_first_step: bool,
    /// For the model, before the next step.
    notes: Vec<Note>,
    /// A molt that is due before the next step.
    shedding: Option<Shedding>,
    /// The last call was a change that gave way to a read.
    is_change_put_off: bool,
}

impl<'a> Progress<'a> {
    pub fn new(info: &'a TurnInfo, model: ModelInfo) -> Self {
        let (setbacks, guard, notes) = Default::default();
        Self {
            info,
            model,
            setbacks,
            guard,
            is_first_step: true,
            notes,
            shedding: None,
            is_change_put_off: false,
        }
    }
}

impl Agent {
    /// Molts if that is due, and adds the notes and prompts that wait.
    pub(super) async fn prepare_step(&mut self, turn: &mut Progress<'_>) -> Result<(), Ending> {
        let (info, model) = (turn.info, &turn.model);
        let cancel = &info.cancel;
        let molts_before = self.journal.history.molts();
        self.carry_out(self.inbox.take_errands(), model, cancel).await?;
        let mut gauge = self.journal.history.gauge();
        let incoming = self.inbox.prompt_bytes();
        if !window::surely_overflows(model.window, incoming) {
            gauge.used = gauge.used.saturating_add(window::tokens_in(incoming));
        }
        let is_full = gauge.needs_molt() && self.journal.history.has_replies();
        if let Some(shedding) = turn.shedding.take().or(is_full.then_some(Shedding::Threshold)) {
            self.molt(shedding, model, cancel).await?;
        } else if gauge.needs_warning() && !model.small && self.journal.history.has_replies() {
            // A small model takes this for its task, so troop molts for it without a word.
            turn.notes.push(super::molt::warning());
        }

        let mut notes = Vec::new();
        if std::mem::take(&mut turn.is_first_step) || self.journal.history.molts() > molts_before {
            notes.extend(self.body.notes(model));
            let is_current = |source: &str| notes.iter().any(|note| note.source == source);
            let mut gone = self.journal.history.sources();
            gone.retain(|source| !is_current(source) && self.body.is_gone(source));
            notes.extend(
                gone.into_iter().map(|it| Note { source: it.clone(), text: DELETED.into() }),
            );
            notes.extend(self.shape.as_deref().map(Shape::note));
        }
        self.tell(notes.into_iter().chain(std::mem::take(&mut turn.notes)));
        let budget = window::output_budget(model.window);
        for text in self.inbox.assignments() {
            let finding = cancel.run_until_cancelled(self.body.notes_for(&text, model));
            let notes = finding.await.ok_or(Ending::INTERRUPTED)?;
            self.tell(notes);
        }
        self.record_news(budget);
        while let Some(text) = self.inbox.first_prompt() {
            if window::surely_overflows(model.window, text.len()) {
                self.inbox.take_prompt();
                return Err(Ending::prompt_too_long(text.len(), model));
            }
            let mut cx = self.body.context(info, "mention", budget);
            cx.caller = Caller::Model { vision: model.vision };
            let finding = cancel.run_until_cancelled(async {
                (self.body.notes_for(&text, model).await, self.body.attachments(&text, &cx).await)
            });
            let (notes, attached) = finding.await.ok_or(Ending::INTERRUPTED)?;
            let Some(mut prompt) = self.inbox.take_prompt() else { break };
            self.tell(notes);
            for attachment in attached {
                self.tell([attachment.note]);
                prompt.images.extend(attachment.images);
            }
            self.record_prompt(prompt, info).await;
        }
        if self.journal.history.messages().last().is_some_and(|last| last.role == Role::Assistant) {
            let _ = self.nudge("You were cut off. Go on.".into());
        }
        Ok(())
    }

    /// Appends the notes that are news to the model.
    pub(super) fn tell(&mut self, notes: impl IntoIterator<Item = Note>) {
        for mut note in notes {
            self.body.redactor.mask(&mut note.text);
            if !self.journal.history.knows(&note) {
                self.journal.record(EventKind::Note { source: note.source, text: note.text });
            }
        }
    }

    pub(super) async fn step(
        &mut self,
        turn: &mut Progress<'_>,
        usage: &mut Usage,
    ) -> Result<ControlFlow<Ending>, Ending> {
        let cancel = &turn.info.cancel;
        loop {
            let mut calls = Vec::new();
            let enforced = self.shape.clone().filter(|_| turn.setbacks.only_form_is_left());
            let manner = Manner::Aloud { format: enforced.as_ref().map(|shape| &shape.schema) };
            let next = match self.think(manner, cancel).await {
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
                    if turn.model.small {
                        self.amend(&mut reply, turn).await;
                    }
                    *usage = reply.usage;
                    calls.extend(calls_of(&reply.blocks).cloned());
                    self.judge_and_record(reply, turn)
                }
            };
            match next {
                Next::RunCalls => return self.run_calls(&calls, turn).await,
                // Having read the file, a small model often says that it has changed it.
                Next::End(ending)
                    if ending == Ending::DONE && std::mem::take(&mut turn.is_change_put_off) =>
                {
                    return Ok(self.nudge(NOT_CHANGED.into()));
                }
                Next::End(ending) => return Ok(Break(ending)),
                Next::Nudge(text) => return Ok(self.nudge(text)),
                Next::Shed => {
                    turn.shedding = Some(Shedding::Overflow);
                    return Ok(Continue(()));
                }
                Next::FallBack(error) => {
                    let handing_over = async {
                        self.brain.fall_back(error).await?;
                        self.wake().await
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

    /// Waits for its turn on a shared server, asks the model, and counts what that cost.
    pub(super) async fn think(
        &mut self,
        manner: Manner<'_>,
        cancel: &CancellationToken,
    ) -> Thought {
        let emitter = &self.journal.emitter;
        let taking =
            self.body.floor.take(|| emitter.emit(EventKind::Waiting { on: Wait::OtherAgent }));
        if cancel.run_until_cancelled(taking).await.is_none() {
            return Thought::Cancelled(String::new());
        }
        let thought = self.brain.think(&self.journal.history, manner, emitter, cancel).await;
        if let Thought::Reply(reply) = &thought {
            self.body.meter.add(reply.usage);
        }
        thought
    }

    async fn amend(&mut self, reply: &mut Reply, turn: &mut Progress<'_>) {
        let calls: Vec<_> = calls_of(&reply.blocks).collect();
        turn.is_change_put_off &= calls.is_empty();
        if let [call] = calls[..]
            && let Some(first) = self.body.detour(call).await
        {
            turn.is_change_put_off = first.name == "read";
            reply.blocks = vec![Block::ToolCall(first)];
        }
    }

    fn judge_and_record(&mut self, mut reply: Reply, turn: &mut Progress<'_>) -> Next {
        let history = &self.journal.history;
        let mut gauge = history.gauge();
        gauge.used = reply.usage.input_tokens.saturating_add(reply.usage.output_tokens);
        let molt_would_help = history.has_replies() && !gauge.has_room_for_handover();
        let mut next = turn.setbacks.after_reply(&reply, molt_would_help);
        if let Some(shape) = self.shape.as_deref().filter(|_| next == Next::End(Ending::DONE))
            && let Err(problem) = shape.check(&mut reply)
        {
            next = turn.setbacks.after_mismatch(&problem);
        }
        self.journal.record(EventKind::Reply(reply));
        next
    }

    async fn run_calls(
        &mut self,
        calls: &[ToolCall],
        turn: &mut Progress<'_>,
    ) -> Result<ControlFlow<Ending>, Ending> {
        let caller = Caller::Model { vision: turn.model.vision };
        let budget = self.journal.history.gauge().result_budget(calls.len());
        let leave_when_slow = async {
            tokio::time::sleep(LONGEST_PAUSE).await;
            self.body.floor.leave();
            std::future::pending().await
        };
        let finished = tokio::select! {
            biased;
            finished = self.body.run(calls, caller, budget, turn.info, &mut self.journal) => finished?,
            never = leave_when_slow => never,
        };
        if turn.info.cancel.is_cancelled() {
            return Ok(Break(Ending::INTERRUPTED));
        }
        if finished.ends_turn {
            return Ok(Break(Ending::DONE));
        }
        turn.notes = finished.notes;
        for note in &mut turn.notes {
            note.text =
                clip_middle(&note.text, window::output_budget(turn.model.window)).into_owned();
        }
        let most = window::handover_budget(turn.model.window);
        match finished.handover {
            None => {}
            Some(text) if text.len() > most => {
                return Ok(self.nudge(format!("Not molted: a handover has at most {most} bytes.")));
            }
            Some(_) if finished.results.iter().any(|result| result.text.len() > BRIEF_RESULT) => {
                return Ok(
                    self.nudge("Not molted: read these results, then call molt alone.".into())
                );
            }
            Some(text) => turn.shedding = Some(Shedding::Agent(text)),
        }
        Ok(self.heed(turn.guard.after_step(calls, &finished.results)))
    }

    fn heed(&mut self, verdict: Verdict) -> ControlFlow<Ending> {
        match verdict {
            Verdict::Fine => Continue(()),
            Verdict::Warn(text) => self.nudge(text.into()),
            Verdict::Stop(why) => Break(Ending::because(
                Outcome::Stuck,
                format!("{why}. Give it a hint, or try another model"),
            )),
        }
    }

    fn nudge(&mut self, text: String) -> ControlFlow<Ending> {
        self.nudge_with(text);
        Continue(())
    }

    pub(super) fn nudge_with(&mut self, text: String) {
        self.journal.record(EventKind::Note { source: OWN_SOURCE.into(), text });
    }

    fn record_cut_reply(&mut self, text: String) {
        let blocks = Vec::from_iter((!text.is_empty()).then_some(Block::Text { text }));
        let reply = Reply { blocks, stop: Stop::Interrupted, ..Reply::default() };
        self.journal.record(EventKind::Reply(reply));
    }
}
