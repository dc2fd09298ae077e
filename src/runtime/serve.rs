//! What `troop serve` needs of the runtime: sessions that anyone may attach to, and tenants.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU16;
use std::time::Duration;

use anyhow::Context;
use serde::Deserialize;

use super::{ApprovalMode, Options, Session, Settings};
use crate::platform::dirs::create_private;
use crate::protocol::{Grant, SandboxMode};

/// The `[serve]` table of `config.toml`.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServeConfig {
    pub listen: SocketAddr,
    /// The web pages that may connect, such as `http://localhost:3000`.
    pub origins: Vec<String>,
    pub max_connections: NonZeroU16,
}

impl Default for ServeConfig {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7466).into(),
            origins: Vec::new(),
            max_connections: NonZeroU16::MIN.saturating_add(511),
        }
    }
}

/// Hosts a session in this process, where guests can attach to it from its `session_start` on.
/// It ends after `linger` with no work and no guest.
pub fn host(mut settings: Settings, linger: Duration) -> Session {
    (settings.linger, settings.options.exclusive) = (Some(linger), true);
    super::start(settings)
}

impl Settings {
    /// The same options in a tenant's workspace, which this creates. `name` is a plain file name.
    pub(crate) fn of_tenant(&self, name: &str) -> anyhow::Result<Self> {
        let workspace = self.dirs.tenants().join(name).join("workspace");
        create_private(&workspace)
            .with_context(|| format!("cannot create {}", workspace.display()))?;
        let options = Options { workspace: Some(workspace), network: None, ..self.options.clone() };
        let mut settings = Self { store: self.store.clone(), ..Self::load(options)? };
        let tenancy = settings.dirs.tenant.as_mut();
        let tenancy = tenancy.with_context(|| format!("the folder of tenant {name} is a link"))?;
        tenancy.closed.push(self.workspace.clone());
        tenancy.closed.extend(self.dirs.network.clone());
        Ok(settings)
    }

    pub(crate) fn tenant_names(&self) -> Vec<String> {
        let folders = self.dirs.tenants().read_dir().into_iter().flatten().flatten();
        let folders = folders.filter(|it| it.path().join("workspace").is_dir());
        folders.flat_map(|it| it.file_name().into_string()).collect()
    }

    /// A server has the owner's rights, and its read-only tools and its resources ask nobody.
    pub(super) fn may_use_mcp(&self, server: &str) -> bool {
        let names_it = |it: &Grant| matches!(it, Grant::Mcp(it) if it.eq_ignore_ascii_case(server));
        self.dirs.tenant.is_none() || self.options.allow.iter().any(names_it)
    }

    /// A tenant's yes would open the owner's machine, and a path that two can write joins them.
    pub(super) fn confine_tenant(&mut self) {
        if self.dirs.tenant.is_some() {
            self.options.approvals = ApprovalMode::Refuse;
            self.options.allow.retain(|grant| !matches!(grant, Grant::Write(_) | Grant::Read(_)));
            self.config.sandbox.mode.take_if(|mode| *mode == SandboxMode::Off);
            self.config.sandbox.writable.clear();
            self.config.agents.max_depth = 0;
            self.config.openclaw = None;
        }
    }
}
