//! `troop mcp`.

mod add;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};

use crate::capability::mcp::file::{self, plain_name};
use crate::capability::mcp::{Mcp, oauth};
use crate::frontend::console;
use crate::platform::blocking;
use crate::platform::dirs::read_optional;
use crate::protocol::{McpState, McpStatus};
use crate::runtime::Settings;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Add a program (after --), a remote server (--url) or a preset (minimax)
    Add(Box<add::Args>),
    /// Add the servers of an mcpServers file, such as Claude's or Cursor's
    Import {
        file: PathBuf,
        /// Replace servers of the same name
        #[arg(long)]
        force: bool,
    },
    /// List the servers, without starting them
    List {
        #[arg(long)]
        json: bool,
    },
    /// Start a server, and print its state, tools, prompts, resources and log
    Show {
        name: String,
        #[arg(long)]
        json: bool,
    },
    /// Remove a server, with its secrets and its sign-in
    Remove { name: String },
    /// Keep a server in the list, but do not start it
    Disable { name: String },
    /// Take back `disable`
    Enable { name: String },
    /// Let a server run the workspace's code as it is now
    Approve { name: String },
    /// Sign in to a remote server in your browser
    Login { name: String },
    /// Forget a server's sign-in
    Logout { name: String },
}

pub async fn run(verb: Verb, settings: &Settings) -> anyhow::Result<ExitCode> {
    match verb {
        Verb::Add(args) => add::run(*args, settings)?,
        Verb::Import { file, force } => return import(&file, force, settings),
        Verb::List { json: true } => console::json(&settings.mcp_alone()?.statuses())?,
        Verb::List { .. } => {
            let rows = settings.mcp_alone()?.statuses().into_iter().map(|it| {
                let note =
                    if it.state == McpState::Disabled { "disabled".into() } else { it.reason };
                [it.name, it.source.to_string(), it.target, note]
            });
            console::table(["NAME", "SOURCE", "RUNS", "NOTE"], rows)?;
        }
        Verb::Show { name, json } => return show(&*settings.mcp_alone()?, &name, json).await,
        Verb::Remove { name } => {
            let server = settings.mcp_alone().and_then(|mcp| mcp.server(&name));
            settings.remove_mcp(&name)?;
            if let Ok(server) = server {
                // Most servers have no sign-in.
                let _ = oauth::sign_out(&server).await;
            }
            console::err(format_args!("Removed {name}"));
        }
        Verb::Disable { name } => settings.disable_mcp(&name, true)?,
        Verb::Enable { name } => settings.disable_mcp(&name, false)?,
        Verb::Approve { name } => match &*settings.mcp_alone()?.server(&name)?.approve()? {
            "" => console::err(format_args!("{name} has nothing new to approve")),
            files => console::err(format_args!("Approved {files}")),
        },
        Verb::Login { name } => login(&name, settings).await?,
        Verb::Logout { name } => {
            let server = settings.mcp_alone()?.server(&name)?;
            oauth::sign_out(&server).await.with_context(|| format!("cannot sign out of {name}"))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn import(file: &Path, force: bool, settings: &Settings) -> anyhow::Result<ExitCode> {
    let text = read_optional(file)?;
    let text = text.with_context(|| format!("there is no file {}", file.display()))?;
    let servers = file::servers(file, &text)?;
    ensure!(!servers.is_empty(), "{} lists no server", file.display());
    let mut status = ExitCode::SUCCESS;
    for (name, json) in servers {
        let name = plain_name(&name);
        match settings.add_mcp(&name, json, force) {
            Ok(()) => console::err(format_args!("Added {name}")),
            Err(error) => {
                console::err(format_args!("troop: {error:#}"));
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}

async fn show(mcp: &Mcp, name: &str, json: bool) -> anyhow::Result<ExitCode> {
    let status = mcp.server(name)?.inspect().await;
    mcp.close().await;
    let McpStatus { name, source, target, state, reason, .. } = &status;
    if json {
        console::json(&status)?;
    } else {
        let mut text = format!("{name} ({source}): {state}\n{target}\n{reason}").trim().to_owned();
        for (heading, lines) in status.sections() {
            text += &format!("\n\n{heading}\n  {}", lines.join("\n  "));
        }
        console::out(&text)?;
    }
    let is_broken = !matches!(state, McpState::Ready | McpState::Disabled);
    Ok(if is_broken { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

async fn login(name: &str, settings: &Settings) -> anyhow::Result<()> {
    let mcp = settings.mcp_alone()?;
    let show = |page: &str| {
        console::err(format_args!("Sign in at this address:\n{page}"));
        if io::stdin().is_terminal() {
            console::err(
                "If the browser is on another machine, paste the address that it ends on.",
            );
        }
    };
    let pasted = blocking(|| io::stdin().lines().map_while(Result::ok).find(|it| it.contains('?')));
    let done = settings.sign_in_mcp(&mcp.server(name)?, show, pasted).await;
    mcp.close().await;
    done.inspect(|()| console::err(format_args!("Signed in to {name}")))
}
