//! What the workbench needs to know of its workspace and its user, apart from any session.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::config::Config;
use super::{ApprovalMode, Settings, tools};
use crate::capability::files::Walk;
use crate::platform::sandbox::Sandbox;
use crate::platform::terminal::{Colors, Images};
use crate::platform::{blocking, config, lock};
use crate::protocol::{Arguments, EventKind, SandboxMode, ToolStatus};

pub const MOST_FILES: usize = 200_000;

/// The `[workbench]` table of `config.toml`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkbenchConfig {
    pub theme: Option<String>,
    /// These three are found from the environment if left out.
    pub images: Option<Images>,
    pub colors: Option<Colors>,
    pub ascii: Option<bool>,
    /// These three are on if left out.
    pub animation: Option<bool>,
    pub mouse: Option<bool>,
    pub notifications: Option<bool>,
    pub keys: KeyBindings,
}

/// By the name of an action.
pub type KeyBindings = BTreeMap<String, Keys>;

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "a key such as \"Ctrl+K\", or a list of keys")]
pub enum Keys {
    One(String),
    Many(Vec<String>),
}

impl Keys {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(key) => std::slice::from_ref(key),
            Self::Many(keys) => keys,
        }
    }
}

pub async fn save_theme(settings: &Settings, name: String) -> anyhow::Result<()> {
    let file = settings.dirs.config_file();
    blocking(move || {
        config::edit(&file, |_: Config, document| {
            document.entry("workbench").or_insert_with(toml_edit::table)["theme"] =
                toml_edit::value(name);
            Ok(())
        })
    })
    .await
}

/// The wanted files that the agent may read and that are not ignored, nearest the top first.
pub async fn files(
    settings: &Settings,
    is_wanted: Box<dyn FnMut(&str) -> bool + Send>,
) -> anyhow::Result<Vec<String>> {
    let Settings { workspace, dirs, config, .. } = settings;
    let sandbox = Arc::new(Sandbox::new(workspace, dirs, &config.sandbox, Vec::new())?);
    let walk = Walk::new(workspace.clone(), sandbox, CancellationToken::new());
    Ok(blocking(move || {
        let found = Mutex::new((Vec::new(), is_wanted));
        // It fails only when it is cut short below, and what it found until then is of use.
        let _ = walk.run(|| {
            |entry: &ignore::DirEntry| {
                if entry.file_type().is_some_and(|it| it.is_file()) && walk.may_read(entry.path()) {
                    let name = walk.name(entry.path());
                    let (names, is_wanted) = &mut *lock(&found);
                    names.extend(is_wanted(&name).then_some(name));
                    if names.len() >= MOST_FILES {
                        walk.cancel.cancel();
                    }
                }
            }
        });
        let mut names = std::mem::take(&mut lock(&found).0);
        names.sort_unstable();
        names.sort_by_cached_key(|name| name.matches('/').count());
        names
    })
    .await)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repository {
    pub branch: String,
    pub changed: usize,
    /// There are too many changes to count them all.
    pub has_more: bool,
}

/// Asks the `git_status` tool in a read-only sandbox, so the repository can run nothing.
pub async fn repository(settings: &Settings) -> Option<Repository> {
    settings.workspace.ancestors().find(|folder| folder.join(".git").exists())?;
    let mut settings = settings.clone();
    settings.config.sandbox.mode = Some(SandboxMode::ReadOnly);
    (settings.options.approvals, settings.options.context) =
        (ApprovalMode::Refuse, Some(NonZeroU32::MAX));
    let status = tools::run(&settings, "git_status".into(), Arguments::new(), Default::default());
    let mut events = status.await.ok()?;
    std::iter::from_fn(|| events.ready()).find_map(|event| match event.kind {
        EventKind::ToolResult { result, .. } if result.status == ToolStatus::Ok => {
            Repository::parse(&result.text)
        }
        _ => None,
    })
}

impl Repository {
    fn parse(status: &str) -> Option<Self> {
        let mut lines = status.lines();
        let head = lines.next()?.strip_prefix("## ")?.trim_start_matches("No commits yet on ");
        let branch = head.split("...").next()?.replace("HEAD (no branch)", "detached");
        // Besides the changes there are notes in brackets, or "No changes."
        Some(Self {
            branch,
            changed: lines.clone().filter(|line| !line.starts_with(['[', 'N'])).count(),
            has_more: lines.any(|line| line.starts_with('[') && line.contains("left out")),
        })
    }
}
