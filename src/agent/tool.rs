//! What a tool is, and what it may ask of the agent while it runs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Approvals, Emitter, Hook, Redactor, TurnInfo, schema};
use crate::platform::lock;
use crate::protocol::{
    Arguments, EventKind, FileDiff, Grant, Image, Level, Question, ToolSpec, ToolStatus,
};

#[async_trait]
pub trait Tool: Send + Sync + 'static {
    /// The schema is derived from this; doc comments on its fields cost prompt tokens.
    type Args: DeserializeOwned + JsonSchema + Send;

    const NAME: &'static str;
    const DESCRIPTION: &'static str;
    /// `None` for a tool that the model always sees. Otherwise it sits behind `use_tool`, and
    /// these few words (which may be none) are all that the prompt says about it.
    const BRIEF: Option<&'static str> = None;

    /// What this call works on, for the panes: a path, a command, a pattern.
    fn title(&self, _args: &Self::Args) -> String {
        String::new()
    }

    fn effect(&self, _args: &Self::Args) -> Effect {
        Effect::Changes
    }

    /// The call that a small model should have made first, if this one is a guess that will fail.
    /// It takes this one's place in the history, since such a model copies its own mistakes.
    async fn detour(&self, _args: Self::Args) -> Option<Detour> {
        None
    }

    /// For a tool that stands for many that are known only later: the call, if `name` is one of them.
    fn member(&self, _name: &str, _arguments: &Arguments) -> Option<PreparedCall<'_>> {
        None
    }

    /// After `cx.cancel` fires, the future has 50 ms to return before it is dropped.
    async fn run(&self, args: Self::Args, cx: &ToolContext) -> Result<ToolOutput, ToolError>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// May run beside other such calls, and waits for no checkpoint.
    Reads,
    /// Changes only what the agent keeps for itself, so it needs no checkpoint.
    Remembers,
    Changes,
    /// For troop's file tools, which enter their own changes in the checkpoint.
    #[doc(hidden)]
    Writes,
}

pub struct Detour {
    pub tool: &'static str,
    pub arguments: Arguments,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ToolOutput {
    pub text: String,
    pub images: Vec<Image>,
    /// Shown to the user, not to the model.
    pub diffs: Vec<FileDiff>,
}

impl ToolOutput {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// The text goes to the model: it says what went wrong and what to do next.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct ToolError {
    pub status: ToolStatus,
    pub text: String,
}

impl ToolError {
    pub fn failed(text: impl Into<String>) -> Self {
        Self { status: ToolStatus::Failed, text: text.into() }
    }

    /// A failure with the whole chain of its causes.
    pub fn explain(error: anyhow::Error) -> Self {
        Self::failed(format!("{error:#}"))
    }

    pub fn refused(text: impl Into<String>) -> Self {
        Self { status: ToolStatus::Refused, text: text.into() }
    }

