//! The `worker` tool.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Workers;
use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::lock;
use crate::protocol::text::{clip_middle, lines_within, one_line};
use crate::protocol::{Outcome, WorkerInfo};

const WAIT: &str =
    "Each result comes to you as a message. To wait for them, answer without a call.";

pub struct WorkerTool(pub Arc<Workers>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Start,
    List,
    Check,
    Ask,
    Reclaim,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    /// Each whole in itself: a worker sees nothing of this conversation
    #[serde(default)]
    tasks: Vec<String>,
    /// MCP servers that each worker starts afresh for its task; it shares the rest
    #[serde(default)]
    own_mcp: Vec<String>,
    #[serde(default)]
    id: String,
    #[serde(default)]
    question: String,
}

#[async_trait]
impl Tool for WorkerTool {
    type Args = Args;

    const NAME: &'static str = "worker";
    const DESCRIPTION: &'static str = "Short-lived helpers that work side by side. start(tasks), \
        list, check(id) for a whole result, ask(id, question) for a follow-up, reclaim(id?) to end one or all.";
    const BRIEF: Option<&'static str> = Some("parallel tasks");

    fn title(&self, args: &Args) -> String {
        format!(
            "{} {}{}",
            format!("{:?}", args.action).to_lowercase(),
            args.id,
            args.tasks.join("; ")
        )
    }

    fn effect(&self, args: &Args) -> Effect {
        if matches!(args.action, Action::Start | Action::Ask) {
            Effect::Changes
        } else {
            Effect::Reads
        }
    }

    async fn run(&self, mut args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let workers = &self.0;
        if cx.session.is_empty() {
            return Err(ToolError::failed(
                "Workers belong to a session, and this call is in none.",
            ));
        }
        let found = workers.find(&args.id).ok_or_else(|| {
            ToolError::failed(format!(
                "There is no such worker. Give an `id` from these:\n{}",
                self.list(cx)
            ))
        });
        args.tasks.retain(|task| !task.trim().is_empty());
        Ok(ToolOutput::text(match args.action {
            Action::Start if args.tasks.is_empty() => {
                return Err(ToolError::failed("Give `tasks`, a list of texts."));
            }
            Action::Start => format!(
                "Started {}. {WAIT}",
                workers.start(args.tasks, &args.own_mcp).map_err(ToolError::failed)?.join(", ")
            ),
            Action::List => self.list(cx),
            Action::Check => match found? {
                (_, info) if info.outcome.is_none() => format!("{}\n{WAIT}", describe(&info)),
                (worker, _) => clip_middle(&lock(&worker.result), cx.budget).into_owned(),
            },
            Action::Ask => match found? {
                _ if args.question.trim().is_empty() => {
                    return Err(ToolError::failed("Give the `question`."));
                }
                (_, info) if info.outcome.is_none() => {
                    return Err(ToolError::failed(format!("It is still working. {WAIT}")));
                }
                (worker, _) => {
                    workers.assign(worker, args.question);
                    format!("Asked. {WAIT}")
                }
            },
            Action::Reclaim => {
                let meant = match args.id.trim() {
                    "" => lock(&workers.desks).0.values().cloned().collect(),
                    _ => vec![found?.0],
                };
                meant.iter().for_each(|worker| lock(&worker.reclaim).cancel());
                workers.wait_until_done(|info| meant.iter().any(|it| it.name == info.name)).await;
                meant.iter().for_each(|worker| workers.dismiss(&worker.name));
                format!("Reclaimed {}.", crate::protocol::text::counted(meant.len(), "worker"))
            }
        }))
    }
}

impl WorkerTool {
    fn list(&self, cx: &ToolContext) -> String {
        lines_within(self.0.infos.borrow().iter().map(describe), cx.budget)
            .unwrap_or_else(|| "(none)".into())
    }
}

fn describe(WorkerInfo { name, task, tool, outcome, .. }: &WorkerInfo) -> String {
    let state = match (outcome, tool) {
        (Some(Outcome::Done), _) => "done".into(),
        (Some(_), _) => "stopped short".into(),
        (None, Some(tool)) => format!("running {}", one_line(tool, 60)),
        (None, None) => String::from("working"),
    };
    format!("{name} ({state}): {}", one_line(task, 80))
}
