//! Asking the user, and remembering what they granted.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use tokio::sync::{OnceCell, oneshot};
use tokio_util::sync::CancellationToken;

use super::{Emitter, ToolError};
use crate::platform::lock;
use crate::platform::store::Store;
use crate::protocol::text::one_line;
use crate::protocol::{Answer, EventKind, Grant, HeldGrant, Level, Question};

/// What happens to a request that no grant covers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalMode {
    /// The frontend gets an `approval` event and must answer it.
    Ask,
    /// Nobody is there: the model is told no.
    #[default]
    Refuse,
    /// The user said yes to everything in advance.
    Accept,
}

pub struct Approvals {
    mode: ApprovalMode,
    workspace: PathBuf,
    store: Store,
    emitter: Emitter,
    held: Mutex<Vec<HeldGrant>>,
    stored_are_loaded: OnceCell<()>,
    /// Calls that run side by side ask one after another, so one yes can cover them all.
    one_at_a_time: tokio::sync::Mutex<()>,
    open: Mutex<Option<(u64, oneshot::Sender<Answer>)>>,
    last_id: AtomicU64,
    refused_unasked: AtomicBool,
}

impl Approvals {
    pub fn new(
        mode: ApprovalMode,
        allowed: &[Grant],
        workspace: PathBuf,
        store: Store,
        emitter: Emitter,
    ) -> Self {
        let held = allowed.iter().map(|grant| HeldGrant { grant: grant.clone(), always: false });
        Self {
            mode,
            workspace,
            store,
            emitter,
            held: Mutex::new(held.collect()),
            stored_are_loaded: OnceCell::new(),
            one_at_a_time: tokio::sync::Mutex::default(),
            open: Mutex::default(),
            last_id: AtomicU64::default(),
            refused_unasked: AtomicBool::default(),
        }
    }

    pub async fn held(&self) -> Vec<HeldGrant> {
        let load = async {
            match self.store.grants(&self.workspace).await {
                Ok(grants) => lock(&self.held)
                    .extend(grants.into_iter().map(|grant| HeldGrant { grant, always: true })),
                Err(error) => self.emitter.notice(Level::Warning, error.to_string()),
            }
        };
        self.stored_are_loaded.get_or_init(|| load).await;
        lock(&self.held).clone()
    }

    /// The grants that end with the session.
    pub fn session_grants(&self) -> Vec<Grant> {
        lock(&self.held).iter().filter(|it| !it.always).map(|it| it.grant.clone()).collect()
    }

    /// Takes up grants that the user gave this session before it was stopped.
    pub fn hold(&self, grants: &[Grant]) {
        let mut held = lock(&self.held);
        for grant in grants {
            if !held.iter().any(|it| it.grant == *grant) {
                held.push(HeldGrant { grant: grant.clone(), always: false });
            }
        }
    }

    pub async fn revoke(&self, grant: &Grant) {
        self.held().await;
        lock(&self.held).retain(|held| held.grant != *grant);
        self.keep(grant, false).await;
    }

    /// An answer to a question that is no longer open is ignored.
    pub fn answer(&self, id: u64, answer: Answer) {
        if let Some((_, waiting)) = lock(&self.open).take_if(|(open, _)| *open == id) {
            let _ = waiting.send(answer);
        }
    }

    /// Whether a request was refused for want of a user since this was last called.
    /// A worker's refusals count for its parent.
    pub fn take_unattended_refusal(&self, agent: &str) -> bool {
        **self.emitter.agent() == *agent && self.refused_unasked.swap(false, Relaxed)
    }

    pub(super) async fn ask(
        &self,
        agent: &Arc<str>,
        call: &str,
        mut question: Question,
        cancel: &CancellationToken,
    ) -> Result<(), ToolError> {
        if self.mode == ApprovalMode::Accept && !question.grants.iter().any(Grant::must_be_named) {
            return Ok(());
        }
        let Some(_turn) = cancel.run_until_cancelled(self.one_at_a_time.lock()).await else {
            return Err(ToolError::interrupted("Interrupted; not run."));
        };
        let held = self.held().await;
        let could_be_covered = !question.grants.is_empty();
        question.grants.retain(|needed| !held.iter().any(|held| held.grant.covers(needed)));
        if could_be_covered && question.grants.is_empty() {
            return Ok(());
        }
        if self.mode != ApprovalMode::Ask {
            return Err(self.refuse(&question));
        }
        let grants = question.grants.clone();
        let answer = self.put_to_user(agent, call, question, cancel).await;
        match answer {
            _ if cancel.is_cancelled() => Err(ToolError::interrupted("Interrupted; not run.")),
            Answer::No { reason } if reason.trim().is_empty() => {
                Err(ToolError::refused("The user refused this. Do not try it another way."))
            }
            Answer::No { reason } => Err(ToolError::refused(format!("The user refused: {reason}"))),
            Answer::Once => Ok(()),
            Answer::Session | Answer::Always => {
                for grant in grants {
                    let always = answer == Answer::Always && self.keep(&grant, true).await;
                    lock(&self.held).push(HeldGrant { grant, always });
                }
                Ok(())
            }
        }
    }

    async fn put_to_user(
        &self,
        agent: &Arc<str>,
        call: &str,
        question: Question,
        cancel: &CancellationToken,
    ) -> Answer {
        let id = self.last_id.fetch_add(1, Relaxed) + 1;
        let (waiting, answered) = oneshot::channel();
        *lock(&self.open) = Some((id, waiting));
        self.emitter.emit_as(agent, EventKind::Approval { id, call: call.into(), question });
        let answer = cancel.run_until_cancelled(answered).await.and_then(Result::ok);
        let answer = answer.unwrap_or(Answer::No { reason: String::new() });
        self.emitter.emit(EventKind::Answered { id, answer: answer.clone() });
        answer
    }

    fn refuse(&self, question: &Question) -> ToolError {
        self.refused_unasked.store(true, Relaxed);
        let flag = |grant: &Grant| {
            format!("--allow {} ", shlex::try_quote(&grant.to_string()).unwrap_or_default())
        };
        let flags: String = question.grants.iter().map(flag).collect();
        let way = match flags.trim_end() {
            "" => "--yes".into(),
            flags if question.grants.iter().any(Grant::must_be_named) => flags.into(),
            flags => format!("{flags} or --yes"),
        };
        let (action, reason) = (one_line(&question.action, 200), &question.reason);
        let advice = format!("refused `{action}`: {reason}. To permit it, pass {way}");
        self.emitter.notice(Level::Warning, advice);
        ToolError::refused(format!(
            "Not allowed: {reason}, and nobody is here to approve it. Go on without it."
        ))
    }

    async fn keep(&self, grant: &Grant, held: bool) -> bool {
        let saved = self.store.set_grant(&self.workspace, grant, held).await;
        saved.inspect_err(|error| self.emitter.notice(Level::Error, error.to_string())).is_ok()
    }
}
