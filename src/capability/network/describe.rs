//! What the files say about an agent, whichever runtime wrote them.

use std::path::Path;

use serde::Deserialize;

use super::{
    HUMAN, KERNEL_HEARTBEAT, LEDGER, MAX_FILE_BYTES, Manifest, NODE_HEARTBEAT, Network, STATUS,
    mail, read_json, unix_seconds,
};
use crate::platform::dirs::read_text;
use crate::platform::lock;
use crate::protocol::{AgentInfo, AgentState, AgentStatus, Runtime, Usage};

/// The seconds since its last beat after which an agent counts as gone. A node beats every 15.
const KERNEL_SILENCE: f64 = 10.0;
const NODE_SILENCE: f64 = 40.0;

#[derive(Deserialize)]
struct LedgerLine {
    working_dir: String,
    #[serde(default)]
    mission: String,
}

#[derive(Deserialize)]
struct KernelStatus {
    tokens: Usage,
}

impl Network {
    pub fn describe(&self, name: &str) -> AgentInfo {
        let mut info = AgentInfo { name: name.into(), ..AgentInfo::default() };
        let Ok(dir) = self.dir(name) else { return info };
        let manifest = self.manifest(name).unwrap_or_default();
        info.runtime = match manifest.runtime() {
            Runtime::Human if dir.join(NODE_HEARTBEAT).exists() => Runtime::Node,
            Runtime::Human if name != HUMAN && manifest == Manifest::default() => Runtime::Lingtai,
            other => other,
        };
        let is_alive = match info.runtime {
            Runtime::Human => true,
            Runtime::Troop => self.is_leased(name),
            Runtime::Lingtai => has_beaten(&dir.join(KERNEL_HEARTBEAT), KERNEL_SILENCE),
            Runtime::Node => has_beaten(&dir.join(NODE_HEARTBEAT), NODE_SILENCE),
        };
        info.state = match manifest.state.as_deref() {
            _ if !is_alive => AgentState::Suspended,
            Some("active") => AgentState::Active,
            Some("stuck") => AgentState::Stuck,
            Some("asleep") => AgentState::Asleep,
            _ => AgentState::Idle,
        };
        (info.parent, info.mission) = (manifest.spawned_by, manifest.mission.unwrap_or_default());
        (info.contacts, info.worktree) = (mail::contacts(self, name), manifest.worktree);
        info.status = self.status(name);
        if !is_alive {
            let AgentStatus { model, session, usage, .. } = info.status;
            info.status = AgentStatus { model, session, usage, ..AgentStatus::default() };
        }
        if info.runtime == Runtime::Lingtai {
            let model = manifest.other.get("llm").and_then(|llm| llm["model"].as_str());
            info.status.model = model.map(Into::into);
            let status = read_json::<KernelStatus>(&dir.join(".status.json"));
            info.status.usage = status.map(|it| it.tokens).unwrap_or_default();
            if let Some((parent, mission)) = self.find_in_ledgers(name) {
                (info.parent, info.mission) = (Some(parent), mission);
            }
        }
        info
    }

    pub fn describe_all(&self) -> Vec<AgentInfo> {
        self.names().iter().map(|name| self.describe(name)).collect()
    }

    /// What the agent last published.
    pub fn status(&self, name: &str) -> AgentStatus {
        self.dir(name).ok().and_then(|dir| read_json(&dir.join(STATUS))).unwrap_or_default()
    }

    fn find_in_ledgers(&self, name: &str) -> Option<(String, String)> {
        let mut spawns = lock(&self.spawns);
        if !spawns.contains_key(name) {
            for folder in self.root.read_dir().ok()?.flatten() {
                let parent = folder.file_name().to_string_lossy().into_owned();
                let ledger = read_text(&folder.path().join(LEDGER), MAX_FILE_BYTES).ok().flatten();
                for line in
                    ledger.unwrap_or_default().lines().flat_map(serde_json::from_str::<LedgerLine>)
                {
                    let child = line.working_dir.rsplit(['/', '\\']).next().unwrap_or_default();
                    spawns.insert(child.into(), (parent.clone(), line.mission));
                }
            }
        }
        spawns.get(name).cloned()
    }
}

/// The kernel rewrites its file in place, so the time of writing is surer than the content.
fn has_beaten(file: &Path, within_seconds: f64) -> bool {
    let written = file.metadata().and_then(|it| it.modified()).ok();
    let written = written.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    written.is_some_and(|time| unix_seconds() - time.as_secs_f64() < within_seconds)
}

/// Each agent after its parent, with its depth. Those in a ring of parents come last, as roots.
pub fn tree_order(agents: &[AgentInfo]) -> Vec<(usize, &AgentInfo)> {
    let has_parent =
        |it: &&AgentInfo| agents.iter().any(|other| Some(&other.name) == it.parent.as_ref());
    let (children, roots): (Vec<_>, Vec<_>) = agents.iter().partition(has_parent);
    let mut waiting: Vec<_> =
        roots.iter().chain(&children).rev().map(|agent| (0, *agent)).collect();
    let mut ordered: Vec<(usize, &AgentInfo)> = Vec::new();
    while let Some((depth, agent)) = waiting.pop() {
        if !ordered.iter().any(|(_, done)| done.name == agent.name) {
            ordered.push((depth, agent));
            let own = children.iter().rev().filter(|it| it.parent.as_ref() == Some(&agent.name));
            waiting.extend(own.map(|child| (depth + 1, *child)));
        }
    }
    ordered
}
