//! The task that joins a session to its network. It brings in mail and signals, and publishes the
//! agent's state and log. It wakes only for a file event, an event of the agent, or mail that is due.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::life::{Mood, Parts, Tenant};
use crate::capability::network::{Presence, Signal};
use crate::platform::blocking;
use crate::platform::watch::Watch;
use crate::protocol::text::clip_middle;
use crate::protocol::{
    AgentState, AgentStatus, Asking, Command, Event, EventKind, Level, Notification, Usage, text_of,
};

const LOGGED_BYTES: usize = 2_000;
/// How often to look, if the system has no watches left.
const POLL: Duration = Duration::from_secs(1);

pub(super) struct Herald {
    parts: Parts,
    tenant: Tenant,
    mood: watch::Sender<Mood>,
    presence: Option<Presence>,
    status: AgentStatus,
    /// What the session spent in earlier processes.
    spent_before: Usage,
    /// Letters in the inbox that are not yet in the history.
    queued: HashSet<String>,
    due: Option<Timestamp>,
    log: Vec<(&'static str, Value)>,
}

impl Herald {
    pub fn new(parts: Parts, tenant: Tenant, mood: watch::Sender<Mood>) -> Self {
        let status =
            AgentStatus { session: Some(tenant.session.clone()), ..AgentStatus::default() };
        let (presence, spent_before, queued, due, log) = Default::default();
        Self { parts, tenant, mood, presence, status, spent_before, queued, due, log }
    }

    fn name(&self) -> &str {
        self.parts.emitter.agent()
    }

    pub async fn run(mut self, ready: oneshot::Sender<bool>, ending: CancellationToken) {
        let (mut events, mut mood) = (self.parts.emitter.tap_whole_events(), self.mood.subscribe());
        let opened;
        (opened, self) = blocking(move || (self.open(), self)).await;
        let (mut files, dir) = match opened {
            Ok(opened) => opened,
            Err(error) => {
                return self.parts.emitter.notice(
                    Level::Warning,
                    format!("mail cannot wake {}: {error:#}", self.name()),
                );
            }
        };
        let (mut ready, mut must_look, mut looked) = (Some(ready), true, Instant::now());
        loop {
            while let Some(event) = events.ready() {
                self.note(event);
            }
            self = blocking(move || self.round(must_look)).await;
            looked = if must_look { Instant::now() } else { looked };
            ready.take().map(|ready| ready.send(self.presence.is_some()));
            let wait = self
                .due
                .map(|due| Timestamp::now().duration_until(due).try_into().unwrap_or_default());
            let poll = files.is_none().then(|| POLL.saturating_sub(looked.elapsed()));
            let wait = wait.into_iter().chain(poll).min();
            must_look = loop {
                break tokio::select! {
                    biased;
                    () = ending.cancelled() => {
                        std::iter::from_fn(|| events.ready()).for_each(|event| self.note(event));
                        return blocking(move || drop(self.round(false))).await;
                    }
                    Some(paths) = async { Some(files.as_mut()?.next().await) } => match paths.iter().any(|path| matters(path, &dir)) {
                        true => true,
                        false => continue,
                    },
                    () = tokio::time::sleep(wait.unwrap_or_default()), if wait.is_some() => true,
                    Some(event) = events.next() => {
                        self.note(event);
                        false
                    }
                    _ = mood.changed() => false,
                    Ok(()) = self.parts.workers.changed() => false,
                };
            };
        }
    }

    fn open(&self) -> anyhow::Result<(Option<Watch>, PathBuf)> {
        let network = &self.parts.network;
        network.enrol(self.name())?;
        let (folders, dir) = (self.parts.post.watched(), network.dir(self.name())?);
        let files = Watch::new().and_then(|mut files| {
            folders.iter().chain([&dir]).try_for_each(|folder| files.add(folder)).map(|()| files)
        });
        Ok((files.ok(), dir))
    }

    /// All that waits for the disk.
    fn round(mut self, must_look: bool) -> Self {
        let (network, name) = (self.parts.network.clone(), self.name().to_owned());
        if self.presence.is_none() && must_look && !network.is_leased(&name) {
            self.presence = network.join(&name).ok();
            if self.presence.is_some() {
                let before = network.status(&name);
                self.spent_before = if before.session == self.status.session {
                    before.usage
                } else {
                    Usage::default()
                };
                // Any but a prompt was meant for a process that is gone.
                let prompts = network
                    .take_signals(&name)
                    .into_iter()
                    .filter(|it| matches!(it, Signal::Prompt(_)));
                prompts.for_each(|signal| self.obey(signal));
            }
        }
        if self.presence.is_some() && must_look {
            network.take_signals(&name).into_iter().for_each(|signal| self.obey(signal));
            self.fetch_mail();
            self.due = self.parts.post.dispatch();
        }
        let (log, state) = (std::mem::take(&mut self.log), self.take_stock());
        if let Some(presence) = &mut self.presence {
            log.into_iter().for_each(|(kind, fields)| network.log(&name, kind, fields));
            presence.publish(state, &self.status);
        }
        self
    }

