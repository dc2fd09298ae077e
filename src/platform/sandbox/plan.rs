//! What one command may touch, as plain data that each system enforces in its own way.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::git::{self, Repositories};
use super::policy::{Policy, is_below, real};
use super::wall::Wall;
use crate::platform::fs::create_folders;
use crate::protocol::{Grant, SandboxMode, SandboxRoute};

/// A command, and the rights it is to run with.
pub struct Order {
    pub mode: SandboxMode,
    pub route: SandboxRoute,
    pub script: String,
    pub grants: Vec<Grant>,
}

/// Every path in it is absolute and free of links. Two commands with equal plans can share a setup.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub route: SandboxRoute,
    pub workspace: PathBuf,
    /// None lies below another.
    pub writable: Vec<PathBuf>,
    /// Read-only, although they lie below a writable path.
    pub protected: Vec<PathBuf>,
    /// Those of them that others write all the time, so that they could not be restored.
    pub sealed: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    pub wall: Option<Wall>,
    /// Files to show with another text.
    pub covers: Vec<(PathBuf, String)>,
    /// Caches whose changes go to another folder.
    pub layers: Vec<(PathBuf, PathBuf)>,
    /// Entries of `/tmp` whose writes must fail, not land in the private `/tmp`.
    pub shared_temp: Vec<PathBuf>,
    pub net: bool,
    pub ports: Vec<u16>,
    pub variables: Vec<(String, String)>,
    pub unset: Vec<String>,
    /// These change when a path above comes to name another file.
    pub identities: Vec<u64>,
}

impl Plan {
    /// A plan that allows reading and nothing more.
    pub fn closed(route: SandboxRoute, workspace: &Path) -> Self {
        Self {
            route,
            workspace: workspace.into(),
            writable: Vec::new(),
            protected: Vec::new(),
            sealed: Vec::new(),
            hidden: Vec::new(),
            wall: None,
            covers: Vec::new(),
            layers: Vec::new(),
            shared_temp: Vec::new(),
            net: false,
            ports: Vec::new(),
            variables: Vec::new(),
            unset: Vec::new(),
            identities: Vec::new(),
        }
    }

    pub fn new(policy: &Policy, order: &Order) -> Self {
        let port = |grant: &Grant| if let Grant::Port(port) = grant { Some(*port) } else { None };
        Self {
            net: order.route == SandboxRoute::Unenforced || order.grants.contains(&Grant::Net),
            ports: order.grants.iter().filter_map(port).collect(),
            wall: policy.places().wall.clone(),
            ..Self::closed(order.route, &policy.workspace)
        }
    }

