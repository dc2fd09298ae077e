//! The `avatar` tool: spawning lasting agents, and acting on others.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Network;
use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::blocking;
use crate::protocol::text::{lines_within, one_line};
use crate::protocol::{Act, AgentInfo, Grant, Question, Spawn};

/// Starts and ends processes, which only the runtime can. Each answer is a sentence.
#[async_trait]
pub trait Keeper: Send + Sync {
    async fn spawn(&self, spawn: Spawn) -> anyhow::Result<String>;
    async fn act(&self, agent: &str, act: Act) -> anyhow::Result<String>;
}

pub struct AvatarTool {
    pub network: Network,
    pub keeper: Arc<dyn Keeper>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Spawn,
    List,
    Sleep,
    Wake,
    Interrupt,
    Suspend,
    Revive,
    Destroy,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Depth {
    Shallow,
    Deep,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    #[serde(default)]
    name: String,
    #[serde(default)]
    mission: String,
    /// deep also copies your identity, pad and knowledge
    #[serde(rename = "type")]
    depth: Option<Depth>,
    /// Another provider profile than yours
    profile: Option<String>,
    /// Give it a git worktree of its own
    #[serde(default)]
    worktree: bool,
}

#[async_trait]
impl Tool for AvatarTool {
    type Args = Args;

    const NAME: &'static str = "avatar";
    const DESCRIPTION: &'static str = "An avatar is a lasting agent in its own process, which \
        reports to you by mail. spawn(name, mission), list, or act on another agent by name.";
    const BRIEF: Option<&'static str> = Some("lasting agents");

    fn title(&self, args: &Args) -> String {
        format!("{} {}", format!("{:?}", args.action).to_lowercase(), args.name)
    }

    fn effect(&self, args: &Args) -> Effect {
        if args.action == Action::List { Effect::Reads } else { Effect::Changes }
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let action = self.title(&args);
        let act = match args.action {
            Action::List => return Ok(ToolOutput::text(self.list(cx.budget).await)),
            _ if args.name.trim().is_empty() => {
                return Err(ToolError::failed("Give the agent's `name`."));
            }
            Action::Spawn => return self.spawn(args, cx).await,
            Action::Sleep => Act::Sleep,
            Action::Wake => Act::Wake,
            Action::Interrupt => Act::Interrupt,
            Action::Suspend => Act::Suspend,
            Action::Revive => Act::Revive,
            Action::Destroy => Act::Destroy,
        };
        let (grant, reason) = match act {
            Act::Destroy => {
                (Grant::Destroy, "this deletes another agent's memory and mail for good")
            }
            _ => (Grant::Agents, "this acts on another agent"),
        };
        cx.ask(Question { action, reason: reason.into(), grants: vec![grant], diffs: Vec::new() })
            .await?;
        self.keeper.act(&args.name, act).await.map(ToolOutput::text).map_err(ToolError::explain)
    }
}

impl AvatarTool {
    async fn list(&self, budget: usize) -> String {
        let network = self.network.clone();
        let line = |AgentInfo { name, state, parent, mission, .. }| match parent {
            Some(parent) => {
                format!("{name}: {state}, spawned by {parent}: {}", one_line(&mission, 80))
            }
            None => format!("{name}: {state}"),
        };
        let agents = blocking(move || network.describe_all()).await;
        lines_within(agents.into_iter().map(line), budget)
            .unwrap_or_else(|| "There is only you.".into())
    }

    async fn spawn(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let Args { name, mut mission, depth, profile, worktree, .. } = args;
        let provider = profile.filter(|it| !it.trim().is_empty());
        if let Some(profile) = &provider {
            let action = format!("spawn {name} on the profile {profile}:\n{mission}");
            let reason = "that sends your files to a model which you did not choose".into();
            cx.ask(Question { action, reason, ..Question::default() }).await?;
        }
        cx.mask(&mut mission);
        let deep = depth == Some(Depth::Deep);
        let spawn = Spawn { name, mission, deep, provider, model: None, worktree };
        let done = self.keeper.spawn(spawn).await.map_err(ToolError::explain)?;
        Ok(ToolOutput::text(format!("{done}. Its report will come to you as mail.")))
    }
}
