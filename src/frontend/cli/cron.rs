//! `troop cron`.

use std::process::ExitCode;

use clap::ArgGroup;

use crate::capability::network::HUMAN;
use crate::frontend::console;
use crate::protocol::text::one_line;
use crate::protocol::{Job, JobRequest};
use crate::runtime::Settings;
use crate::runtime::schedule::{Added, Book, Origin};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Have the agent act on a text later, and print the job's id
    Add(Add),
    /// List this workspace's jobs, soonest first
    List {
        #[arg(long)]
        json: bool,
    },
    /// Remove a job
    Remove {
        /// The id, or the start of it
        id: String,
    },
}

#[derive(clap::Args)]
#[command(group(ArgGroup::new("when").required(true).multiple(true)))]
pub struct Add {
    /// Once, after this long, such as 5m or 2d
    #[arg(long = "in", value_name = "DURATION", group = "when")]
    #[arg(conflicts_with_all = ["at", "every", "cron"])]
    delay: Option<String>,
    /// Once, at this time, such as 17:00, "tomorrow 9am" or "2031-03-01 09:00"
    #[arg(long, value_name = "TIME", group = "when")]
    at: Option<String>,
    /// Again and again, from now or from --at
    #[arg(long, value_name = "DURATION", group = "when")]
    every: Option<String>,
    /// By minute, hour, day, month and weekday, such as "0 9 * * 1-5"
    #[arg(long, value_name = "EXPR", group = "when", conflicts_with_all = ["at", "every"])]
    cron: Option<String>,
    /// Such as Europe/Berlin [default: yours]
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    /// What the agent is to do
    #[arg(required = true)]
    text: Vec<String>,
}

pub async fn run(verb: Verb, settings: &Settings) -> anyhow::Result<ExitCode> {
    let book = Book::from(settings);
    match verb {
        Verb::Add(Add { delay, at, every, cron, time_zone, text }) => {
            let [delay, every] = [delay, every].map(|given| given.map(in_seconds_if_bare));
            let request = JobRequest { text: text.join(" "), delay, at, every, cron, time_zone };
            let origin = Origin { author: HUMAN.into(), ..Origin::default() };
            let Added { job, warning } = book.add(request, origin).await?;
            console::err(format_args!("Added job {job}"));
            warning.iter().for_each(|text| console::err(format_args!("troop: {text}")));
            console::out(&job.id)?;
        }
        Verb::List { json } => match book.list(None).await? {
            jobs if json => console::json(&jobs)?,
            jobs if jobs.is_empty() => {
                console::err("No jobs in this folder. `troop cron add` makes one.")
            }
            jobs => console::table(["ID", "NEXT", "SCHEDULE", "TEXT"], jobs.into_iter().map(row))?,
        },
        Verb::Remove { id } => {
            console::err(format_args!("Removed job {}", book.remove(&id, None).await?));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// As for every other duration on the command line.
fn in_seconds_if_bare(text: String) -> String {
    if text.parse::<u64>().is_ok() { text + "s" } else { text }
}

fn row(Job { id, next_local, schedule, text, chat, .. }: Job) -> [String; 4] {
    let place = chat.map(|chat| format!(", to {chat}")).unwrap_or_default();
    [id, next_local, schedule + &place, one_line(&text, 80)]
}
