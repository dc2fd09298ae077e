//! The one policy on what an agent may touch, and the kernel's enforcement of it for commands.
//!
//! `policy` answers for a path. Before each command `watch` turns it into a `Plan`, a plain list of
//! paths and rights, which the system's `Enforcer` carries out. What a kernel cannot prevent,
//! `restore` puts back afterwards. `sentry` keeps running commands from what comes later.

mod caches;
mod diagnose;
mod env_files;
mod environment;
mod git;
mod index;
#[cfg(target_os = "linux")]
mod linux;
mod plan;
mod policy;
#[cfg(not(target_os = "linux"))]
mod portable;
mod restore;
#[cfg(any(not(target_os = "linux"), test))]
mod seatbelt;
mod sentry;
mod survey;
mod temp;
mod truce;
mod wall;
mod watch;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use serde::Deserialize;
use tokio_util::task::AbortOnDropHandle;

use self::environment::Environment;
#[cfg(target_os = "linux")]
use self::linux as system;
use self::policy::{Policy, is_below};
#[cfg(not(target_os = "linux"))]
use self::portable as system;
pub use self::system::run_as_helper;
use self::temp::SessionFolder;
pub use self::truce::{Hold, Truce};
use self::watch::Watch;
use super::dirs::{self, Dirs};
use super::process::{Output, Process};
use super::{blocking, lock};
use crate::protocol::{Grant, SandboxMode, SandboxRoute, SandboxStatus};

/// The `[sandbox]` table of `config.toml`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    pub mode: Option<SandboxMode>,
    /// More paths that commands and file tools may write.
    pub writable: Vec<PathBuf>,
    /// More paths that they may not read.
    pub hidden: Vec<PathBuf>,
    /// Commands that never ask.
    pub allow: Vec<String>,
    /// Commands that always ask.
    pub ask: Vec<String>,
    /// Commands that never run.
    pub deny: Vec<String>,
    /// The workspace that this one is a worktree of. Its secrets are kept just as there.
    #[serde(skip)]
    pub origin: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Access {
    Allowed,
    /// Needs the user's yes, for this reason.
    Ask(String),
    /// No answer allows it, for this reason.
    Denied(String),
}

/// Why a command probably failed: the sandbox stopped it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blocked {
    pub reason: String,
    /// The narrowest grant that would let it through, if any can.
    pub grant: Option<Grant>,
}

/// One for each session. It does no work until it is used.
pub struct Sandbox {
    policy: Arc<Policy>,
    mode: Mutex<SandboxMode>,
    environment: Environment,
    enforcer: system::Enforcer,
    watch: Arc<Mutex<Watch>>,
    sentry: Mutex<Option<AbortOnDropHandle<()>>>,
    foreground: Arc<()>,
    temp: OnceLock<SessionFolder>,
}

impl Sandbox {
    /// `workspace` is absolute and free of links. `secret_variables` never reach a command.
    pub fn new(
        workspace: &Path,
        dirs: &Dirs,
        config: &SandboxConfig,
        secret_variables: Vec<String>,
    ) -> anyhow::Result<Self> {
        let policy = Arc::new(Policy::new(workspace, dirs, config)?);
        let mode = config.mode.unwrap_or_else(|| match policy.is_too_wide(workspace) {
            true => SandboxMode::ReadOnly,
            false => SandboxMode::Workspace,
        });
        let foreground = Arc::default();
        Ok(Self {
            watch: Arc::new(Mutex::new(Watch::new(policy.clone(), Arc::downgrade(&foreground)))),
            sentry: Mutex::default(),
            foreground,
            policy,
            mode: Mutex::new(mode),
            environment: Environment::without(secret_variables),
            enforcer: system::Enforcer::new()?,
            temp: OnceLock::new(),
        })
    }

    pub fn workspace(&self) -> &Path {
        &self.policy.workspace
    }

    pub fn mode(&self) -> SandboxMode {
        *lock(&self.mode)
    }

    /// Holds from the next command on; those that run keep the rights they started with.
    pub fn set_mode(&self, mode: SandboxMode) {
        *lock(&self.mode) = mode;
    }

    /// The level really in force. The first call may probe the system.
    pub async fn status(&self) -> SandboxStatus {
        let mode = self.mode();
        let route = self.route(mode).await;
        let gaps = match mode {
            SandboxMode::Off => vec!["The sandbox is off: commands can do all that you can."],
            _ => self.enforcer.gaps(route),
        };
        SandboxStatus { mode, route, gaps: gaps.into_iter().map(Into::into).collect() }
    }

    /// Whether the kernel keeps commands from changing anything that they may not.
    pub async fn confines(&self) -> bool {
        let route = self.route(self.mode()).await;
        route != SandboxRoute::Unenforced && self.enforcer.is_tight(route)
    }

    async fn route(&self, mode: SandboxMode) -> SandboxRoute {
        match mode {
            SandboxMode::Off => SandboxRoute::Unenforced,
            _ => self.enforcer.route().await,
        }
    }

