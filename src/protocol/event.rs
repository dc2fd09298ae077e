//! Everything that an agent reports.
//!
//! Stored events are the session: the model's history and every pane are folds over them. Live
//! events only show work in progress, and a stored one always follows with the whole of it.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Answer, Arguments, ContextReport, FileDiff, GoalEvent, HeldGrant, Image, MailEvent, McpEvent,
    MemoryEvent, ModelInfo, Molt, NetworkEvent, Notification, Prefix, ProfileEvent, Question,
    Reply, SandboxStatus, ScheduleEvent, SkillEvent, ToolResult, UndoEvent, Usage,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    #[serde(flatten)]
    pub kind: EventKind,
    /// Rises within a session, with gaps.
    pub seq: u64,
    pub agent: Arc<str>,
    /// Unix time in milliseconds.
    pub at: i64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum EventKind {
    /// Live, and first. A resumed session's stored events come before it, if they were asked for.
    SessionStart {
        session: String,
        workspace: PathBuf,
        resumed: bool,
    },
    /// The model in use from here on.
    Model(ModelInfo),
    /// The fixed start of each request from here on.
    Prefix(Arc<Prefix>),
    /// Live. The sandbox level in force from here on.
    Sandbox(SandboxStatus),
    /// Live. There is no server or no model to talk to; `troop setup` mends that.
    SetupNeeded {
        reason: String,
    },

    /// Live. A prompt arrived during a turn; a `user` event follows when it joins the history.
    Queued {
        text: String,
    },
    /// Live. A prompt that was still waiting when the turn was interrupted. It is not in the history.
    Returned {
        text: String,
    },
    TurnStart,
    User {
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    Notification(Notification),
    /// Text that troop added to the history for the model, such as a subfolder's instructions.
    Note {
        source: String,
        text: String,
    },

    /// A step is one request to the model and the calls of its reply. Counted from 1 in a turn.
    StepStart {
        step: u32,
    },
    /// Live. What the agent waits for until its next event.
    Waiting {
        on: Wait,
    },
    /// Live. More of the model's reasoning.
    Think {
        text: String,
    },
    /// Live. More of the model's answer.
    Text {
        text: String,
    },
    /// The request failed and is sent again: what streamed in this step is void.
    Retry {
        attempt: u32,
        wait_ms: u64,
        reason: String,
    },
    /// The whole reply. It replaces what streamed in this step.
    Reply(Reply),

    /// A call starts. For `use_tool`, `name` and `arguments` are those of the tool it named.
    ToolCall {
        id: String,
        name: String,
        title: String,
        arguments: Arguments,
    },
    /// Live. More output of a running call, free of escape sequences.
    ToolOutput {
        id: String,
        text: String,
    },
    /// Live. The call `call` waits for [`Command::Answer`](super::Command::Answer).
    Approval {
        id: u64,
        call: String,
        question: Question,
    },
    /// Live. The approval is settled, also by an interrupt.
    Answered {
        id: u64,
        answer: Answer,
    },
    /// A call that never started has a result but no `tool_call` event.
    ToolResult {
        #[serde(flatten)]
        result: ToolResult,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        diffs: Vec<FileDiff>,
        elapsed_ms: u64,
    },
    StepEnd {
        step: u32,
        usage: Usage,
    },
    TurnEnd {
        outcome: Outcome,
        /// The cause and the next step, unless the outcome is `done`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },

    /// The model's context starts afresh. The panes keep everything.
    Molt(Molt),
    /// Live.
    Context(ContextReport),
    /// Live. A failure gives a notice and an empty answer.
    Aside {
        question: String,
        answer: String,
    },
    /// Live. The body of the request that followed the `step_start` with this `seq`. A failure
    /// gives a notice and an empty body.
    Request {
        step: u64,
        body: String,
    },

    /// The session is again as it was just before event `to`. A frontend empties its panes; the
    /// stored events that still count are sent again after this one.
    Rewound {
        to: u64,
    },

    /// Live.
    Grants {
        grants: Vec<HeldGrant>,
    },
    /// Live. For the user; the model does not see it.
    Notice {
        level: Level,
        text: String,
    },
    /// Live, and last. `error` says why the session could not start or go on.
    SessionEnd {
        /// The session is in the history and can be resumed.
        saved: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    },

    #[serde(untagged)]
    Goal(GoalEvent),
    #[serde(untagged)]
    Mail(MailEvent),
    #[serde(untagged)]
    Mcp(McpEvent),
    #[serde(untagged)]
    Network(NetworkEvent),
    #[serde(untagged)]
    Profile(ProfileEvent),
    #[serde(untagged)]
    Memory(MemoryEvent),
    #[serde(untagged)]
    Schedule(ScheduleEvent),
    #[serde(untagged)]
    Skill(SkillEvent),
    #[serde(untagged)]
    Undo(UndoEvent),
}

/// The stored events that still count once every [`EventKind::Rewound`] is applied.
pub fn surviving(events: Vec<Event>) -> Vec<Event> {
    if !events.iter().any(|event| matches!(event.kind, EventKind::Rewound { .. })) {
        return events;
    }
    let mut before = u64::MAX;
    let mut kept = Vec::with_capacity(events.len());
    for event in events.into_iter().rev() {
        match event.kind {
            _ if event.seq >= before => {}
            EventKind::Rewound { to } => before = to,
            _ => kept.push(event),
        }
    }
    kept.reverse();
    kept
}

impl EventKind {
    pub fn is_stored(&self) -> bool {
        if let Self::Goal(event) = self {
            return event.is_stored();
        }
        !matches!(
            self,
            Self::SessionStart { .. }
                | Self::Sandbox(_)
                | Self::SetupNeeded { .. }
                | Self::Queued { .. }
                | Self::Returned { .. }
                | Self::Aside { .. }
                | Self::Request { .. }
                | Self::Mail(_)
                | Self::Mcp(_)
                | Self::Network(_)
                | Self::Waiting { .. }
                | Self::Think { .. }
                | Self::Text { .. }
                | Self::ToolOutput { .. }
                | Self::Approval { .. }
                | Self::Answered { .. }
                | Self::Context(_)
                | Self::Grants { .. }
                | Self::Notice { .. }
                | Self::SessionEnd { .. }
                | Self::Profile(_)
                | Self::Memory(_)
                | Self::Schedule(_)
                | Self::Skill(_)
                | Self::Undo(_)
        )
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// The warm-up is still loading the model or having it read the history.
    WarmUp,
    /// The request is sent and nothing has come back.
    Model,
    /// The model is writing the handover for a molt.
    Handover,
    /// Another agent has the local server.
    OtherAgent,
    /// The model has answered, and its workers have not.
    Workers,
    /// The model is answering a side question.
    Aside,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    /// The model finished, but an approval that it needed was refused.
    Refused,
    StepLimit,
    TimedOut,
    /// The tokens that a goal or an avatar may use are spent.
    BudgetSpent,
    /// The model's window is too small for the prompt, even after a molt.
    WindowFull,
    /// The loop guard ended the turn.
    Stuck,
    Interrupted,
    Failed,
}

impl Outcome {
    pub fn exit_status(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::Refused
            | Self::StepLimit
            | Self::TimedOut
            | Self::BudgetSpent
            | Self::WindowFull
            | Self::Stuck => 3,
            Self::Interrupted => 130,
        }
    }
}
