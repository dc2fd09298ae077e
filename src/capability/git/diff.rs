//! The `git_diff` tool.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::repository::{Repository, SKIP_SUBMODULE_FILES, hidden_note};
use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::capability::shell::Shell;
use crate::platform::fs;

pub struct GitDiff(pub Arc<Shell>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Only this file or folder
    path: Option<String>,
    /// The staged changes
    staged: Option<bool>,
    /// Compare with this commit or branch
    base: Option<String>,
    /// Only count the changed lines of each file
    stat: Option<bool>,
}

#[async_trait]
impl Tool for GitDiff {
    type Args = Args;

    const NAME: &'static str = "git_diff";
    const DESCRIPTION: &'static str =
        "Show the changes to tracked files; by default, the unstaged ones.";
    const BRIEF: Option<&'static str> = Some("");

    fn title(&self, args: &Args) -> String {
        let staged = (args.staged == Some(true)).then_some("staged");
        let words = [staged, args.base.as_deref(), args.path.as_deref()];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Reads
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        self.0.check_rules("git diff", cx).await?;
        let scope = self.scope(args.path.as_deref().unwrap_or_default())?;
        let base = args.base.as_deref().filter(|base| !base.is_empty()).map(commit).transpose()?;
        let repository = Repository::open(&self.0, cx).await?;
        let mut diff = vec!["diff", "--no-ext-diff", "--no-textconv", "--no-color"];
        diff.extend(["--submodule=short", SKIP_SUBMODULE_FILES]);
        diff.extend((args.staged == Some(true)).then_some("--cached"));
        diff.extend(base.as_deref());

        let list = ["--name-only", "-z", "--no-renames", "--no-relative", "--", &scope];
        let names = repository.git(&[&diff[..], &list].concat()).await?;
        let mut excluded = Vec::new();
        for name in String::from_utf8_lossy(&names).split_terminator('\0') {
            if repository.visible(name).is_none() {
                excluded.push(exclusion(name));
            }
        }

        diff.extend((args.stat == Some(true)).then_some("--stat=200"));
        diff.extend(["--relative", "--", &scope]);
        diff.extend(excluded.iter().map(String::as_str));
        let text = repository.git(&diff).await?;
        let nothing = "No changes here. git_status also lists staged and untracked files.";
        let note = hidden_note(excluded.len()).or_else(|| text.is_empty().then(|| nothing.into()));
        Ok(self.0.show(text, note.as_slice(), cx).await)
    }
}

impl GitDiff {
    /// A pathspec that git cannot take for an option, a pattern or a file outside.
    fn scope(&self, path: &str) -> Result<String, ToolError> {
        let workspace = self.0.sandbox().workspace();
        let real = fs::resolve(&workspace.join(path)).ok();
        match real.as_ref().and_then(|real| real.strip_prefix(workspace).ok()) {
            Some(inside) => {
                Ok(format!(":(literal)./{}", inside.display())
                    .replace(std::path::MAIN_SEPARATOR, "/"))
            }
            None => Err(ToolError::failed(format!("{path} is not in the workspace."))),
        }
    }
}

/// Git also compares with a file or a tree, and would show a hidden one under another name.
fn commit(base: &str) -> Result<String, ToolError> {
    if base.starts_with('-') || base.contains(':') || base.contains("..") {
        return Err(ToolError::failed("`base` must be one commit or branch, such as HEAD~1."));
    }
    Ok(format!("{base}^{{commit}}"))
}

/// A pattern, because a name that is not UTF-8 cannot be passed on as it is.
fn exclusion(name: &str) -> String {
    let mut pathspec = String::from(":(top,exclude)");
    for c in name.chars() {
        pathspec.extend("\\*?[".contains(c).then_some('\\'));
        pathspec.push(if c == char::REPLACEMENT_CHARACTER { '*' } else { c });
    }
    pathspec
}
