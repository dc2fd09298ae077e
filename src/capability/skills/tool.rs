//! The `skill` tool: the model lists, loads and writes skills.

use std::sync::Arc;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::bundle::Bundle;
use super::{Skills, present, select};
use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::{blocking, lock};
use crate::protocol::SandboxMode;
use crate::protocol::text::MASK;
use crate::protocol::text::one_line;

/// Room for the last line of a list.
const FOOTER_BYTES: usize = 80;

pub struct SkillTool(pub Arc<Skills>);

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    List,
    Load,
    Write,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    /// list: words to look for
    query: Option<String>,
    /// load, write
    name: Option<String>,
    /// load: a file that comes with the skill
    file: Option<String>,
    /// load: the byte to go on from
    offset: Option<usize>,
    /// write: what the skill does and when to use it
    description: Option<String>,
    /// write: the steps, in Markdown
    content: Option<String>,
}

#[async_trait]
impl Tool for SkillTool {
    type Args = Args;

    const NAME: &'static str = "skill";
    const DESCRIPTION: &'static str =
        "Skills are instructions for a kind of task. List them, load one, or write a new one.";
    const BRIEF: Option<&'static str> = Some("");

    fn title(&self, args: &Args) -> String {
        let verb = match args.action {
            Action::List => "list",
            Action::Load => "load",
            Action::Write => "write",
        };
        let details = [&args.query, &args.name, &args.file].into_iter().flatten();
        details.fold(verb.into(), |title, detail| title + " " + detail)
    }

    fn effect(&self, args: &Args) -> Effect {
        if args.action == Action::Write { Effect::Remembers } else { Effect::Reads }
    }

    async fn run(&self, mut args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let (skills, budget) = (self.0.clone(), cx.budget);
        for text in [&mut args.description, &mut args.content].into_iter().flatten() {
            cx.secrets().iter().for_each(|key| *text = text.replace(key, MASK));
        }
        let result = blocking(move || match args.action {
            Action::List => Ok(list(&skills, args.query.as_deref().unwrap_or_default(), budget)),
            Action::Load => load(&skills, &args, budget),
            Action::Write => write(&skills, &args).context("The skill is not saved"),
        });
        result.await.map(ToolOutput::text).map_err(|error| ToolError::failed(format!("{error:#}")))
    }
}

fn list(skills: &Skills, query: &str, budget: usize) -> String {
    let catalog = skills.catalog();
    let found = select::search(&catalog, query);
    if found.is_empty() {
        return "No skill matches. List them with no query, or go on without one.".into();
    }
    let mut text = String::new();
    for (shown, skill) in found.iter().enumerate() {
        let line = present::summary(skill) + "\n";
        if text.len() + line.len() + FOOTER_BYTES > budget {
            return text + &format!("[{} more; narrow the list with query]", found.len() - shown);
        }
        text += &line;
    }
    text
}

fn load(skills: &Skills, args: &Args, budget: usize) -> anyhow::Result<String> {
    let name = args.name.as_deref().context("Give the name of the skill to load.")?;
    let catalog = skills.catalog();
    let skill = catalog.find(name).with_context(|| {
        format!("There is no skill `{}`. See them with action \"list\".", one_line(name, 64))
    })?;
    let name = &skill.name;
    ensure!(
        skill.for_model || lock(&skills.state).invoked.contains(name),
        "Only the user can start this one, with /{name}."
    );
    let file = args.file.as_deref().filter(|file| !file.is_empty());
    let text = match file {
        None => present::full_text(skill)?,
        Some(file) => (Bundle::of(skill).context("No files come with this skill.")?.read(file))
            .with_context(|| format!("Cannot read `{}` of {name}", one_line(file, 200)))?,
    };
    let offset = args.offset.unwrap_or(0);
    ensure!(offset <= text.len(), "It has only {} bytes. Give a smaller offset.", text.len());
    Ok(present::page(&text, offset, budget, name, file))
}

fn write(skills: &Skills, args: &Args) -> anyhow::Result<String> {
    ensure!(skills.library.sandbox.mode() != SandboxMode::ReadOnly, "the sandbox is read-only");
    let title = args.name.as_deref().context("give a name, such as release-notes")?;
    let content = args.content.as_deref().unwrap_or_default();
    let name = skills.library.save(title, args.description.as_deref(), content)?;
    Ok(format!("Saved. The user can run it with /{name}."))
}
