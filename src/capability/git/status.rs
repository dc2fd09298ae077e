//! The `git_status` tool.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::repository::{Repository, SKIP_SUBMODULE_FILES, hidden_note};
use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::capability::shell::Shell;

pub struct GitStatus(pub Arc<Shell>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {}

#[async_trait]
impl Tool for GitStatus {
    type Args = Args;

    const NAME: &'static str = "git_status";
    const DESCRIPTION: &'static str =
        "Show the branch and the changed files, as git status --short does.";
    const BRIEF: Option<&'static str> = Some("");

    fn title(&self, _: &Args) -> String {
        String::new()
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Reads
    }

    async fn run(&self, _: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        self.0.check_rules("git status", cx).await?;
        let repository = Repository::open(&self.0, cx).await?;
        let form = ["status", "--porcelain", "-z", "--branch", "--no-renames"];
        let scope = ["--untracked-files=normal", SKIP_SUBMODULE_FILES, "--", "."];
        let listing = repository.git(&[&form[..], &scope].concat()).await?;
        let (mut text, mut shown, mut hidden) = (String::new(), 0, 0);
        for entry in String::from_utf8_lossy(&listing).split_terminator('\0') {
            let Some((state, name)) = entry.split_at_checked(3) else { continue };
            if state == "## " {
                text += &format!("{entry}\n");
            } else if let Some(path) = repository.visible(name) {
                let path = path.to_string_lossy().replace('\n', "\\n").replace('\r', "\\r");
                text += &format!("{state}{path}{}\n", if name.ends_with('/') { "/" } else { "" });
                shown += 1;
            } else {
                hidden += 1;
            }
        }
        let note = hidden_note(hidden).or_else(|| (shown == 0).then(|| "No changes.".into()));
        Ok(self.0.show(text.into_bytes(), note.as_slice(), cx).await)
    }
}
