//! Walking a tree in parallel under the ignore files and the policy, with results in path order.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use ignore::{DirEntry, WalkBuilder, WalkState};
use tokio_util::sync::CancellationToken;

use super::gate::name_in;
use super::{Files, NOTE_BYTES};
use crate::agent::{ToolContext, ToolError};
use crate::platform::fs::Kind;
use crate::platform::lock;
use crate::platform::sandbox::{Access, Sandbox};
use crate::protocol::Grant;

const MAX_RULES_BYTES: u64 = 4 << 20;

pub struct Walk {
    pub root: PathBuf,
    sandbox: Arc<Sandbox>,
    grants: Vec<Grant>,
    pub cancel: CancellationToken,
    skipped: Arc<Skipped>,
}

#[derive(Default)]
struct Skipped {
    /// Files and folders that were left out by the policy or could not be read.
    count: AtomicUsize,
    /// The first of those that are unreadable or past a limit.
    failed: Mutex<Option<PathBuf>>,
}

impl Skipped {
    fn add(&self) {
        self.count.fetch_add(1, Relaxed);
    }

    fn fail(&self, path: &Path) {
        self.add();
        let mut first = lock(&self.failed);
        if first.as_deref().is_none_or(|first| path < first) {
            *first = Some(path.into());
        }
    }
}

type Visitor<'a> = Box<dyn FnMut(&DirEntry) + Send + 'a>;

impl Files {
    pub(super) async fn walk(&self, path: &str, cx: &ToolContext) -> Result<Walk, ToolError> {
        let root = self.readable(path, cx).await?;
        if root.kind == Some(Kind::Special) {
            return Err(root.not_a_file());
        }
        if root.name.split('/').any(|part| part == ".git") {
            return Err(ToolError::failed(".git is never searched. Use read, or git in shell."));
        }
        let mut grants = cx.grants().await;
        grants.extend(root.needed_approval.then(|| Grant::Read(root.real.clone())));
        Ok(Walk { grants, ..Walk::new(root.real, self.sandbox.clone(), cx.cancel.clone()) })
    }
}

impl Walk {
    pub fn new(root: PathBuf, sandbox: Arc<Sandbox>, cancel: CancellationToken) -> Self {
        Self { root, sandbox, grants: Vec::new(), cancel, skipped: Arc::default() }
    }

    pub fn workspace(&self) -> &Path {
        self.sandbox.workspace()
    }

    pub fn name(&self, path: &Path) -> String {
        name_in(self.workspace(), path).replace('\n', "\\n")
    }

    pub fn may_read(&self, path: &Path) -> bool {
        let allowed = match self.sandbox.read_access(path) {
            Access::Allowed => true,
            Access::Ask(_) => self.grants.iter().any(|held| held.covers(&Grant::Read(path.into()))),
            Access::Denied(_) => false,
        };
        if !allowed {
            self.skipped.add();
        }
        allowed
    }

    pub fn give_up(&self, path: &Path) {
        self.skipped.fail(path);
    }

    /// Ends a result with a line about what could not be searched, if anything.
    pub fn with_gaps(&self, text: String) -> String {
        let Some(first) = lock(&self.skipped.failed).take() else { return text };
        let (text, name) = (text.trim_end_matches('\n'), self.name(&first));
        format!("{text}\n[Not searched in full, as it is unreadable or past a limit: {name}]")
    }

    /// The answer when nothing was found, with the reasons why something may be there anyway.
    pub fn nothing(&self, what: &str) -> String {
        let has_rules = self.root.is_dir() && self.workspace().join(".gitignore").exists();
        let ignoring = if has_rules { " outside ignored files" } else { "" };
        match self.skipped.count.load(Relaxed) {
            0 => format!("{what}{ignoring}."),
            count => format!("{what}{ignoring} (not searched: {count} protected or unreadable)."),
        }
    }

    /// Gives each thread a visitor, which is shown all but folders. Links are not followed.
    pub fn run<V: FnMut(&DirEntry) + Send>(
        &self,
        visitor: impl Fn() -> V,
    ) -> Result<(), ToolError> {
        self.run_boxed(&|| Box::new(visitor()))
    }

