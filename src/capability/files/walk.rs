//! Walking a tree in parallel under the ignore files and the policy, with results in path order.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ignore::{DirEntry, WalkBuilder, WalkState};
use tokio_util::sync::CancellationToken;

use super::gate::{Target, name_in};
use super::{Files, NOTE_BYTES};
use crate::agent::{ToolContext, ToolError};
use crate::platform::lock;
use crate::platform::sandbox::{Access, Sandbox};
use crate::protocol::Grant;

pub struct Walk {
    pub root: PathBuf,
    sandbox: Arc<Sandbox>,
    grants: Vec<Grant>,
    pub cancel: CancellationToken,
    /// Files and folders that were left out by the policy or could not be read.
    skipped: AtomicUsize,
}

impl Files {
    pub(super) async fn walk(&self, root: &Target, cx: &ToolContext) -> Walk {
        let mut grants = cx.grants().await;
        grants.extend(root.needed_approval.then(|| Grant::Read(root.real.clone())));
        Walk { grants, ..Walk::new(root.real.clone(), self.sandbox.clone(), cx.cancel.clone()) }
    }
}

impl Walk {
    pub fn new(root: PathBuf, sandbox: Arc<Sandbox>, cancel: CancellationToken) -> Self {
        Self { root, sandbox, grants: Vec::new(), cancel, skipped: AtomicUsize::new(0) }
    }

    pub fn name(&self, path: &Path) -> String {
        name_in(self.sandbox.workspace(), path).replace('\n', "\\n")
    }

    pub fn may_read(&self, path: &Path) -> bool {
        let allowed = match self.sandbox.read_access(path) {
            Access::Allowed => true,
            Access::Ask(_) => self.grants.iter().any(|held| held.covers(&Grant::Read(path.into()))),
            Access::Denied(_) => false,
        };
        if !allowed {
            self.skip();
        }
        allowed
    }

    pub fn skip(&self) {
        self.skipped.fetch_add(1, Relaxed);
    }

    /// The answer when nothing was found, with the reasons why something may be there anyway.
    pub fn nothing(&self, what: &str) -> String {
        match self.skipped.load(Relaxed) {
            0 => format!("{what}."),
            count => format!("{what} (not searched: {count} protected or unreadable)."),
        }
    }

    /// Gives each thread a visitor, which is shown all but folders. Links are not followed.
    pub fn run<V>(&self, max_depth: Option<usize>, visitor: impl Fn() -> V) -> Result<(), ToolError>
    where
        V: FnMut(&DirEntry) + Send,
    {
        let mut builder = WalkBuilder::new(&self.root);
        builder
            .hidden(false)
            .require_git(false)
            .max_depth(max_depth)
            .current_dir(self.sandbox.workspace());
        builder.filter_entry(|entry| entry.file_name() != ".git");
        builder.build_parallel().run(|| {
            let mut visit = visitor();
            Box::new(move |entry| {
                match entry {
                    _ if self.cancel.is_cancelled() => return WalkState::Quit,
                    Ok(entry) if !entry.file_type().is_some_and(|it| it.is_dir()) => visit(&entry),
                    Ok(folder) if !self.may_read(folder.path()) => return WalkState::Skip,
                    Err(error) if error.is_io() => self.skip(),
                    _ => {}
                }
                WalkState::Continue
            })
        });
        if self.cancel.is_cancelled() {
            Err(ToolError::interrupted("Interrupted."))
        } else {
            Ok(())
        }
    }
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
