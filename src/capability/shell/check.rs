//! Commands whose exit status judges a goal.

use std::time::Duration;

use super::Shell;
use super::run::Finished;
use super::running::End;
use crate::agent::{ToolContext, ToolError};
use crate::platform::process::POWERSHELL;

/// Python trusts its cached code by a file's size and its time in whole seconds, so a cache that
/// one check leaves could hide a quick change from the next.
const PREAMBLE: &str = if POWERSHELL {
    "$env:PYTHONDONTWRITEBYTECODE=1; "
} else {
    "export PYTHONDONTWRITEBYTECODE=1; "
};

pub struct Checked {
    pub passed: bool,
    /// Masked, and a few megabytes at most. That of a failure ends with how the command ended.
    pub output: String,
}

impl Shell {
    /// Runs a command as [`Self::run`] does. Fails if it could not run, or was interrupted.
    pub async fn check(
        &self,
        command: &str,
        limit: Duration,
        cx: &ToolContext,
    ) -> Result<Checked, ToolError> {
        let Finished { end, output, mut notes, .. } =
            self.execute(command, PREAMBLE, limit, cx).await?;
        match end {
            End::Cancelled => return Err(ToolError::interrupted("Interrupted.")),
            End::TimedOut => notes = vec![format!("[timed out after {} s]", limit.as_secs())],
            End::Exited(0) => notes.clear(),
            End::Exited(_) => {}
        }
        let output = format!("{}\n{}", output.into_text().trim_end(), notes.join("\n"));
        Ok(Checked { passed: end == End::Exited(0), output: output.trim_matches('\n').into() })
    }
}
