//! Everything that a frontend can ask of an agent.

use serde::{Deserialize, Serialize};

use super::{
    Answer, GoalCommand, Grant, Image, MailCommand, McpCommand, MemoryCommand, NetworkCommand,
    ProfileCommand, SandboxMode, ScheduleCommand, SkillCommand, Spawn, UndoCommand,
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
    /// A prompt that waits until the running turn has ended.
    FollowUp {
        text: String,
    },
    /// Runs the user's own command in the sandbox, as a turn with no model. The model is told.
    Shell {
        command: String,
    },
    /// A question that stays out of the history. Answered by [`Aside`](super::EventKind::Aside),
    /// at the latest before the next step.
    Aside {
        question: String,
    },
    /// Answered by [`Request`](super::EventKind::Request). `step` is the `seq` of a `step_start`.
    ShowRequest {
        step: u64,
    },
    /// Finds the model and has it read the history, so that the next prompt is answered sooner.
    /// Sending it again costs nothing.
    WarmUp,
    /// Ends the running turn. Prompts that still wait are [`Returned`](super::EventKind::Returned).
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
    /// Starts an avatar. Answered by [`Acted`](super::NetworkEvent::Acted).
    Spawn(Spawn),
    /// Moves the session, with its turn or goal, to a process that outlives this one. The stream
    /// ends as after `Quit`.
    Detach,
    /// Interrupts, saves and ends the session. If that runs in another process, only leaves it.
    Quit,
    #[serde(untagged)]
    Goal(GoalCommand),
    #[serde(untagged)]
    Mail(MailCommand),
    #[serde(untagged)]
    Mcp(McpCommand),
    #[serde(untagged)]
    Network(NetworkCommand),
    #[serde(untagged)]
    Profile(ProfileCommand),
    #[serde(untagged)]
    Memory(MemoryCommand),
    #[serde(untagged)]
    Schedule(ScheduleCommand),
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
