//! `troop tool`.

use std::process::ExitCode;

use tokio_util::sync::CancellationToken;

use crate::frontend::{console, print};
use crate::platform::signals::StopSignals;
use crate::protocol::{Arguments, EventKind, Outcome, ToolStatus};
use crate::runtime::{Settings, tools};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// List every tool; --json adds the schemas
    List {
        #[arg(long)]
        json: bool,
    },
    /// Run one tool as the agent would, with no model
    Run {
        name: String,
        /// A JSON object, or - to read one from stdin
        #[arg(value_name = "JSON", default_value = "{}")]
        arguments: String,
        /// Print the whole result as JSON
        #[arg(long)]
        json: bool,
    },
}

pub async fn run(verb: Verb, settings: &Settings) -> anyhow::Result<ExitCode> {
    match verb {
        Verb::List { json: true } => console::json(&tools::list(settings)?)?,
        Verb::List { .. } => {
            let rows = tools::list(settings)?.into_iter().map(|tool| {
                [
                    tool.spec.name,
                    if tool.core { "always" } else { "use_tool" }.into(),
                    tool.spec.description,
                ]
            });
            console::table(["NAME", "OFFERED", "DESCRIPTION"], rows)?;
        }
        Verb::Run { name, arguments, json } => {
            let text =
                if arguments == "-" { print::with_stdin(String::new()).await? } else { arguments };
            let arguments = serde_json::from_str(&text).unwrap_or_else(|error| {
                super::wrong_usage(&format!(
                    "the arguments must be a JSON object, such as '{{\"path\":\"README.md\"}}': {error}"
                ))
            });
            return Ok(run_one(settings, name, arguments, json).await?.exit_status().into());
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn run_one(
    settings: &Settings,
    name: String,
    arguments: Arguments,
    json: bool,
) -> anyhow::Result<Outcome> {
    let mut signals = StopSignals::listen()?;
    let cancel = CancellationToken::new();
    let stop = cancel.clone();
    tokio::spawn(async move {
        signals.next().await;
        stop.cancel();
    });
    let mut events = tools::run(settings, name, arguments, cancel).await?;
    let mut outcome = Outcome::Interrupted;
    while let Some(event) = events.next().await {
        print::warn(&event.kind);
        if let EventKind::ToolResult { result, .. } = &event.kind {
            outcome = match result.status {
                ToolStatus::Ok => Outcome::Done,
                ToolStatus::Failed => Outcome::Failed,
                ToolStatus::Refused => Outcome::Refused,
                ToolStatus::Interrupted => Outcome::Interrupted,
            };
            match outcome {
                _ if json => console::json(&event.kind)?,
                Outcome::Done => console::out(&result.text)?,
                _ => console::err(&result.text),
            }
        }
    }
    Ok(outcome)
}
