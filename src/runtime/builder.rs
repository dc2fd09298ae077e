//! An agent of a program's own making.

use std::sync::Arc;

use anyhow::{bail, ensure};

use super::{Session, Settings, host};
use crate::agent::{AnyTool, Hook, Note, Tool};
use crate::protocol::{ModelInfo, USE_TOOL};

/// A group of tools, with whatever it adds to the prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Capability {
    /// `read`, `write`, `edit`, `grep`, `glob`, `apply_patch`, and `@` mentions.
    Files,
    /// `shell`, its background jobs, and running the project's tests.
    Shell,
    Git,
    /// Shedding the context at will, and searching what was shed.
    Molt,
    Memory,
    Skills,
    /// The list of work items, which goals need.
    Plan,
    /// Mail, and waiting for it.
    Mail,
    Workers,
    /// `cron` and `time`.
    Schedule,
    /// `web_read` and `web_search`.
    Web,
    /// `listen`, if it is configured.
    Media,
    /// The configured MCP servers, and those in the options.
    Mcp,
    /// `openclaw`, if it is configured.
    OpenClaw,
}

/// Describes an agent, and then starts it.
///
/// Starting uses the builder up and a [`Session`] cannot change tools, so a prompt that a server
/// has cached stays valid:
///
/// ```compile_fail,E0382
/// # fn change(settings: troop::Settings) {
/// let builder = troop::Builder::new(settings);
/// let session = builder.start();
/// builder.remove_tool("shell");
/// # }
/// ```
#[must_use]
pub struct Builder {
    settings: Settings,
    recipe: Recipe,
}

/// How an agent differs from troop's own. Its workers differ in the same way.
#[derive(Default)]
pub(super) struct Recipe {
    /// `None` for all.
    capabilities: Option<Vec<Capability>>,
    changes: Vec<Change>,
    sections: Vec<Note>,
}

type Maker = Box<dyn Fn() -> Box<dyn AnyTool> + Send + Sync>;

enum Change {
    Add(&'static str, Maker),
    Replace(&'static str, Maker),
    Remove(String),
}

impl Builder {
    /// With every capability, as the workbench's agent has them.
    pub fn new(settings: Settings) -> Self {
        Self { settings, recipe: Recipe::default() }
    }

    /// Keeps only these.
    pub fn capabilities(mut self, chosen: impl IntoIterator<Item = Capability>) -> Self {
        self.recipe.capabilities = Some(chosen.into_iter().collect());
        self
    }

    /// Its name must be new. Each worker gets a clone.
    pub fn add_tool<T: Tool + Clone>(mut self, tool: T) -> Self {
        self.recipe.changes.push(Change::Add(T::NAME, Box::new(move || Box::new(tool.clone()))));
        self
    }

    /// Takes the place of the tool with its name, which must be there.
    pub fn replace_tool<T: Tool + Clone>(mut self, tool: T) -> Self {
        self.recipe
            .changes
            .push(Change::Replace(T::NAME, Box::new(move || Box::new(tool.clone()))));
        self
    }

    /// The tool must be there, so that a slip in its name cannot leave it in.
    pub fn remove_tool(mut self, name: impl Into<String>) -> Self {
        self.recipe.changes.push(Change::Remove(name.into()));
        self
    }

    /// Adds a paragraph to the system prompt, or changes the one with this title.
    pub fn section(mut self, title: &str, text: &str) -> Self {
        let source = format!("section {title}");
        self.recipe.sections.retain(|known| known.source != source);
        self.recipe.sections.push(Note { source, text: format!("{title}:\n{text}") });
        self
    }

    /// As [`start`](super::start), but it never attaches to a session in another process.
    pub fn start(mut self) -> Session {
        self.settings.options.exclusive = true;
        self.settings.recipe = Arc::new(self.recipe);
        host::start(self.settings)
    }
}

impl Recipe {
    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.as_ref().is_none_or(|chosen| chosen.contains(&capability))
    }

    /// Another process could be this agent.
    pub fn is_plain(&self) -> bool {
        self.capabilities.is_none() && self.changes.is_empty() && self.sections.is_empty()
    }

    /// An avatar or a detached session would get back the tools that were taken away.
    pub fn ensure_plain(&self) -> anyhow::Result<()> {
        ensure!(
            self.is_plain(),
            "an agent with its own tools or prompt cannot go on in another process. Use a worker"
        );
        Ok(())
    }

    /// A worker has fewer tools to begin with, so it may lack one that is replaced or removed.
    pub fn tailor(&self, tools: &mut Vec<Box<dyn AnyTool>>, is_worker: bool) -> anyhow::Result<()> {
        for change in &self.changes {
            let name: &str = match change {
                Change::Add(name, _) | Change::Replace(name, _) => name,
                Change::Remove(name) => name,
            };
            match (change, tools.iter().position(|tool| tool.name() == name)) {
                (Change::Add(_, make), None) => {
                    let is_plain =
                        name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
                    ensure!(
                        is_plain && (1..=64).contains(&name.len()) && name != USE_TOOL,
                        "a tool cannot be named `{name}`. Use 1 to 64 letters, digits, _ or -, and not {USE_TOOL}"
                    );
                    tools.push(make());
                }
                (Change::Add(..), Some(_)) => {
                    bail!("there is a tool `{name}` already. Use replace_tool")
                }
                (Change::Replace(_, make), Some(at)) => tools[at] = make(),
                (Change::Remove(_), Some(at)) => drop(tools.remove(at)),
                (_, None) if is_worker => {}
                (_, None) => {
                    let known: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
                    bail!(
                        "there is no tool `{name}` to replace or remove. Tools: {}",
                        known.join(", ")
                    );
                }
            }
        }
        Ok(())
    }
}

impl Hook for Recipe {
    fn notes(&self, _: &ModelInfo) -> Vec<Note> {
        self.sections.clone()
    }
}
