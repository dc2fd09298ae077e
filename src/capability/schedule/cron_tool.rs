//! The `cron` tool.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Added, Schedule};
use crate::agent::{Caller, Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::capability::network::HUMAN;
use crate::protocol::text::lines_within;
use crate::protocol::{JobRequest, Level};

pub struct CronTool(pub Arc<Schedule>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Add,
    List,
    Remove,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    text: Option<String>,
    #[serde(rename = "in")]
    delay: Option<String>,
    at: Option<String>,
    every: Option<String>,
    cron: Option<String>,
    time_zone: Option<String>,
    id: Option<String>,
}

#[async_trait]
impl Tool for CronTool {
    type Args = Args;

    const NAME: &'static str = "cron";
    const DESCRIPTION: &'static str = "Reminders and later work: the text comes back to you when \
        it is due. add(text) with one of in (\"5m\"), at (\"17:00\", \"tomorrow 9:00\", \
        \"2031-03-01 09:00\"), every (\"1h\") or cron (\"0 9 * * 1-5\"). list. remove(id).";
    const BRIEF: Option<&'static str> = Some("reminders");

    fn title(&self, args: &Args) -> String {
        let details = [&args.delay, &args.every, &args.at, &args.cron, &args.text, &args.id];
        let details: String = details.into_iter().flatten().map(|it| format!(" {it}")).collect();
        format!("{:?}", args.action).to_lowercase() + &details
    }

    fn effect(&self, args: &Args) -> Effect {
        if args.action == Action::List { Effect::Reads } else { Effect::Remembers }
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        self.answer(args, cx).await.map(ToolOutput::text).map_err(ToolError::explain)
    }
}

impl CronTool {
    async fn answer(&self, args: Args, cx: &ToolContext) -> anyhow::Result<String> {
        let Args { action, text, delay, at, every, cron, time_zone, id } = args;
        let Schedule { book, chat, emitter, .. } = &*self.0;
        Ok(match action {
            Action::Add => {
                let mut text = text.unwrap_or_default();
                cx.mask(&mut text);
                let author = if cx.caller == Caller::User { HUMAN } else { &**emitter.agent() };
                let request = JobRequest { text, delay, at, every, cron, time_zone };
                let Added { job, warning } =
                    book.add(request, self.0.origin(&cx.session, author)).await?;
                // The user must hear this whether or not the model passes it on.
                warning.iter().for_each(|text| {
                    emitter.notice(Level::Warning, format!("Job {}: {text}", job.id))
                });
                format!("Added job {job}\n{}", warning.unwrap_or("You need not wait for it."))
            }
            Action::List => {
                let jobs = book.list(chat.clone()).await?;
                lines_within(jobs.iter().map(ToString::to_string), cx.budget)
                    .unwrap_or("No jobs.".into())
            }
            Action::Remove => {
                format!("Removed job {}", book.remove(&id.unwrap_or_default(), chat.clone()).await?)
            }
        })
    }
}
