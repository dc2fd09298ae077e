//! The MCP client.
//!
//! The prompt holds only the servers' names, so it is the same whether they are up or not. Nothing
//! waits for a server but a call, a mention or a command that needs that server.

mod arguments;
mod attach;
mod call;
mod code;
mod content;
mod fault;
pub mod file;
mod guard;
mod keeper;
mod link;
mod log;
pub mod oauth;
mod offer;
mod request;
mod scripts;
mod search;
mod secrets;
mod server;
mod tool;
mod transport;
mod values;

use std::sync::{Arc, Mutex};

use anyhow::Context;
use async_trait::async_trait;
use futures_util::future::join_all;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::file::Entry;
pub use self::link::parse_address;
pub use self::server::Server;
pub use self::values::seal;
use crate::agent::{
    AnyTool, Attachment, Emitter, Hook, Note, ToolContext, ToolError, TurnInfo, event_stream,
};
use crate::capability::shell::Spills;
use crate::platform::dirs::Dirs;
use crate::platform::lock;
use crate::platform::sandbox::Sandbox;
use crate::protocol::text::{lines_within, one_line};
use crate::protocol::{Level, McpItem, McpState, McpStatus, ModelInfo, SkillSummary};

const NAMES_BYTES: usize = 250;

/// What the servers of one session share.
pub struct Place {
    sandbox: Arc<Sandbox>,
    spills: Spills,
    dirs: Dirs,
    /// The user has said that they trust the workspace.
    pub is_trusted: bool,
    /// The variables with provider keys. A server gets one only by naming it.
    key_variables: Vec<String>,
    emitter: Emitter,
    /// How many starts and requests are under way, of servers that live in a workspace.
    visits: watch::Sender<usize>,
}

impl Place {
    pub fn new(
        sandbox: &Arc<Sandbox>,
        dirs: &Dirs,
        key_variables: Vec<String>,
        emitter: &Emitter,
    ) -> Self {
        let (spills, dirs, emitter) = (Spills::new(sandbox), dirs.clone(), emitter.clone());
        let (sandbox, visits) = (sandbox.clone(), watch::Sender::new(0));
        Self { sandbox, spills, dirs, is_trusted: false, key_variables, emitter, visits }
    }

    /// For a server whose state is not the one that the user sees under its name.
    fn unheard(&self) -> Self {
        let emitter = event_stream(self.emitter.agent()).0;
        let place = Self::new(&self.sandbox, &self.dirs, self.key_variables.clone(), &emitter);
        Self { is_trusted: self.is_trusted, visits: self.visits.clone(), ..place }
    }
}

pub struct Mcp {
    place: Arc<Place>,
    servers: Vec<Arc<Server>>,
    /// A worker's own, which end with its task.
    for_task: Vec<Arc<Server>>,
    /// Files that could not be read, until the user is told.
    problems: Mutex<Vec<String>>,
    _life: DropGuard,
}

pub fn tools(mcp: &Arc<Mcp>) -> Vec<Box<dyn AnyTool>> {
    if mcp.servers.is_empty() { Vec::new() } else { vec![Box::new(tool::McpTool(mcp.clone()))] }
}

impl Mcp {
    /// Starts nothing.
    pub fn new(entries: Vec<Entry>, problems: Vec<String>, place: Place) -> Arc<Self> {
        let (place, life) = (Arc::new(place), CancellationToken::new());
        let servers = entries.into_iter().map(|it| Server::new(it, &place, &life)).collect();
        let (problems, for_task) = (Mutex::new(problems), Vec::new());
        Arc::new(Self { place, servers, for_task, problems, _life: life.drop_guard() })
    }

    /// The same servers, but with a connection of the worker's own to each one in `own`.
    pub fn for_worker(&self, own: &[String]) -> Arc<Self> {
        let (life, mut for_task) = (CancellationToken::new(), Vec::new());
        let lend = |server: &Arc<Server>| {
            let is_own = own.iter().any(|name| name.trim().eq_ignore_ascii_case(&server.name));
            if !is_own || server.now().state == McpState::Disabled {
                return server.clone();
            }
            let place = Arc::new(self.place.unheard());
            for_task.push_mut(Server::new(server.entry(), &place, &life)).clone()
        };
        let (servers, place) = (self.servers.iter().map(lend).collect(), self.place.clone());
        let problems = Mutex::default();
        Arc::new(Self { place, servers, for_task, problems, _life: life.drop_guard() })
    }

    fn find(&self, name: &str) -> Option<Arc<Server>> {
        self.servers.iter().find(|server| server.name.eq_ignore_ascii_case(name.trim())).cloned()
    }

    pub fn server(&self, name: &str) -> anyhow::Result<Arc<Server>> {
        self.find(name).with_context(|| {
            let known = match self.names().join(", ") {
                known if known.is_empty() => "Add one with `troop mcp add`".into(),
                known => format!("There are: {known}"),
            };
            format!("there is no MCP server {}. {known}", one_line(name, 60))
        })
    }

    pub fn names(&self) -> Vec<String> {
        self.servers.iter().map(|server| server.name.clone()).collect()
    }

    fn enabled(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.servers.iter().filter(|server| server.now().state != McpState::Disabled)
    }

    /// Starts every server in the background.
    pub fn start(&self) {
        self.report_problems();
        self.servers.iter().for_each(Server::start);
    }

    fn report_problems(&self) {
        for problem in std::mem::take(&mut *lock(&self.problems)) {
            self.place.emitter.notice(Level::Warning, problem);
        }
    }

    /// Gives the servers a moment to end by themselves. Dropping this ends them too.
    pub async fn close(&self) {
        join_all(self.servers.iter().map(|server| server.close())).await;
    }

    pub fn statuses(&self) -> Vec<McpStatus> {
        self.servers.iter().map(|server| server.status()).collect()
    }

    /// The prompts of the servers that are ready, as commands.
    pub fn prompts(&self) -> Vec<SkillSummary> {
        let prompts = self.statuses().into_iter().flat_map(|status| status.prompts);
        let summary = |item: McpItem| SkillSummary {
            name: item.name.trim_start_matches('/').into(),
            description: item.description,
        };
        prompts.map(summary).collect()
    }
}

#[async_trait]
impl Hook for Mcp {
    fn notes(&self, _: &ModelInfo) -> Vec<Note> {
        self.report_problems();
        let names = lines_within(self.enabled().map(|server| server.name.clone()), NAMES_BYTES);
        Vec::from_iter(names.map(|names| Note {
            source: "mcp".into(),
            text: format!(
                "MCP servers: {}. To find their tools: use_tool mcp {{\"query\": \"WORDS\"}}",
                names.replace('\n', ", ")
            ),
        }))
    }

    fn is_gone(&self, source: &str) -> bool {
        source == "mcp"
    }

    async fn attachments(&self, prompt: &str, cx: &ToolContext) -> Vec<Attachment> {
        if self.servers.is_empty() { Vec::new() } else { attach::all(self, prompt, cx).await }
    }

    async fn permit_change(&self, turn: &TurnInfo) -> Result<(), ToolError> {
        let mut visits = self.place.visits.subscribe();
        turn.cancel.run_until_cancelled(visits.wait_for(|count| *count == 0)).await;
        Ok(())
    }

    async fn after_turn(&self, _: &TurnInfo) {
        join_all(self.for_task.iter().map(|server| server.close())).await;
    }
}
