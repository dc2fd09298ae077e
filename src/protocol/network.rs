//! The agents of a network, and acting on them.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Answer, FileDiff, Outcome, Question, Usage};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum NetworkCommand {
    /// Sends the network's agents and mail, and from then on each change. The session also takes
    /// its agent's lease if that is free, so that mail wakes it.
    WatchNetwork,
    /// Lets mail wake a chat's session in `troop serve`, which otherwise never takes the lease.
    HearMail,
    /// Answered by [`NetworkEvent::Acted`].
    Act { agent: String, act: Act },
    /// Answers [`AgentInfo::asking`].
    AnswerFor { agent: String, id: u64, answer: Answer },
    /// Answered by [`NetworkEvent::Worktree`], or by an error notice.
    ReviewWorktree { agent: String },
}

/// All are live.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum NetworkEvent {
    /// The whole network, by name.
    Agents { agents: Vec<AgentInfo> },
    /// What happened, or why it did not, in a sentence. Also answers a spawn.
    Acted { name: String, succeeded: bool, text: String },
    /// What a merge would change in the workspace.
    Worktree { name: String, diffs: Vec<FileDiff> },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    /// Ends its turn; it rests until mail comes.
    Sleep,
    /// Has it look at its mail and go on with unfinished work.
    Wake,
    /// Ends its turn.
    Interrupt,
    /// Ends its process, and those of the agents that it spawned. Mail waits for them.
    Suspend,
    /// Starts its process again.
    Revive,
    /// Suspends it, and deletes its memory, mail and worktree.
    Destroy,
    /// Brings the changes in its worktree into the workspace.
    Merge,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spawn {
    pub name: String,
    pub mission: String,
    /// Also copy the parent's identity, pad and knowledge.
    #[serde(default)]
    pub deep: bool,
    /// Another profile than the parent's.
    #[serde(default)]
    pub provider: Option<String>,
    #[serde(default)]
    pub model: Option<String>,
    /// Work in a git worktree of its own.
    #[serde(default)]
    pub worktree: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentInfo {
    /// Its address: the name of its directory.
    pub name: String,
    pub runtime: Runtime,
    /// Who spawned it.
    pub parent: Option<String>,
    pub mission: String,
    /// `Suspended` whenever it has no process, whatever its files say.
    pub state: AgentState,
    /// The addresses in its contacts.
    pub contacts: Vec<String>,
    /// Set while it has a git worktree of its own.
    pub worktree: Option<PathBuf>,
    #[serde(flatten)]
    pub status: AgentStatus,
}

/// What a running agent publishes about itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentStatus {
    pub model: Option<String>,
    pub session: Option<String>,
    /// The call that is running: its tool, a space and its title.
    pub tool: Option<String>,
    /// Its session's whole spend, workers included.
    pub usage: Usage,
    /// Why it is stuck or asleep.
    pub reason: Option<String>,
    pub asking: Option<Asking>,
    pub workers: Vec<WorkerInfo>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runtime {
    Human,
    #[default]
    Troop,
    /// LingTai's kernel.
    Lingtai,
    /// Another program, behind an MCP server such as `troop node`.
    Node,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentState {
    Active,
    Idle,
    /// Its model is failing, and it will try again.
    Stuck,
    /// Its process is up, and mail wakes it.
    Asleep,
    /// It has no process.
    #[default]
    Suspended,
}

impl fmt::Display for AgentState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Active => "active",
            Self::Idle => "idle",
            Self::Stuck => "stuck",
            Self::Asleep => "asleep",
            Self::Suspended => "suspended",
        })
    }
}

/// An approval that waits for the user.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Asking {
    pub id: u64,
    pub question: Question,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkerInfo {
    /// Such as `lead/w1`. [`visit`](crate::runtime::visit) takes it like an agent's name.
    pub name: String,
    pub session: String,
    pub task: String,
    pub tool: Option<String>,
    pub usage: Usage,
    /// `None` while it works.
    pub outcome: Option<Outcome>,
}

/// News for the model from somebody other than the user. Like a prompt, it starts a turn.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notification {
    /// `mail`, `worker`, `mission`, `goal`, `cron`, `heartbeat` or `system`.
    pub source: String,
    /// Empty if troop itself speaks.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub from: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subject: String,
    pub text: String,
    /// That of the letter, or of the job's run.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
}
