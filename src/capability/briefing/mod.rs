//! What the model is told without asking: instruction files, the sandbox's mode and the date.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::agent::{Emitter, Hook, Note};
use crate::platform::dirs::{Dirs, read_text};
use crate::platform::machine::today;
use crate::platform::sandbox::{Access, Sandbox};
use crate::protocol::{Level, ModelInfo, SandboxMode};

/// In each folder, the first of these that has any text counts.
const FILE_NAMES: [&str; 3] = ["AGENTS.md", "agents.md", "CLAUDE.md"];
const OWN_FILE: &str = "your own instructions";
const MAX_FILE_BYTES: usize = 256 << 10;

pub struct Briefing {
    sandbox: Arc<Sandbox>,
    user_folder: PathBuf,
    emitter: Emitter,
}

impl Briefing {
    pub fn new(sandbox: &Arc<Sandbox>, dirs: &Dirs, emitter: &Emitter) -> Self {
        Self {
            sandbox: sandbox.clone(),
            user_folder: dirs.config.clone(),
            emitter: emitter.clone(),
        }
    }

    /// The root of the repository that holds the workspace, or else the workspace.
    fn project_root(&self) -> &Path {
        let workspace = self.sandbox.workspace();
        workspace.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(workspace)
    }

    /// The project's instructions for `inner` and each folder above it, outermost first.
    fn project_notes(&self, inner: &Path, includes: impl Fn(&Path) -> bool) -> Vec<Note> {
        let root = self.project_root();
        let folders: Vec<_> = inner.ancestors().take_while(|folder| includes(folder)).collect();
        let note_in = |folder: &Path| {
            FILE_NAMES.iter().find_map(|name| {
                let file = folder.join(name);
                // A cloned repository must not be able to link a secret into the prompt.
                let real = dunce::canonicalize(&file).ok()?;
                let is_open = self.sandbox.read_access(&real) == Access::Allowed;
                let text =
                    self.read(Some(&real).filter(|real| is_open && real.starts_with(root))?)?;
                let source = file.strip_prefix(root).ok()?.display().to_string();
                Some(Note { text: format!("Instructions from {source}:\n{text}"), source })
            })
        };
        folders.into_iter().rev().filter_map(note_in).collect()
    }

    fn read(&self, file: &Path) -> Option<String> {
        let warn = |error: &std::io::Error| {
            self.emitter.notice(Level::Warning, format!("{} is left out: {error}", file.display()));
        };
        read_text(file, MAX_FILE_BYTES).inspect_err(warn).ok()?.filter(|text| !text.is_empty())
    }
}

impl Hook for Briefing {
    fn notes(&self, _: &ModelInfo) -> Vec<Note> {
        let note = |source: &str, text: String| Note { source: source.into(), text };
        let own = self.read(&self.user_folder.join(FILE_NAMES[0]));
        let own =
            own.map(|text| note(OWN_FILE, format!("The user's standing instructions:\n{text}")));
        let root = self.project_root();
        let project =
            self.project_notes(self.sandbox.workspace(), |folder| folder.starts_with(root));
        let mode = match self.sandbox.mode() {
            SandboxMode::ReadOnly => "Read-only mode: look and plan, but change nothing.",
            _ => "You may change files in the project.",
        };
        let date = format!("Today is {}.", today());
        own.into_iter()
            .chain(project)
            .chain([note("mode", mode.into()), note("date", date)])
            .collect()
    }

    fn is_gone(&self, source: &str) -> bool {
        let is_project_file = FILE_NAMES.iter().any(|name| source.ends_with(name));
        source == OWN_FILE
            || (is_project_file && self.read(&self.project_root().join(source)).is_none())
    }

    fn notes_at(&self, path: &Path) -> Vec<Note> {
        let workspace = self.sandbox.workspace();
        self.project_notes(path, |folder| folder != workspace && folder.starts_with(workspace))
    }
}
