//! Puts back protected paths after a command. What it finds in their place is set aside, never
//! deleted, because the change may have been the user's.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::git::{self, Setting};
use super::policy::{Policy, real};
use crate::platform::dirs::create_private;
use crate::platform::fs::symlink;
use crate::platform::random_id;

/// What `git init`, `clone`, `remote` and `branch` write. None of these names a program.
const PLAIN_SETTINGS: &str = "core.repositoryformatversion core.filemode core.bare \
    core.logallrefupdates core.ignorecase core.precomposeunicode core.symlinks core.autocrlf \
    core.sparsecheckout core.sparsecheckoutcone extensions.objectformat extensions.refstorage \
    extensions.worktreeconfig init.defaultbranch user.name user.email commit.gpgsign pull.rebase \
    remote.url remote.fetch remote.tagopt remote.mirror remote.promisor remote.partialclonefilter \
    branch.remote branch.merge submodule.url submodule.active";

#[derive(Debug, PartialEq)]
pub enum Content {
    Absent,
    File(Vec<u8>, Permissions),
    Link(PathBuf),
    Folder(BTreeMap<OsString, Content>, Permissions),
}

impl Content {
    pub fn of(path: &Path) -> io::Result<Self> {
        let Ok(found) = fs::symlink_metadata(path) else { return Ok(Self::Absent) };
        Ok(if found.is_symlink() {
            Self::Link(fs::read_link(path)?)
        } else if found.is_dir() {
            let entries =
                names_in(path).map(|name| Ok((name.clone(), Self::of(&path.join(name))?)));
            Self::Folder(entries.collect::<io::Result<_>>()?, found.permissions())
        } else {
            let bytes = if found.is_file() { fs::read(path)? } else { Vec::new() };
            Self::File(bytes, found.permissions())
        })
    }

    fn create(&self, path: &Path) -> io::Result<()> {
        match self {
            Self::Absent => Ok(()),
            Self::File(bytes, permissions) => {
                let mut file = fs::File::create_new(path)?;
                file.write_all(bytes)?;
                file.set_permissions(permissions.clone())
            }
            Self::Link(target) => symlink(path, target),
            Self::Folder(entries, permissions) => {
                fs::create_dir(path)?;
                entries.iter().try_for_each(|(name, entry)| entry.create(&path.join(name)))?;
                fs::set_permissions(path, permissions.clone())
            }
        }
    }

    /// Adds each path that no longer holds this, with what it should hold.
    pub fn differences<'a>(&'a self, path: &Path, found: &mut Vec<(PathBuf, &'a Self)>) {
        let is_same = match (self, fs::symlink_metadata(path)) {
            (_, Err(_)) => *self == Self::Absent,
            (Self::Folder(entries, permissions), Ok(now))
                if now.is_dir() && now.permissions() == *permissions =>
            {
                for name in names_in(path).chain(entries.keys().cloned()).collect::<BTreeSet<_>>() {
                    let was = entries.get(&name).unwrap_or(&Self::Absent);
                    was.differences(&path.join(name), found);
                }
                true
            }
            (Self::File(bytes, _), Ok(now)) if now.len() != bytes.len() as u64 => false,
            (Self::Absent | Self::Folder(..), Ok(_)) => false,
            _ => Self::of(path).is_ok_and(|now| now == *self),
        };
        if !is_same {
            found.push((path.into(), self));
        }
    }
}

fn names_in(folder: &Path) -> impl Iterator<Item = OsString> + use<> {
    git::hooks_in(folder).filter_map(|path| path.file_name().map(Into::into))
}

/// The paths of a git folder that would make git run a program, with what they should hold.
/// It serves for a repository that a command made, where there is no earlier state to go back to.
pub fn hazards(policy: &Policy, folder: &Path) -> Vec<(PathBuf, Content)> {
    let hooks = folder.join("hooks");
    let is_listed = !hooks.is_symlink() && (!hooks.exists() || fs::read_dir(&hooks).is_ok());
    let hooks = if is_listed { git::hooks_in(&hooks).collect() } else { vec![hooks] };
    let mut hazards: Vec<_> = hooks.into_iter().map(|hook| (hook, Content::Absent)).collect();
    let is_plain = |Setting { line, name, value }: &Setting| {
        let is_inside = || real(&folder.join(value)).starts_with(&policy.workspace);
        // Git reads escapes and quotes in ways that could hide a second setting in a line.
        let is_header_only = !line.contains('[') || line.trim_end().ends_with(']');
        !line.contains('\\')
            && (name.is_empty() && is_header_only
                || PLAIN_SETTINGS.split(' ').any(|plain| plain == name)
                    && !line.trim().starts_with('[')
                || name == "core.worktree" && is_inside())
    };
    for file in ["config", "config.worktree"].map(|name| folder.join(name)) {
        let Ok(found) = fs::symlink_metadata(&file) else { continue };
        let text = git::read(&file);
        if !found.is_file() || text.len() as u64 != found.len() {
            hazards.push((file, Content::Absent));
        } else if !git::settings(&text).all(|setting| is_plain(&setting)) {
            let lines = git::settings(&text).filter(is_plain).map(|it| format!("{}\n", it.line));
            hazards
                .push((file, Content::File(String::from_iter(lines).into(), found.permissions())));
        }
    }
    hazards
}

/// Gives `path` this content again, and says so in a sentence.
pub fn put_back(policy: &Policy, path: &Path, content: &Content) -> Option<String> {
    // With its folder gone there is nothing to protect, and a link in its place could lead anywhere.
    let folder = path.parent().filter(|folder| folder.is_dir() && real(folder) == *folder)?;
    let name = path.strip_prefix(&policy.workspace).unwrap_or(path).display();
    unlock(folder);
    let outcome = set_aside(policy, path).and_then(|kept| content.create(path).map(|()| kept));
    Some(match outcome {
        Ok(None) => format!("{name} is protected, so the sandbox restored it."),
        Ok(Some(kept)) => format!(
            "{name} is protected, so the sandbox restored it; the changed version is in {}.",
            kept.display()
        ),
        Err(error) => format!(
            "{name} is protected, but it was changed and could not be restored ({error}). \
             Tell the user to check it before running git or troop here."
        ),
    })
}

fn set_aside(policy: &Policy, path: &Path) -> io::Result<Option<PathBuf>> {
    let Ok(found) = fs::symlink_metadata(path) else { return Ok(None) };
    let folder = policy.dirs.workspace_data(&policy.workspace).join("set-aside").join(random_id(6));
    create_private(&folder)?;
    let kept = folder.join(path.file_name().unwrap_or_default());
    if found.is_dir() {
        unlock(path);
    }
    if fs::rename(path, &kept).is_err() {
        let copied = Content::of(path).and_then(|content| content.create(&kept));
        if found.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?;
        return Ok(copied.ok().map(|()| kept));
    }
    Ok(Some(kept))
}

/// A command may have taken away the owner's rights, to keep its change in place.
fn unlock(folder: &Path) {
    let Ok(mut permissions) = fs::metadata(folder).map(|it| it.permissions()) else { return };
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        permissions.set_mode(permissions.mode() | 0o700);
    }
    #[cfg(windows)]
    #[expect(clippy::permissions_set_readonly_false, reason = "that is about Unix")]
    permissions.set_readonly(false);
    let _ = fs::set_permissions(folder, permissions);
}