    /// A program and its arguments, with the plan's folder and variables.
    pub fn command(&self, words: &[OsString]) -> Command {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(&self.workspace).env("PWD", &self.workspace);
        for name in &self.unset {
            command.env_remove(name);
        }
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn set(&mut self, name: &str, path: &Path) {
        self.variables.push((name.into(), path.to_string_lossy().into()));
    }

    pub fn allow_writes(&mut self, path: PathBuf) {
        if !is_below(&path, &self.writable) {
            self.writable.retain(|other| !other.starts_with(&path));
            self.writable.push(path);
        }
    }

    /// Notes the entries of `/tmp` that hold the user's files or that the script names.
    pub fn share_temp(&mut self, policy: &Policy, script: &str) {
        let is_name = |c: char| c.is_alphanumeric() || "._-+@".contains(c);
        let named = script.split("/tmp/").skip(1).filter_map(|it| it.split(|c| !is_name(c)).next());
        let named: Vec<_> = named.map(|name| Path::new("/tmp").join(name)).collect();
        let held = [&policy.workspace].into_iter().chain(&policy.dirs.home);
        let paths = held.chain(&policy.places().own).chain(&self.writable).chain(&named);
        let entries = paths.filter_map(|path| path.strip_prefix("/tmp").ok()?.iter().next());
        self.shared_temp = entries.map(|name| Path::new("/tmp").join(name)).collect();
        self.shared_temp.sort();
        self.shared_temp.dedup();
        self.shared_temp
            .retain(|path| !path.ends_with("..") && path.exists() && !path.is_symlink());
    }

    /// Drops the paths that do not exist, and notes which files the others name.
    pub fn settle(&mut self) {
        for paths in [&mut self.writable, &mut self.protected, &mut self.hidden] {
            paths.retain(|path| {
                let found = fs::symlink_metadata(path).ok().filter(|it| !it.is_symlink());
                found.map(|it| self.identities.push(Stamp::from(&it).file)).is_some()
            });
        }
        let covered = self.covers.iter().filter_map(|(path, _)| Stamp::of(path));
        self.identities.extend(covered.map(|stamp| stamp.file));
    }
}

/// The git folder of a linked worktree, a submodule or a repository that holds the workspace.
/// Commits need it, although it lies outside.
pub fn outer_git_folder(policy: &Policy) -> Option<PathBuf> {
    if policy.dirs.tenant.is_some() {
        return None;
    }
    let trees = Repositories::around(policy, &policy.workspace).trees;
    let (tree, folder) = trees.into_iter().next_back()?;
    let points_back = |path: &str, to: &Path| real(&folder.join(path.trim())) == to;
    let common = git::common_folder(&folder);
    // A `.git` file comes with the workspace and can name any folder, which must vouch for it.
    let is_genuine = if common == folder {
        let config = git::read(&folder.join("config"));
        let mut trees = git::settings(&config).filter(|it| it.name == "core.worktree");
        folder == tree.join(".git") || trees.any(|it| points_back(&it.value, &tree))
    } else {
        folder.starts_with(&common)
            && points_back(&git::read(&folder.join("gitdir")), &tree.join(".git"))
    };
    (is_genuine && !policy.is_too_wide(&tree)).then_some(common)
}

/// A granted path that did not exist. Kernels grant rights on files, not on names.
pub struct Blank {
    path: PathBuf,
    new_parents: Vec<PathBuf>,
}

impl Blank {
    /// Creates it, as a folder unless the script seems to want a file.
    pub fn create(path: &Path, script: &str) -> io::Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let makes_folder = ["mkdir", "makedirs", "clone"].iter().any(|word| script.contains(word));
        let is_file = !script.contains(&format!("{name}/"))
            && (path.extension().is_some() || script.contains(&*name) && !makes_folder);
        let new_parents = create_folders(path.parent().unwrap_or(path))?;
        if is_file {
            File::create_new(path)?.set_modified(SystemTime::UNIX_EPOCH)?;
        } else {
            fs::create_dir(path)?;
            File::open(path)?.set_modified(SystemTime::UNIX_EPOCH)?;
        }
        Ok(Self { path: path.into(), new_parents })
    }
}

impl Drop for Blank {
    fn drop(&mut self) {
        let modified = fs::symlink_metadata(&self.path).and_then(|it| it.modified());
        if modified.is_ok_and(|time| time == SystemTime::UNIX_EPOCH) {
            let _ = fs::remove_dir(&self.path).or_else(|_| fs::remove_file(&self.path));
            let _ = self.new_parents.iter().rev().try_for_each(fs::remove_dir);
        }
    }
}

/// Differs once a file or folder has been changed or replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub file: u64,
    /// Nanoseconds since 1970.
    pub changed: u64,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        fs::symlink_metadata(path).ok().as_ref().map(Self::from)
    }
}

impl From<&fs::Metadata> for Stamp {
    #[cfg(unix)]
    fn from(found: &fs::Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        // No program can set this time, unlike the time of modification.
        let changed = found.ctime().wrapping_mul(1_000_000_000).wrapping_add(found.ctime_nsec());
        Self { file: found.ino(), changed: changed.cast_unsigned() }
    }

    #[cfg(windows)]
    fn from(found: &fs::Metadata) -> Self {
        let age =
            found.modified().ok().and_then(|it| it.duration_since(SystemTime::UNIX_EPOCH).ok());
        Self { file: 0, changed: age.unwrap_or_default().as_nanos() as u64 }
    }
}
