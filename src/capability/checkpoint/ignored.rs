//! Which folders hold generated files. Those are kept only while they are small.

use std::path::Path;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::limits::MAX_TEXT_BYTES;

/// The ignore files that apply in a folder, outermost first.
#[derive(Clone, Default)]
pub struct Rules(Vec<Arc<Gitignore>>);

impl Rules {
    /// Those of the repository around the workspace, up to the workspace's own `.gitignore`.
    pub fn around(workspace: &Path) -> Self {
        let Some(top) = workspace.ancestors().find(|folder| folder.join(".git").exists()) else {
            return Self::default();
        };
        let above = workspace.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
        let excludes = Self::default().with(top, ".git/info/exclude");
        let rules = Vec::from_iter(above).iter().rfold(excludes, |r, at| r.with(at, ".gitignore"));
        // A repository that ignores the workspace itself says nothing about its parts.
        if workspace != top && rules.ignore(workspace) { Self::default() } else { rules }
    }

    /// Adds the rules in `file`, which apply below `folder`. As in git, a bad line is skipped.
    pub fn with(mut self, folder: &Path, file: &str) -> Self {
        let file = folder.join(file);
        let facts = file.symlink_metadata();
        if facts.is_ok_and(|facts| facts.is_file() && facts.len() <= MAX_TEXT_BYTES as u64) {
            let mut builder = GitignoreBuilder::new(folder);
            builder.add(file);
            self.0.extend(builder.build().map(Arc::new));
        }
        self
    }

    pub fn ignore(&self, folder: &Path) -> bool {
        let mut verdicts = self.0.iter().rev().map(|rules| rules.matched(folder, true));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// Dependencies and caches that give themselves away, for workspaces with no ignore file.
pub fn is_generated(name: &[u8], has_entry: impl Fn(&str) -> bool) -> bool {
    name == b"node_modules" || has_entry("CACHEDIR.TAG") || has_entry("pyvenv.cfg")
}
