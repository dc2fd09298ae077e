//! The sandbox's boundary, and asking to cross it.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::FileDiff;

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
    /// A file, or a folder and all below it.
    Write(PathBuf),
    /// A file that is hidden by default, such as `.env`.
    Read(PathBuf),
    /// Commands that start with these words.
    Command(String),
    /// Putting other agents to sleep, and waking, interrupting, suspending and reviving them.
    Agents,
    /// Destroying other agents.
    Destroy,
}

impl Grant {
    pub fn covers(&self, needed: &Self) -> bool {
        match (self, needed) {
            (Self::Write(held), Self::Write(path)) | (Self::Read(held), Self::Read(path)) => {
                path.starts_with(held)
            }
            (Self::Command(held), Self::Command(command)) => command
                .strip_prefix(held.as_str())
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(' ')),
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
            Self::Port(port) => write!(f, "port:{port}"),
            Self::Write(path) => write!(f, "write:{}", path.display()),
            Self::Read(path) => write!(f, "read:{}", path.display()),
            Self::Command(words) => write!(f, "command:{words}"),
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
            ("port", false) => {
                value.parse().map(Self::Port).map_err(|_| format!("{value} is not a port number"))
            }
            ("write", false) => Ok(Self::Write(value.into())),
            ("read", false) => Ok(Self::Read(value.into())),
            ("command", false) => Ok(Self::Command(value.to_owned())),
            _ => {
                Err("expected net, port:N, write:PATH, read:PATH, command:WORDS, agents or destroy"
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
