//! Merges a run's options with the environment and the config files, and checks the result.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};

use super::ApprovalMode;
use super::config::Config;
use super::trust::{CONFIG_FILE, Offer, Trust};
use crate::agent::Limits;
use crate::platform::config;
use crate::platform::dirs::Dirs;
use crate::platform::store::Store;
use crate::protocol::{Grant, SandboxMode};

const DEFAULT_MAX_STEPS: u32 = 200;

/// What the caller chose. Anything left out comes from `TROOP_*` variables or the config.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The current folder by default.
    pub workspace: Option<PathBuf>,
    /// Where troop keeps its own files, as `TROOP_HOME` says otherwise.
    pub home: Option<PathBuf>,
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
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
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
}

impl Settings {
    /// Reads the config. Opens no database and no connection.
    pub fn load(mut options: Options) -> anyhow::Result<Self> {
        let dirs = Dirs::find(options.home.clone())?;
        let workspace = find_workspace(options.workspace.as_deref().unwrap_or(Path::new(".")))?;
        options.provider = options.provider.or_else(|| variable("TROOP_PROVIDER"));
        options.model = options.model.or_else(|| variable("TROOP_MODEL"));
        for grant in &mut options.allow {
            if let Grant::Write(path) | Grant::Read(path) = grant {
                *path = real_path(&workspace, dirs.home.as_deref(), path);
            }
        }
        let store = Store::in_folder(&dirs.data);
        let (config, offer, trust) = (Config::default(), Offer::default(), Trust::NotNeeded);
        Self { options, config, dirs, store, workspace, offer, trust }.reload()
    }

    /// The same options with the config files as they are now.
    pub(crate) fn reload(&self) -> anyhow::Result<Self> {
        let mut now = Self { config: config::load(&self.dirs.config_file())?, ..self.clone() };
        now.offer = Offer::read(&now.workspace, |name| now.is_key_variable(name));
        now.trust = now.find_trust();
        if let (Some(text), Trust::Trusted) = (&now.offer.config, now.trust) {
            now.config.overlay(config::parse(&now.workspace.join(CONFIG_FILE), text)?);
        }
        now.config.sandbox.mode = now.options.sandbox.or(now.config.sandbox.mode);
        Ok(now)
    }

    /// Absolute, with no links in it.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// The directory of the agent that the user talks to, in the workspace's network.
    pub(crate) fn agent_dir(&self) -> PathBuf {
        self.dirs.workspace_data(&self.workspace).join("network").join(super::LEAD)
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
