//! The files that somebody has worked on lately.

use std::path::PathBuf;

use super::repository::{Repository, SKIP_SUBMODULE_FILES};
use crate::agent::{ToolContext, ToolError};
use crate::capability::shell::Shell;

const COMMITS: &str = "--max-count=100";
/// A commit that touches more is an import or a sweep, and says nothing about any one file.
const LARGEST_COMMIT: usize = 30;
/// Starts each commit in the log. No path has it.
const COMMIT_MARK: char = '\u{1}';

/// Paths are relative to the workspace.
#[derive(Debug, Default)]
pub struct Recent {
    pub uncommitted: Vec<PathBuf>,
    /// Newest first.
    pub commits: Vec<Commit>,
}

#[derive(Debug)]
pub struct Commit {
    pub subject: String,
    pub files: Vec<PathBuf>,
}

/// Empty outside a repository, and where git is missing or not allowed.
pub async fn recent(shell: &Shell, cx: &ToolContext) -> Recent {
    if !shell.sandbox().workspace().ancestors().any(|folder| folder.join(".git").exists()) {
        return Recent::default();
    }
    ask_git(shell, cx).await.unwrap_or_default()
}

async fn ask_git(shell: &Shell, cx: &ToolContext) -> Result<Recent, ToolError> {
    shell.check_rules("git status", cx).await?;
    let repository = Repository::open(shell, cx).await?;
    let status = ["status", "--porcelain", "-z", "--no-renames", SKIP_SUBMODULE_FILES];
    let status = [&status[..], &["--untracked-files=normal", "--", "."]].concat();
    let status = String::from_utf8_lossy(&repository.git(&status).await?).into_owned();
    let names = status.split_terminator('\0').filter_map(|entry| entry.get(3..));
    let uncommitted = names.filter_map(|name| repository.visible(name)).collect();

    // Checking a signature would run the program that the repository's config names.
    let log = ["log", COMMITS, "--no-show-signature", "--no-renames", "--name-only", "-z"];
    let log = [&log[..], &["--no-relative", "--format=%x01%s"]].concat();
    // A repository with no commit has no log.
    let log = repository.git(&log).await.unwrap_or_default();
    let read = |commit: &str| {
        let (subject, names) = commit.split_once('\0')?;
        let names = names.split(['\0', '\n']).filter(|name| !name.is_empty());
        let is_small = names.clone().nth(LARGEST_COMMIT).is_none();
        let files =
            is_small.then(|| names.filter_map(|name| repository.visible(name)).collect())?;
        Some(Commit { subject: subject.into(), files })
    };
    let commits = String::from_utf8_lossy(&log).split(COMMIT_MARK).filter_map(read).collect();
    Ok(Recent { uncommitted, commits })
}
