//! Finds the workspace's `.env` files, repositories and networks. Each refresh is complete, but
//! reads again only the folders that changed.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use super::git::{self, Repositories};
use super::plan::Stamp;
use super::policy::{NETWORK_NAME, NETWORK_SIGN, Policy, is_env_file, real};
use super::system::{Alarm, Changes};
use crate::protocol::order::Order;

const MOST_FOLDERS: usize = 250_000;
const DEEPEST: usize = 200;
/// Up to this many, asking each folder for its time costs less than having them watched.
const FEW_FOLDERS: usize = 100;
/// A folder that holds the first has a build's output, and one with the second has packages.
pub const GENERATED_SIGNS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
/// Down to where a build puts its programs, which look for a `.env` file beside them.
const LEVELS_OF_A_BUILD: usize = 2;
const SKIPPED: [&str; 3] = [".git", "node_modules", "__pycache__"];
const KERNELS: [&str; 3] = ["/dev", "/proc", "/sys"];

#[derive(Default)]
pub struct Survey {
    top: Folder,
    changes: Option<Changes>,
    refreshes: usize,
    pub finds: Finds,
}

#[derive(Default)]
pub struct Finds {
    pub env_files: Vec<PathBuf>,
    /// Folders that could not be listed, but in which a command might still reach a file.
    pub unlisted: Vec<PathBuf>,
    pub networks: Vec<PathBuf>,
    trees: Vec<PathBuf>,
    bare: Vec<PathBuf>,
    folders: usize,
    has_unwatched: bool,
}

#[derive(Default)]
struct Folder {
    name: OsString,
    /// Its state when it was read.
    stamp: Option<Stamp>,
    /// Whether any later change is sure to give it another stamp.
    is_settled: bool,
    watch: Option<i32>,
    is_of_a_build: bool,
    /// The entries that matter, and whether each is a link.
    notable: Vec<(OsString, bool)>,
    /// By name.
    below: Vec<Folder>,
}

/// One refresh.
struct Pass<'a> {
    policy: &'a Policy,
    changes: Option<&'a mut Changes>,
    /// The watches that have fired, if that is known.
    fired: Option<Vec<i32>>,
    finds: Finds,
    failure: Option<String>,
}

impl Survey {
    /// After an error, the finds are those of the folders that could be searched.
    pub fn refresh(&mut self, policy: &Policy, top: &Path) -> io::Result<()> {
        // A command takes two refreshes, and a session of one command would gain nothing.
        self.refreshes += 1;
        if self.changes.is_none() && self.refreshes > 2 && self.finds.folders > FEW_FOLDERS {
            self.changes = Changes::new();
        }
        let fired = self.changes.as_mut().and_then(Changes::take);
        let changes = self.changes.as_mut();
        let mut pass = Pass { policy, changes, fired, finds: Finds::default(), failure: None };
        pass.visit(&mut self.top, &mut top.into(), 0, None);
        self.finds = pass.finds;
        pass.failure.map_or(Ok(()), |cause| {
            Err(io::Error::other(format!(
                "the sandbox cannot find all .env files and repositories, as {cause}. Work in \
                 another folder, or list a part of this one under `hidden` in [sandbox]"
            )))
        })
    }

    /// Refreshes the workspace, and gives what rings at the next change there or at one of `paths`.
    pub fn stay_alert(&mut self, policy: &Policy, paths: &[PathBuf]) -> Option<Alarm> {
        if self.changes.is_none() {
            self.changes = Changes::new();
        }
        let holders =
            paths.iter().filter_map(|path| path.ancestors().skip(1).find(|it| it.is_dir()));
        let holders: BTreeSet<_> = holders.chain([policy.workspace.as_path()]).collect();
        let mut is_whole = true;
        if let Some(changes) = &mut self.changes {
            holders.iter().for_each(|folder| is_whole &= changes.watch(folder).is_some());
        }
        // The next command reports a failure.
        let _ = self.refresh(policy, &policy.workspace);
        let changes = self.changes.as_mut()?;
        // One that git has as it is becomes a secret with its first edit.
        self.finds.env_files.iter().for_each(|file| changes.watch_content(file));
        let alarm = changes.alarm();
        self.finds.has_unwatched |= !is_whole || alarm.is_none();
        alarm
    }

