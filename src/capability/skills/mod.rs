//! Agent Skills folders and command files.
//!
//! Nothing is read before the first prompt, nothing is run by being loaded, and a skill reaches
//! the model only as an appended note or a tool's result.

mod built_in;
mod bundle;
mod document;
mod install;
mod invocation;
mod library;
mod present;
mod save;
mod select;
mod shelf;
mod skill;
mod tool;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, Weak};

use async_trait::async_trait;

pub use self::invocation::Invocation;
use self::library::Catalog;
pub use self::library::Library;
use self::shelf::Broken;
pub use self::shelf::{Form, Origin};
pub use self::skill::Skill;
use crate::agent::{AnyTool, Emitter, Hook, Note, TurnInfo, output_budget};
use crate::platform::{blocking, lock};
use crate::protocol::order::Order;
use crate::protocol::text::{counted, one_line};
use crate::protocol::{EventKind, Level, ModelInfo, SkillCommand, SkillEvent, SkillSummary};

const MOST_WARNINGS: usize = 3;

pub struct Skills {
    library: Library,
    emitter: Emitter,
    state: Mutex<State>,
    /// Lets a hook's `&self` move to another thread.
    this: Weak<Self>,
}

#[derive(Default)]
struct State {
    /// What the user was told already.
    reported: HashSet<Broken>,
    /// The names that the user has run, which the model may therefore load again.
    invoked: HashSet<String>,
    /// The one that this turn carries out.
    running: Option<String>,
}

pub fn tools(skills: &Arc<Skills>) -> Vec<Box<dyn AnyTool>> {
    vec![Box::new(tool::SkillTool(skills.clone()))]
}

impl Skills {
    pub fn new(library: Library, emitter: &Emitter) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            library,
            emitter: emitter.clone(),
            state: Mutex::default(),
            this: this.clone(),
        })
    }

    /// `others` are the commands that are no skills: the prompts of MCP servers.
    pub async fn serve(self: &Arc<Self>, command: SkillCommand, others: Vec<SkillSummary>) {
        let SkillCommand::ListSkills = command;
        let this = self.clone();
        let catalog = blocking(move || this.catalog()).await;
        let skills = catalog.iter().filter(|skill| skill.for_user).map(|skill| SkillSummary {
            name: skill.name.clone(),
            description: skill.description.clone(),
        });
        let mut skills: Vec<_> = skills.chain(others).collect();
        skills.order_by(|a, b| a.name.cmp(&b.name));
        self.emitter.emit(EventKind::Skill(SkillEvent::Skills { skills }));
    }

    /// Waits on the disk. Names each broken skill once a session.
    fn catalog(&self) -> Catalog {
        let catalog = self.library.catalog();
        let reported = &mut lock(&self.state).reported;
        let mut news = catalog.broken.iter().filter(|broken| reported.insert((*broken).clone()));
        news.by_ref().take(MOST_WARNINGS).for_each(|broken| self.warn(&broken.to_string()));
        if let more @ 1.. = news.count() {
            self.warn(&format!("{} left out. See `troop skill list`", counted(more, "more skill")));
        }
        catalog
    }

    fn warn(&self, text: &str) {
        self.emitter.notice(Level::Warning, one_line(text, 500));
    }

    fn notes_from(&self, catalog: &Catalog, prompt: &str, budget: usize) -> Vec<Note> {
        let is_servers =
            |name: &str| name.split_once(':').is_some_and(|it| self.library.has_server(it.0));
        let notes = match Invocation::parse(prompt) {
            Some(invocation) if is_servers(invocation.name) => Ok(Vec::new()),
            // The user asked for this one, so it gets more room than a guess does.
            Some(invocation) => self.run(catalog, &invocation, 2 * budget),
            None => suggest(catalog, prompt, budget),
        };
        notes.inspect_err(|error| self.warn(&format!("{error:#}"))).unwrap_or_default()
    }

    fn run(
        &self,
        catalog: &Catalog,
        call: &Invocation,
        budget: usize,
    ) -> anyhow::Result<Vec<Note>> {
        let Some(skill) = catalog.find(call.name) else {
            let name = one_line(call.name, 64);
            anyhow::bail!(
                "/{name} is no skill or command, and is sent as text. See `troop skill list`; commands such as /init work only in the workbench"
            );
        };
        let name = &skill.name;
        let text = present::full_text(skill)?;
        // The cut comes first, so that its offset holds for the text that `load` gives.
        let text =
            call.fill(&present::page(&text, 0, budget, name, None), skill.first_number, budget / 4);
        let mut state = lock(&self.state);
        state.invoked.insert(name.clone());
        state.running = Some(name.clone());
        Ok(vec![note(skill, format!("The user's /{name} means: do the following now.\n{text}"))])
    }
}

#[async_trait]
impl Hook for Skills {
    /// Only a molt finds a skill running, and it keeps `/NAME` but sheds what that stood for.
    fn notes(&self, _: &ModelInfo) -> Vec<Note> {
        let reminder = |name: &String| Note {
            source: "skills".into(),
            text: format!("To read what /{name} asks: use_tool skill {}", present::load_call(name)),
        };
        lock(&self.state).running.iter().map(reminder).collect()
    }

    async fn notes_for(&self, prompt: &str, model: &ModelInfo) -> Vec<Note> {
        let budget = output_budget(model.window);
        let Some(this) = self.this.upgrade().filter(|_| !self.library.is_bare()) else {
            return self.notes_from(
                &self.library.with_built_ins(Catalog::default()),
                prompt,
                budget,
            );
        };
        let prompt = prompt.to_owned();
        blocking(move || this.notes_from(&this.catalog(), &prompt, budget)).await
    }

    async fn after_turn(&self, _turn: &TurnInfo) {
        lock(&self.state).running = None;
    }
}

/// The matching skills: whole while they fit `budget`, and otherwise by name.
fn suggest(catalog: &Catalog, prompt: &str, mut budget: usize) -> anyhow::Result<Vec<Note>> {
    let mut notes = Vec::new();
    for skill in select::for_prompt(catalog, prompt) {
        let whole = present::full_text(skill)?;
        let text = if whole.len() <= budget {
            budget -= whole.len();
            format!("Follow this skill where it fits the next request.\n{whole}")
        } else {
            let (summary, call) = (present::summary(skill), present::load_call(&skill.name));
            format!("A skill that may help. {summary}\nTo read it: use_tool skill {call}")
        };
        notes.push(note(skill, text));
    }
    Ok(notes)
}

fn note(skill: &Skill, text: String) -> Note {
    Note { source: format!("skill {}", skill.name), text }
}
