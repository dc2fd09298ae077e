//! Workers: short-lived agents in their parent's process, whose results come as notifications.
//!
//! The parent's turn stays open until each has reported, and none works on after that turn.

mod tool;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

pub use self::tool::WorkerTool;
use crate::agent::{Events, Hook, Inbox, Note, TurnInfo};
use crate::platform::lock;
use crate::protocol::text::{clip_middle, one_line};
use crate::protocol::{Command, EventKind, ModelInfo, Notification, Outcome, WorkerInfo, text_of};

/// Those that have finished wait for a follow-up until there are more than this.
const MAX_WORKERS: usize = 32;
const RESULT_BYTES: usize = 1_500;

/// The two ends of a worker's session.
pub type Line = (Box<dyn Fn(Command) + Send + Sync>, Events);

/// Starts a session that has its parent's rights, and no memory, mail or means to spawn.
pub trait Launcher: Send + Sync {
    /// It shares its parent's MCP servers, but starts those in `own_mcp` for itself.
    fn launch(&self, name: &str, own_mcp: &[String]) -> Line;
    fn check_mcp(&self, server: &str) -> anyhow::Result<()>;
}

pub struct Workers {
    parent: String,
    launcher: Arc<dyn Launcher>,
    inbox: Inbox,
    slots: Semaphore,
    /// By number, and the last number given.
    desks: Mutex<(BTreeMap<u32, Arc<Worker>>, u32)>,
    infos: watch::Sender<Vec<WorkerInfo>>,
    /// Those that the end of the last turn stopped.
    cut_off: Mutex<Vec<String>>,
}

struct Worker {
    name: String,
    own_mcp: Vec<String>,
    /// Opened when its first task gets a slot.
    line: tokio::sync::Mutex<Option<Line>>,
    reclaim: Mutex<CancellationToken>,
    result: Mutex<String>,
}

impl Workers {
    pub fn new(
        parent: &str,
        launcher: Arc<dyn Launcher>,
        inbox: &Inbox,
        at_once: usize,
    ) -> Arc<Self> {
        Arc::new(Self {
            parent: parent.into(),
            launcher,
            inbox: inbox.clone(),
            slots: Semaphore::new(at_once.clamp(1, MAX_WORKERS)),
            desks: Mutex::default(),
            infos: watch::Sender::default(),
            cut_off: Mutex::default(),
        })
    }

    pub fn watch(&self) -> watch::Receiver<Vec<WorkerInfo>> {
        self.infos.subscribe()
    }

    /// Gives their names. Starts all or none.
    fn start(
        self: &Arc<Self>,
        tasks: Vec<String>,
        own_mcp: &[String],
    ) -> Result<Vec<String>, String> {
        own_mcp
            .iter()
            .try_for_each(|it| self.launcher.check_mcp(it))
            .map_err(|it| it.to_string())?;
        let infos = self.infos.borrow().clone();
        let finished: Vec<_> = infos.iter().filter(|it| it.outcome.is_some()).collect();
        let excess = (infos.len() + tasks.len()).saturating_sub(MAX_WORKERS);
        let oldest = finished.get(..excess);
        let oldest =
            oldest.ok_or(format!("At most {MAX_WORKERS} workers can work or wait at once."))?;
        oldest.iter().for_each(|info| self.dismiss(&info.name));
        let hire = |task: String| {
            let (desks, last) = &mut *lock(&self.desks);
            *last += 1;
            let name = format!("{}/w{last}", self.parent);
            let (line, reclaim, result) = Default::default();
            let worker = Arc::new(Worker {
                name: name.clone(),
                own_mcp: own_mcp.into(),
                line,
                reclaim,
                result,
            });
            desks.insert(*last, worker.clone());
            let info =
                WorkerInfo { name: name.clone(), task: task.clone(), ..WorkerInfo::default() };
            self.infos.send_modify(|infos| infos.push(info));
            self.assign(worker, task);
            name
        };
        Ok(tasks.into_iter().map(hire).collect())
    }

    /// By `w1`, `lead/w1` or `1`.
    fn find(&self, id: &str) -> Option<(Arc<Worker>, WorkerInfo)> {
        let number = id.trim().rsplit(['w', 'W']).next()?.parse().ok()?;
        let worker = lock(&self.desks).0.get(&number)?.clone();
        let info = self.infos.borrow().iter().find(|it| it.name == worker.name)?.clone();
        Some((worker, info))
    }

    fn dismiss(&self, name: &str) {
        lock(&self.desks).0.retain(|_, worker| worker.name != name);
        self.infos.send_modify(|infos| infos.retain(|it| it.name != name));
    }

