//! What a node's directory must hold, and where each runtime keeps its files.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Node;
use super::own_files::read_json;
use crate::capability::network::mail::Folder;

pub const VERSION: &str = "2.0.0";
pub const DESCRIPTION: &str = "What a node's directory must hold. read, validate(node_dir?).";
pub const NODE_INFO: &str = "This node's name, directory, runtime, heartbeat and validity.";

/// Paths in the agent's directory.
#[derive(Clone, Copy)]
pub(super) struct Files {
    runtime: &'static str,
    pub identity: &'static str,
    pub memory: &'static str,
    pub skills: &'static str,
    handover: &'static str,
}

const fn files(runtime: &'static str, paths: [&'static str; 4]) -> Files {
    let [identity, memory, skills, handover] = paths;
    Files { runtime, identity, memory, skills, handover }
}

/// The first also serves a runtime that is not listed.
const RUNTIMES: [Files; 5] = [
    files("claude-code", ["CLAUDE.md", "memory.md", ".library", "handover.md"]),
    files("openai-codex", ["AGENTS.md", "memory.md", ".library", "handover.md"]),
    files("lingtai", ["system/lingtai.md", "system/pad.md", ".library/custom", "system/summaries"]),
    files("hermes", ["identity.md", "goals.md", "scripts", "journal.md"]),
    files("openclaw", ["SOUL.md", "AGENTS.md", ".agents/skills", "none"]),
];

pub(super) fn files_of(runtime: &str) -> Files {
    let runtime = if runtime.eq_ignore_ascii_case("codex") { "openai-codex" } else { runtime };
    RUNTIMES.into_iter().find(|it| it.runtime.eq_ignore_ascii_case(runtime)).unwrap_or(RUNTIMES[0])
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Read,
    Validate,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    action: Action,
    /// A path or an agent's name; this node's by default.
    node_dir: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct NoArgs {}

pub(super) fn run(node: &Node, args: Args) -> anyhow::Result<Value> {
    Ok(match args.action {
        Action::Read => json!({"contract_version": VERSION, "content": text()}),
        Action::Validate => {
            let dir = args.node_dir.map_or(node.dir.clone(), |dir| node.network.root().join(dir));
            validate(&dir, &node.runtime)
        }
    })
}

pub(super) fn node_info(node: &Node, _: NoArgs) -> anyhow::Result<Value> {
    Ok(json!({
        "agent_name": node.display_name, "address": node.name, "agent_dir": node.dir.to_string_lossy(),
        "runtime": node.runtime, "contract_version": VERSION,
        "heartbeat": read_json(&node.dir.join(".heartbeat")),
        "agent_metadata": read_json(&node.dir.join(".agent.json")),
        "contract_validation": validate(&node.dir, &node.runtime),
    }))
}

fn text() -> String {
    let rows = RUNTIMES.map(|it| {
        format!("| {} |", [it.runtime, it.identity, it.memory, it.skills, it.handover].join(" | "))
    });
    format!(
        "# Node contract {VERSION}\n\nA node is a directory of a network. It must hold `.agent.json` \
         (a JSON object), the folders `mailbox/inbox`, `mailbox/sent` and `mailbox/archive`, and \
         its runtime's identity file. It is alive while it renews `.heartbeat`. Its knowledge goes \
         through the codex tool, and its mail through the email tool.\n\n\
         | Runtime | Identity | Memory | Skills | Handover |\n|---|---|---|---|---|\n{}\n",
        rows.join("\n")
    )
}

/// By the runtime that its manifest names, or else by `runtime`.
fn validate(dir: &Path, runtime: &str) -> Value {
    let (mut errors, mut warnings) = (Vec::new(), Vec::new());
    let manifest = read_json(&dir.join(".agent.json"));
    if manifest.is_object() {
        let unnamed = ["name", "runtime"].into_iter().filter(|key| manifest[key].is_null());
        warnings.extend(unnamed.map(|key| format!(".agent.json has no {key}")));
    } else {
        errors.push(".agent.json is missing, or is not a JSON object".to_owned());
    }
    let files = files_of(manifest["runtime"].as_str().unwrap_or(runtime));
    let folders = Folder::ALL.map(|folder| format!("mailbox/{}", folder.name()));
    let missing = folders.iter().filter(|folder| !dir.join(folder).is_dir());
    errors.extend(missing.map(|folder| format!("the folder {folder} is missing")));
    if !dir.join(files.identity).is_file() {
        errors.push(format!("the identity file {} is missing", files.identity));
    }
    if !dir.join(files.memory).is_file() {
        warnings.push(format!("the memory file {} is missing", files.memory));
    }
    json!({"valid": errors.is_empty(), "errors": errors, "warnings": warnings})
}
