//! Plain files that outlast a molt and a session, and that a person can read and edit.
//!
//! Memory reaches the prompt as notes, so it costs nothing while it is empty and a change during
//! a session is appended.

mod knowledge;
mod knowledge_tool;
mod memory_tool;
mod recall;
mod serve;
mod shelf;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use tokio::time::Instant;

use crate::agent::{AnyTool, Emitter, Hook, Note, ToolContext, ToolError, TurnInfo};
use crate::platform::dirs::Dirs;
use crate::platform::sandbox::Sandbox;
use crate::platform::{blocking, lock};
use crate::protocol::{Command, Level, ModelInfo, Molt, Question, SandboxMode};
pub use knowledge::{Entry, tags_of};
pub use shelf::{Page, Shelf};

const REFLECT: &str = include_str!("../../../assets/prompts/reflect.md");

/// The `[memory]` table of `config.toml`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MemoryConfig {
    /// Seconds of idleness after which the agent reflects, once. With none, it never does.
    pub reflect_after: Option<NonZeroU32>,
}

pub struct Memory {
    shelf: Arc<Shelf>,
    sandbox: Arc<Sandbox>,
    emitter: Emitter,
    reflect_after: Option<Duration>,
    reflection: Mutex<Reflection>,
    /// There is knowledge that the system prompt does not hold.
    has_more: AtomicBool,
    /// The text of each page as the model last saw it whole.
    seen: Mutex<HashMap<Page, String>>,
}

#[derive(Clone, Copy)]
enum Reflection {
    NothingNew,
    DueAt(Instant),
    Running,
}

pub fn tools(memory: &Arc<Memory>) -> Vec<Box<dyn AnyTool>> {
    let knowledge = knowledge_tool::KnowledgeTool(memory.clone());
    vec![Box::new(knowledge), Box::new(memory_tool::MemoryTool(memory.clone()))]
}

impl Memory {
    pub fn new(
        agent: PathBuf,
        sandbox: &Arc<Sandbox>,
        dirs: &Dirs,
        config: &MemoryConfig,
        emitter: &Emitter,
    ) -> Arc<Self> {
        let (user, is_tenants) = (dirs.config.clone(), dirs.tenant.is_some());
        Arc::new(Self {
            shelf: Arc::new(Shelf { agent, user, is_tenants, session: OnceLock::new() }),
            sandbox: sandbox.clone(),
            emitter: emitter.clone(),
            reflect_after: config
                .reflect_after
                .map(|seconds| Duration::from_secs(seconds.get().into())),
            reflection: Mutex::new(Reflection::NothingNew),
            has_more: AtomicBool::default(),
            seen: Mutex::default(),
        })
    }

    /// Says which session's pad and handover these are.
    pub fn join(&self, session: &str) {
        self.shelf.session.get_or_init(|| session.into());
    }

    /// Copies the identity, the pad and the knowledge to a new agent's folder and first session.
    pub fn bequeath(&self, agent: PathBuf, session: &str) -> anyhow::Result<()> {
        let (user, is_tenants) = (self.shelf.user.clone(), self.shelf.is_tenants);
        let heir = Shelf { agent, user, is_tenants, session: String::from(session).into() };
        let mut pages =
            [Page::Identity, Page::Pad].into_iter().chain(self.shelf.knowledge().into_iter().rev());
        pages.try_for_each(|page| heir.change(&page, |_| self.shelf.read(&page)))
    }

    /// Removes the pad and the handover of the session that was joined, with their versions.
    pub fn forget_session(&self) -> anyhow::Result<()> {
        [Page::Pad, Page::Handover].iter().try_for_each(|page| self.shelf.erase(page))
    }

    /// What the agent writes here reaches later sessions, so in read-only mode it has to ask.
    async fn permit_change(&self, action: String, cx: &ToolContext) -> Result<(), ToolError> {
        if self.sandbox.mode() != SandboxMode::ReadOnly {
            return Ok(());
        }
        let reason = "the sandbox is read-only, and this outlasts the session".into();
        cx.ask(Question { action, reason, ..Question::default() }).await
    }

    /// Gives the prompt for a reflection when one is due. Safe to cancel.
    pub async fn reflection(&self) -> Command {
        let Reflection::DueAt(time) = *lock(&self.reflection) else {
            return std::future::pending().await;
        };
        tokio::time::sleep_until(time).await;
        *lock(&self.reflection) = Reflection::Running;
        Command::prompt(REFLECT.trim_end())
    }
}

fn note((page, text): (Page, String)) -> Note {
    Note { source: page.to_string(), text }
}

#[async_trait]
impl Hook for Memory {
    fn notes(&self, model: &ModelInfo) -> Vec<Note> {
        let recalled = recall::standing(&self.shelf, recall::budget(model));
        for problem in recalled.problems {
            self.emitter.notice(Level::Warning, problem);
        }
        lock(&self.seen).extend(recalled.whole);
        let mut notes = recalled.notes;
        // A small model overlooks a fact in its system prompt, so it gets those with the message.
        let held_back =
            notes.extract_if(.., |(page, _)| model.small && page.is_knowledge()).count();
        self.has_more.store(held_back > 0 || recalled.footnote.is_some(), Relaxed);
        let footnote = recalled.footnote.map(|text| Note { source: "knowledge".into(), text });
        notes.into_iter().map(note).chain(footnote).collect()
    }

    fn is_gone(&self, source: &str) -> bool {
        source.parse().is_ok_and(|page| self.shelf.read(&page).is_ok_and(|text| text.is_empty()))
    }

    async fn notes_for(&self, prompt: &str, model: &ModelInfo) -> Vec<Note> {
        if !self.has_more.load(Relaxed) {
            return Vec::new();
        }
        let (shelf, prompt, budget) =
            (self.shelf.clone(), prompt.to_owned(), recall::budget(model));
        blocking(move || recall::facts(&shelf, &prompt, budget))
            .await
            .into_iter()
            .map(note)
            .collect()
    }

    async fn after_molt(&self, molt: &Molt) {
        let (shelf, handover) = (self.shelf.clone(), molt.handover.clone());
        if let Err(error) = blocking(move || shelf.change(&Page::Handover, |_| Ok(handover))).await
        {
            self.emitter.notice(Level::Warning, format!("{error:#}"));
        }
    }

    async fn after_turn(&self, _: &TurnInfo) {
        let mut reflection = lock(&self.reflection);
        *reflection = match (*reflection, self.reflect_after) {
            (Reflection::Running, _) | (_, None) => Reflection::NothingNew,
            (_, Some(idle)) => Reflection::DueAt(Instant::now() + idle),
        };
    }
}

/// All that a worker has of its parent's memory.
pub struct Covenant(pub Arc<Memory>);

impl Hook for Covenant {
    fn notes(&self, _: &ModelInfo) -> Vec<Note> {
        recall::covenant(&self.0.shelf).notes.into_iter().map(note).collect()
    }
}
