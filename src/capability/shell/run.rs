//! One command from approval to result.

use std::io;
use std::time::Duration;

use super::Shell;
use super::output::{Kept, Transcript};
use super::rules::{SHORT_COMMAND, Situation, Verdict};
use super::running::{End, Running};
use crate::agent::{Caller, ToolContext, ToolError, ToolOutput};
use crate::platform::process::POWERSHELL;
use crate::platform::sandbox::Blocked;
use crate::platform::{blocking, lock};
use crate::protocol::{Grant, Question, ToolStatus};

/// Linux takes 128 KiB in one argument, and Windows 32,767 characters in all, after encoding.
const LONGEST_COMMAND: usize = if POWERSHELL { 24_000 } else { 120_000 };
/// How many times one call may be blocked, granted more and run again.
const MOST_RERUNS: usize = 3;
/// How much of a failed command's output is searched for signs of the sandbox.
const DIAGNOSED_BYTES: usize = 64 * 1024;

pub(super) struct Finished {
    pub end: End,
    pub status: ToolStatus,
    pub output: Kept,
    /// How it ended comes first, if that is worth saying.
    pub notes: Vec<String>,
}

impl Shell {
    /// Runs a command in the foreground, under the rules. Only exit status 0 is `Ok`.
    pub async fn run(
        &self,
        command: &str,
        limit: Duration,
        cx: &ToolContext,
    ) -> Result<ToolOutput, ToolError> {
        let Finished { status, output, notes, .. } = self.execute(command, "", limit, cx).await?;
        let text = self.spills.present(output, &notes, cx.budget).await;
        match status {
            ToolStatus::Ok => Ok(ToolOutput::text(text)),
            status => Err(ToolError { status, text }),
        }
    }

    /// Fails only if the command did not run. `preamble` is troop's own, so no rule sees it.
    pub(super) async fn execute(
        &self,
        command: &str,
        preamble: &str,
        limit: Duration,
        cx: &ToolContext,
    ) -> Result<Finished, ToolError> {
        let mut grants = self.admit(command, cx).await?;
        let script = format!("{preamble}{command}");
        let mut restored = Vec::new();
        let mut reruns = 0;
        loop {
            let foreground = self.sandbox.foreground();
            let mut running = self.start(&script, &grants, cx).await?;
            let end = running.watch(limit, cx).await.map_err(cannot_run)?;
            drop(foreground);
            restored.extend(self.sandbox.after_command().await);
            let output = running.take_output();
            let (mut status, mut notes) = verdict(end, limit, &output);
            if status == ToolStatus::Failed
                && let Some(blocked) = self.diagnose(command, &output, &grants)
            {
                notes.push(blocked_note(&blocked));
                let is_new = |needed: &Grant| !grants.iter().any(|held| held.covers(needed));
                if reruns < MOST_RERUNS && blocked.grant.as_ref().is_some_and(is_new) {
                    match ask_to_rerun(command, blocked, &mut grants, cx).await {
                        Ok(()) => {
                            reruns += 1;
                            continue;
                        }
                        Err(refusal) => {
                            status = refusal.status;
                            notes.push(refusal.text);
                        }
                    }
                }
            }
            if matches!(end, End::Exited(_)) && running.is_alive() {
                notes.push(match self.jobs.make_room().await {
                    Ok(()) => self.keep(command, grants, running, cx),
                    Err(full) => format!("What it left running was killed. {full}"),
                });
            }
            notes.append(&mut restored);
            return Ok(Finished { end, status, output, notes });
        }
    }

    pub(super) async fn run_in_background(
        &self,
        command: &str,
        cx: &ToolContext,
    ) -> Result<ToolOutput, ToolError> {
        self.jobs.make_room().await?;
        let grants = self.admit(command, cx).await?;
        let running = self.start(command, &grants, cx).await?;
        Ok(ToolOutput::text(self.keep(command, grants, running, cx)))
    }

    pub(super) fn diagnose(&self, command: &str, output: &Kept, held: &[Grant]) -> Option<Blocked> {
        if let Some(whole) = output.within(DIAGNOSED_BYTES) {
            return self.sandbox.diagnose(command, whole, held);
        }
        let (head, _, tail) = output.ends(DIAGNOSED_BYTES);
        self.sandbox.diagnose(command, &format!("{head}\n{tail}"), held)
    }

