//! The `mapping`, `library` and `covenant` tools, which work on the node's own directory.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Node;
use super::contract::files_of;
use crate::capability::memory::Page;
use crate::capability::skills::Library;
use crate::platform::dirs::{read_text, write_private};
use crate::platform::sandbox::Sandbox;
use crate::runtime::Settings;

pub const MAPPING: &str = "Your identity and your working notes, in your runtime's own files. \
    get_character, set_character(content), get_memory, set_memory(content).";
pub const LIBRARY: &str = "info lists this node's skills, and those that troop's agents have here.";
pub const COVENANT: &str =
    "The user's standing rules. read, acknowledge, check whether today's text is acknowledged.";

const MAX_FILE_BYTES: usize = 1 << 20;
const OWN_COVENANT: &str = "covenant.md";
const ACKNOWLEDGEMENT: &str = ".covenant_ack.json";

/// Empty if there is no such file.
fn read(file: &Path) -> anyhow::Result<String> {
    let text = read_text(file, MAX_FILE_BYTES);
    Ok(text.with_context(|| format!("cannot read {}", file.display()))?.unwrap_or_default())
}

/// Null if it is missing or malformed.
pub(super) fn read_json(file: &Path) -> Value {
    serde_json::from_str(&read(file).unwrap_or_default()).unwrap_or_default()
}

pub(super) fn write(file: &Path, text: &str) -> anyhow::Result<()> {
    ensure!(text.len() <= MAX_FILE_BYTES, "the text is longer than 1 MiB. Shorten it");
    write_private(file, text.as_bytes()).with_context(|| format!("cannot write {}", file.display()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum MappingAction {
    GetCharacter,
    SetCharacter,
    GetMemory,
    SetMemory,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct MappingArgs {
    action: MappingAction,
    content: Option<String>,
}

pub(super) fn mapping(node: &Node, args: MappingArgs) -> anyhow::Result<Value> {
    use MappingAction::{GetCharacter, GetMemory, SetCharacter, SetMemory};

    let files = files_of(&node.runtime);
    let name =
        if matches!(args.action, GetMemory | SetMemory) { files.memory } else { files.identity };
    let file = node.dir.join(name);
    Ok(match args.action {
        GetCharacter | GetMemory => json!({"file": name, "content": read(&file)?}),
        SetCharacter | SetMemory => {
            write(&file, &args.content.context("content is required")?)?;
            json!({"status": "written", "file": name})
        }
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum LibraryAction {
    Info,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct LibraryArgs {
    action: LibraryAction,
}

pub(super) fn library(node: &Node, args: LibraryArgs) -> anyhow::Result<Value> {
    let LibraryAction::Info = args.action;
    let names_in = |folder: &Path| {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let mut names: Vec<_> =
            entries.filter_map(|it| it.file_name().into_string().ok()).collect();
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        names
    };
    let folder = node.dir.join(files_of(&node.runtime).skills);
    let own = names_in(&folder).into_iter().map(|name| match folder.join(&name) {
        path if path.is_dir() => {
            json!({"name": name, "type": "directory", "files": names_in(&path)})
        }
        path => {
            json!({"name": name, "type": "file", "size": path.metadata().map_or(0, |it| it.len())})
        }
    });

    let Settings { dirs, config, workspace, .. } = &node.settings;
    let sandbox = Arc::new(Sandbox::new(workspace, dirs, &config.sandbox, Vec::new())?);
    let catalog = Library::new(node.dir.clone(), &sandbox, dirs, Vec::new()).catalog();
    let troops = catalog.iter().filter_map(|skill| {
        let path = skill.path()?.to_string_lossy();
        Some(json!({"name": skill.name, "type": "skill", "description": skill.description, "path": path}))
    });
    Ok(json!({"skills": own.chain(troops).collect::<Vec<_>>()}))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum CovenantAction {
    Read,
    Acknowledge,
    Check,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct CovenantArgs {
    action: CovenantAction,
}

/// A node's rules bind those that it spawns.
pub(super) fn bequeath_covenant(node: &Node, heir: &Path) -> anyhow::Result<()> {
    let text = read(&node.dir.join(OWN_COVENANT))?;
    if text.is_empty() { Ok(()) } else { write(&heir.join(OWN_COVENANT), &text) }
}

pub(super) fn covenant(node: &Node, args: CovenantArgs) -> anyhow::Result<Value> {
    let parts = [node.shelf().read(&Page::Covenant)?, read(&node.dir.join(OWN_COVENANT))?];
    let text = parts.join("\n\n").trim().to_owned();
    let (hash, file) = (blake3::hash(text.as_bytes()).to_string(), node.dir.join(ACKNOWLEDGEMENT));
    Ok(match args.action {
        CovenantAction::Read => json!({"covenant": text}),
        CovenantAction::Acknowledge => {
            let at = jiff::Timestamp::now().to_string();
            let record = json!({"agent": node.name, "acknowledged_at": at, "blake3": hash});
            write(&file, &record.to_string())?;
            json!({"status": "acknowledged"})
        }
        CovenantAction::Check => json!({"acknowledged": read_json(&file)["blake3"] == hash}),
    })
}
