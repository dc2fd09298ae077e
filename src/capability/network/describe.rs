//! What the files say about an agent, whichever runtime wrote them.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::Deserialize;

use super::{
    HUMAN, KERNEL_HEARTBEAT, LEDGER, MANIFEST, Manifest, NODE_HEARTBEAT, Network, STATUS, mail,
    read_json, unix_seconds,
};
use crate::platform::lock;
use crate::protocol::{AgentInfo, AgentState, AgentStatus, Runtime, Usage};

/// The seconds since its last beat after which an agent counts as gone. A node beats every 15.
const KERNEL_SILENCE: f64 = 10.0;
const NODE_SILENCE: f64 = 40.0;

#[derive(Deserialize)]
struct LedgerLine {
    working_dir: String,
    mission: Option<String>,
}

#[derive(Deserialize)]
struct KernelStatus {
    tokens: Usage,
}

impl Network {
    pub fn describe(&self, name: &str) -> AgentInfo {
        self.describer()(name)
    }

    /// For many agents at one moment: it reads the ledgers at most once.
    pub(super) fn describer(&self) -> impl FnMut(&str) -> AgentInfo {
        let mut has_read_ledgers = false;
        move |name| {
            let mut info = self.read_own_files(name);
            if info.runtime == Runtime::Lingtai {
                let mut spawns = lock(&self.spawns);
                if !spawns.contains_key(name) && !std::mem::replace(&mut has_read_ledgers, true) {
                    spawns.extend(self.read_ledgers());
                }
                if let Some((parent, mission)) = spawns.get(name).cloned() {
                    (info.parent, info.mission) = (Some(parent), mission);
                }
            }
            info
        }
    }

    fn read_own_files(&self, name: &str) -> AgentInfo {
        let mut info = AgentInfo { name: name.into(), ..AgentInfo::default() };
        let Ok(dir) = self.dir(name) else { return info };
        let manifest = self.manifest(name);
        let is_damaged = manifest == Some(Manifest::default());
        let manifest = manifest.unwrap_or_default();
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
        }
        if is_damaged {
            info.status.reason = Some(format!("its {MANIFEST} is damaged, or larger than 16 MiB"));
        }
        info
    }

    pub fn describe_all(&self) -> Vec<AgentInfo> {
        self.names().iter().map(String::as_str).map(self.describer()).collect()
    }

    /// What the agent last published.
    pub fn status(&self, name: &str) -> AgentStatus {
        self.dir(name).ok().and_then(|dir| read_json(&dir.join(STATUS))).unwrap_or_default()
    }

    /// Each spawned agent, with its parent and mission.
    fn read_ledgers(&self) -> Vec<(String, (String, String))> {
        let mut spawns = Vec::new();
        for folder in self.root.read_dir().into_iter().flatten().flatten() {
            let parent = folder.file_name().to_string_lossy().into_owned();
            let ledger = Some(folder.path().join(LEDGER)).filter(|file| file.is_file());
            let Some(ledger) = ledger.and_then(|file| File::open(file).ok()) else { continue };
            for line in BufReader::new(ledger).split(b'\n').map_while(Result::ok) {
                let line = encoding_rs::UTF_8.decode(&line).0;
                let Ok(line) = serde_json::from_str::<LedgerLine>(&line) else { continue };
                let child = line.working_dir.rsplit(['/', '\\']).next().unwrap_or_default();
                spawns.push((child.into(), (parent.clone(), line.mission.unwrap_or_default())));
            }
        }
        spawns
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
    let mut unplaced: HashSet<_> = agents.iter().map(|agent| &agent.name).collect();
    let (children, roots): (Vec<_>, Vec<_>) =
        agents.iter().partition(|it| it.parent.as_ref().is_some_and(|it| unplaced.contains(it)));
    let mut by_parent = HashMap::<_, Vec<_>>::new();
    children
        .iter()
        .for_each(|child| by_parent.entry(child.parent.as_ref()).or_default().push(*child));
    let mut waiting: Vec<_> =
        roots.iter().chain(&children).rev().map(|agent| (0, *agent)).collect();
    let mut ordered = Vec::new();
    while let Some((depth, agent)) = waiting.pop() {
        if unplaced.remove(&agent.name) {
            ordered.push((depth, agent));
            let own = by_parent.remove(&Some(&agent.name)).unwrap_or_default();
            waiting.extend(own.into_iter().rev().map(|child| (depth + 1, child)));
        }
    }
    ordered
}