    /// Gives the grants that the command runs with, or the reason why it does not run.
    async fn admit(&self, command: &str, cx: &ToolContext) -> Result<Vec<Grant>, ToolError> {
        if command.trim().is_empty() {
            return Err(ToolError::failed("Not run: the command is empty."));
        }
        if command.len() > LONGEST_COMMAND {
            return Err(ToolError::failed(format!(
                "Not run: a command may have {LONGEST_COMMAND} bytes. Put long text in a file."
            )));
        }
        if command.contains('\0') {
            return Err(ToolError::failed("Not run: a command cannot hold a NUL character."));
        }
        self.approve(command, self.sandbox.confines().await, cx).await?;
        let mut grants = cx.grants().await;
        let blocked = lock(&self.blocked_job).take_if(|(earlier, _)| earlier == command);
        if let Some((_, blocked)) = blocked {
            ask_to_rerun(command, blocked, &mut grants, cx).await?;
        }
        Ok(grants)
    }

    /// `confined` says that something other than the rules keeps the command within bounds.
    pub(super) async fn approve(
        &self,
        command: &str,
        confined: bool,
        cx: &ToolContext,
    ) -> Result<(), ToolError> {
        let (rules, sandbox) = (self.rules.clone(), self.sandbox.clone());
        let (text, grants) = (command.to_owned(), cx.grants().await);
        let company = crate::platform::lock(&self.company).clone();
        let judge = move || {
            let has_company = &|| company.as_ref().is_some_and(|it| it());
            rules.judge(
                &text,
                &Situation { sandbox: &sandbox, enforced: confined, grants: &grants, has_company },
            )
        };
        // For a short command, the change of thread would cost more than the work.
        match if command.len() <= SHORT_COMMAND { judge() } else { blocking(judge).await } {
            Verdict::Run => Ok(()),
            Verdict::Refuse(reason) => Err(ToolError::refused(format!("Not run: {reason}."))),
            Verdict::Ask { reason, grants } => {
                cx.ask(Question { action: command.into(), reason, grants, diffs: Vec::new() }).await
            }
        }
    }

    pub(super) fn transcript(&self, grants: &[Grant], cx: &ToolContext) -> Transcript {
        let mut secrets = self.sandbox.secrets(grants);
        secrets.extend_from_slice(cx.secrets());
        Transcript::new(&secrets)
    }

    async fn start(
        &self,
        command: &str,
        grants: &[Grant],
        cx: &ToolContext,
    ) -> Result<Running, ToolError> {
        if cx.cancel.is_cancelled() {
            return Err(ToolError::interrupted("Interrupted; not run."));
        }
        let started = self.sandbox.spawn(command, grants).await.map_err(cannot_run)?;
        Ok(Running::new(started, self.transcript(grants, cx)))
    }

    fn keep(&self, command: &str, held: Vec<Grant>, running: Running, cx: &ToolContext) -> String {
        let id = self.jobs.add(&self.sandbox, command, held, running);
        match cx.caller {
            Caller::User => "[what runs in the background ends when troop exits]".into(),
            Caller::Model { .. } => format!(
                "[running in the background as job {id}; for its output call use_tool with \
                 {{\"name\":\"jobs\",\"arguments\":{{\"action\":\"read\",\"id\":{id}}}}}]"
            ),
        }
    }
}

fn verdict(end: End, limit: Duration, output: &Kept) -> (ToolStatus, Vec<String>) {
    let is_empty = output.within(64).is_some_and(|text| text.trim().is_empty());
    let silence = if is_empty { "no output; " } else { "" };
    let (status, ending) = match end {
        End::Exited(0) if !is_empty => return (ToolStatus::Ok, Vec::new()),
        End::Exited(0) => (ToolStatus::Ok, "exit status 0".into()),
        End::Exited(status) => (ToolStatus::Failed, format!("exit status {status}")),
        End::Cancelled => (ToolStatus::Interrupted, "interrupted and killed".into()),
        End::TimedOut => {
            let advice = "To run longer, give a larger timeout, or use shell with background: true";
            (ToolStatus::Failed, format!("timed out after {} s. {advice}", limit.as_secs()))
        }
    };
    (status, vec![format!("[{silence}{ending}]")])
}

pub(super) fn blocked_note(blocked: &Blocked) -> String {
    format!("The sandbox blocked this command: {}.", blocked.reason.trim_end_matches('.'))
}

async fn ask_to_rerun(
    command: &str,
    blocked: Blocked,
    grants: &mut Vec<Grant>,
    cx: &ToolContext,
) -> Result<(), ToolError> {
    let reason = blocked.reason.trim_end_matches('.');
    cx.ask(Question {
        action: command.into(),
        reason: format!("{reason} (if allowed, the command will run again)"),
        grants: Vec::from_iter(blocked.grant.clone()),
        ..Question::default()
    })
    .await?;
    grants.extend(blocked.grant);
    Ok(())
}

pub(super) fn cannot_run(error: io::Error) -> ToolError {
    ToolError::failed(format!("Cannot run the command: {error}"))
}
