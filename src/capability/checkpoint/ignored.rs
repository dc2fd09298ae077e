//! Which folders hold generated files. Those are kept only while they are small.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Place;
use super::limits::MAX_TEXT_BYTES;
use super::node::{Change, Node, RelPath, split};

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

/// Whether a file of this name can get a folder ignored.
pub fn makes_rules(name: &OsStr) -> bool {
    [".gitignore", "exclude", "CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|it| name == *it)
}

pub fn is_cache(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().as_encoded_bytes();
    name == b"__pycache__" || is_generated(name, |it| folder.join(it).exists())
}

/// Tells which paths are in folders of generated files, by the disk as it is now.
pub struct Generated<'a> {
    place: &'a Place,
    /// The rules inside each folder that was asked about. `None` if it is generated.
    folders: HashMap<RelPath, Option<Rules>>,
}

impl<'a> Generated<'a> {
    pub fn new(place: &'a Place) -> Self {
        let rules = Rules::around(place.workspace()).with(place.workspace(), ".gitignore");
        Self { place, folders: [(RelPath::new(), Some(rules))].into() }
    }

    pub fn holds(&mut self, change: &Change) -> bool {
        let is_folder = change.after.or(change.before).is_some_and(Node::is_folder);
        self.rules_in(if is_folder { &change.path } else { split(&change.path).0 }).is_none()
    }

    fn rules_in(&mut self, folder: &[u8]) -> Option<Rules> {
        if let Some(known) = self.folders.get(folder) {
            return known.clone();
        }
        let (above, path) = (split(folder).0, self.place.path(folder));
        let outer = self.rules_in(above).filter(|rules| !is_cache(&path) && !rules.ignore(&path));
        let rules = outer.map(|rules| rules.with(&path, ".gitignore"));
        self.folders.insert(folder.into(), rules.clone());
        rules
    }
}
