//! Commands that run on after their call has returned, and the `jobs` tool.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{Mutex, MutexGuard, Notify};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Shell;
use super::running::Running;
use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::lock;
use crate::platform::sandbox::Sandbox;
use crate::protocol::Grant;
use crate::protocol::text::one_line;

/// Each job may hold a few megabytes of unread output.
const MOST_JOBS: usize = 16;
/// The status of a job that the sandbox has ended, which its own note explains.
const KILLED: i32 = 128 + 9;

/// Dropping it ends every job.
#[derive(Default)]
pub struct Jobs(std::sync::Mutex<Table>);

#[derive(Default)]
struct Table {
    last_id: u32,
    jobs: BTreeMap<u32, (Arc<Job>, AbortOnDropHandle<()>)>,
}

struct Job {
    command: String,
    grants: Vec<Grant>,
    /// Held by the task that reads the output, which lets go when `wanted`.
    state: Mutex<State>,
    wanted: Notify,
    /// Fires when it has exited and nothing holds its output open.
    quiet: CancellationToken,
}

struct State {
    running: Running,
    /// What the sandbox had to put back, for the next read.
    notes: Vec<String>,
    /// The call that started it has already told how the foreground ended.
    left_behind: bool,
    killed: bool,
}

impl Jobs {
    /// Forgets the oldest job that has ended, if the table is full.
    pub async fn make_room(&self) -> Result<(), ToolError> {
        let all = self.all();
        if all.len() < MOST_JOBS {
            return Ok(());
        }
        for (id, job) in all {
            if !job.visit().await.running.is_alive() {
                lock(&self.0).jobs.remove(&id);
                return Ok(());
            }
        }
        Err(ToolError::failed(format!(
            "{MOST_JOBS} jobs are running, which is the limit. Kill one with the jobs tool first."
        )))
    }

    pub fn add(
        &self,
        sandbox: &Arc<Sandbox>,
        command: &str,
        grants: Vec<Grant>,
        running: Running,
    ) -> u32 {
        let left_behind = running.status().is_some();
        let state = Mutex::new(State { running, notes: Vec::new(), left_behind, killed: false });
        let (wanted, quiet) = Default::default();
        let job = Arc::new(Job { command: command.into(), grants, state, wanted, quiet });
        let reader = AbortOnDropHandle::new(tokio::spawn(job.clone().follow(sandbox.clone())));
        let mut table = lock(&self.0);
        let id = table.last_id + 1;
        table.last_id = id;
        table.jobs.insert(id, (job, reader));
        id
    }

    fn all(&self) -> Vec<(u32, Arc<Job>)> {
        lock(&self.0).jobs.iter().map(|(id, (job, _))| (*id, job.clone())).collect()
    }

    fn after(&self, id: u32) -> Vec<Arc<Job>> {
        self.all().into_iter().filter(|(other, _)| *other > id).map(|(_, job)| job).collect()
    }

    async fn list(&self) -> String {
        let mut lines = Vec::new();
        for (id, job) in self.all() {
            let state = job.visit().await.describe();
            lines.push(format!("job {id} ({state}): {}", one_line(&job.command, 80)));
        }
        if lines.is_empty() { "There are no jobs.".into() } else { lines.join("\n") }
    }

    /// With no `id`, the only job there is.
    async fn find(&self, id: Option<u32>) -> Result<(u32, Arc<Job>), ToolError> {
        let mut all = self.all();
        all.retain(|(other, _)| id.is_none_or(|id| id == *other));
        if let [only] = all.as_slice() {
            return Ok(only.clone());
        }
        let problem = id.map_or("Give the job's id.".into(), |id| format!("There is no job {id}."));
        Err(ToolError::failed(format!("{problem}\n{}", self.list().await)))
    }
}

impl Shell {
    /// Jobs that start from here on have higher numbers than this.
    pub fn last_job(&self) -> u32 {
        lock(&self.jobs.0).last_id
    }

    pub fn has_jobs_after(&self, id: u32) -> bool {
        !self.jobs.after(id).iter().all(|job| job.quiet.is_cancelled())
    }

    pub async fn await_jobs_after(&self, id: u32) {
        for job in self.jobs.after(id) {
            job.quiet.cancelled().await;
        }
    }

    pub async fn kill_jobs_after(&self, id: u32) {
        for job in self.jobs.after(id) {
            job.visit().await.kill().await;
        }
    }
}

impl Job {
    async fn follow(self: Arc<Self>, sandbox: Arc<Sandbox>) {
        loop {
            let mut state = self.state.lock().await;
            if state.running.is_quiet() {
                self.quiet.cancel();
                return state.notes.extend(sandbox.after_command().await);
            }
            let advanced = tokio::select! {
                advanced = state.running.advance() => advanced,
                () = self.wanted.notified() => Ok(()),
            };
            if let Err(error) = advanced {
                state.notes.push(format!("Lost track of the job, and killed it: {error}"));
                state.running.kill().await;
            }
        }
    }

    async fn visit(&self) -> MutexGuard<'_, State> {
        // Join the queue for the lock first, so that the reader cannot take it straight back.
        let ask = async { self.wanted.notify_one() };
        futures_util::future::join(self.state.lock(), ask).await.0
    }
}

impl State {
    async fn kill(&mut self) {
        if self.running.is_alive() {
            self.running.kill().await;
            self.killed = true;
        }
    }

    fn describe(&self) -> String {
        match self.running.status() {
            _ if self.killed => "killed".into(),
            _ if self.running.is_alive() => "running".into(),
            Some(status) if !self.left_behind => format!("exit status {status}"),
            _ => "ended".into(),
        }
    }
}

pub struct JobsTool(pub Arc<Shell>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    id: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Read,
    Kill,
}

#[async_trait]
impl Tool for JobsTool {
    type Args = Args;

    const NAME: &'static str = "jobs";
    const DESCRIPTION: &'static str =
        "List background jobs, read a job's output since the last read, or kill a job.";
    const BRIEF: Option<&'static str> = Some("list, read, kill");

    fn title(&self, args: &Args) -> String {
        let verb = match args.action {
            Action::List => "list",
            Action::Read => "read",
            Action::Kill => "kill",
        };
        args.id.map_or(verb.into(), |id| format!("{verb} {id}"))
    }

    fn effect(&self, args: &Args) -> Effect {
        if args.action == Action::Kill { Effect::Changes } else { Effect::Reads }
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let shell = &self.0;
        if args.action == Action::List {
            return Ok(ToolOutput::text(shell.jobs.list().await));
        }
        let (id, job) = shell.jobs.find(args.id).await?;
        let mut state = job.visit().await;
        if args.action == Action::Kill {
            state.kill().await;
        }
        state.running.catch_up().await;
        let output = state.running.take_output();
        let news = if output.within(0).is_some() { "; no new output" } else { "" };
        let mut notes = vec![format!("[job {id}: {}{news}]", state.describe())];
        notes.append(&mut state.notes);
        notes.extend(shell.sandbox.after_command().await);
        if !state.killed
            && state.running.status().is_some_and(|status| status != 0 && status != KILLED)
            && let Some(blocked) = shell.diagnose(&job.command, &output, &job.grants)
        {
            notes.push(super::run::blocked_note(&blocked));
            if blocked.grant.is_some() {
                notes.push("Start the same command again, and the user will be asked.".into());
                *lock(&shell.blocked_job) = Some((job.command.clone(), blocked));
            }
        }
        Ok(ToolOutput::text(shell.spills.present(output, &notes, cx.budget).await))
    }
}
