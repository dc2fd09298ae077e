//! Runs the calls of one reply and records them.
//!
//! Neighbouring calls that only read run side by side; every other call runs alone, in order. A
//! call is on disk before it starts, and results are recorded in the order of the calls.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;

use super::tool::{PreparedCall, Wishes};
use super::toolbox::ResolvedCall;
use super::{
    Approvals, Attachment, Caller, Effect, Hook, Journal, Meter, Note, Redactor, ToolContext,
    ToolError, ToolOutput, Toolbox, TurnInfo,
};
use crate::platform::floor::Floor;
use crate::platform::lock;
use crate::platform::store::StoreError;
use crate::protocol::text::{clip_middle, one_line};
use crate::protocol::{EventKind, ModelInfo, Molt, Notification, ToolCall, ToolResult, ToolStatus};

/// How long a cancelled tool has to hand in what it has so far.
const CANCEL_GRACE: Duration = Duration::from_millis(50);
const TITLE_CHARS: usize = 200;

pub struct Body {
    pub toolbox: Toolbox,
    pub hooks: Vec<Arc<dyn Hook>>,
    pub approvals: Arc<Approvals>,
    pub redactor: Arc<Redactor>,
    pub meter: Arc<Meter>,
    pub floor: Arc<Floor>,
}

#[derive(Default)]
pub struct Finished {
    pub results: Vec<ToolResult>,
    /// What hooks have to say about the paths that the calls worked on.
    pub notes: Vec<Note>,
    /// A call asked for a molt.
    pub handover: Option<String>,
    pub ends_turn: bool,
}

impl Body {
    pub(super) fn notes(&self, model: &ModelInfo) -> Vec<Note> {
        let mut notes: Vec<_> = self.hooks.iter().flat_map(|hook| hook.notes(model)).collect();
        notes.iter_mut().for_each(|note| self.redactor.mask(&mut note.text));
        notes
    }

    pub(super) fn is_gone(&self, source: &str) -> bool {
        self.hooks.iter().any(|hook| hook.is_gone(source))
    }

    pub(super) async fn notes_for(&self, prompt: &str, model: &ModelInfo) -> Vec<Note> {
        let mut notes = Vec::new();
        for hook in &self.hooks {
            notes.extend(hook.notes_for(prompt, model).await);
        }
        notes
    }

    pub(super) async fn attachments(&self, prompt: &str, cx: &ToolContext) -> Vec<Attachment> {
        let mut attached = Vec::new();
        for hook in &self.hooks {
            attached.extend(hook.attachments(prompt, cx).await);
        }
        attached
    }

    pub(super) async fn fit_images(&self, output: &mut ToolOutput, cx: &ToolContext) {
        if !output.images.is_empty() {
            for hook in &self.hooks {
                hook.fit_images(output, cx).await;
            }
        }
    }

    pub(super) async fn after_news(&self, news: &[Notification]) {
        for hook in &self.hooks {
            hook.after_news(news).await;
        }
    }

    /// The call to make in place of this one; see [`Tool::detour`](super::Tool::detour).
    pub(super) async fn detour(&self, call: &ToolCall) -> Option<ToolCall> {
        let ResolvedCall { tool, arguments, .. } = self.resolve(call).ok()?;
        let detour = tool.find_detour(arguments)?.await?;
        let (id, name) = (call.id.clone(), detour.tool.into());
        Some(ToolCall { id, name, arguments: detour.arguments, ..ToolCall::default() })
    }

    pub(super) fn only_remembers(&self, call: &ToolCall) -> bool {
        self.resolve(call).is_ok_and(|call| call.prepared.effect == Effect::Remembers)
    }

    /// For work that the runtime does as a tool would, outside any call of the model's.
    pub fn context(&self, turn: &TurnInfo, call: &str, budget: usize) -> ToolContext {
        ToolContext {
            budget,
            caller: Caller::Model { vision: false },
            cancel: turn.cancel.clone(),
            session: turn.session.clone(),
            turn: turn.clone(),
            guards: Vec::new(),
            watchers: Vec::new(),
            call: call.into(),
            emitter: turn.emitter.clone(),
            approvals: self.approvals.clone(),
            redactor: self.redactor.clone(),
            waited: Arc::default(),
            wishes: Arc::default(),
        }
    }

    pub(super) async fn after_molt(&self, molt: &Molt) {
        for hook in &self.hooks {
            hook.after_molt(molt).await;
        }
    }

    pub async fn after_turn(&self, turn: &TurnInfo) {
        for hook in &self.hooks {
            hook.after_turn(turn).await;
        }
    }

