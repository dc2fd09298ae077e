//! The sandbox's boundary, and asking to cross it.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{FileDiff, MCP_SEPARATOR};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", try_from = "String")]
pub enum SandboxMode {
    ReadOnly,
    Workspace,
    Off,
}

impl fmt::Display for SandboxMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ReadOnly => "read-only",
            Self::Workspace => "workspace",
            Self::Off => "off",
        })
    }
}

impl FromStr for SandboxMode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        [Self::ReadOnly, Self::Workspace, Self::Off]
            .into_iter()
            .find(|mode| mode.to_string().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| "expected read-only, workspace or off".to_owned())
    }
}

impl TryFrom<String> for SandboxMode {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// What the kernel does to hold commands to the mode.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxRoute {
    Namespaces,
    Landlock,
    Seatbelt,
    /// Nothing: the mode is `off`, or this system cannot enforce one.
    Unenforced,
}

/// The level really in force.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SandboxStatus {
    pub mode: SandboxMode,
    pub route: SandboxRoute,
    /// What this route does not cover, a sentence each.
    pub gaps: Vec<String>,
}

/// A right beyond the sandbox's defaults. Its text form is what `--allow` takes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Grant {
    Net,
    /// A port on the host's loopback.
    Port(u16),
    /// A public web host, for the web tools.
    Host(String),
    /// A private address, for `web_read`: one of its ports, or all.
    Address(IpAddr, Option<u16>),
    /// A file, or a folder and all below it.
    Write(PathBuf),
    /// A file that is hidden by default, such as `.env`.
    Read(PathBuf),
    /// Commands that start with these words.
    Command(String),
    /// An MCP server's tools, or one of them as `SERVER__TOOL`.
    Mcp(String),
    /// Putting other agents to sleep, and waking, interrupting, suspending and reviving them.
    Agents,
    /// Destroying other agents.
    Destroy,
    /// Email to an address outside the network, in lower case.
    Mail(String),
    /// Handing tasks to the OpenClaw gateway.
    OpenClaw,
}

impl Grant {
    /// A host is the same with and without its `www.`.
    pub fn host(name: &str) -> Self {
        let name = name.trim_end_matches('.').to_lowercase();
        Self::Host(name.strip_prefix("www.").filter(|it| it.contains('.')).unwrap_or(&name).into())
    }

    /// `localhost` has an address of each version, and they count as one.
    pub fn address(ip: IpAddr, port: Option<u16>) -> Self {
        let ip = if ip == Ipv6Addr::LOCALHOST { Ipv4Addr::LOCALHOST.into() } else { ip };
        Self::Address(ip.to_canonical(), port)
    }

    /// A yes to everything in advance does not give it.
    pub fn must_be_named(&self) -> bool {
        matches!(self, Self::Address(..))
    }

    pub fn covers(&self, needed: &Self) -> bool {
        match (self, needed) {
            (Self::Write(held), Self::Write(path)) | (Self::Read(held), Self::Read(path)) => {
                path.starts_with(held)
            }
            (Self::Command(held), Self::Command(command)) => command
                .strip_prefix(held.as_str())
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(' ')),
            (Self::Net, Self::Host(_)) => true,
            (Self::Address(held, None), Self::Address(ip, _)) => held == ip,
            (Self::Port(port), Self::Address(..)) => {
                *needed == Self::address(Ipv4Addr::LOCALHOST.into(), Some(*port))
            }
            (Self::Mcp(held), Self::Mcp(tool)) => {
                let server = tool.split(MCP_SEPARATOR).next().unwrap_or_default();
                held == tool || held.eq_ignore_ascii_case(server)
            }
            _ => self == needed,
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Net => f.write_str("net"),
            Self::Agents => f.write_str("agents"),
            Self::Destroy => f.write_str("destroy"),
            Self::OpenClaw => f.write_str("openclaw"),
            Self::Mail(address) => write!(f, "mail:{address}"),
            Self::Port(port) => write!(f, "port:{port}"),
            Self::Host(name) => write!(f, "host:{name}"),
            Self::Address(ip, None) => write!(f, "address:{ip}"),
            Self::Address(ip, Some(port)) => write!(f, "address:{}", SocketAddr::new(*ip, *port)),
            Self::Write(path) => write!(f, "write:{}", path.display()),
            Self::Read(path) => write!(f, "read:{}", path.display()),
            Self::Command(words) => write!(f, "command:{words}"),
            Self::Mcp(name) => write!(f, "mcp:{name}"),
        }
    }
}

impl FromStr for Grant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, value) = text.split_once(':').unwrap_or((text, ""));
        match (kind.to_ascii_lowercase().as_str(), value.is_empty()) {
            ("net", true) => Ok(Self::Net),
            ("agents", true) => Ok(Self::Agents),
            ("destroy", true) => Ok(Self::Destroy),
            ("openclaw", true) => Ok(Self::OpenClaw),
            ("mail", false) => Ok(Self::Mail(value.trim().to_lowercase())),
            ("port", false) => {
                value.parse().map(Self::Port).map_err(|_| format!("{value} is not a port number"))
            }
            ("host", false) if !value.contains(['/', ':', '*']) || value.parse::<IpAddr>().is_ok() => {
                Ok(Self::host(value))
            }
            ("host", _) => Err("a host is only a name, as in host:example.com".to_owned()),
            ("address", _) => match (value.parse::<SocketAddr>(), value.parse()) {
                (Ok(with_port), _) => Ok(Self::address(with_port.ip(), Some(with_port.port()))),
                (_, Ok(ip)) => Ok(Self::address(ip, None)),
                _ => Err("an address is IP or IP:PORT, as in address:192.168.1.5:8080".to_owned()),
            },
            ("write", false) => Ok(Self::Write(value.into())),
            ("read", false) => Ok(Self::Read(value.into())),
            ("command", false) => Ok(Self::Command(value.to_owned())),
            ("mcp", false) => Ok(Self::Mcp(value.to_owned())),
            _ => {
                Err("expected net, port:N, host:NAME, address:IP, write:PATH, read:PATH, command:WORDS, mcp:NAME, mail:ADDRESS, openclaw, agents or destroy"
                    .to_owned())
            }
        }
    }
}

impl From<Grant> for String {
    fn from(grant: Grant) -> Self {
        grant.to_string()
    }
}

impl TryFrom<String> for Grant {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// A grant in force, and for how long.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldGrant {
    pub grant: Grant,
    /// Kept for this workspace, not just for this session.
    pub always: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// The exact command, or a line such as `write /etc/hosts`.
    pub action: String,
    /// Why it crosses the boundary.
    pub reason: String,
    /// What a lasting yes would grant. With none, the only yes is "once".
    pub grants: Vec<Grant>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diffs: Vec<FileDiff>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "choice", rename_all = "snake_case")]
pub enum Answer {
    Once,
    Session,
    Always,
    No {
        #[serde(default)]
        reason: String,
    },
}
