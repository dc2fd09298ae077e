//! Workspace trust: a workspace's config, its MCP servers and the keys in its `.env` count only
//! once the user has agreed to exactly that content.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use serde::{Deserialize, Serialize};

use super::Settings;
use crate::platform::config;
use crate::platform::dirs::{read_optional, write_private};

pub const CONFIG_FILE: &str = ".troop/config.toml";
const MCP_FILES: [&str; 2] = [".cursor/mcp.json", ".mcp.json"];
const MAX_FILE_BYTES: u64 = 1 << 20;

/// What in a workspace would change how troop behaves.
#[derive(Clone, Default)]
pub struct Offer {
    pub config: Option<String>,
    /// Its lists of MCP servers, by file.
    pub mcp: BTreeMap<&'static str, String>,
    /// The variables of `.env` that may hold provider keys.
    pub keys: BTreeMap<String, String>,
    /// Why a file of settings cannot be used.
    pub problems: Vec<String>,
    /// The same for `.env` and its keys. Most are for the project itself, so few places tell these.
    pub key_problems: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    NotNeeded,
    /// The user has not seen this content. `changed` means that they decided on an earlier one.
    Undecided {
        changed: bool,
    },
    Trusted,
    Declined,
}

#[derive(Default, Serialize, Deserialize)]
struct Decision {
    fingerprint: String,
    trusted: bool,
}

impl Offer {
    pub(super) fn read(workspace: &Path, is_key: impl Fn(&str) -> bool) -> Self {
        // An untrusted file that is huge, a pipe or not text must not keep troop from starting.
        let read = |name: &str, problems: &mut Vec<String>| {
            let file = workspace.join(name);
            let text = match file.metadata().ok().filter(|it| it.is_file())?.len() {
                ..=MAX_FILE_BYTES => read_optional(&file),
                _ => Err(anyhow!("it is larger than 1 MiB. Shorten it")),
            };
            let text = text.map_err(|cause| problems.push(format!("{name} is ignored: {cause:#}")));
            text.ok().flatten().filter(|text| !text.trim().is_empty())
        };
        let (mut problems, mut key_problems) = Default::default();
        let env = read(".env", &mut key_problems).unwrap_or_default();
        let lines = env.split(['\r', '\n']);
        let variables = lines.clone().filter_map(variable_in);
        let unreadable = lines.filter(|line| variable_in(line).is_none());
        let names =
            unreadable.filter_map(|line| variable_in(&format!("{}=", line.split_once('=')?.0)));
        key_problems.extend(names.filter(|(name, _)| is_key(name)).map(|(name, _)| {
            format!(
                "{name} in .env is left out. Write the key itself on one line, with no $NAME and no open quote"
            )
        }));
        let mcp = MCP_FILES.into_iter().filter_map(|name| Some((name, read(name, &mut problems)?)));
        Self {
            mcp: mcp.collect(),
            config: read(CONFIG_FILE, &mut problems),
            keys: variables.filter(|(name, value)| is_key(name) && !value.is_empty()).collect(),
            problems,
            key_problems,
        }
    }

    /// Each file of settings, with its text.
    pub fn files(&self) -> impl Iterator<Item = (&str, &String)> {
        let config = self.config.iter().map(|text| (CONFIG_FILE, text));
        config.chain(self.mcp.iter().map(|(name, text)| (*name, text)))
    }

    fn fingerprint(&self) -> String {
        let mut content = serde_json::json!([self.config, self.keys]).to_string();
        content.extend(self.mcp.iter().map(|file| serde_json::json!(file).to_string()));
        blake3::hash(content.as_bytes()).to_hex().to_string()
    }
}

/// Each line of `.env` is read alone, so that a stray quote in one hides no key in the next. `$NAME`
/// is never expanded: an untrusted file could take any secret of the environment for its key.
fn variable_in(line: &str) -> Option<(String, String)> {
    let line = line.trim().replace('$', "\0");
    let (name, value) = dotenvy::from_read_iter(line.as_bytes()).next()?.ok()?;
    (!value.starts_with('\0')).then(|| (name, value.replace('\0', "$")))
}

impl Settings {
    pub(super) fn find_trust(&self) -> Trust {
        if self.offer.files().next().is_none() && self.offer.keys.is_empty() {
            return Trust::NotNeeded;
        }
        let decision: Decision = config::load(&self.trust_file()).unwrap_or_default();
        match decision.trusted {
            _ if decision.fingerprint != self.offer.fingerprint() => {
                Trust::Undecided { changed: !decision.fingerprint.is_empty() }
            }
            true => Trust::Trusted,
            false => Trust::Declined,
        }
    }

    /// Whether trusting the workspace would make a difference to this run. Many a `.env` holds a
    /// key for the project's own use, and that is no reason to ask.
    pub(crate) fn wants_trust(&self) -> bool {
        matches!(self.trust, Trust::Undecided { .. })
            && (self.offer.files().next().is_some() || self.lacks_key_among(&self.offer.keys))
    }

    /// Keeps the decision, and gives the settings that follow from it.
    pub(crate) fn decide_trust(&self, trusted: bool) -> anyhow::Result<Self> {
        let decision = Decision { fingerprint: self.offer.fingerprint(), trusted };
        let file = self.trust_file();
        write_private(&file, toml_edit::ser::to_string(&decision)?.as_bytes())
            .with_context(|| format!("cannot write {}", file.display()))?;
        let now = self.reload()?;
        now.approve_mcp(|entry| entry.source == crate::protocol::McpSource::Workspace);
        Ok(now)
    }

    fn trust_file(&self) -> PathBuf {
        self.dirs.workspace_data(self.origin()).join("trust.toml")
    }
}
