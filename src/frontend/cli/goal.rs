//! `troop goal`.

mod follow;

use std::num::{NonZeroU32, NonZeroU64};
use std::process::ExitCode;

use anyhow::{bail, ensure};
use clap::builder::NonEmptyStringValueParser;

use super::session::local_time;
use crate::frontend::console;
use crate::protocol::text::one_line;
use crate::protocol::{GoalCommand, GoalOutcome, LimitChoices};
use crate::runtime::goal::stored::{self, StoredGoal};
use crate::runtime::{Resume, Settings, is_running};

const TEXT_CHARS: usize = 60;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Work until the checks pass. --timeout limits the whole goal
    Run {
        /// What to achieve
        #[arg(required = true, value_parser = NonEmptyStringValueParser::new())]
        text: Vec<String>,
        /// A command that must succeed; may be repeated [default: the project's tests]
        #[arg(long = "check", value_name = "COMMAND", value_parser = NonEmptyStringValueParser::new())]
        checks: Vec<String>,
        /// The most rounds of work and checks [default: 20]
        #[arg(long, value_name = "N")]
        max_rounds: Option<NonZeroU32>,
        /// The most tokens, read and written [default: 5000000]
        #[arg(long, value_name = "N")]
        max_tokens: Option<NonZeroU64>,
        #[command(flatten)]
        manner: Manner,
    },
    /// List this workspace's goals, newest first
    List {
        #[arg(long)]
        json: bool,
    },
    /// Print a goal's report
    Show {
        /// The session's id, or the start of it [default: that of the latest goal]
        id: Option<String>,
        #[arg(long)]
        json: bool,
    },
    /// Stop a goal that runs in another process
    Stop {
        /// The session's id, or the start of it [default: every goal of this workspace]
        id: Option<String>,
    },
    /// Go on with a goal that was stopped or cut off, or that ended unverified
    Resume {
        /// The session's id, or the start of it [default: that of the latest goal]
        id: Option<String>,
        #[command(flatten)]
        manner: Manner,
    },
    /// List the files that a goal would start with, and why
    Context {
        #[arg(required = true)]
        text: Vec<String>,
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
pub struct Manner {
    /// Leave it running in the background, and print its session's id
    #[arg(long)]
    detach: bool,
    /// Print the report, or with --detach the id, as one object
    #[arg(long)]
    json: bool,
}

pub async fn run(verb: Verb, settings: &Settings) -> anyhow::Result<ExitCode> {
    let named = |id: Option<String>| match &settings.options.resume {
        Resume::Id(given) => id.or(Some(given.clone())),
        _ => id,
    };
    match verb {
        Verb::Run { text, checks, max_rounds, max_tokens, manner } => {
            let mut settings = settings.clone();
            let limits = LimitChoices {
                rounds: max_rounds.map(NonZeroU32::get),
                seconds: settings.options.timeout.take().map(|time| time.as_secs().max(1)),
                tokens: max_tokens.map(NonZeroU64::get),
            };
            let start = GoalCommand::StartGoal { text: text.join(" "), checks, limits };
            return pursue(settings, start, &manner).await;
        }
        Verb::Resume { id, manner } => {
            let last = stored::last(settings, named(id).as_deref()).await?;
            ensure!(
                !last.goal.running,
                "that goal is running. Watch it: troop --resume {}",
                last.session
            );
            let settings = follow::in_session(settings, &last.session);
            return pursue(settings, GoalCommand::ResumeGoal, &manner).await;
        }
        Verb::Stop { id } => stop(settings, named(id)).await?,
        Verb::List { json } => list(stored::list(settings).await?, json)?,
        Verb::Show { id, json } => show(stored::last(settings, named(id).as_deref()).await?, json)?,
        Verb::Context { text, json } => {
            let files = stored::files_for(settings, text.join(" ")).await?;
            if json {
                console::json(&files)?;
            } else if files.is_empty() {
                console::err("No file has any of those words.");
            } else {
                console::table(["FILE", "WHY"], files.into_iter().map(|it| [it.path, it.reason]))?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn pursue(
    settings: Settings,
    command: GoalCommand,
    manner: &Manner,
) -> anyhow::Result<ExitCode> {
    if manner.detach {
        if let Resume::Id(id) = &settings.options.resume
            && is_running(&settings, id)
        {
            bail!("session {id} is open in another process. Close it there, or leave out --detach");
        }
        let session = follow::detached(&settings, command).await?;
        console::err(
            "The goal runs in the background. Watch it with `troop`, or end it with `troop goal stop`.",
        );
        match manner.json {
            true => console::json(&serde_json::json!({"session": session}))?,
            false => console::out(&session)?,
        }
        return Ok(ExitCode::SUCCESS);
    }
    let (goal, was_signalled) = follow::to_the_end(settings, command).await?;
    let status = match goal.goal.report.as_ref().map(|report| report.outcome) {
        Some(GoalOutcome::Verified) => 0,
        _ if was_signalled => 130,
        _ => 3,
    };
    if let Some(report) = goal.goal.report.as_ref().filter(|_| status != 0) {
        console::err(format_args!("troop: {}. {}", report.outcome, report.reason));
    }
    // A reader that has gone must not turn the outcome into a success.
    show(goal, manner.json).unwrap_or_else(|error| console::err(format_args!("troop: {error}")));
    Ok(status.into())
}

async fn stop(settings: &Settings, id: Option<String>) -> anyhow::Result<()> {
    let sessions = match id {
        Some(id) => {
            let last = stored::last(settings, Some(&id)).await?;
            Vec::from_iter(last.goal.running.then_some(last.session))
        }
        None => stored::running(settings).await?,
    };
    ensure!(!sessions.is_empty(), "no goal is running. `troop goal list` shows the others");
    let stops = sessions.iter().map(|session| follow::stop(settings, session));
    for (session, outcome) in sessions.iter().zip(futures_util::future::join_all(stops).await) {
        console::err(format_args!("The goal of session {session}: {}", outcome?));
    }
    Ok(())
}

fn list(goals: Vec<StoredGoal>, json: bool) -> std::io::Result<()> {
    if json {
        return console::json(&goals);
    }
    if goals.is_empty() {
        console::err("No goals in this folder yet.");
        return Ok(());
    }
    let rows = goals.into_iter().map(|StoredGoal { session, state, goal, .. }| {
        let rounds = format!("{}/{}", goal.spend.rounds, goal.limits.rounds);
        [session, local_time(goal.started_at), state, rounds, one_line(&goal.text, TEXT_CHARS)]
    });
    console::table(["SESSION", "STARTED", "STATE", "ROUNDS", "GOAL"], rows)
}

fn show(goal: StoredGoal, json: bool) -> std::io::Result<()> {
    if json { console::json(&goal) } else { console::out(&goal.report_text()) }
}
