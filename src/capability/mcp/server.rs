//! One server: its state, and starting and stopping it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::ProgressNotificationParam;
use tokio::sync::{Notify, broadcast, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::guard::{Doubt, Guard, Visit};
use super::link::Peer;
use super::log::Log;
use super::offer::Offer;
use super::scripts::{self, Marks};
use super::values::{self, Opened};
use super::{Entry, Place, keeper, secrets};
use crate::agent::{Redactor, ToolContext, ToolError, tokens_in};
use crate::platform::{blocking, lock};
use crate::protocol::text::one_line;
use crate::protocol::{EventKind, Level, McpEvent, McpItem, McpState, McpStatus, Question};

/// How long a call waits for lists that the server has said are out of date.
const LISTING_PATIENCE: Duration = Duration::from_secs(5);
/// For one request. Code that changes again after each yes cannot be approved.
const MOST_QUESTIONS: usize = 3;
const UNREAD_PROGRESS: usize = 64;
const LOG_LINES: usize = 100;
const LINE_CHARS: usize = 300;

pub struct Server {
    pub name: String,
    pub(super) place: Arc<Place>,
    pub(super) progress: broadcast::Sender<ProgressNotificationParam>,
    pub(super) lists_wanted: Notify,
    pub(super) guard: Arc<Guard>,
    entry: Mutex<Entry>,
    now: watch::Sender<Now>,
    log: Mutex<Log>,
    /// What last kept it from running.
    doubt: Mutex<Doubt>,
    redactor: Mutex<Redactor>,
    /// Cancelled when the server's owner is dropped.
    life: CancellationToken,
    keeper: Mutex<Option<(CancellationToken, JoinHandle<()>)>>,
}

#[derive(Clone, Default)]
pub struct Now {
    pub state: McpState,
    pub reason: String,
    /// Set while it is ready.
    pub peer: Option<Peer>,
    pub offer: Arc<Offer>,
    pub launched: Option<Instant>,
    lists_are_stale: bool,
}

impl Server {
    pub(super) fn new(entry: Entry, place: &Arc<Place>, life: &CancellationToken) -> Arc<Self> {
        let state = if entry.is_disabled() { McpState::Disabled } else { McpState::Idle };
        Arc::new(Self {
            name: entry.name.clone(),
            place: place.clone(),
            progress: broadcast::Sender::new(UNREAD_PROGRESS),
            lists_wanted: Notify::new(),
            guard: Guard::new(place),
            entry: Mutex::new(entry),
            now: watch::Sender::new(Now { state, ..Now::default() }),
            log: Mutex::default(),
            doubt: Mutex::default(),
            redactor: Mutex::new(Redactor::new(Vec::new)),
            life: life.clone(),
            keeper: Mutex::default(),
        })
    }

    pub fn entry(&self) -> Entry {
        lock(&self.entry).clone()
    }

    pub(super) fn is_remote(&self) -> bool {
        lock(&self.entry).server.as_ref().is_ok_and(|server| server.url.is_some())
    }

    pub(super) fn now(&self) -> Now {
        self.now.borrow().clone()
    }

    /// Returns at once.
    pub(super) fn start(self: &Arc<Self>) {
        if self.now().state == McpState::Idle {
            self.restart(None);
        }
    }

    /// Starts it afresh, whatever its state.
    pub fn restart(self: &Arc<Self>, entry: Option<Entry>) {
        entry.into_iter().for_each(|entry| *lock(&self.entry) = entry);
        self.now.send_modify(|now| now.launched = Some(Instant::now()));
        self.stop(McpState::Starting, "");
        let (server, stop) = (self.clone(), self.life.child_token());
        let mut keeper = lock(&self.keeper);
        let (earlier, stopped) = (keeper.take(), stop.clone());
        let task = tokio::spawn(async move {
            // The old process may hold a port or a lock that the new one needs.
            if let Some((_, earlier)) = earlier {
                let _ = earlier.await;
            }
            keeper::keep(&server, &stopped).await;
        });
        *keeper = Some((stop, task));
    }

    pub fn stop(&self, state: McpState, reason: &str) {
        lock(&self.keeper).iter().for_each(|(stop, _)| stop.cancel());
        self.enter(state, reason);
    }

    /// Returns when no process of it is left. It starts again if it is needed again.
    pub(super) async fn close(&self) {
        let Some((stop, task)) = lock(&self.keeper).take() else { return };
        stop.cancel();
        self.now.send_replace(Now::default());
        let _ = task.await;
    }

    /// Starts it if need be, and waits for the outcome.
    pub(super) async fn settled(self: &Arc<Self>) -> Now {
        self.start();
        let mut watch = self.now.subscribe();
        let _ = timeout(LISTING_PATIENCE, watch.wait_for(|now| !now.lists_are_stale)).await;
        let is_settled = |now: &Now| {
            now.state != McpState::Starting
                && !now.peer.as_ref().is_some_and(Peer::is_transport_closed)
        };
        let _ = watch.wait_for(is_settled).await;
        self.now()
    }

    /// Keep the visit until the request has its answer.
    pub(super) async fn ready(
        self: &Arc<Self>,
        cx: &ToolContext,
    ) -> Result<(Peer, Arc<Offer>, Visit), ToolError> {
        let state = self.now().state;
        // The network may be back, or the user may have signed in or approved it meanwhile.
        let is_down = self.is_remote() && state == McpState::Failed;
        if is_down || matches!(state, McpState::NeedsSignIn | McpState::NeedsApproval) {
            self.restart(None);
        }
        if matches!(state, McpState::Idle | McpState::Starting) {
            cx.progress(format!("waiting for {} to start\n", self.name));
        }
        let mut questions = 0..MOST_QUESTIONS;
        loop {
            let now = cx.cancel.run_until_cancelled(self.settled()).await;
            let now = now.ok_or_else(|| ToolError::interrupted("Interrupted; not run."))?;
            let doubt = match now.peer {
                Some(peer) => match self.guard.admit().await {
                    Ok(visit) => return Ok((peer, now.offer, visit)),
                    Err(doubt) if doubt.files.is_empty() => doubt,
                    Err(doubt) => {
                        lock(&self.keeper).iter().for_each(|(stop, _)| stop.cancel());
                        self.await_approval(doubt.clone());
                        doubt
                    }
                },
                None if now.state == McpState::NeedsApproval => lock(&self.doubt).clone(),
                None => return Err(ToolError::failed(self.describe(&now))),
            };
            let (name, reason) = (&self.name, doubt.to_string());
            if questions.next().is_none() {
                let text = format!("Not run: the code of {name} keeps changing; {reason}.");
                return Err(ToolError::failed(text));
            }
            let verb = if self.now().state == McpState::Ready { "call" } else { "start" };
            let action = format!("{verb} MCP server {name}");
            cx.ask(Question { action, reason, ..Question::default() }).await?;
            self.guard.allow(&doubt);
            if self.now().state == McpState::NeedsApproval {
                self.restart(None);
            }
        }
    }

    pub(super) fn await_approval(&self, doubt: Doubt) {
        let next = match doubt.files.is_empty() {
            true => "A call asks about that".into(),
            false => format!("Approve that with /mcp, or `troop mcp approve {}`", self.name),
        };
        self.enter(McpState::NeedsApproval, &format!("{doubt}. {next}"));
        *lock(&self.doubt) = doubt;
    }

    pub(super) fn describe(&self, Now { state, reason, .. }: &Now) -> String {
        let colon = if reason.is_empty() { "" } else { ": " };
        let is = if *state == McpState::Failed { "" } else { "is " };
        format!("MCP server {} {is}{state}{colon}{reason}", self.name)
    }

    /// Any state but `Ready`.
    pub(super) fn enter(&self, state: McpState, reason: &str) {
        let reason = one_line(&self.mask(reason), 2 * LINE_CHARS);
        self.now.send_modify(|now| {
            *now = Now { state, reason, launched: now.launched, ..Now::default() };
        });
        let now = self.now();
        if !now.reason.is_empty() {
            self.place.emitter.notice(Level::Warning, self.describe(&now));
        }
        self.announce();
    }

    pub(super) fn offers(&self, peer: &Peer, offer: Arc<Offer>) {
        if !offer.remarks.is_empty() && offer.remarks != self.now().offer.remarks {
            let remarks = one_line(&offer.remarks.join("; "), 2 * LINE_CHARS);
            self.place.emitter.notice(Level::Info, format!("MCP server {}: {remarks}", self.name));
        }
        self.now.send_modify(|now| {
            let (peer, launched) = (Some(peer.clone()), now.launched);
            *now = Now { state: McpState::Ready, peer, offer, launched, ..Now::default() };
        });
        self.announce();
    }

    pub(super) fn list_again(&self) {
        self.now.send_modify(|now| now.lists_are_stale = now.state == McpState::Ready);
        self.lists_wanted.notify_one();
    }

    fn announce(&self) {
        let server = Box::new(self.status());
        self.place.emitter.emit(EventKind::Mcp(McpEvent::McpChanged { server }));
    }

    pub(super) async fn open(&self) -> anyhow::Result<Opened> {
        let (entry, place) = (self.entry(), self.place.clone());
        let opened = blocking(move || values::open(&entry, &place)).await?;
        let secrets = opened.secrets.clone();
        *lock(&self.redactor) = Redactor::new(move || secrets);
        Ok(opened)
    }

    /// Lets it run the workspace's files as they are now, and names the new ones. Waits on the disk.
    pub fn approve(&self) -> anyhow::Result<String> {
        let code = values::open(&self.entry(), &self.place)?.code;
        let scripts = scripts::unapproved(&code, &Marks::default(), &self.place);
        scripts::approve(&scripts, &self.place).map(|()| scripts::names(&scripts))
    }

    pub(super) fn mask(&self, text: &str) -> String {
        let mut text = text.to_owned();
        lock(&self.redactor).mask(&mut text);
        text
    }

    pub(super) fn log(&self, bytes: &[u8]) {
        lock(&self.log).push(bytes);
    }

    pub(super) fn last_lines(&self, count: usize) -> Vec<String> {
        let text = self.mask(&lock(&self.log).text());
        let lines = text.lines().rev().map(|line| one_line(line, LINE_CHARS));
        let mut lines: Vec<_> = lines.filter(|line| !line.is_empty()).take(count).collect();
        lines.reverse();
        lines
    }

    pub fn status(&self) -> McpStatus {
        let (Now { state, reason, offer, .. }, entry) = (self.now(), self.entry());
        let item = |name: &str, about: &str| McpItem {
            name: one_line(&self.mask(name), 2_000),
            description: one_line(&self.mask(about), 120),
        };
        let specs = offer.tools.iter().map(|tool| &tool.spec);
        let prompts = offer.prompts.iter().map(|prompt| {
            let about = prompt.description.as_deref().unwrap_or_default();
            item(&format!("/{}", prompt.command(&self.name)), about)
        });
        let resources = offer.resources.iter();
        let bytes = specs.clone().flat_map(serde_json::to_string).map(|json| json.len()).sum();
        McpStatus {
            name: self.name.clone(),
            source: entry.source,
            target: one_line(&entry.server.as_ref().map(secrets::target).unwrap_or_default(), 500),
            state,
            reason: entry.server.err().unwrap_or(reason),
            tools: specs.map(|spec| item(&spec.name, &spec.description)).collect(),
            prompts: prompts.collect(),
            resources: resources
                .map(|it| item(&format!("@{}:{}", self.name, it.uri), it.about()))
                .collect(),
            schema_tokens: tokens_in(bytes),
            log: self.last_lines(LOG_LINES),
        }
    }

    /// Starts it if need be, and gives the outcome.
    pub async fn inspect(self: &Arc<Self>) -> McpStatus {
        self.settled().await;
        self.status()
    }
}
