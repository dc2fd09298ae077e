//! A folder of agents that can mail each other, in LingTai's on-disk form.
//!
//! The files are the truth, and other programs write them too: nothing read here is trusted, and
//! nothing here grants a right.

mod avatar_tool;
mod describe;
pub mod mail;
mod manifest;
mod presence;
mod signal;
mod system_tool;
pub mod view;

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::avatar_tool::{AvatarTool, Keeper};
pub use self::describe::tree_order;
pub use self::manifest::Manifest;
pub use self::presence::Presence;
pub use self::signal::Signal;
pub use self::system_tool::{Itself, SystemTool};
use crate::platform::dirs::{create_private, read_text};
use crate::protocol::text::one_line;

pub const HUMAN: &str = "human";
/// The agent that the user talks to.
pub const LEAD: &str = "lead";

const MANIFEST: &str = ".agent.json";
const LOCK: &str = ".agent.lock";
const STATUS: &str = ".troop-status.json";
const KERNEL_HEARTBEAT: &str = ".agent.heartbeat";
const NODE_HEARTBEAT: &str = ".heartbeat";
const LEDGER: &str = "delegates/ledger.jsonl";
const EVENT_LOG: &str = "logs/events.jsonl";
const NAME_CHARS: usize = 64;
const MISSION_BYTES: usize = 50_000;
const MAX_FILE_BYTES: usize = 16 << 20;
/// A longer event log becomes `events.jsonl.1`, in place of the one before.
const MAX_LOG_BYTES: u64 = 32 << 20;

/// Every method but the first four waits for the disk.
#[derive(Debug, Clone)]
pub struct Network {
    root: Arc<Path>,
    is_shared: bool,
    /// The parent and mission of each agent in a ledger, as last read.
    spawns: Arc<Mutex<HashMap<String, (String, String)>>>,
}

impl Network {
    pub fn new(root: PathBuf, is_shared: bool) -> Self {
        Self { root: root.into(), is_shared, spawns: Arc::default() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Other runtimes may be in it, and they need heartbeats to see that an agent is alive.
    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    pub fn dir(&self, name: &str) -> anyhow::Result<PathBuf> {
        let is_odd = |c: char| c.is_control() || ['/', '\\', ':'].contains(&c);
        ensure!(
            !name.is_empty() && !name.starts_with('.') && !name.contains(is_odd),
            "{:?} is not an agent's name",
            one_line(name, 80)
        );
        Ok(self.root.join(name))
    }

    /// In order. A node may have a heartbeat and no manifest.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.root).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> = names.filter(|name| self.has(name)).collect();
        names.sort();
        names
    }

    pub fn has(&self, name: &str) -> bool {
        let has_file =
            |dir: PathBuf| [MANIFEST, NODE_HEARTBEAT].iter().any(|it| dir.join(it).exists());
        self.dir(name).is_ok_and(has_file)
    }

    /// The agent that a name means, in any letter case. The human and the lead are always there.
    pub fn find(&self, name: &str) -> anyhow::Result<String> {
        let name = name.trim();
        if self.has(name) {
            return Ok(name.into());
        }
        let mut names = self.names();
        for always in [HUMAN, LEAD] {
            names.extend((!self.has(always)).then(|| always.to_owned()));
        }
        let found = names.iter().find(|known| known.to_lowercase() == name.to_lowercase());
        let found = found.ok_or_else(|| {
            let known = one_line(&names.join(", "), 600);
            anyhow!("there is no agent {}. The agents are: {known}", one_line(name, 80))
        })?;
        self.enrol(found)?;
        Ok(found.clone())
    }

    /// `None` if there is none. One that cannot be read is empty.
    pub fn manifest(&self, name: &str) -> Option<Manifest> {
        let file = self.dir(name).ok()?.join(MANIFEST);
        read_json(&file).or_else(|| file.exists().then(Manifest::default))
    }

    /// Gives an agent, and the human, a manifest and a mailbox if they have none.
    pub fn enrol(&self, name: &str) -> anyhow::Result<()> {
        self.enrol_as(&Manifest::new(HUMAN))?;
        self.enrol_as(&Manifest::new(name))
    }

    pub fn enrol_as(&self, manifest: &Manifest) -> anyhow::Result<()> {
        let dir = self.dir(manifest.address())?;
        let enrol = || {
            for folder in ["inbox", "outbox", "sent", "archive"] {
                create_private(&dir.join("mailbox").join(folder))?;
            }
            if self.has(manifest.address()) { Ok(()) } else { manifest.write(&dir) }
        };
        enrol().with_context(|| format!("cannot write in {}", dir.display()))
    }

    /// Adds a line to an agent's event log. `fields` is an object. A failure loses only that line.
    pub fn log(&self, name: &str, kind: &str, fields: Value) {
        let mut line =
            json!({"type": kind, "ts": unix_seconds(), "address": name, "agent_name": name});
        if let (Some(line), Value::Object(fields)) = (line.as_object_mut(), fields) {
            line.extend(fields);
        }
        let Ok(file) = self.dir(name).map(|dir| dir.join(EVENT_LOG)) else { return };
        if file.metadata().is_ok_and(|it| it.len() > MAX_LOG_BYTES) {
            let _ = fs::rename(&file, file.with_extension("jsonl.1"));
        }
        let _ = append(&file, &line);
    }

    /// Adds an avatar to its parent's ledger. `boot` holds its process id, or why it has none.
    pub fn record_spawn(
        &self,
        parent: &str,
        spawn: &crate::protocol::Spawn,
        boot: Result<u32, String>,
    ) -> anyhow::Result<()> {
        let mut line = json!({
            "ts": unix_seconds(), "event": "avatar", "name": spawn.name, "working_dir": spawn.name,
            "mission": spawn.mission, "type": if spawn.deep { "deep" } else { "shallow" },
            "pid": boot.as_ref().ok(), "boot_status": if boot.is_ok() { "ok" } else { "failed" },
        });
        if let Err(error) = boot {
            line["boot_error"] = error.into();
        }
        append(&self.dir(parent)?.join(LEDGER), &line).context("cannot write the ledger")
    }
}

/// Refuses what no new agent may be given.
pub fn check_spawn(name: &str, mission: &str) -> anyhow::Result<()> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    ensure!(
        is_plain && (1..=NAME_CHARS).contains(&name.chars().count()) && !name.starts_with('-'),
        "an agent's name is 1 to {NAME_CHARS} letters, digits, _ or -, such as scout"
    );
    // In an address these mean the human and the writer.
    let is_alias = ["user", "self"].iter().any(|it| it.eq_ignore_ascii_case(name));
    ensure!(!is_alias, "the name {name} is taken. Choose another");
    ensure!(!mission.is_empty(), "{name} needs a mission. Say what it is to do");
    ensure!(
        mission.len() <= MISSION_BYTES,
        "a mission has at most {MISSION_BYTES} bytes. Put the rest in a file"
    );
    Ok(())
}

fn unix_seconds() -> f64 {
    jiff::Timestamp::now().as_microsecond() as f64 / 1e6
}

fn read_json<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_str(&read_text(file, MAX_FILE_BYTES).ok()??).ok()
}

/// One write, so that lines of several processes do not mix. A destroyed agent gets no new folder.
fn append(file: &Path, line: &Value) -> io::Result<()> {
    let open = || OpenOptions::new().append(true).create(true).open(file);
    let mut file =
        open().or_else(|_| fs::create_dir(file.parent().unwrap_or(file)).and_then(|()| open()))?;
    file.write_all(format!("{line}\n").as_bytes())
}
