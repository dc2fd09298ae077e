//! The `avatar` and `system` tools: the other agents of the network.

use anyhow::ensure;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::own_files::{bequeath_covenant, read_json};
use super::{Node, found, needed, node_manifest};
use crate::capability::network::{HUMAN, Manifest, Signal, check_spawn};
use crate::protocol::{AgentInfo, AgentState, Grant, Runtime};

pub const AVATAR: &str = "Other nodes. spawn(name, mission, runtime?) makes a node's directory \
    and starts no process; list; terminate(name).";
pub const SYSTEM: &str = "The agents of the network. list_nodes, status(target), wake(target, \
    prompt), sleep(target), suspend(target).";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum AvatarAction {
    Spawn,
    List,
    Terminate,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct AvatarArgs {
    action: AvatarAction,
    name: Option<String>,
    mission: Option<String>,
    runtime: Option<String>,
}

pub(super) fn avatar(node: &Node, args: AvatarArgs) -> anyhow::Result<Value> {
    let name = || needed(&args.name, "name");
    match args.action {
        AvatarAction::List => Ok(list(node)),
        AvatarAction::Terminate => signal(node, name()?, Signal::Suspend, "terminated"),
        AvatarAction::Spawn => {
            let runtime = args.runtime.as_deref().unwrap_or(super::DEFAULT_RUNTIME);
            spawn(node, name()?, needed(&args.mission, "mission")?, runtime)
        }
    }
}

fn spawn(node: &Node, name: &str, mission: &str, runtime: &str) -> anyhow::Result<Value> {
    check_spawn(name, mission)?;
    let dir = node.network.dir(name)?;
    ensure!(!dir.exists() && node.network.find(name).is_err(), "there is an agent {name} already");
    let manifest = Manifest {
        // lingtai-node's own server may be the one to run it, and this gets it mail in that form.
        admin: None,
        spawned_by: Some(node.name.clone()),
        mission: Some(mission.into()),
        ..node_manifest(name, runtime)?
    };
    found(&node.network, manifest)?;
    bequeath_covenant(node, &dir)?;
    node.network.signal(name, Signal::Prompt(mission.into()))?;
    Ok(
        json!({"status": "spawned", "name": name, "runtime": runtime, "node_dir": dir.to_string_lossy()}),
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum SystemAction {
    Wake,
    Sleep,
    Suspend,
    Status,
    ListNodes,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct SystemArgs {
    action: SystemAction,
    target: Option<String>,
    prompt: Option<String>,
}

pub(super) fn system(node: &Node, args: SystemArgs) -> anyhow::Result<Value> {
    let target = || needed(&args.target, "target");
    match args.action {
        SystemAction::ListNodes => Ok(list(node)),
        SystemAction::Status => {
            Ok(status(node, &node.network.describe(&node.network.find(target()?)?)))
        }
        SystemAction::Sleep => signal(node, target()?, Signal::Sleep, "sleeping"),
        SystemAction::Suspend => signal(node, target()?, Signal::Suspend, "suspended"),
        SystemAction::Wake => {
            let prompt = Signal::Prompt(needed(&args.prompt, "prompt")?.into());
            signal(node, target()?, prompt, "prompted")
        }
    }
}

fn signal(node: &Node, target: &str, signal: Signal, status: &str) -> anyhow::Result<Value> {
    let agent = node.network.describe(&node.network.find(target)?);
    ensure!(agent.name != HUMAN, "the human takes no signals. Send an email");
    let is_own = agent.runtime == Runtime::Node && agent.parent.as_ref() == Some(&node.name);
    ensure!(
        is_own || node.settings.options.allow.contains(&Grant::Agents),
        "acting on {} needs a right that the user gives with `troop node --allow agents`. An \
         email needs none, and wakes it",
        agent.name
    );
    node.network.signal(&agent.name, signal)?;
    Ok(json!({"status": status, "target": agent.name}))
}

fn list(node: &Node) -> Value {
    let agents = node.network.describe_all().into_iter().filter(|agent| agent.name != HUMAN);
    let nodes: Vec<_> = agents.map(|agent| status(node, &agent)).collect();
    json!({"total": nodes.len(), "nodes": nodes})
}

fn status(node: &Node, agent: &AgentInfo) -> Value {
    let dir = node.network.root().join(&agent.name);
    let named = node.network.manifest(&agent.name).and_then(|manifest| manifest.runtime);
    json!({
        "name": agent.name, "dir": dir.to_string_lossy(), "state": agent.state,
        "runtime": named.map_or(json!(agent.runtime), Value::from), "spawned_by": agent.parent,
        "alive": agent.state != AgentState::Suspended,
        "suspended": dir.join(".suspend").exists(),
        "sleeping": agent.state == AgentState::Asleep || dir.join(".sleep").exists(),
        "has_prompt": dir.join(".prompt").exists(),
        "heartbeat": read_json(&dir.join(".heartbeat")),
    })
}