    pub fn is_all_watched(&self) -> bool {
        self.changes.is_some() && !self.finds.has_unwatched
    }

    pub fn has_news(&mut self, matters: &dyn Fn(&OsStr) -> bool) -> bool {
        self.changes.as_mut().is_none_or(|changes| changes.sift(matters))
    }

    /// Gives back the watches that only a running command needed.
    pub fn rest(&mut self) {
        if self.finds.folders <= FEW_FOLDERS {
            *self = Self::default();
        }
    }

    pub fn add_repositories(&self, repositories: &mut Repositories) {
        self.finds.trees.iter().for_each(|tree| repositories.add_tree(tree));
        self.finds.bare.iter().for_each(|folder| repositories.add_folder(folder.clone()));
    }
}

impl Pass<'_> {
    /// Within a build's output, `levels` says how many more below this folder are searched.
    fn visit(
        &mut self,
        folder: &mut Folder,
        path: &mut PathBuf,
        depth: usize,
        levels: Option<usize>,
    ) {
        self.finds.folders += 1;
        if self.finds.folders > MOST_FOLDERS || depth > DEEPEST {
            // What it held may change unnoticed from here on.
            *folder = Folder::named(std::mem::take(&mut folder.name));
            self.failure.get_or_insert_with(|| match depth > DEEPEST {
                true => format!("{} is more than {DEEPEST} folders deep", path.display()),
                false => format!("there are more than {MOST_FOLDERS} folders"),
            });
            return;
        }
        let fired = self.fired.as_ref().zip(folder.watch);
        if fired.is_none_or(|(fired, watch)| fired.binary_search(&watch).is_ok()) {
            // The top has no watch, which would not tell of a folder above it being replaced.
            folder.watch =
                self.changes.as_mut().filter(|_| depth > 0).and_then(|it| it.watch(path));
            self.finds.has_unwatched |= depth > 0 && folder.watch.is_none();
            if let Err(error) = folder.update(path, depth, self.policy) {
                *folder = Folder::named(std::mem::take(&mut folder.name));
                self.note_failure(path, &error);
            }
        }
        // The repositories there are those of tests, which must stay free to remove them.
        let notable = folder.notable.iter().filter(|it| levels.is_none() || is_env_file(&it.0));
        notable.for_each(|(name, is_link)| self.note(path, name, *is_link));
        let levels = levels.or(folder.is_of_a_build.then_some(LEVELS_OF_A_BUILD));
        for below in &mut folder.below {
            if levels == Some(0) {
                *below = Folder::named(std::mem::take(&mut below.name));
                continue;
            }
            path.push(&below.name);
            self.visit(below, path, depth + 1, levels.map(|left| left - 1));
            path.pop();
        }
    }

    fn note(&mut self, folder: &Path, name: &OsStr, is_link: bool) {
        let (list, path) = match name.to_str() {
            Some(".git") => (&mut self.finds.trees, folder.into()),
            Some("HEAD") if git::is_git_folder(folder) => (&mut self.finds.bare, folder.into()),
            Some("HEAD") => return,
            Some(NETWORK_NAME) => (&mut self.finds.networks, real(&folder.join(name))),
            Some(name) if name == NETWORK_SIGN[1] => {
                (&mut self.finds.networks, folder.parent().unwrap_or(folder).into())
            }
            _ if is_link => (&mut self.finds.env_files, real(&folder.join(name))),
            _ => (&mut self.finds.env_files, folder.join(name)),
        };
        match path.to_str() {
            Some(_) => list.push(path),
            None => self.failure = Some(format!("the name of {} is not UTF-8", path.display())),
        }
    }

    fn note_failure(&mut self, path: &Path, error: &io::Error) {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {}
            io::ErrorKind::PermissionDenied => {
                let reachable = path.ancestors().find(|it| it.symlink_metadata().is_ok());
                self.finds
                    .unlisted
                    .extend(reachable.filter(|it| may_be_entered(it)).map(Into::into));
            }
            _ => self.failure = Some(format!("{} cannot be read: {error}", path.display())),
        }
    }
}

