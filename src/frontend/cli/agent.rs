//! `troop agent`.

use std::process::ExitCode;

use super::{graph, host};
use crate::capability::network::tree_order;
use crate::frontend::{console, tui};
use crate::protocol::{Act, AgentInfo, Runtime, Spawn};
use crate::runtime::{ApprovalMode, Launch, Settings, agents};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Start an avatar, which works in its own process and reports to the lead by mail
    Spawn {
        name: String,
        #[arg(long, value_name = "TEXT")]
        mission: String,
        /// Also give it the lead's identity and knowledge
        #[arg(long)]
        deep: bool,
        /// Give it a git worktree of its own, from the last commit
        #[arg(long)]
        worktree: bool,
    },
    /// List the network's agents
    List {
        #[arg(long)]
        json: bool,
    },
    /// Print who spawned whom, the contacts and the mail between agents
    Graph {
        #[arg(long, default_value = "text", ignore_case = true)]
        format: graph::Format,
        /// The same as --format json
        #[arg(long, conflicts_with = "format")]
        json: bool,
    },
    /// Open the workbench on an agent
    Attach { name: String },
    /// Run a suspended avatar, or the lead, in this terminal, answering its mail
    Run { name: String },
    /// End its turn; it rests until mail comes
    Sleep { name: String },
    /// Have it look at its mail and go on with its work
    Wake { name: String },
    /// End its turn, and those of the agents that it spawned
    Interrupt { name: String },
    /// End its process, and those of the agents that it spawned
    Suspend { name: String },
    /// Start its process again
    Revive { name: String },
    /// Delete an avatar with its memory and mail
    Destroy { name: String },
    /// Print the changes in its worktree that are not merged
    Diff { name: String },
    /// Bring the changes in its worktree into the workspace
    Merge { name: String },
}

pub async fn run(verb: Verb, mut settings: Settings) -> anyhow::Result<ExitCode> {
    let (name, act) = match verb {
        Verb::Spawn { name, mission, deep, worktree } => {
            // A script has nobody who could answer.
            if settings.options.approvals == ApprovalMode::Refuse && super::is_interactive() {
                settings.options.approvals = ApprovalMode::Ask;
            }
            let spawn = Spawn { name, mission, deep, worktree, ..Spawn::default() };
            console::err(agents::spawn(&super::trust::warn(settings), spawn).await?);
            return Ok(ExitCode::SUCCESS);
        }
        Verb::List { json } => return list(&settings, json).map(|()| ExitCode::SUCCESS),
        Verb::Graph { format, json } => {
            let format = if json { graph::Format::Json } else { format };
            console::out(&graph::Graph::of(&settings.network()).render(format)?)?;
            return Ok(ExitCode::SUCCESS);
        }
        Verb::Attach { name } => {
            let (agent, worker) = name.split_at(name.find('/').unwrap_or(name.len()));
            let name = settings.network().find(agent)? + worker;
            return tui::run(super::for_workbench(settings.options)?, None, Some(name)).await;
        }
        Verb::Run { name } => {
            let agent = Some(settings.network().find(&name)?);
            return host::run_in_foreground(Launch {
                options: super::trust::warn(settings).options,
                agent,
                commands: Vec::new(),
            })
            .await;
        }
        Verb::Diff { name } => {
            for diff in agents::review(&settings, &name).await? {
                console::out(&format!("--- a/{0}\n+++ b/{0}\n{1}", diff.path, diff.hunks))?;
            }
            return Ok(ExitCode::SUCCESS);
        }
        Verb::Sleep { name } => (name, Act::Sleep),
        Verb::Wake { name } => (name, Act::Wake),
        Verb::Interrupt { name } => (name, Act::Interrupt),
        Verb::Suspend { name } => (name, Act::Suspend),
        Verb::Revive { name } => (name, Act::Revive),
        Verb::Destroy { name } => (name, Act::Destroy),
        Verb::Merge { name } => (name, Act::Merge),
    };
    console::err(agents::act(&settings, &name, act).await?);
    Ok(ExitCode::SUCCESS)
}

fn list(settings: &Settings, json: bool) -> anyhow::Result<()> {
    let mut agents = settings.network().describe_all();
    agents.retain(|agent| agent.runtime != Runtime::Human);
    if json {
        return Ok(console::json(&agents)?);
    }
    if agents.is_empty() {
        console::err("No agents yet. Start one: troop agent spawn NAME --mission TEXT");
        return Ok(());
    }
    let row = |(_, agent): (usize, &AgentInfo)| {
        let AgentInfo { name, state, parent, mission, status, .. } = agent.clone();
        let asking = status.asking.map(|it| format!("asks for approval: {}", it.question.action));
        let doing = asking.or(status.tool).or(status.reason).unwrap_or(mission);
        let tokens = status.usage.input_tokens.saturating_add(status.usage.output_tokens);
        [name, state.to_string(), parent.unwrap_or_default(), tokens.to_string(), doing]
    };
    Ok(console::table(
        ["NAME", "STATE", "PARENT", "TOKENS", "DOING"],
        tree_order(&agents).into_iter().map(row),
    )?)
}
