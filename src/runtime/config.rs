//! The `config.toml` format.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::Deserialize;

use super::agents::AgentsConfig;
use super::serve::ServeConfig;
use super::workspace::WorkbenchConfig;
use crate::capability::goal::GoalConfig;
use crate::capability::media::MediaConfig;
use crate::capability::memory::MemoryConfig;
use crate::capability::network::mail::MailConfig;
use crate::capability::openclaw::OpenClawConfig;
use crate::capability::schedule::ScheduleConfig;
use crate::capability::web::WebConfig;
use crate::platform::sandbox::SandboxConfig;
use crate::provider::Profile;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub provider: Option<String>,
    /// A model of the profile that `provider` names.
    pub model: Option<String>,
    pub context: Option<NonZeroU32>,
    pub max_steps: Option<NonZeroU32>,
    pub sandbox: SandboxConfig,
    pub memory: MemoryConfig,
    pub goal: GoalConfig,
    pub agents: AgentsConfig,
    pub mail: MailConfig,
    pub web: WebConfig,
    pub media: MediaConfig,
    pub schedule: ScheduleConfig,
    pub serve: ServeConfig,
    pub openclaw: Option<OpenClawConfig>,
    pub workbench: WorkbenchConfig,
    pub providers: BTreeMap<String, Profile>,
}

impl Config {
    /// Lays a workspace's config over the user's. Lists are joined, so no rule of the user's is
    /// lost. A profile is replaced whole, so no key of the user's goes to the workspace's address.
    pub fn overlay(&mut self, workspace: Self) {
        if workspace.provider.is_some() && workspace.provider != self.provider {
            (self.provider, self.model) = (workspace.provider, None);
        }
        self.model = workspace.model.or(self.model.take());
        self.context = workspace.context.or(self.context);
        self.max_steps = workspace.max_steps.or(self.max_steps);
        self.goal.overlay(workspace.goal);
        self.mail.overlay(workspace.mail);
        self.schedule.overlay(workspace.schedule);
        self.providers.extend(workspace.providers);
        let (ours, theirs) = (&mut self.sandbox, workspace.sandbox);
        ours.mode = theirs.mode.or(ours.mode);
        ours.writable.extend(theirs.writable);
        ours.hidden.extend(theirs.hidden);
        ours.allow.extend(theirs.allow);
        ours.ask.extend(theirs.ask);
        ours.deny.extend(theirs.deny);
    }
}