impl Folder {
    fn named(name: OsString) -> Self {
        Self { name, ..Self::default() }
    }

    fn update(&mut self, path: &Path, depth: usize, policy: &Policy) -> io::Result<()> {
        let found = fs::symlink_metadata(path)?;
        if !found.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        let stamp = Stamp::from(&found);
        if self.is_settled && self.stamp == Some(stamp) {
            return Ok(());
        }
        let mut known = std::mem::take(&mut self.below);
        if self.stamp.is_none_or(|was| was.file != stamp.file) {
            known.clear();
        }
        (self.stamp, self.is_settled) = (Some(stamp), is_settled(stamp));
        for name in self.read(path, depth, policy)? {
            let at = known.binary_search_by(|it| it.name.cmp(&name));
            let was = at.map(|at| std::mem::replace(&mut known[at], Self::named(name.clone())));
            // It may be another by now: a deleted folder's watch is silent while anything has it open.
            self.below.push(Self { watch: None, ..was.unwrap_or_else(|_| Self::named(name)) });
        }
        Ok(())
    }

    /// Notes what it holds, and gives the folders in it that are to be searched.
    fn read(&mut self, path: &Path, depth: usize, policy: &Policy) -> io::Result<Vec<OsString>> {
        self.notable.clear();
        let (mut below, mut signs) = (Vec::new(), [false; 2]);
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
            if is_one_of(&name, &[".git", "HEAD", NETWORK_NAME])
                || !kind.is_dir() && is_env_file(&name)
                || name == NETWORK_SIGN[1] && path.ends_with(NETWORK_SIGN[0])
            {
                self.notable.push((name.clone(), kind.is_symlink()));
            }
            if let Some(at) = GENERATED_SIGNS.iter().position(|sign| name == *sign) {
                signs[at] = depth > 0;
            }
            if kind.is_dir() && !is_one_of(&name, &SKIPPED) {
                below.push(name);
            }
        }
        let [is_of_a_build, has_packages] = signs;
        self.is_of_a_build = is_of_a_build;
        if has_packages {
            below.clear();
        }
        if !below.is_empty() {
            let hidden = policy.places().hidden.iter().map(|(path, _)| path.as_path());
            for closed in hidden.chain(KERNELS.map(Path::new)) {
                if closed.parent().is_some_and(|it| it.as_os_str() == path.as_os_str()) {
                    below.retain(|name| Some(&**name) != closed.file_name());
                }
            }
        }
        below.order_by(Ord::cmp);
        Ok(below)
    }
}

fn is_one_of(name: &OsStr, names: &[&str]) -> bool {
    names.iter().any(|it| name == *it)
}

/// File times move in ticks, so a folder that has just changed may change again unnoticed.
fn is_settled(stamp: Stamp) -> bool {
    let changed = Duration::from_nanos(stamp.changed);
    let tick = Duration::from_millis(if changed.subsec_nanos() == 0 { 2000 } else { 20 });
    (SystemTime::UNIX_EPOCH + changed).elapsed().is_ok_and(|age| age > tick)
}

/// Its owner can give itself the right.
fn may_be_entered(folder: &Path) -> bool {
    cfg_select! {
        unix => {
            use std::os::unix::fs::MetadataExt;
            let is_own = |it: fs::Metadata| it.uid() == rustix::process::geteuid().as_raw();
            folder.join(".").metadata().is_ok() || folder.metadata().is_ok_and(is_own)
        }
        _ => folder.exists(),
    }
}
