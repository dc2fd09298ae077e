//! Where the paths in a command lead, for when no sandbox stands behind the rules.

use std::path::{Component, Path, PathBuf};

use super::read_only;
use super::script::{Clarity, Part, Script};
use super::word::is_one_of;
use crate::platform::fs;
use crate::platform::sandbox::{Access, Sandbox};

/// Each `cd` doubles the folders. Past this many, no path is trusted.
const MOST_FOLDERS: usize = 16;

pub struct Place<'a> {
    sandbox: &'a Sandbox,
    /// Every folder that the command may be in, since any `cd` can fail or be in a subshell.
    pub folders: Vec<PathBuf>,
    /// It may be in some other folder too.
    is_lost: bool,
}

impl<'a> Place<'a> {
    pub fn new(script: &Script, sandbox: &'a Sandbox) -> Self {
        let mut folders = vec![sandbox.workspace().to_owned()];
        let mut is_lost = false;
        for command in script.commands.iter().filter(|it| is_one_of(&it[0].text, "cd pushd popd")) {
            match &command[1..] {
                [to] if to.is_exact() && !to.is_option() && folders.len() < MOST_FOLDERS => {
                    is_lost |= to.text == "-";
                    let below: Vec<_> = folders.iter().map(|from| from.join(&to.text)).collect();
                    folders.extend(below);
                }
                _ => is_lost = true,
            }
        }
        Self { sandbox, folders, is_lost }
    }

    pub fn is_read_only(&self, script: &Script) -> bool {
        script.clarity == Clarity::Plain
            && script.writes.is_empty()
            && self.may_redirect(script)
            && script.parts.iter().all(|part| self.only_reads(part))
    }

    pub fn only_reads(&self, part: &Part) -> bool {
        let paths = read_only::paths(&part.words).filter(|_| !part.writes_file);
        paths.is_some_and(|paths| paths.iter().all(|path| self.is_open(path, false)))
    }

    /// Whether the file tools could do the same without asking.
    pub fn may_redirect(&self, script: &Script) -> bool {
        script.reads.iter().all(|file| file.is_exact() && self.is_open(&file.text, false))
            && script.writes.iter().all(|file| file.is_exact() && self.is_open(&file.text, true))
    }

    /// Whether a path is in the workspace and not protected, from whichever folder.
    fn is_open(&self, path: &str, to_write: bool) -> bool {
        // Checked as written too, because /proc and /dev lead elsewhere for each process.
        let is_inside = |path: &Path| {
            path.starts_with(self.sandbox.workspace())
                && path.components().all(|step| step != Component::ParentDir)
        };
        let is_open = |real: PathBuf| {
            is_inside(&real)
                && self.sandbox.read_access(&real) == Access::Allowed
                && (!to_write || self.sandbox.write_access(&real) == Access::Allowed)
        };
        let mut paths = self.folders.iter().map(|folder| folder.join(path));
        !self.is_lost && paths.all(|path| is_inside(&path) && fs::resolve(&path).is_ok_and(is_open))
    }
}
