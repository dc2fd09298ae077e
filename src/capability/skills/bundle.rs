//! The files that come with a skill: scripts, references and templates.
//!
//! Nothing outside the skill's own folder is read or copied, whatever a link says.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::document;
use super::shelf::{Form, PASSED_OVER, Shelf};
use super::skill::{Place, Skill, folder_name};
use crate::platform::fs::{self, Kind, tree};
use crate::platform::sandbox::Access;

const MAX_ENTRIES: usize = 10_000;
const MAX_BYTES: u64 = 256 << 20;

pub struct Bundle<'a> {
    name: &'a str,
    folder: &'a Path,
    shelf: &'a Shelf,
}

/// By their paths inside the skill's folder.
#[derive(Default)]
struct Contents {
    folders: Vec<PathBuf>,
    /// Each with where it really is.
    files: Vec<(PathBuf, PathBuf, tree::Facts)>,
    left_out: Vec<PathBuf>,
}

impl<'a> Bundle<'a> {
    /// `None` for a command file or a built-in skill.
    pub fn of(skill: &'a Skill) -> Option<Self> {
        let Place::Disk { folder, shelf, .. } = &skill.place else { return None };
        (skill.kind == Form::Skill).then(|| Self { name: &skill.name, folder, shelf })
    }

    pub fn read(&self, file: &str) -> anyhow::Result<String> {
        document::read(&self.follow(&self.folder.join(file))?)
    }

    /// A folder where tools and commands find the files, or `None` if there is only `SKILL.md`.
    /// One that the sandbox hides is copied to the session's temp folder.
    pub fn expose(&self) -> anyhow::Result<Option<PathBuf>> {
        if entries(self.folder)?.count() <= 1 {
            return Ok(None);
        }
        let sandbox = &self.shelf.sandbox;
        if sandbox.read_access(self.folder) == Access::Allowed {
            return Ok(Some(self.folder.into()));
        }
        let copy = sandbox.temp_folder()?.join("skills").join(folder_name(self.name));
        self.copy_to(&copy)?;
        Ok(Some(copy))
    }

    /// Copies what `target` lacks, and gives what it had to leave out. A link in `target` is never
    /// followed: the agent can write there.
    pub fn copy_to(&self, target: &Path) -> anyhow::Result<Vec<PathBuf>> {
        let Contents { folders, files, left_out } = self.contents()?;
        for inner in folders {
            fs::create_folders(&target.join(inner))?;
        }
        for (path, real, facts) in files {
            let copy = target.join(path);
            let is_fresh = |old: tree::Facts| old.size == facts.size && old.changed > facts.changed;
            if !tree::facts(&copy).is_ok_and(is_fresh) {
                fs::replace(&copy, fs::open(&real)?, Some(facts.mode & 0o755))
                    .with_context(|| format!("cannot write {}", copy.display()))?;
            }
        }
        Ok(left_out)
    }

    /// Refuses a skill that is too large, before anything is copied.
    fn contents(&self) -> anyhow::Result<Contents> {
        let (mut contents, mut waiting) = (Contents::default(), vec![PathBuf::new()]);
        let (mut count, mut bytes) = (0, 0_u64);
        while let Some(inner) = waiting.pop() {
            for (name, kind) in entries(&self.folder.join(&inner))? {
                count += 1;
                ensure!(count <= MAX_ENTRIES, "it has more than {MAX_ENTRIES} files");
                let path = inner.join(name);
                if kind == Kind::Folder {
                    waiting.push(path);
                    continue;
                }
                let real = self.follow(&self.folder.join(&path)).ok().filter(|real| real.is_file());
                let Some(real) = real else {
                    contents.left_out.push(path);
                    continue;
                };
                let facts = tree::facts(&real)?;
                bytes = bytes.saturating_add(facts.size);
                ensure!(bytes <= MAX_BYTES, "its files are larger than 256 MiB");
                contents.files.push((path, real, facts));
            }
            contents.folders.push(inner);
        }
        Ok(contents)
    }

    fn follow(&self, path: &Path) -> anyhow::Result<PathBuf> {
        let real = self.shelf.follow(path)?;
        ensure!(real.starts_with(self.folder), "it is outside the skill's folder");
        Ok(real)
    }
}

fn entries(folder: &Path) -> anyhow::Result<impl Iterator<Item = (PathBuf, Kind)> + use<>> {
    let all = fs::list(folder)?.into_iter();
    let kept = all.filter(|(name, _)| !PASSED_OVER.iter().any(|other| name == other));
    Ok(kept.map(|(name, kind)| (name.into(), kind)))
}
