//! Merges a run's options with the environment and the config files, and checks the result.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::ApprovalMode;
use super::agents::{Birth, Lent};
use super::builder::Recipe;
use super::config::Config;
use super::trust::{CONFIG_FILE, Offer, Trust};
use crate::agent::Limits;
use crate::capability::network::Network;
use crate::platform::config;
use crate::platform::dirs::{Dirs, create_private};
use crate::platform::store::Store;
use crate::protocol::{Grant, McpServer, SandboxMode};

const DEFAULT_MAX_STEPS: u32 = 200;
const LEAST_CONTEXT: u32 = 1_000;

/// What the caller chose. Anything left out comes from `TROOP_*` variables or the config.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// The current folder by default.
    pub workspace: Option<PathBuf>,
    /// Where troop keeps its own files, as `TROOP_HOME` says otherwise.
    pub home: Option<PathBuf>,
    /// A folder of agents to join in place of the workspace's own, such as LingTai's.
    pub network: Option<PathBuf>,
    /// The chat that the session speaks in. Jobs made in it fire back into it.
    pub chat: Option<String>,
    pub provider: Option<String>,
    pub model: Option<String>,
    /// The model's window, in tokens.
    pub context: Option<NonZeroU32>,
    /// For each turn.
    pub max_steps: Option<NonZeroU32>,
    /// For each turn.
    pub timeout: Option<Duration>,
    pub sandbox: Option<SandboxMode>,
    pub allow: Vec<Grant>,
    pub approvals: ApprovalMode,
    /// A JSON schema that each turn's answer must match.
    pub output_schema: Option<serde_json::Value>,
    pub resume: Resume,
    /// Send a resumed session's stored events before the new ones.
    pub replay: bool,
    /// Refuse a session that runs in another process, and do not attach to it.
    pub exclusive: bool,
    /// MCP servers for this session alone, by name. Their values are taken as they are.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub mcp_servers: BTreeMap<String, McpServer>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resume {
    #[default]
    No,
    /// The workspace's latest session.
    Latest,
    /// An id, or the start of one.
    Id(String),
}

#[derive(Clone)]
pub struct Settings {
    pub(crate) options: Options,
    pub(crate) config: Config,
    pub(crate) dirs: Dirs,
    pub(crate) store: Store,
    pub(crate) workspace: PathBuf,
    pub(crate) offer: Offer,
    pub(crate) trust: Trust,
    /// Set for an avatar, and for its workers.
    pub(super) birth: Option<Arc<Birth>>,
    /// A worker's name, and what its parent lends it.
    pub(super) worker: Option<(Arc<str>, Lent)>,
    /// The process has no frontend of its own.
    pub(super) is_detached: bool,
    /// It stays when it is idle, to hear mail.
    pub(super) is_resident: bool,
    pub(super) recipe: Arc<Recipe>,
    /// `troop serve` hosts it, and it ends after this long with no work and no guest.
    pub(super) linger: Option<Duration>,
}

impl Settings {
    /// Reads the config. Opens no database and no connection.
    pub fn load(mut options: Options) -> anyhow::Result<Self> {
        let mut dirs = Dirs::find(options.home.clone())?;
        let workspace = find_workspace(options.workspace.as_deref().unwrap_or(Path::new(".")))?;
        options.provider = options.provider.or_else(|| variable("TROOP_PROVIDER"));
        options.model = options.model.or_else(|| variable("TROOP_MODEL"));
        for grant in &mut options.allow {
            if let Grant::Write(path) | Grant::Read(path) = grant {
                *path = real_path(&workspace, dirs.home.as_deref(), path);
            }
        }
        dirs.network = options
            .network
            .as_deref()
            .map(|folder| find_network(folder, &workspace))
            .transpose()?;
        dirs.note_tenancy(&workspace);
        let store = Store::in_folder(&dirs.data);
        let (config, offer, trust) = (Config::default(), Offer::default(), Trust::NotNeeded);
        let (birth, worker, is_detached, is_resident) = Default::default();
        Self {
            options,
            config,
            dirs,
            store,
            workspace,
            offer,
            trust,
            birth,
            worker,
            is_detached,
            is_resident,
            recipe: Arc::default(),
            linger: None,
        }
        .reload()
    }

