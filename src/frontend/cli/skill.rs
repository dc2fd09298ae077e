//! `troop skill`.

use std::borrow::Cow;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use serde::Serialize;

use crate::capability::skills::{Form, Library, Origin, Skill};
use crate::frontend::console;
use crate::platform::sandbox::Sandbox;
use crate::protocol::text::one_line;
use crate::runtime::Settings;

const DESCRIPTION_CHARS: usize = 72;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// List the skills and command files; broken ones are named on stderr
    List {
        #[arg(long)]
        json: bool,
    },
    /// Print a skill's instructions
    Show {
        name: String,
        #[arg(long)]
        json: bool,
    },
    /// Copy the skills in a folder or a git repository into your own
    Add {
        #[arg(value_name = "FOLDER_OR_GIT_URL")]
        source: String,
        /// Add just this skill; may be repeated
        #[arg(long, value_name = "NAME")]
        only: Vec<String>,
        /// Replace skills of the same name, and keep the earlier versions
        #[arg(long)]
        force: bool,
    },
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    skill: &'a Skill,
    path: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<String>,
}

impl<'a> Shown<'a> {
    fn new(skill: &'a Skill, instructions: Option<String>) -> Self {
        Self { skill, path: skill.path().map(Path::to_string_lossy), instructions }
    }
}

pub async fn run(verb: Verb, settings: &Settings) -> anyhow::Result<ExitCode> {
    let Settings { dirs, config, .. } = settings;
    let sandbox = Arc::new(Sandbox::new(settings.workspace(), dirs, &config.sandbox, Vec::new())?);
    let servers = settings.mcp_entries().0.into_iter().map(|entry| entry.name).collect();
    let library = Library::new(settings.agent_dir(), &sandbox, dirs, servers);
    match verb {
        Verb::List { json } => list(&library, json)?,
        Verb::Show { name, json } => show(&library, &name, json)?,
        Verb::Add { source, only, force } => return add(&library, &source, &only, force),
    }
    Ok(ExitCode::SUCCESS)
}

fn list(library: &Library, json: bool) -> std::io::Result<()> {
    let catalog = library.catalog();
    catalog.broken.iter().for_each(console::err);
    if json {
        return console::json(&catalog.iter().map(|it| Shown::new(it, None)).collect::<Vec<_>>());
    }
    let rows = catalog.iter().map(|skill| {
        let source = match skill.source {
            Origin::Workspace => "workspace",
            Origin::User => "user",
            Origin::Agent => "agent",
            Origin::BuiltIn => "built in",
        };
        let kind = if skill.kind == Form::Command { " command" } else { "" };
        let description = one_line(&skill.description, DESCRIPTION_CHARS);
        [skill.name.clone(), format!("{source}{kind}"), description]
    });
    console::table(["NAME", "SOURCE", "DESCRIPTION"], rows)
}

fn show(library: &Library, name: &str, json: bool) -> anyhow::Result<()> {
    let catalog = library.catalog();
    let skill = catalog.find(name).with_context(|| {
        let is_meant =
            |path: &Path| path.with_extension("").iter().rev().take(2).any(|it| it == name);
        // A broken skill's own name is unknown, and need not be its folder's.
        match (catalog.broken.iter().find(|broken| is_meant(&broken.path)), catalog.broken.first())
        {
            (Some(broken), _) => broken.to_string(),
            (_, Some(broken)) => {
                format!("there is no skill {name}, and {broken}. See `troop skill list`")
            }
            _ => format!("there is no skill {name}. See `troop skill list`"),
        }
    })?;
    let instructions = skill.instructions()?;
    if json {
        return Ok(console::json(&Shown::new(skill, Some(instructions)))?);
    }
    let place = skill.path().map_or("built in".into(), Path::to_string_lossy);
    Ok(console::out(&format!("{} ({place})\n{}\n\n{instructions}", skill.name, skill.description))?)
}

fn add(library: &Library, source: &str, only: &[String], force: bool) -> anyhow::Result<ExitCode> {
    let mut status = ExitCode::SUCCESS;
    for result in library.install(source, only, force).context("nothing was added")? {
        match result {
            Ok(added) => {
                let earlier =
                    added.earlier.map(|at| format!("; the earlier one is {}", at.display()));
                console::out(&format!("Added {}{}", added.name, earlier.unwrap_or_default()))?;
                for file in added.left_out {
                    let file = file.display();
                    console::err(format!("{file} is left out: it is no file of the skill's own"));
                }
            }
            Err(broken) => {
                console::err(broken);
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}