    fn run_boxed<'a>(&self, visitor: &dyn Fn() -> Visitor<'a>) -> Result<(), ToolError> {
        // Rules that hide every file, such as those of a build folder or of a home folder kept in
        // git, cannot be meant for somebody who searches there.
        if !self.root.ancestors().all(has_harmless_rules) || !self.pass(true, visitor) {
            self.skipped.count.store(0, Relaxed);
            lock(&self.skipped.failed).take();
            self.pass(false, visitor);
        }
        if self.cancel.is_cancelled() {
            Err(ToolError::interrupted("Interrupted."))
        } else {
            Ok(())
        }
    }

    /// Whether it came upon any file.
    fn pass<'a>(&self, with_rules: bool, visitor: &dyn Fn() -> Visitor<'a>) -> bool {
        // Inside a repository, this keeps out the rules of the folders above it.
        let in_repository = self.root.ancestors().any(|folder| folder.join(".git").exists());
        let mut builder = WalkBuilder::new(&self.root);
        builder.standard_filters(with_rules).hidden(false).require_git(in_repository);
        let skipped = self.skipped.clone();
        builder.current_dir(self.workspace()).filter_entry(move |entry| {
            let is_harmful = with_rules && is_folder(entry) && !has_harmless_rules(entry.path());
            if is_harmful {
                skipped.fail(entry.path());
            }
            !is_harmful && entry.file_name() != ".git"
        });
        let any = &OnceLock::new();
        builder.build_parallel().run(|| {
            let mut visit = visitor();
            Box::new(move |entry| {
                match entry {
                    _ if self.cancel.is_cancelled() => return WalkState::Quit,
                    Ok(entry) if !is_folder(&entry) => {
                        any.get_or_init(|| ());
                        visit(&entry);
                    }
                    Ok(folder) if !self.may_read(folder.path()) => return WalkState::Skip,
                    Err(error) if error.is_io() => self.skipped.add(),
                    _ => {}
                }
                WalkState::Continue
            })
        });
        any.get().is_some()
    }
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|it| it.is_dir())
}

/// The walker reads ignore files to their end, which a pipe or a link to a device never reaches.
fn has_harmless_rules(folder: &Path) -> bool {
    [".gitignore", ".ignore", ".git/info/exclude"].iter().all(|name| {
        let found = folder.join(name).metadata();
        found.ok().is_none_or(|it| it.is_dir() || it.is_file() && it.len() <= MAX_RULES_BYTES)
    })
}

/// The result lines of the first paths in order, as many as fit a budget, and a count of them all.
pub struct Findings {
    room: usize,
    state: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    kept: BTreeMap<PathBuf, String>,
    bytes: usize,
    lines: usize,
    files: usize,
}

pub struct Summary {
    pub text: String,
    pub shown: usize,
    pub lines: usize,
    pub files: usize,
}

impl Findings {
    pub fn new(budget: usize) -> Self {
        Self { room: budget.saturating_sub(NOTE_BYTES), state: Mutex::default() }
    }

    /// How many bytes of lines from this path could be shown at most.
    pub fn room_for(&self, path: &Path) -> usize {
        let found = lock(&self.state);
        let is_late = || found.kept.last_key_value().is_some_and(|(last, _)| path > last);
        if found.bytes >= self.room && is_late() { 0 } else { self.room }
    }

    /// `text` has the first of a file's `lines`: all, or enough to fill the room for them.
    pub fn add(&self, path: &Path, text: String, lines: usize) {
        let found = &mut *lock(&self.state);
        found.lines += lines;
        found.files += 1;
        found.bytes += text.len();
        if !text.is_empty() {
            found.kept.insert(path.into(), text);
        }
        while let Some(last) =
            found.kept.last_entry().filter(|it| found.bytes - it.get().len() >= self.room)
        {
            found.bytes -= last.remove().len();
        }
    }

    pub fn summary(&self) -> Summary {
        let found = lock(&self.state);
        let mut text: String = found.kept.values().map(String::as_str).collect();
        let fitting = &text[..text.floor_char_boundary(self.room)];
        text.truncate(fitting.rfind('\n').map_or(0, |at| at + 1));
        Summary { shown: text.matches('\n').count(), text, lines: found.lines, files: found.files }
    }
}