    pub fn interrupted(text: impl Into<String>) -> Self {
        Self { status: ToolStatus::Interrupted, text: text.into() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Model {
        vision: bool,
    },
    /// `troop tool run`: one call, with no earlier ones to go by.
    User,
}

#[derive(Clone)]
pub struct ToolContext {
    /// The most bytes of text that the result should have, given the model's window.
    pub budget: usize,
    pub caller: Caller,
    pub cancel: CancellationToken,
    /// Empty outside a session.
    pub session: String,
    pub(crate) turn: TurnInfo,
    /// Those that must permit this call's changes.
    pub(super) guards: Vec<Arc<dyn Hook>>,
    /// Those that were told that this call may change anything.
    pub(super) watchers: Vec<Arc<dyn Hook>>,
    pub(super) call: String,
    pub(super) emitter: Emitter,
    pub(super) approvals: Arc<Approvals>,
    pub(super) redactor: Arc<Redactor>,
    /// How long the call has waited for the user, which is not the tool's own time.
    pub(super) waited: Arc<Mutex<Duration>>,
    pub(super) wishes: Arc<Mutex<Wishes>>,
}

/// What the calls of one reply want of the agent once they are done.
#[derive(Default)]
pub(super) struct Wishes {
    pub touched: Vec<PathBuf>,
    pub handover: Option<String>,
    pub ends_turn: bool,
}

impl ToolContext {
    /// Shows output while the call runs. The text must already be printable.
    pub fn progress(&self, text: impl Into<String>) {
        let mut text = text.into();
        self.redactor.mask(&mut text);
        self.emitter.emit(EventKind::ToolOutput { id: self.call.clone(), text });
    }

    /// Tells the user, and not the model.
    pub fn warn(&self, text: impl Into<String>) {
        self.emitter.notice(Level::Warning, text);
    }

    /// Provider keys. The body masks them in whole results; a tool that cuts or streams its output
    /// must mask them first.
    pub fn secrets(&self) -> &[String] {
        self.redactor.secrets()
    }

    pub fn mask(&self, text: &mut String) {
        self.redactor.mask(text);
    }

    /// Returns at once if the question's grants are all held. Otherwise asks the user.
    pub async fn ask(&self, mut question: Question) -> Result<(), ToolError> {
        question.diffs.iter_mut().for_each(|diff| self.redactor.mask(&mut diff.hunks));
        let asked = Instant::now();
        // What the user edits before answering is not this call's doing.
        self.watchers.iter().for_each(|hook| hook.after_change());
        let answer =
            self.approvals.ask(self.emitter.agent(), &self.call, question, &self.cancel).await;
        *lock(&self.waited) += asked.elapsed();
        self.clear_for_changes().await?;
        answer
    }

    pub(super) async fn clear_for_changes(&self) -> Result<(), ToolError> {
        for hook in &self.guards {
            hook.permit_change(&self.turn).await?;
        }
        for hook in &self.watchers {
            hook.before_change(&self.turn).await?;
        }
        Ok(())
    }

    /// Every grant in force for this session.
    pub async fn grants(&self) -> Vec<Grant> {
        self.approvals.held().await.into_iter().map(|held| held.grant).collect()
    }

    /// Reports work at an absolute path, so that instructions which apply there reach the model.
    pub fn touch(&self, path: &Path) {
        lock(&self.wishes).touched.push(path.into());
    }

    /// Ends the turn after this step, with no further request.
    pub fn end_turn(&self) {
        lock(&self.wishes).ends_turn = true;
    }

    /// Has the agent molt with this handover before its next step.
    pub fn molt(&self, handover: String) {
        lock(&self.wishes).handover = Some(handover);
    }
}

/// A tool of any argument type.
pub trait AnyTool: Send + Sync {
    fn name(&self) -> &str;
    fn brief(&self) -> Option<&str>;
    fn spec(&self) -> ToolSpec;
    /// Checks the arguments. The error says what is wrong with them.
    fn prepare(&self, arguments: Arguments) -> Result<PreparedCall<'_>, String>;
    fn find_detour(&self, arguments: Arguments) -> Option<BoxFuture<'_, Option<Detour>>>;
    fn prepare_member(&self, name: &str, arguments: &Arguments) -> Option<PreparedCall<'_>>;
}

pub struct PreparedCall<'a> {
    pub title: String,
    pub effect: Effect,
    pub start: Box<dyn FnOnce(ToolContext) -> Running<'a> + Send + 'a>,
}

pub type Running<'a> = BoxFuture<'a, Result<ToolOutput, ToolError>>;

impl<T: Tool> AnyTool for T {
    fn name(&self) -> &str {
        T::NAME
    }

    fn brief(&self) -> Option<&str> {
        T::BRIEF
    }

    fn spec(&self) -> ToolSpec {
        let parameters = schema::of::<T::Args>();
        ToolSpec { name: T::NAME.into(), description: T::DESCRIPTION.into(), parameters }
    }

    fn find_detour(&self, arguments: Arguments) -> Option<BoxFuture<'_, Option<Detour>>> {
        Some(self.detour(serde_json::from_value(Value::Object(arguments)).ok()?))
    }

    fn prepare_member(&self, name: &str, arguments: &Arguments) -> Option<PreparedCall<'_>> {
        self.member(name, arguments)
    }

    fn prepare(&self, arguments: Arguments) -> Result<PreparedCall<'_>, String> {
        let args = serde_json::from_value(Value::Object(arguments)).map_err(|e| e.to_string())?;
        Ok(PreparedCall {
            title: self.title(&args),
            effect: self.effect(&args),
            start: Box::new(move |cx| Box::pin(async move { self.run(args, &cx).await })),
        })
    }
}
