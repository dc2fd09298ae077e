//! Running git with everything turned off by which a repository could run a program.

use std::path::{Path, PathBuf};

use crate::agent::{ToolContext, ToolError};
use crate::capability::shell::{Query, Shell};
use crate::platform::fs;
use crate::platform::sandbox::Access;
use crate::protocol::text::counted;

/// A partial clone fetches what it lacks, through a program of its own choice.
const VARIABLES: &[(&str, &str)] = &[("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "none")];

const SETTINGS: [&str; 4] = [
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
    "core.quotePath=false",
    // Otherwise `git diff` takes the index lock, whatever `--no-optional-locks` says.
    "diff.autoRefreshIndex=false",
];

/// Looking inside a submodule would run git there, under that submodule's config.
pub const SKIP_SUBMODULE_FILES: &str = "--ignore-submodules=dirty";

pub struct Repository<'a> {
    shell: &'a Shell,
    cx: &'a ToolContext,
    settings: Vec<String>,
    /// The top of the work tree: the workspace, or a folder above it.
    top: PathBuf,
}

impl<'a> Repository<'a> {
    pub async fn open(shell: &'a Shell, cx: &'a ToolContext) -> Result<Self, ToolError> {
        let settings = SETTINGS.map(String::from).into();
        let mut repository = Self { shell, cx, settings, top: PathBuf::new() };
        let top = repository.git(&["rev-parse", "--show-toplevel"]).await?;
        let top = PathBuf::from(String::from_utf8_lossy(&top).trim_end_matches(['\r', '\n']));
        let holds_workspace = |top: &PathBuf| shell.sandbox().workspace().starts_with(top);
        repository.top = fs::resolve(&top).ok().filter(holds_workspace).ok_or_else(|| {
            ToolError::failed("The repository's config puts its files outside the workspace.")
        })?;
        repository.turn_off_filters().await?;
        Ok(repository)
    }

    pub async fn git(&self, arguments: &[&str]) -> Result<Vec<u8>, ToolError> {
        self.run(arguments, &[0]).await
    }

    /// Takes a path as git lists it, and gives it from the workspace unless it is hidden.
    pub fn visible(&self, listed: &str) -> Option<PathBuf> {
        let (sandbox, path) = (self.shell.sandbox(), self.top.join(listed));
        let inside = path.strip_prefix(sandbox.workspace()).ok()?;
        let inside = if inside == Path::new("") { Path::new(".") } else { inside };
        (sandbox.read_access(&path) == Access::Allowed).then(|| inside.into())
    }

    /// No one switch does this, so each filter is found and emptied. The user's own go too:
    /// Git LFS runs programs that a repository's config names.
    async fn turn_off_filters(&mut self) -> Result<(), ToolError> {
        const NONE_FOUND: i32 = 1;
        let find = ["config", "-z", "--name-only", "--get-regexp", r"^filter\."];
        let keys = self.run(&find, &[0, NONE_FOUND]).await?;
        let keys =
            String::from_utf8(keys).ok().filter(|keys| !keys.contains('=')).ok_or_else(|| {
                ToolError::failed("The repository's config has a filter that cannot be turned off.")
            })?;
        self.settings.extend(keys.split_terminator('\0').map(|key| format!("{key}=")));
        Ok(())
    }

    async fn run(&self, own: &[&str], accepted: &[i32]) -> Result<Vec<u8>, ToolError> {
        let mut arguments = vec!["--no-pager", "--no-optional-locks"];
        arguments.extend(self.settings.iter().flat_map(|setting| ["-c", setting]));
        arguments.extend(own);
        let query = Query { variables: VARIABLES, program: "git", arguments, accepted };
        self.shell.query(&query, self.cx).await
    }
}

pub fn hidden_note(count: usize) -> Option<String> {
    (count > 0).then(|| format!("[{} not shown]", counted(count, "hidden file")))
}
