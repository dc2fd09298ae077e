//! One folder of skills or of command files: what may be read there, and finding the files.
//!
//! Every path that leaves this module has its links resolved and has passed [`Shelf::admit`].

use std::collections::HashSet;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{bail, ensure};
use serde::Serialize;

use crate::platform::fs::{self, Kind};
use crate::platform::sandbox::{Access, Sandbox};
use crate::protocol::order::Order;

pub const SKILL_FILE: &str = "SKILL.md";
/// Holds what `write` and `add --force` replaced.
pub const VERSIONS: &str = ".versions";
/// Folders that belong to no skill.
pub const PASSED_OVER: [&str; 2] = [".git", VERSIONS];
const MAX_DEPTH: usize = 64;
const MAX_ENTRIES: usize = 200_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    Skill,
    Command,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Workspace,
    User,
    Agent,
    BuiltIn,
}

pub enum Reach {
    /// What the sandbox lets the agent read, below this folder only.
    Within(PathBuf),
    /// What the sandbox lets the agent read.
    Readable,
    /// That, and the shelf itself, which lies in a folder that troop hides.
    Own,
}

pub struct Shelf {
    pub folder: PathBuf,
    pub form: Form,
    pub origin: Origin,
    pub reach: Reach,
    pub sandbox: Arc<Sandbox>,
}

pub struct Found {
    pub file: PathBuf,
    /// The folder that lists the file, which may be a link to somewhere else.
    pub folder: PathBuf,
    /// What its place calls it.
    pub title: String,
    pub facts: Metadata,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Broken {
    pub path: PathBuf,
    pub reason: String,
}

impl Broken {
    pub(super) fn new(path: &Path, error: &anyhow::Error) -> Self {
        Self { path: path.into(), reason: format!("{error:#}") }
    }
}

impl std::fmt::Display for Broken {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} is left out: {}", self.path.display(), self.reason)
    }
}

impl Shelf {
    /// `real` has no links in it.
    pub fn admit(&self, real: &Path) -> anyhow::Result<()> {
        if let Reach::Within(root) = &self.reach {
            ensure!(real.starts_with(root), "it links to a place outside {}", root.display());
        }
        match self.sandbox.read_access(real) {
            Access::Allowed => Ok(()),
            _ if matches!(self.reach, Reach::Own) && real.starts_with(&self.folder) => Ok(()),
            Access::Ask(reason) | Access::Denied(reason) => bail!("it is hidden: {reason}"),
        }
    }

    pub fn follow(&self, path: &Path) -> anyhow::Result<PathBuf> {
        let real = dunce::canonicalize(path)?;
        self.admit(&real).map(|()| real)
    }

    /// The shelf's files, in the order of their paths.
    pub fn search(&self) -> Vec<Result<Found, Broken>> {
        let mut search =
            Search { shelf: self, found: Vec::new(), visited: HashSet::new(), entries: 0 };
        let title = self.folder.file_name().filter(|_| self.form == Form::Skill);
        let title = title.unwrap_or_default().to_string_lossy();
        let result = self.follow(&self.folder).and_then(|real| search.enter(&real, &title, 0));
        search.found.extend(result.err().map(|error| Err(Broken::new(&self.folder, &error))));
        search.found
    }
}

struct Search<'a> {
    shelf: &'a Shelf,
    found: Vec<Result<Found, Broken>>,
    visited: HashSet<PathBuf>,
    entries: usize,
}

impl Search<'_> {
    fn enter(&mut self, folder: &Path, title: &str, depth: usize) -> anyhow::Result<()> {
        ensure!(depth <= MAX_DEPTH, "it is more than {MAX_DEPTH} folders deep");
        if !self.visited.insert(folder.into()) {
            return Ok(());
        }
        let holds_skills = self.shelf.form == Form::Skill;
        // Most folders are a skill with the usual spelling, and need no listing.
        if holds_skills && self.take(folder, Path::new(SKILL_FILE), title) {
            return Ok(());
        }
        self.shelf.admit(folder)?;
        let mut entries = fs::list(folder)?;
        self.entries += entries.len();
        ensure!(self.entries <= MAX_ENTRIES, "the search ended after {MAX_ENTRIES} files");
        entries.order_by(|a, b| a.0.cmp(&b.0));
        let own_file = entries.iter().find(|(name, _)| name.eq_ignore_ascii_case(SKILL_FILE));
        if holds_skills && own_file.is_some_and(|(name, _)| self.take(folder, name.as_ref(), title))
        {
            return Ok(());
        }
        for (name, kind) in entries {
            if self.entries > MAX_ENTRIES {
                break;
            }
            if name == "node_modules" || PASSED_OVER.iter().any(|other| name == *other) {
                continue;
            }
            let (path, name) = (folder.join(&name), Path::new(&name));
            let below = |part: &Path| match holds_skills || title.is_empty() {
                true => part.display().to_string(),
                false => format!("{title}:{}", part.display()),
            };
            let result = match kind {
                Kind::Folder => self.enter(&path, &below(name), depth + 1),
                _ if name.extension().is_some_and(|it| it.eq_ignore_ascii_case("md")) => {
                    if !holds_skills && !name.to_string_lossy().starts_with('.') {
                        self.take(folder, name, &below(&name.with_extension("")));
                    }
                    Ok(())
                }
                Kind::Link if !path.is_file() => (self.shelf.follow(&path))
                    .and_then(|real| self.enter(&real, &below(name), depth + 1)),
                _ => Ok(()),
            };
            self.found.extend(result.err().map(|error| Err(Broken::new(&path, &error))));
        }
        Ok(())
    }

    /// Says whether there is anything of that name.
    fn take(&mut self, folder: &Path, name: &Path, title: &str) -> bool {
        let path = folder.join(name);
        let Ok(facts) = path.symlink_metadata() else { return false };
        let admitted = match facts.is_symlink() {
            true => self.shelf.follow(&path).and_then(|real| Ok((real.metadata()?, real))),
            false => self.shelf.admit(&path).map(|()| (facts, path.clone())),
        };
        self.found.push(match admitted {
            Ok((facts, file)) => {
                Ok(Found { file, folder: folder.into(), title: title.into(), facts })
            }
            Err(error) => Err(Broken::new(&path, &error)),
        });
        true
    }
}