    /// `budget` is for each result. After a cancel, calls that have not started get no result.
    pub async fn run(
        &self,
        calls: &[ToolCall],
        caller: Caller,
        budget: usize,
        turn: &TurnInfo,
        journal: &mut Journal,
    ) -> Result<Finished, StoreError> {
        let wishes = Arc::<Mutex<Wishes>>::default();
        let mut finished = Finished::default();
        let resolved: Vec<_> = calls.iter().map(|call| (call, self.resolve(call))).collect();
        let mut waiting = resolved.into_iter().peekable();
        while let Some(first) = waiting.next().filter(|_| !turn.cancel.is_cancelled()) {
            let mut batch = vec![first];
            while let Some(next) =
                waiting.next_if(|next| only_reads(&batch[0].1) && only_reads(&next.1))
            {
                batch.push(next);
            }
            let mut running = FuturesOrdered::new();
            for (call, resolved) in batch {
                let cx = self.context(turn, &call.id, budget);
                let cx = ToolContext { caller, wishes: wishes.clone(), ..cx };
                let prepared = resolved.map(|resolved| announce(call, resolved, journal));
                running.push_back(async move {
                    let (started, waited) = (Instant::now(), cx.waited.clone());
                    let outcome = self.perform(prepared, cx, turn).await;
                    (call, outcome, started.elapsed().saturating_sub(*lock(&waited)))
                });
            }
            journal.save().await?;
            while let Some((call, outcome, elapsed)) = running.next().await {
                finished.results.push(record(
                    call,
                    outcome,
                    elapsed,
                    budget,
                    &self.redactor,
                    journal,
                ));
            }
        }
        let Wishes { touched, handover, ends_turn } = std::mem::take(&mut *lock(&wishes));
        (finished.handover, finished.ends_turn) = (handover, ends_turn);
        for path in &touched {
            finished.notes.extend(self.hooks.iter().flat_map(|hook| hook.notes_at(path)));
        }
        Ok(finished)
    }

    fn resolve(&self, call: &ToolCall) -> Result<ResolvedCall<'_>, String> {
        if let Some(fault) = &call.fault {
            return Err(fault.clone());
        }
        let resolved = self.toolbox.resolve(&call.name, call.arguments.clone())?;
        if resolved.prepared.effect == Effect::Remembers {
            let text = serde_json::to_string(&call.arguments).unwrap_or_default();
            if self.redactor.secrets().iter().any(|secret| text.contains(secret)) {
                return Err("Not saved: it holds a provider's key. Leave that out.".into());
            }
        }
        Ok(resolved)
    }

    async fn perform(
        &self,
        prepared: Result<PreparedCall<'_>, String>,
        mut cx: ToolContext,
        turn: &TurnInfo,
    ) -> Result<ToolOutput, ToolError> {
        let prepared = prepared.map_err(ToolError::failed)?;
        let changes = matches!(prepared.effect, Effect::Changes | Effect::Writes);
        if changes {
            cx.guards.clone_from(&self.hooks);
        }
        if prepared.effect == Effect::Changes {
            cx.watchers.clone_from(&self.hooks);
        }
        let work = async {
            cx.clear_for_changes().await?;
            if turn.cancel.is_cancelled() {
                return Err(ToolError::interrupted("Interrupted; not run."));
            }
            let mut outcome = (prepared.start)(cx.clone()).await;
            if changes {
                self.hooks.iter().for_each(|hook| hook.after_change());
            }
            if let Ok(output) = &mut outcome {
                self.fit_images(output, &cx).await;
            }
            outcome
        };
        let out_of_grace = async {
            turn.cancel.cancelled().await;
            tokio::time::sleep(CANCEL_GRACE).await;
        };
        tokio::select! {
            outcome = work => outcome,
            () = out_of_grace => Err(ToolError::interrupted("Interrupted. It may have run in part.")),
        }
    }
}

fn only_reads(resolved: &Result<ResolvedCall<'_>, String>) -> bool {
    !resolved.as_ref().is_ok_and(|call| call.prepared.effect != Effect::Reads)
}

fn announce<'a>(
    call: &ToolCall,
    resolved: ResolvedCall<'a>,
    journal: &mut Journal,
) -> PreparedCall<'a> {
    let ResolvedCall { name, arguments, prepared, .. } = resolved;
    let title = one_line(&prepared.title, TITLE_CHARS);
    journal.record(EventKind::ToolCall { id: call.id.clone(), name, title, arguments });
    prepared
}

fn record(
    call: &ToolCall,
    outcome: Result<ToolOutput, ToolError>,
    elapsed: Duration,
    budget: usize,
    redactor: &Redactor,
    journal: &mut Journal,
) -> ToolResult {
    let (status, mut output) = match outcome {
        Ok(output) => (ToolStatus::Ok, output),
        Err(error) => (error.status, ToolOutput::text(error.text)),
    };
    redactor.mask(&mut output.text);
    output.diffs.iter_mut().for_each(|diff| redactor.mask(&mut diff.hunks));
    // Tools keep to the budget themselves and say how to get the rest. This is the backstop.
    let text = clip_middle(&output.text, budget.saturating_mul(2)).into_owned();
    let (id, name) = (call.id.clone(), call.name.clone());
    let result = ToolResult { id, name, status, text, images: output.images };
    let elapsed_ms = elapsed.as_millis() as u64;
    journal.record(EventKind::ToolResult {
        result: result.clone(),
        diffs: output.diffs,
        elapsed_ms,
    });
    result
}
