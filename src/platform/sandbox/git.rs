//! Where git keeps the files that make it run programs, found without running git.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::policy::{Policy, real};

/// The entries of a git folder that name programs, or that lead git to other such entries.
const CONTROLS: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];
/// Git's own limit on includes. It also bounds the search for submodules.
const MAX_DEPTH: usize = 10;
const MAX_FILE_BYTES: u64 = 4 << 20;
const TOO_LARGE: &str = "a git config file is larger than 4 MiB, so troop cannot tell which hooks to \
    protect. Shorten it; `git config --list --show-origin` names the files";

#[derive(Debug, Default, Clone)]
pub struct Repositories {
    /// Each git folder: of clones, linked worktrees and submodules.
    pub folders: BTreeSet<PathBuf>,
    /// Each working tree with its git folder.
    pub trees: Vec<(PathBuf, PathBuf)>,
}

impl Repositories {
    /// Those that `path` or the workspace lies in.
    pub fn around(policy: &Policy, path: &Path) -> Self {
        let mut found = Self::default();
        let above: BTreeSet<_> = path.ancestors().chain(policy.workspace.ancestors()).collect();
        above.into_iter().for_each(|tree| found.add_tree(tree));
        found
    }

    pub fn add_tree(&mut self, tree: &Path) {
        if self.trees.iter().all(|(known, _)| known != tree)
            && let Some(folder) = folder_of(tree)
        {
            self.add_folder(folder.clone());
            self.trees.push((tree.into(), folder));
        }
    }

    pub fn add_folder(&mut self, folder: PathBuf) {
        let mut waiting = vec![folder];
        while let Some(folder) = waiting.pop() {
            if self.folders.insert(folder.clone()) {
                waiting.push(common_folder(&folder));
                find_below(&folder.join("modules"), MAX_DEPTH, &mut waiting);
                find_below(&folder.join("worktrees"), 1, &mut waiting);
            }
        }
    }

    /// Every path, present or not, whose content decides what the user's git runs.
    pub fn protected(&self, policy: &Policy) -> Result<Vec<PathBuf>, &'static str> {
        let mut paths = BTreeSet::new();
        let mut shared_hooks = Vec::new();
        for home in policy.dirs.home.iter() {
            for name in [".gitconfig", ".config/git/config"] {
                follow_config(policy, &home.join(name), &mut paths, &mut shared_hooks, 0)?;
            }
        }
        for folder in &self.folders {
            paths.extend(CONTROLS.map(|name| folder.join(name)));
            paths.extend(hooks_in(&folder.join("hooks")).filter_map(|hook| link_target(&hook)));
        }
        for (tree, folder) in &self.trees {
            let mut hooks = shared_hooks.clone();
            for config in [common_folder(folder).join("config"), folder.join("config.worktree")] {
                follow_config(policy, &config, &mut paths, &mut hooks, 0)?;
            }
            // Husky points git at `.husky/_`, whose scripts run those in `.husky`.
            let hooks = hooks.iter().map(|path| path.strip_suffix("/_").unwrap_or(path));
            paths.extend(hooks.map(|path| expand(policy, tree, path)));
            if *folder != tree.join(".git") {
                paths.insert(tree.join(".git"));
            }
        }
        let targets: Vec<_> = paths.iter().filter_map(|path| link_target(path)).collect();
        paths.extend(targets.into_iter().filter(|target| !self.folders.contains(target)));
        Ok(paths.into_iter().filter(|path| !policy.workspace.starts_with(path)).collect())
    }
}

fn find_below(parent: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let path = entry.path();
        if path.join("HEAD").exists() {
            found.push(real(&path));
        } else if depth > 1 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            find_below(&path, depth - 1, found);
        }
    }
}

