//! Everything that a frontend can ask of an agent.

use serde::{Deserialize, Serialize};

use super::{
    Answer, Grant, Image, MemoryCommand, ProfileCommand, SandboxMode, SkillCommand, UndoCommand,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Command {
    /// Starts a turn, or joins the next step of the one that is running. With no text and no
    /// image, goes on with a turn that was cut short.
    Prompt {
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    /// Finds the model and has it read the history, so that the next prompt is answered sooner.
    /// Sending it again costs nothing.
    WarmUp,
    /// Ends the running turn.
    Interrupt,
    /// Answers the [`Approval`](super::EventKind::Approval) with this `id`.
    Answer {
        id: u64,
        answer: Answer,
    },
    /// Continues the conversation on another model, from the next turn.
    SetModel {
        provider: Option<String>,
        model: Option<String>,
    },
    /// Sheds the context now, or before the next step.
    Molt,
    /// Answered by [`Context`](super::EventKind::Context), at the latest before the next step.
    ShowContext,
    SetSandbox {
        mode: SandboxMode,
    },
    /// Answered by [`Grants`](super::EventKind::Grants).
    ListGrants,
    /// Answered by [`Grants`](super::EventKind::Grants).
    Revoke {
        grant: Grant,
    },
    /// Interrupts, saves and ends the session.
    Quit,
    #[serde(untagged)]
    Profile(ProfileCommand),
    #[serde(untagged)]
    Memory(MemoryCommand),
    #[serde(untagged)]
    Skill(SkillCommand),
    #[serde(untagged)]
    Undo(UndoCommand),
}

impl Command {
    pub fn prompt(text: impl Into<String>) -> Self {
        Self::Prompt { text: text.into(), images: Vec::new() }
    }
}
