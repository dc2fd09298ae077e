//! `troop session`.

use std::process::ExitCode;

use crate::frontend::console;
use crate::runtime::{Settings, sessions};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// List this workspace's sessions, newest first
    List {
        /// Those of every workspace
        #[arg(long)]
        all: bool,
        #[arg(long)]
        json: bool,
    },
    /// Print a conversation
    Show {
        /// The id, or the start of it
        id: String,
        #[arg(long)]
        json: bool,
    },
    /// Find the sessions, in any workspace, with a message that has all these words
    Search {
        #[arg(required = true)]
        text: Vec<String>,
        /// The most sessions to show
        #[arg(long, default_value_t = 50)]
        limit: u32,
        #[arg(long)]
        json: bool,
    },
    /// Print a session as Markdown, with tool output and diffs
    Export {
        id: String,
        /// Print every stored event instead
        #[arg(long)]
        json: bool,
    },
    /// Give a session another title
    Rename {
        id: String,
        #[arg(required = true)]
        title: Vec<String>,
    },
    /// Copy a session's conversation into a new one, and print its id
    Fork { id: String },
    /// Delete a session for good
    Delete { id: String },
}

pub async fn run(verb: Verb, settings: &Settings) -> anyhow::Result<ExitCode> {
    let store = &settings.store;
    match verb {
        Verb::List { all, json } => {
            let found = store.sessions((!all).then_some(settings.workspace()), u32::MAX).await?;
            if json {
                console::json(&found)?;
            } else if found.is_empty() {
                console::err(if all {
                    "No sessions yet."
                } else {
                    "No sessions in this folder. --all lists every folder's."
                });
            } else {
                let rows = found.into_iter().map(|it| {
                    [
                        it.id,
                        local_time(it.updated_at),
                        if all { it.workspace } else { it.model },
                        it.title,
                    ]
                });
                console::table(
                    ["ID", "UPDATED", if all { "WORKSPACE" } else { "MODEL" }, "TITLE"],
                    rows,
                )?;
            }
        }
        Verb::Show { id, json: true } | Verb::Export { id, json: true } => {
            console::json(&sessions::transcript(settings, &id).await?)?;
        }
        Verb::Show { id, .. } => {
            console::out(&sessions::transcript(settings, &id).await?.to_markdown(false))?
        }
        Verb::Export { id, .. } => {
            console::out(&sessions::transcript(settings, &id).await?.to_markdown(true))?
        }
        Verb::Search { text, limit, json } => {
            let hits = store.search(None, &text.join(" "), limit).await?;
            if json {
                console::json(&hits)?;
            } else if hits.is_empty() {
                console::err("No session has a message with all of those words.");
            } else {
                let rows = hits
                    .into_iter()
                    .map(|hit| [hit.session.id, local_time(hit.session.updated_at), hit.excerpt]);
                console::table(["ID", "UPDATED", "MATCH"], rows)?;
            }
        }
        Verb::Rename { id, title } => {
            let title = sessions::rename(settings, &id, &title.join(" ")).await?;
            console::err(format_args!("Renamed to: {title}"));
        }
        Verb::Fork { id } => console::out(&sessions::fork(settings, &id, None).await?)?,
        Verb::Delete { id } => {
            let session = sessions::delete(settings, &id).await?;
            console::err(format_args!("Deleted {}: {}", session.id, session.title));
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) fn local_time(unix_ms: i64) -> String {
    let time = jiff::Timestamp::from_millisecond(unix_ms).unwrap_or_default();
    jiff::tz::TimeZone::system().to_datetime(time).strftime("%Y-%m-%d %H:%M").to_string()
}
