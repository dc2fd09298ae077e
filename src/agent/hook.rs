//! The points at which a capability takes part in a turn without being called by the model.

use std::path::Path;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::{Emitter, ToolContext, ToolError, ToolOutput};
use crate::protocol::{Image, ModelInfo, Molt, Notification};

/// Something the model should know. It is appended only if the model was not told it already.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Note {
    /// A later note from the same source supersedes this one.
    pub source: String,
    pub text: String,
}

/// Something that a prompt refers to.
pub struct Attachment {
    pub note: Note,
    pub images: Vec<Image>,
}

#[derive(Clone)]
pub struct TurnInfo {
    pub session: String,
    /// The number of the turn's `turn_start` event.
    pub seq: u64,
    /// The start of the prompt, on one line.
    pub title: String,
    pub cancel: CancellationToken,
    pub emitter: Emitter,
}

#[async_trait]
pub trait Hook: Send + Sync {
    /// What holds now. Part of the system prompt of a new session and after a molt, and asked
    /// again before each turn.
    fn notes(&self, _model: &ModelInfo) -> Vec<Note> {
        Vec::new()
    }

    /// Whether this hook gave notes from `source`, and what they came from is no more.
    fn is_gone(&self, _source: &str) -> bool {
        false
    }

    /// What helps with a prompt. It goes just before that prompt.
    async fn notes_for(&self, _prompt: &str, _model: &ModelInfo) -> Vec<Note> {
        Vec::new()
    }

    /// What the user attached to a prompt by naming it.
    async fn attachments(&self, _prompt: &str, _cx: &ToolContext) -> Vec<Attachment> {
        Vec::new()
    }

    /// Gets the images of each prompt and result before the history does. It may change them, and
    /// add lines about them to the text.
    async fn fit_images(&self, _output: &mut ToolOutput, _cx: &ToolContext) {}

    /// Runs when notifications are safe in the history, before the model sees them.
    async fn after_news(&self, _news: &[Notification]) {}

    /// What holds at a path where a tool has just worked.
    fn notes_at(&self, _path: &Path) -> Vec<Note> {
        Vec::new()
    }

    /// Runs before each call that may change something, and again after it has asked the user. An
    /// error stops that call.
    async fn permit_change(&self, _turn: &TurnInfo) -> Result<(), ToolError> {
        Ok(())
    }

    /// Runs next, unless the call reports its changes itself.
    async fn before_change(&self, _turn: &TurnInfo) -> Result<(), ToolError> {
        Ok(())
    }

    /// Runs when such a call has returned, or waits for the user.
    fn after_change(&self) {}

    /// Runs before the prefix is built anew.
    async fn after_molt(&self, _molt: &Molt) {}

    /// Runs when a turn has ended, for whatever reason.
    async fn after_turn(&self, _turn: &TurnInfo) {}
}