    /// The same options with the config files as they are now.
    pub(crate) fn reload(&self) -> anyhow::Result<Self> {
        let mut now = Self { config: config::load(&self.dirs.config_file())?, ..self.clone() };
        now.offer = Offer::read(now.origin(), |name| now.is_key_variable(name));
        now.trust = now.find_trust();
        if let (Some(text), Trust::Trusted) = (&now.offer.config, now.trust) {
            now.config.overlay(config::parse(&now.origin().join(CONFIG_FILE), text)?);
        }
        ensure!(
            now.options.context.or(now.config.context).is_none_or(|it| it.get() >= LEAST_CONTEXT),
            "the context must be at least {LEAST_CONTEXT} tokens, to hold the prompt. Try 8192"
        );
        now.config.sandbox.mode = now.options.sandbox.or(now.config.sandbox.mode);
        now.confine_tenant();
        Ok(now)
    }

    /// Absolute, with no links in it.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// The workspace whose config and network count. It differs for an avatar in a worktree.
    pub(super) fn origin(&self) -> &Path {
        self.birth
            .as_ref()
            .and_then(|it| it.options.workspace.as_deref())
            .unwrap_or(&self.workspace)
    }

    pub(crate) fn network(&self) -> Network {
        let own = || self.dirs.workspace_data(self.origin()).join("network");
        Network::new(self.dirs.network.clone().unwrap_or_else(own), self.dirs.network.is_some())
    }

    pub(crate) fn agent(&self) -> &str {
        self.worker.as_ref().map_or(self.owner(), |(name, _)| name)
    }

    /// The agent, or for a worker its parent.
    fn owner(&self) -> &str {
        self.birth.as_ref().map_or(super::LEAD, |birth| &birth.name)
    }

    pub(crate) fn agent_dir(&self) -> PathBuf {
        self.network().root().join(self.owner())
    }

    /// The agent is the one that the user of this process talks to.
    pub(super) fn is_on_screen(&self) -> bool {
        !self.is_detached && self.worker.is_none()
    }

    /// The options in a form that means the same in any folder and at any later time.
    pub(super) fn portable_options(&self) -> Options {
        Options {
            workspace: Some(self.origin().into()),
            home: self.options.home.as_ref().and_then(|home| std::path::absolute(home).ok()),
            network: self.dirs.network.clone(),
            ..self.options.clone()
        }
    }

    pub(super) fn limits(&self) -> Limits {
        let max_steps = self.options.max_steps.or(self.config.max_steps);
        Limits {
            max_steps: max_steps.map_or(DEFAULT_MAX_STEPS, NonZeroU32::get),
            timeout: self.options.timeout,
        }
    }
}

pub(super) fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

fn find_workspace(folder: &Path) -> anyhow::Result<PathBuf> {
    let advice =
        || format!("cannot work in {}. Name a folder that exists with -C", folder.display());
    let real = dunce::canonicalize(folder).with_context(advice)?;
    ensure!(real.is_dir(), advice());
    Ok(real)
}

fn find_network(folder: &Path, workspace: &Path) -> anyhow::Result<PathBuf> {
    let advice = || {
        format!(
            "cannot use {} as a network. Give --network a folder that you may write in",
            folder.display()
        )
    };
    let real =
        create_private(folder).and_then(|()| dunce::canonicalize(folder)).with_context(advice)?;
    ensure!(
        !workspace.starts_with(&real),
        "the network {} holds the workspace. Give --network the folder of the agents, such as .lingtai",
        real.display()
    );
    Ok(real)
}

/// Grants are compared with paths that have no links, so theirs must have none either.
fn real_path(workspace: &Path, home: Option<&Path>, path: &Path) -> PathBuf {
    let in_home = path.strip_prefix("~").ok().zip(home).map(|(rest, home)| home.join(rest));
    let path = in_home.unwrap_or_else(|| workspace.join(path));
    let resolved = path.ancestors().find_map(|known| {
        let rest = path.strip_prefix(known).ok()?;
        Some(dunce::canonicalize(known).ok()?.components().chain(rest.components()).collect())
    });
    resolved.unwrap_or(path)
}
