//! MCP servers: how one is reached, commands on them, and their state. Every event here is live.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

/// Stands between a server's name and its tool's.
pub const MCP_SEPARATOR: &str = "__";
/// The tool that finds the servers' tools.
pub const MCP_TOOL: &str = "mcp";

/// An entry of an `mcpServers` file. It has a `command` or a `url`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct McpServer {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub env_file: Option<String>,
    pub cwd: Option<String>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub oauth: McpOauth,
    /// How long a call may go with no answer and no progress.
    pub timeout_seconds: Option<NonZeroU32>,
    /// It may run whatever it finds in a workspace, with no approval.
    pub unguarded: bool,
    pub disabled: bool,
}

/// For a sign-in service that does not register clients by itself.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct McpOauth {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub client_metadata_url: Option<String>,
    pub callback_port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum McpCommand {
    /// Answered by [`McpEvent::McpServers`].
    ListMcp,
    /// Starts a server afresh, as its file describes it now.
    RestartMcp { server: String },
    /// Lets a server run the workspace's files as they are now, and starts it.
    ApproveMcp { server: String },
    /// Keeps a server off for this session.
    DisableMcp { server: String },
    /// Opens a browser, and gives its address in a notice too.
    SignInMcp { server: String },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum McpEvent {
    McpServers {
        servers: Vec<McpStatus>,
    },
    /// A server's state or lists have changed.
    McpChanged {
        server: Box<McpStatus>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct McpStatus {
    pub name: String,
    pub source: McpSource,
    /// The command or the address, with no secret in it.
    pub target: String,
    pub state: McpState,
    /// Why it is not ready, and what to do.
    pub reason: String,
    pub tools: Vec<McpItem>,
    /// Named as they are typed: `/server:prompt`.
    pub prompts: Vec<McpItem>,
    /// Named as they are typed: `@server:uri`.
    pub resources: Vec<McpItem>,
    /// About what all its tools would cost, if the prompt listed them.
    pub schema_tokens: u64,
    /// The end of its stderr and its log messages.
    pub log: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct McpItem {
    pub name: String,
    /// One printable line.
    pub description: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum McpSource {
    User,
    Workspace,
    /// Given by the program that started the session.
    Session,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum McpState {
    /// It starts when it is needed.
    #[default]
    Idle,
    Starting,
    Ready,
    NeedsSignIn,
    /// It would run a file of the workspace that is new or has changed.
    NeedsApproval,
    Failed,
    Disabled,
}

impl fmt::Display for McpSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::User => "user",
            Self::Workspace => "workspace",
            Self::Session => "session",
        })
    }
}

impl fmt::Display for McpState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Idle => "not started",
            Self::Starting => "starting",
            Self::Ready => "ready",
            Self::NeedsSignIn => "not signed in",
            Self::NeedsApproval => "not approved",
            Self::Failed => "failed",
            Self::Disabled => "disabled",
        })
    }
}

impl McpStatus {
    /// The lists and the log, each under its heading. Empty ones are left out.
    pub fn sections(&self) -> Vec<(String, Vec<String>)> {
        let lines = |items: &[McpItem]| {
            items.iter().map(|it| format!("{}  {}", it.name, it.description)).collect::<Vec<_>>()
        };
        let tools = format!("Tools ({} tokens, kept out of the prompt)", self.schema_tokens);
        let mut sections = vec![
            (tools, lines(&self.tools)),
            ("Prompts".into(), lines(&self.prompts)),
            ("Resources".into(), lines(&self.resources)),
            ("Log".into(), self.log.clone()),
        ];
        sections.retain(|(_, lines)| !lines.is_empty());
        sections
    }
}
