//! `troop mcp add`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use crate::capability::mcp::parse_address;
use crate::frontend::cli::provider::read_key;
use crate::frontend::cli::wrong_usage;
use crate::frontend::console;
use crate::provider::http::parse_header;
use crate::runtime::{Settings, mcp};

#[derive(clap::Args)]
pub struct Args {
    name: String,
    /// The program and its arguments
    #[arg(last = true, conflicts_with = "url")]
    command: Vec<String>,
    /// A variable for the program, stored sealed. With no =VALUE it is read from stdin
    #[arg(short, long, value_name = "NAME=VALUE", conflicts_with = "url")]
    env: Vec<String>,
    /// The folder that the program runs in [default: your home]
    #[arg(long, value_name = "DIR", conflicts_with = "url")]
    cwd: Option<PathBuf>,
    /// The address of a streamable HTTP server
    #[arg(long)]
    url: Option<String>,
    /// A header, stored sealed. With no value it is read from stdin
    #[arg(long, value_name = "NAME: VALUE", requires = "url")]
    header: Vec<String>,
    /// An OAuth client that the service gave you
    #[arg(long, value_name = "ID", requires = "url")]
    client_id: Option<String>,
    /// Read that client's secret from stdin
    #[arg(long, requires = "client_id")]
    client_secret_stdin: bool,
    /// The port of that client's redirect, http://localhost:PORT/callback
    #[arg(long, value_name = "PORT", requires = "url")]
    callback_port: Option<u16>,
    /// Replace a server of this name
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    let name = &args.name;
    let mut server = match (&args.url, args.command.split_first()) {
        (Some(url), _) if url.contains("${") => json!({"url": url}),
        (Some(url), _) => json!({"url": parse_address(url)?.as_str()}),
        (None, Some((command, rest))) => json!({"command": command, "args": rest}),
        (None, None) => preset(name, &args.env)?,
    };
    for given in &args.env {
        let (name, value) = pair(given, '=')?;
        server["env"][name] = value.into();
    }
    for given in &args.header {
        let (name, value) = pair(given, ':')?;
        parse_header(name, &value)?;
        server["headers"][name] = value.trim().into();
    }
    let secret = args.client_secret_stdin.then(|| ask("Client secret")).transpose()?;
    let oauth = [
        ("clientId", json!(args.client_id)),
        ("clientSecret", json!(secret)),
        ("callbackPort", json!(args.callback_port)),
    ];
    for (key, value) in oauth.into_iter().filter(|(_, value)| !value.is_null()) {
        server["oauth"][key] = value;
    }
    let mut place = String::new();
    if let Some(folder) = folder(&args, settings.workspace()) {
        server["cwd"] = folder.to_str().context("the folder's name is not UTF-8")?.into();
        place = format!(", to run in {}", folder.display());
    }
    settings.add_mcp(name, server, args.force)?;
    console::err(format_args!("Added {name}{place}. `troop mcp show {name}` tries it."));
    Ok(())
}

/// A command that names a file here is tied to this folder, so that it means the same everywhere.
fn folder(args: &Args, here: &Path) -> Option<PathBuf> {
    let is_here = |(at, word): (usize, &String)| {
        let may_be_path = !word.is_empty() && (at > 0 || word.contains(std::path::is_separator));
        may_be_path && Path::new(word).is_relative() && here.join(word).exists()
    };
    match &args.cwd {
        Some(folder) if folder.to_string_lossy().starts_with("${") => Some(folder.clone()),
        Some(folder) => Some(here.join(folder)),
        None => args.command.iter().enumerate().any(is_here).then(|| here.into()),
    }
}

/// On a terminal, asks for each variable that the preset needs and that is not set.
fn preset(name: &str, given: &[String]) -> anyhow::Result<Value> {
    let mut presets = mcp::presets();
    let Some(mut server) = presets.remove(name) else {
        let known = presets.keys().cloned().collect::<Vec<_>>().join(", ");
        wrong_usage(&format!("give a command after --, or --url, or name a preset ({known})"));
    };
    for (name, value) in server["env"].as_object_mut().into_iter().flatten() {
        let is_given = given.iter().any(|it| it.split('=').next() == Some(name));
        let is_variable = *value == format!("${{{name}}}");
        let is_missing = is_variable && std::env::var_os(name).is_none();
        if is_missing && !is_given && io::stdin().is_terminal() {
            *value = ask(name)?.into();
        } else if is_variable && !is_given {
            console::err(format_args!(
                "{name} is not stored, so it must be set whenever troop runs. `--env {name}` stores it."
            ));
        }
    }
    Ok(server)
}

fn pair(given: &str, between: char) -> anyhow::Result<(&str, String)> {
    let (name, value) = given.split_once(between).map_or((given, None), |it| (it.0, Some(it.1)));
    let name = name.trim();
    ensure!(
        !name.is_empty() && !name.contains(char::is_whitespace),
        "expected NAME{between}VALUE, where the name is one word"
    );
    Ok((name, value.map_or_else(|| ask(name), |value| Ok(value.into()))?))
}

fn ask(what: &str) -> anyhow::Result<String> {
    let value = read_key(&format!("{what}: "))?.0.trim_start_matches('\u{feff}').trim().to_owned();
    ensure!(!value.is_empty(), "no value came for {what}. Type it, or pipe one value in");
    Ok(value)
}
