//! `.agent.json`, in a form that LingTai's kernel and its node both accept.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{HUMAN, MANIFEST};
use crate::platform::dirs::publish;
use crate::protocol::Runtime;

const TROOP: &str = "troop";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub address: Option<String>,
    /// Null or missing means a human, unless there is a `runtime`.
    pub admin: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runtime: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spawned_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mission: Option<String>,
    /// Only for display.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<PathBuf>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Manifest {
    /// For one of troop's agents, or for the human.
    pub fn new(name: &str) -> Self {
        let mut manifest = Self { address: Some(name.into()), ..Self::default() };
        manifest.other.insert("agent_name".into(), name.into());
        if name != HUMAN {
            let now = jiff::Timestamp::now();
            let id = format!(
                "{}-{:04x}",
                now.strftime("%Y%m%d-%H%M%S"),
                now.subsec_microsecond() % 0x10000
            );
            let created = now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
            let fields = [("agent_id", id), ("name", name.into()), ("created_at", created)];
            manifest.other.extend(fields.map(|(key, value)| (key.into(), value.into())));
            manifest.admin = Some(Map::new().into());
            (manifest.runtime, manifest.state) = (Some(TROOP.into()), Some("suspended".into()));
        }
        manifest
    }

    pub(super) fn address(&self) -> &str {
        self.address.as_deref().unwrap_or_default()
    }

    pub fn runtime(&self) -> Runtime {
        match (self.runtime.as_deref(), &self.admin) {
            (Some(TROOP), _) => Runtime::Troop,
            (Some(_), _) => Runtime::Node,
            (None, Some(_)) => Runtime::Lingtai,
            (None, None) => Runtime::Human,
        }
    }

    pub fn write(&self, dir: &Path) -> io::Result<()> {
        publish(&dir.join(MANIFEST), &serde_json::to_vec_pretty(self)?)
    }
}