/// Whether git is about to write this folder's index. An old lock is one that a crash has left.
pub fn is_at_work(folder: &Path) -> bool {
    const LONGEST_CHECKOUT_SECONDS: u64 = 30;
    let made = folder.join("index.lock").metadata().and_then(|it| it.modified());
    made.is_ok_and(|time| time.elapsed().is_ok_and(|age| age.as_secs() < LONGEST_CHECKOUT_SECONDS))
}

/// Whether git would take a folder that has a `HEAD` for a repository.
pub fn is_git_folder(folder: &Path) -> bool {
    let common = common_folder(folder);
    common.join("objects").exists() && common.join("refs").exists()
}

/// The git folder that `tree/.git` is, or points to.
fn folder_of(tree: &Path) -> Option<PathBuf> {
    let marker = tree.join(".git");
    if fs::metadata(&marker).ok()?.is_dir() {
        return Some(real(&marker));
    }
    Some(real(&tree.join(read(&marker).strip_prefix("gitdir:")?.trim())))
}

/// The folder that a linked worktree shares with its clone; for any other, the folder itself.
pub fn common_folder(folder: &Path) -> PathBuf {
    match read(&folder.join("commondir")).trim() {
        "" => folder.into(),
        common => real(&folder.join(common)),
    }
}

/// The entries of a hooks folder, less the samples that git never runs.
pub fn hooks_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_none_or(|extension| extension != "sample"))
}

fn link_target(path: &Path) -> Option<PathBuf> {
    Some(real(&path.parent()?.join(fs::read_link(path).ok()?)))
}

/// Notes a config file, the files it includes, and each `core.hooksPath` in them.
fn follow_config(
    policy: &Policy,
    file: &Path,
    files: &mut BTreeSet<PathBuf>,
    hooks: &mut Vec<String>,
    depth: usize,
) -> Result<(), &'static str> {
    if !files.insert(file.into()) && depth > 0 || depth > MAX_DEPTH {
        return Ok(());
    }
    for Setting { name, value, .. } in settings(&read_unless_large(file).ok_or(TOO_LARGE)?) {
        match name.as_str() {
            "core.hookspath" if !value.is_empty() => hooks.push(value),
            "include.path" | "includeif.path" => {
                let included = expand(policy, file.parent().unwrap_or(file), &value);
                follow_config(policy, &included, files, hooks, depth + 1)?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn expand(policy: &Policy, base: &Path, path: &str) -> PathBuf {
    if path.starts_with('~') { policy.resolve(path.as_ref()) } else { real(&base.join(path)) }
}

/// A small file's text, or none: a command may have put a pipe or anything else in its place.
pub fn read(file: &Path) -> String {
    read_unless_large(file).unwrap_or_default()
}

fn read_unless_large(file: &Path) -> Option<String> {
    let bytes = match fs::metadata(file).ok().filter(fs::Metadata::is_file).map(|it| it.len()) {
        None => Vec::new(),
        Some(..=MAX_FILE_BYTES) => fs::read(file).unwrap_or_default(),
        Some(_) => return None,
    };
    Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// One line of a git config file.
pub struct Setting<'a> {
    pub line: &'a str,
    /// `section.key` in lower case, without the subsection. Empty if the line sets nothing.
    pub name: String,
    pub value: String,
}

pub fn settings(text: &str) -> impl Iterator<Item = Setting<'_>> {
    let mut section = "";
    text.lines().map(move |line| {
        let mut rest = line.trim();
        if let Some((header, after)) = rest.strip_prefix('[').and_then(|it| it.split_once(']')) {
            section = header.split([' ', '\t', '.']).next().unwrap_or(header);
            rest = after.trim();
        }
        if rest.is_empty() || rest.starts_with(['#', ';']) {
            return Setting { line, name: String::new(), value: String::new() };
        }
        let (key, value) = rest.split_once('=').unwrap_or((rest, ""));
        let value = match value.trim().strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => value.split(['#', ';']).next().map(str::trim),
        };
        let name = format!("{section}.{}", key.trim()).to_ascii_lowercase();
        Setting { line, name, value: value.unwrap_or_default().into() }
    })
}