    fn update(&self, worker: &Worker, change: impl FnOnce(&mut WorkerInfo)) {
        self.infos.send_modify(|infos| {
            infos.iter_mut().find(|it| it.name == worker.name).map(change);
        });
    }

    fn assign(self: &Arc<Self>, worker: Arc<Worker>, task: String) {
        let reclaim = CancellationToken::new();
        *lock(&worker.reclaim) = reclaim.clone();
        self.update(&worker, |info| info.outcome = None);
        let (workers, expected) = (self.clone(), self.inbox.expect());
        tokio::spawn(async move {
            let (outcome, result) = match reclaim.run_until_cancelled(workers.slots.acquire()).await
            {
                Some(_slot) => workers.follow(&worker, &task, &reclaim).await,
                None => (Outcome::Interrupted, String::new()),
            };
            if !reclaim.is_cancelled() {
                let text = clip_middle(&result, RESULT_BYTES).into_owned();
                let (source, from, subject) =
                    ("worker".into(), worker.name.clone(), one_line(&task, 80));
                workers.inbox.notify(Notification {
                    source,
                    from,
                    subject,
                    text,
                    id: String::new(),
                });
            }
            *lock(&worker.result) = result;
            workers.update(&worker, |info| (info.outcome, info.tool) = (Some(outcome), None));
            drop(expected);
        });
    }

    /// Has the worker take one turn.
    async fn follow(
        &self,
        worker: &Worker,
        task: &str,
        reclaim: &CancellationToken,
    ) -> (Outcome, String) {
        let mut line = worker.line.lock().await;
        let (send, events) =
            line.get_or_insert_with(|| self.launcher.launch(&worker.name, &worker.own_mcp));
        // The user may have talked to it meanwhile.
        while events.ready().is_some() {}
        send(Command::prompt(task));
        let (mut answer, mut is_reclaimed) = (String::new(), false);
        loop {
            let event = tokio::select! {
                event = events.next() => event.map(|event| event.kind),
                () = reclaim.cancelled(), if !is_reclaimed => {
                    is_reclaimed = true;
                    send(Command::Interrupt);
                    continue;
                }
            };
            let (outcome, reason) = match event {
                Some(EventKind::TurnEnd { outcome: Outcome::Done, .. }) => {
                    return (Outcome::Done, answer);
                }
                Some(EventKind::TurnEnd { outcome, reason }) => (outcome, reason),
                Some(EventKind::SessionEnd { error, .. }) => (Outcome::Failed, error),
                None => (Outcome::Failed, None),
                Some(other) => {
                    self.note(worker, other, &mut answer);
                    continue;
                }
            };
            let reason = reason.as_deref().unwrap_or("it was interrupted");
            return (outcome, format!("Not finished: {reason}.\n{answer}").trim_end().into());
        }
    }

    fn note(&self, worker: &Worker, event: EventKind, answer: &mut String) {
        match event {
            EventKind::SessionStart { session, .. } => {
                self.update(worker, |it| it.session = session)
            }
            EventKind::ToolCall { name, title, .. } => {
                self.update(worker, |it| it.tool = Some(format!("{name} {title}")));
            }
            EventKind::Reply(reply) => {
                *answer = text_of(&reply.blocks).trim().into();
                self.update(worker, |it| it.usage += reply.usage);
            }
            EventKind::StepEnd { .. } => self.update(worker, |it| it.tool = None),
            _ => {}
        }
    }

    async fn wait_until_done(&self, is_meant: impl Fn(&WorkerInfo) -> bool) {
        let is_done =
            |infos: &Vec<WorkerInfo>| infos.iter().all(|it| it.outcome.is_some() || !is_meant(it));
        let _ = self.watch().wait_for(is_done).await;
    }
}

#[async_trait]
impl Hook for Workers {
    fn notes(&self, _: &ModelInfo) -> Vec<Note> {
        let cut = lock(&self.cut_off).join(", ");
        let text =
            format!("These workers were stopped with an earlier turn and will not report: {cut}");
        Vec::from_iter((!cut.is_empty()).then(|| Note { source: "workers".into(), text }))
    }

    async fn after_turn(&self, _: &TurnInfo) {
        let working = self.infos.borrow().clone().into_iter().filter(|it| it.outcome.is_none());
        *lock(&self.cut_off) = working.map(|it| it.name).collect();
        lock(&self.desks).0.values().for_each(|worker| lock(&worker.reclaim).cancel());
        self.wait_until_done(|_| true).await;
    }
}