    /// `path` is absolute, with every link and `..` resolved. Cheap enough for each file of a walk.
    pub fn read_access(&self, path: &Path) -> Access {
        self.policy.read_access(path)
    }

    /// `path` is absolute, with every link and `..` resolved.
    pub fn write_access(&self, path: &Path) -> Access {
        self.policy.write_access(path, self.mode())
    }

    /// The session's private temp folder, which commands and file tools share.
    pub fn temp_folder(&self) -> io::Result<PathBuf> {
        let places = self.policy.places();
        self.temp.get_or_init(|| SessionFolder::claim(&places.session, &self.policy.dirs));
        dirs::create_private(&places.temp)?;
        Ok(places.temp.clone())
    }

    /// Starts a shell script in the workspace, with stdin at its end and no terminal.
    pub async fn spawn(&self, script: &str, grants: &[Grant]) -> io::Result<(Process, Output)> {
        if script.contains('\0') {
            return Err(io::Error::other("a command cannot hold a NUL character"));
        }
        let mode = self.mode();
        let route = self.route(mode).await;
        if route == SandboxRoute::Unenforced && self.policy.dirs.tenant.is_some() {
            return Err(io::Error::other("a tenant's commands need a sandbox, and there is none"));
        }
        self.temp_folder()?;
        let hold = match mode {
            SandboxMode::Workspace => {
                let granted = grants.iter().filter_map(|grant| match grant {
                    Grant::Write(path) => Some(path.clone()),
                    _ => None,
                });
                self.begin_change(granted.collect()).await
            }
            _ => Hold::default(),
        };
        let order = plan::Order { mode, route, script: script.into(), grants: grants.into() };
        let watch = self.watch.clone();
        let (mut plan, ward, is_alone) = blocking(move || {
            let mut watch = lock(&watch);
            let is_alone = !watch.has_processes();
            watch.before_command(&order).map(|(plan, ward)| (plan, ward, is_alone))
        })
        .await?;
        self.environment.adjust(&mut plan, mode);
        let (process, output) =
            self.enforcer.spawn(&self.policy.places().session, plan, script, &ward.line).await?;
        self.post_sentry(is_alone);
        Ok((process.holding(Arc::new((ward, hold))), output))
    }

    /// Hold this while the workspace or one of `paths` may be changed. It waits for any [`Truce`] to end.
    pub async fn begin_change(&self, mut paths: Vec<PathBuf>) -> Hold {
        let places = self.policy.places();
        paths.retain(|path| !is_below(path, &places.writable) && !path.starts_with(&places.temp));
        paths.extend_from_slice(&places.writable);
        Truce::over(&paths, &self.policy.dirs).begin_change().await
    }

    /// Hold this while a command runs in the foreground. A `.env` file that appears meanwhile may be
    /// its own work, so it is hidden only afterwards.
    pub fn foreground(&self) -> impl Send + use<> {
        self.foreground.clone()
    }

    /// A new one, since a survey for a command takes the events that the old one waits for.
    fn post_sentry(&self, has_just_begun: bool) {
        let task = tokio::spawn(sentry::stand(self.watch.clone(), has_just_begun));
        *lock(&self.sentry) = Some(AbortOnDropHandle::new(task));
    }

    /// Whether anything that `spawn` started is not known to have ended.
    pub fn has_processes(&self) -> bool {
        lock(&self.watch).has_processes()
    }

    /// Frees the processes that keep the next command's start quick, unless a job needs them.
    pub fn rest(&self) {
        if !self.has_processes() {
            self.enforcer.rest();
            lock(&self.watch).rest();
        }
    }

    /// Call after each command. Puts back protected paths that it changed, a sentence for each.
    pub async fn after_command(&self) -> Vec<String> {
        let watch = self.watch.clone();
        let (notes, goes_on) = blocking(move || {
            let mut watch = lock(&watch);
            (watch.after_command(), watch.has_processes())
        })
        .await;
        if goes_on {
            self.post_sentry(false)
        } else {
            *lock(&self.sentry) = None
        }
        notes
    }

    /// Reads the output of a command that failed, to tell whether the sandbox was the cause.
    pub fn diagnose(&self, script: &str, output: &str, grants: &[Grant]) -> Option<Blocked> {
        let route = lock(&self.watch).route();
        let order =
            plan::Order { mode: self.mode(), route, script: script.into(), grants: grants.into() };
        diagnose::diagnose(&self.policy, &order, output)
    }

    /// Values that must be masked in any output before a model or the history sees it.
    pub fn secrets(&self, grants: &[Grant]) -> Vec<String> {
        let mut secrets = lock(&self.watch).env_files.secrets(grants);
        secrets.extend_from_slice(self.environment.key_values());
        secrets
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let mut watch = lock(&self.watch);
        if watch.is_exposed() {
            self.enforcer.stop();
            watch.after_command();
        }
    }
}