    fn fetch_mail(&mut self) {
        let (known, fresh): (Vec<_>, Vec<_>) = self
            .parts
            .post
            .arrivals()
            .into_iter()
            .partition(|(id, _)| self.tenant.heard.contains(id));
        if !known.is_empty() {
            // A crash came between the history and the mailbox.
            self.parts.post.set_announced(&known.into_iter().map(|it| it.0).collect::<Vec<_>>());
        }
        let before = std::mem::take(&mut self.queued);
        for (id, news) in fresh {
            if !before.contains(&id) {
                self.parts.inbox.notify(Notification { id: id.clone(), ..news });
            }
            self.queued.insert(id);
        }
    }

    fn obey(&self, signal: Signal) {
        let command = match signal {
            Signal::Interrupt => Command::Interrupt,
            Signal::Clear => Command::Molt,
            Signal::Suspend if self.parts.is_detached => Command::Quit,
            // Nobody else may close the user's workbench.
            Signal::Sleep | Signal::Suspend => {
                self.mood.send_modify(|mood| {
                    mood.rest = Some((AgentState::Asleep, "it was told to".into()))
                });
                Command::Interrupt
            }
            Signal::Refresh => return self.mood.send_modify(|mood| mood.wants_refresh = true),
            Signal::Prompt(text) => {
                let (source, from, subject) = ("system".into(), "signal".into(), "a signal".into());
                return self.parts.inbox.notify(Notification {
                    source,
                    from,
                    subject,
                    text,
                    id: String::new(),
                });
            }
        };
        if let Some(commands) = self.tenant.commands.upgrade() {
            let _ = commands.send(command);
        }
    }

    fn take_stock(&mut self) -> AgentState {
        let Mood { is_busy, rest, model, .. } = self.mood.borrow().clone();
        let (state, reason) = match rest {
            _ if is_busy => (AgentState::Active, None),
            Some((state, reason)) => (state, Some(reason)),
            None => (AgentState::Idle, None),
        };
        let status = &mut self.status;
        (status.reason, status.model) = (reason, status.model.take().or(model));
        status.workers.clone_from(&self.parts.workers.borrow());
        status.usage = self.spent_before;
        status.usage += self.parts.meter.spent();
        state
    }

    fn note(&mut self, event: Event) {
        let clip = |text: &str| clip_middle(text, LOGGED_BYTES).into_owned();
        let status = &mut self.status;
        match event.kind {
            EventKind::Model(model) => status.model = Some(model.name),
            EventKind::Approval { id, question, .. } => {
                status.asking = Some(Asking { id, question })
            }
            EventKind::Answered { .. } => status.asking = None,
            EventKind::User { text, .. } => {
                self.log.push(("text_input", json!({"text": clip(&text)})))
            }
            EventKind::Notification(news) if news.source == "mail" => {
                self.log.push((
                    "mail_received",
                    json!({"address": news.from, "subject": news.subject}),
                ));
            }
            EventKind::StepStart { .. } => {
                self.log.push(("llm_call", json!({"model": status.model})))
            }
            EventKind::Reply(reply) => {
                self.log.push(("llm_response", json!(reply.usage)));
                let text = text_of(&reply.blocks);
                self.log
                    .extend((!text.is_empty()).then(|| ("diary", json!({"text": clip(&text)}))));
            }
            EventKind::ToolCall { id, name, title, .. } => {
                status.tool = Some(format!("{name} {title}"));
                self.log.push((
                    "tool_call",
                    json!({"tool_name": name, "tool_call_id": id, "tool_args": {"title": title}}),
                ));
            }
            EventKind::ToolResult { result, elapsed_ms, .. } => {
                status.tool = None;
                let line = json!({
                    "tool_name": result.name, "tool_call_id": result.id, "status": result.status,
                    "result": clip(&result.text), "elapsed_ms": elapsed_ms,
                });
                self.log.push(("tool_result", line));
            }
            EventKind::Molt(molt) => {
                self.log.push(("psyche_molt", json!({"before_tokens": molt.tokens_before})))
            }
            _ => {}
        }
    }
}

/// In the agent's own folder only a signal or the lease does; the rest is what it wrote itself.
fn matters(path: &Path, dir: &Path) -> bool {
    path.parent() != Some(dir) || path.file_name().is_some_and(Signal::or_lease_has_file)
}
