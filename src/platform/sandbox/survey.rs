//! Finds the workspace's `.env` files and repositories, and keeps up with it by reading again only
//! the folders that changed.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::git::{self, Repositories};
use super::plan::Stamp;
use super::policy::{is_env_file, real};

const MOST_FOLDERS: usize = 20_000;
/// This many, from the top down, are checked for every command.
const NEAR_FOLDERS: usize = 100;
/// The others are checked when this long has passed.
const SWEEP_AFTER: Duration = Duration::from_secs(2);
/// File times move in ticks, so a folder changed this recently may change again unnoticed.
const TICK: Duration = Duration::from_millis(20);
/// A folder that holds one of these belongs to a build or a package manager.
const GENERATED_SIGNS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
const SKIPPED: [&str; 3] = [".git", "node_modules", "__pycache__"];

#[derive(Default)]
pub struct Survey {
    /// By depth, then path.
    folders: BTreeMap<(usize, PathBuf), Option<Stamp>>,
    finds: BTreeMap<PathBuf, Finds>,
    swept: Option<Instant>,
}

#[derive(Default, PartialEq)]
struct Finds {
    env_files: Vec<PathBuf>,
    is_tree: bool,
    is_bare: bool,
}

impl Survey {
    pub fn is_sweep_due(&self) -> bool {
        self.swept.is_none_or(|time| time.elapsed() > SWEEP_AFTER)
    }

    pub fn refresh(&mut self, workspace: &Path, sweep: bool) {
        self.folders.entry((0, workspace.into())).or_default();
        let checked = self.folders.iter().take(if sweep { MOST_FOLDERS } else { NEAR_FOLDERS });
        let changed = checked.filter(|((_, path), was)| was.is_none() || Stamp::of(path) != **was);
        let mut queue: VecDeque<_> = changed.map(|(key, _)| key.clone()).collect();
        while let Some((depth, folder)) = queue.pop_front() {
            for below in self.read(depth, folder) {
                let key = (depth + 1, below);
                if self.folders.len() < MOST_FOLDERS && !self.folders.contains_key(&key) {
                    self.folders.insert(key.clone(), None);
                    queue.push_back(key);
                }
            }
        }
        if sweep {
            self.swept = Some(Instant::now());
        }
    }

    /// Notes what a folder holds, and gives the folders in it.
    fn read(&mut self, depth: usize, folder: PathBuf) -> Vec<PathBuf> {
        self.finds.remove(&folder);
        let Some(found) = fs::symlink_metadata(&folder).ok().filter(fs::Metadata::is_dir) else {
            self.folders.remove(&(depth, folder));
            return Vec::new();
        };
        let (mut finds, mut below, mut is_generated) = (Finds::default(), Vec::new(), false);
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let Ok(name) = entry.file_name().into_string() else { continue };
            finds.is_tree |= name == ".git";
            finds.is_bare |= name == "HEAD" && git::is_git_folder(&folder);
            is_generated |= depth > 0 && GENERATED_SIGNS.contains(&name.as_str());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                below.extend((!SKIPPED.contains(&name.as_str())).then(|| entry.path()));
            } else if is_env_file(name.as_ref()) {
                finds
                    .env_files
                    .extend(Some(real(&entry.path())).filter(|it| it.to_str().is_some()));
            }
        }
        if is_generated || finds.is_bare && depth > 0 {
            below.clear();
        }
        if finds != Finds::default() {
            self.finds.insert(folder.clone(), finds);
        }
        let stamp = Stamp::from(&found);
        let changed = SystemTime::UNIX_EPOCH + Duration::from_nanos(stamp.changed);
        let is_settled = changed.elapsed().is_ok_and(|age| age > TICK);
        self.folders.insert((depth, folder), is_settled.then_some(stamp));
        below
    }

    pub fn env_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.finds.values().flat_map(|finds| &finds.env_files)
    }

    pub fn add_repositories(&self, repositories: &mut Repositories) {
        for (folder, finds) in &self.finds {
            if finds.is_tree {
                repositories.add_tree(folder);
            }
            if finds.is_bare {
                repositories.add_folder(folder.clone());
            }
        }
    }
}
