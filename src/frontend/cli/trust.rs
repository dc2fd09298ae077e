//! `troop trust`, and the question that the workbench asks before it opens.

use std::io::{self, Write};
use std::process::ExitCode;

use crate::frontend::console;
use crate::runtime::Settings;
use crate::runtime::trust::{CONFIG_FILE, Trust};

#[derive(clap::Args)]
pub struct Args {
    /// Stop trusting them
    #[arg(long)]
    revoke: bool,
}

pub fn run(args: &Args, settings: &Settings) -> anyhow::Result<ExitCode> {
    tell(&settings.offer.problems);
    tell(&settings.offer.key_problems);
    if settings.trust == Trust::NotNeeded {
        console::err(format_args!(
            "Nothing to trust: there is no {CONFIG_FILE}, no .mcp.json, and no provider key in .env."
        ));
        return Ok(ExitCode::SUCCESS);
    }
    if args.revoke {
        settings.decide_trust(false)?;
        console::err("This workspace's settings are no longer trusted.");
    } else {
        show(settings);
        let (_, problems) = settings.decide_trust(true)?.mcp_entries();
        console::err("Trusted, until they change. `troop trust --revoke` takes that back.");
        tell(&problems);
    }
    Ok(ExitCode::SUCCESS)
}

/// `--yes` never answers this.
pub fn ask(settings: Settings) -> anyhow::Result<Settings> {
    if !settings.wants_trust() {
        return Ok(settings);
    }
    let changed = settings.trust == Trust::Undecided { changed: true };
    let news = if changed { "has changed its settings" } else { "has settings of its own" };
    console::err(format_args!("{} {news}.\n", settings.workspace().display()));
    show(&settings);
    let risk = if settings.offer.config.is_some() {
        "They can loosen the sandbox and send your code to a server. "
    } else if !settings.offer.mcp.is_empty() {
        "They run programs outside the sandbox. "
    } else {
        ""
    };
    write!(io::stderr(), "{risk}Trust them? `troop trust` can change the answer. [y/N] ")?;
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    settings.decide_trust(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// With nobody to ask, the run goes on without the workspace's settings.
pub fn warn(settings: Settings) -> Settings {
    tell(&settings.offer.problems);
    for (file, _) in settings.offer.files().filter(|_| settings.wants_trust()) {
        let news = if settings.trust == (Trust::Undecided { changed: true }) {
            "has changed, and "
        } else {
            ""
        };
        console::err(format_args!(
            "troop: {file} {news}is ignored until you run `troop trust` here"
        ));
    }
    settings
}

fn tell(problems: &[impl std::fmt::Display]) {
    problems.iter().for_each(|problem| console::err(format_args!("troop: {problem}")));
}

fn show(settings: &Settings) {
    for (file, text) in settings.offer.files() {
        let lines: String = text.lines().map(|line| format!("    {line}\n")).collect();
        console::err(format_args!("{file}:\n{lines}"));
    }
    if !settings.offer.keys.is_empty() {
        let names: Vec<_> = settings.offer.keys.keys().map(String::as_str).collect();
        console::err(format_args!(".env has keys for providers: {}\n", names.join(", ")));
    }
}
