//! Commands that troop composes itself, to read their output rather than show it.

use std::time::Duration;

use tokio::io::AsyncReadExt;

use super::Shell;
use super::run::cannot_run;
use crate::agent::{ToolContext, ToolError, ToolOutput};
use crate::platform::blocking;
use crate::platform::process::POWERSHELL;

const MOST_BYTES: usize = 16 * 1024 * 1024;
const LIMIT: Duration = Duration::from_secs(120);

/// A program that only reads, whatever the workspace holds.
pub struct Query<'a> {
    pub variables: &'a [(&'a str, &'a str)],
    pub program: &'a str,
    pub arguments: Vec<&'a str>,
    /// Exit statuses that are not a failure.
    pub accepted: &'a [i32],
}

impl Shell {
    /// Applies the user's `deny` and `ask` rules to a tool that does what `command` does.
    pub async fn check_rules(&self, command: &str, cx: &ToolContext) -> Result<(), ToolError> {
        self.approve(command, true, cx).await
    }

    /// Runs a query in the sandbox and gives its stdout, not yet masked: see [`Self::show`].
    pub async fn query(&self, query: &Query<'_>, cx: &ToolContext) -> Result<Vec<u8>, ToolError> {
        let script = query.script()?;
        // Windows PowerShell takes any warning on a redirected stderr for a failure.
        let nowhere = if POWERSHELL {
            "$null; exit $(if ($null -eq $LASTEXITCODE) { 127 } else { $LASTEXITCODE })"
        } else {
            "/dev/null"
        };
        let (status, output) = self.collect(&format!("{script} 2>{nowhere}"), cx).await?;
        if query.accepted.contains(&status) {
            return Ok(output);
        }
        // Both streams share one pipe, so the complaint takes a run of its own.
        let (_, complaint) = self.collect(&format!("{script} >{nowhere}"), cx).await?;
        let complaint = self.show(complaint, &[], cx).await.text;
        Err(ToolError::failed(format!("{} failed: {}", query.program, complaint.trim_end())))
    }

    /// Cleans, masks and bounds text as a command's output is.
    pub async fn show(&self, bytes: Vec<u8>, notes: &[String], cx: &ToolContext) -> ToolOutput {
        let mut transcript = self.transcript(&cx.grants().await, cx);
        let output = blocking(move || {
            transcript.push(&bytes);
            transcript.finish();
            transcript.take()
        });
        ToolOutput::text(self.spills.present(output.await, notes, cx.budget).await)
    }

    async fn collect(&self, script: &str, cx: &ToolContext) -> Result<(i32, Vec<u8>), ToolError> {
        let work = async {
            let grants = cx.grants().await;
            let (mut process, pipe) =
                self.sandbox.spawn(script, &grants).await.map_err(cannot_run)?;
            let mut output = Vec::new();
            pipe.take(MOST_BYTES as u64).read_to_end(&mut output).await.map_err(cannot_run)?;
            if output.len() == MOST_BYTES {
                return Err(ToolError::failed("The answer is over 16 MiB. Ask for a part of it."));
            }
            Ok((process.wait().await.map_err(cannot_run)?, output))
        };
        match cx.cancel.run_until_cancelled(tokio::time::timeout(LIMIT, work)).await {
            Some(Ok(outcome)) => outcome,
            Some(Err(_)) => Err(ToolError::failed("Timed out. Use shell with a larger timeout.")),
            None => Err(ToolError::interrupted("Interrupted.")),
        }
    }
}

impl Query<'_> {
    fn script(&self) -> Result<String, ToolError> {
        let mut script = String::new();
        for (name, value) in self.variables {
            let value = quote(value)?;
            script += &if POWERSHELL {
                format!("$env:{name}={value}; ")
            } else {
                format!("{name}={value} ")
            };
        }
        script += self.program;
        for argument in &self.arguments {
            script += &format!(" {}", quote(argument)?);
        }
        Ok(script)
    }
}

fn quote(word: &str) -> Result<String, ToolError> {
    let quoted = if POWERSHELL {
        // PowerShell takes curly quotes for straight ones, and splits arguments at double quotes.
        let is_safe = !word.contains(['\0', '"', '\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}']);
        is_safe.then(|| format!("'{}'", word.replace('\'', "''")))
    } else {
        shlex::try_quote(word).ok().map(String::from)
    };
    quoted.ok_or_else(|| ToolError::failed(format!("{word:?} cannot be passed to a program.")))
}
