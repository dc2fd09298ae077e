//! Which paths may be read and written. File tools ask here, and each command's plan starts here.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::git::Repositories;
use super::wall::Wall;
use super::{Access, SandboxConfig};
use crate::platform::dirs::Dirs;
use crate::platform::fs;
use crate::protocol::SandboxMode;

/// Where programs keep keys and passwords, below the home folder.
const KEY_STORES: &[&str] = &[
    ".aws",
    ".azure",
    ".cache/huggingface/stored_tokens",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude.json",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".config/BraveSoftware",
    ".config/chromium",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/glab-cli",
    ".config/google-chrome",
    ".config/op",
    ".config/rclone",
    ".config/sops",
    ".docker/config.json",
    ".gem/credentials",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    ".mozilla",
    ".netrc",
    ".npmrc",
    ".ollama/id_ed25519",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
    ".Xauthority",
    "Library/Keychains",
];

const GIT_REASON: &str = "git's hooks and settings are protected, as git would run what they \
                              name outside the sandbox";
const TROOP_REASON: &str = "troop's own files are protected";
const NETWORK_REASON: &str = "the network's folder is protected";
const TENANT_REASON: &str = "it belongs to somebody else";

/// LingTai's name for a network's folder, whose agents obey what is written there.
pub const NETWORK_NAME: &str = ".lingtai";
/// A folder and a file in it that every network has.
pub const NETWORK_SIGN: [&str; 2] = ["human", ".agent.json"];

pub struct Policy {
    pub workspace: PathBuf,
    pub dirs: Dirs,
    config: SandboxConfig,
    session_name: String,
    places: OnceLock<Places>,
}

/// The policy's paths with their links resolved, which waits until they are needed.
pub struct Places {
    /// Holds the temp folder and the sandbox's own scratch files.
    pub session: PathBuf,
    pub temp: PathBuf,
    /// The workspace, and what the config adds.
    pub writable: Vec<PathBuf>,
    pub hidden: Vec<(PathBuf, &'static str)>,
    /// troop's folders, and the workspace's `.troop`.
    pub own: Vec<PathBuf>,
    pub wall: Option<Wall>,
}

impl Policy {
    pub fn new(workspace: &Path, dirs: &Dirs, config: &SandboxConfig) -> anyhow::Result<Self> {
        for path in config.writable.iter().chain(&config.hidden) {
            let text = path.to_string_lossy();
            anyhow::ensure!(
                !text.is_empty() && !text.contains('*'),
                "[sandbox] has the path {text:?}; name a file or folder, without wildcards"
            );
        }
        Ok(Self {
            workspace: workspace.into(),
            dirs: dirs.clone(),
            config: config.clone(),
            session_name: format!("troop-{}", crate::platform::random_id(10)),
            places: OnceLock::new(),
        })
    }

    /// Whether `folder` is the home folder, one above it, or a root: too much to hand over.
    pub fn is_too_wide(&self, folder: &Path) -> bool {
        let holds_home = |home: &PathBuf| real(home).starts_with(folder);
        folder.parent().is_none() || self.dirs.home.as_ref().is_some_and(holds_home)
    }

    pub fn origin(&self) -> Option<&Path> {
        self.config.origin.as_deref()
    }

    /// Whether it is in the workspace, or in the one that this is a worktree of.
    pub fn is_in_project(&self, path: &Path) -> bool {
        path.starts_with(&self.workspace) || self.origin().is_some_and(|it| path.starts_with(it))
    }

    /// The real path that a user means by `~/notes` or `../lib`.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), &self.dirs.home) {
            (Ok(rest), Some(home)) => real(&home.join(rest)),
            _ => real(&self.workspace.join(path)),
        }
    }

    pub fn places(&self) -> &Places {
        self.places.get_or_init(|| {
            let Dirs { config, data, cache, home, network, tenant } = &self.dirs;
            let mut hidden = vec![(real(config), TROOP_REASON), (real(data), TROOP_REASON)];
            hidden.extend(network.clone().map(|path| (path, NETWORK_REASON)));
            let owners_home = tenant.as_ref().and_then(|it| it.owners_home.as_deref());
            let closed = tenant.iter().flat_map(|it| &it.closed).map(PathBuf::as_path);
            hidden.extend(closed.chain(owners_home).map(|path| (real(path), TENANT_REASON)));
            let home = home.as_deref().or(owners_home).map(real);
            let stores = home.iter().flat_map(|home| KEY_STORES.iter().map(|it| home.join(it)));
            // Most are missing, and resolving those would be most of the work.
            let stores = stores.map(|path| if path.exists() { real(&path) } else { path });
            hidden.extend(stores.map(|path| (path, "it holds keys or passwords")));
            let configured = self.config.hidden.iter().map(|path| self.resolve(path));
            let in_origin = self.config.hidden.iter().flat_map(|it| Some(self.origin()?.join(it)));
            let configured = configured.chain(in_origin.map(|path| real(&path)));
            hidden.extend(configured.map(|path| (path, "the config hides it")));
            let wall = tenant.as_ref().map(|tenant| {
                Wall::around(&tenant.folder, &Vec::from_iter(hidden.iter().map(|it| it.0.clone())))
            });
            // Whoever starts troop in such a folder means to work there.
            hidden.retain(|(path, _)| !self.workspace.starts_with(path));

            let mut writable = vec![self.workspace.clone()];
            writable.extend(self.config.writable.iter().map(|path| self.resolve(path)));
            let settings = self.workspace.join(".troop");
            let mut own = Vec::from([config, data, cache, &settings].map(|path| real(path)));
            own.retain(|path| !self.workspace.starts_with(path));
            let temp = tenant.as_ref().map_or_else(std::env::temp_dir, |it| it.folder.join("temp"));
            let session = real(&temp).join(&self.session_name);
            Places { temp: session.join("tmp"), session, writable, hidden, own, wall }
        })
    }

    pub fn read_access(&self, path: &Path) -> Access {
        let bytes = path.as_os_str().as_encoded_bytes();
        // Comparing bytes first keeps this cheap enough for a walk.
        let holds = |hidden: &Path| {
            bytes.starts_with(hidden.as_os_str().as_encoded_bytes()) && path.starts_with(hidden)
        };
        if let Some((_, reason)) = self.places().hidden.iter().find(|(hidden, _)| holds(hidden)) {
            return Access::Denied((*reason).into());
        }
        if self.places().wall.as_ref().is_some_and(|wall| wall.hides(path)) {
            return Access::Denied(TENANT_REASON.into());
        }
        if bytes.strip_prefix(b"/proc/").and_then(<[u8]>::first).is_some_and(u8::is_ascii_digit) {
            return Access::Denied("a process's memory and environment may hold keys".into());
        }
        // A Python environment is often a folder named `.env`.
        if path.file_name().is_some_and(is_env_file) && self.is_in_project(path) && !path.is_dir() {
            return Access::Ask(".env files often hold secrets".into());
        }
        Access::Allowed
    }

    pub fn write_access(&self, path: &Path, mode: SandboxMode) -> Access {
        let places = self.places();
        if path.starts_with(&places.temp) {
            return Access::Allowed;
        }
        if mode == SandboxMode::ReadOnly {
            return Access::Denied("the sandbox is read-only".into());
        }
        if let Some(reason) = self.protection(path) {
            return Access::Denied(reason.into());
        }
        match self.read_access(path) {
            // A new `.env` file has no secrets to lose.
            Access::Ask(_) if !path.exists() => Access::Allowed,
            Access::Allowed if !is_below(path, &places.writable) => {
                Access::Ask("it is outside the workspace".into())
            }
            access => access,
        }
    }

    /// Whether no grant can make it writable.
    pub fn is_off_limits(&self, path: &Path) -> bool {
        *path != self.workspace
            && matches!(self.write_access(path, SandboxMode::Workspace), Access::Denied(_))
    }

    fn protection(&self, path: &Path) -> Option<&'static str> {
        // Letter case is ignored because many file systems ignore it.
        let inner = path.strip_prefix(&self.workspace).unwrap_or(path);
        let has = |name: &str| inner.iter().any(|part| part.eq_ignore_ascii_case(name));
        if has(".troop") || is_below(path, &self.places().own) {
            return Some(TROOP_REASON);
        }
        let is_network = |it: &Path| it.join(PathBuf::from_iter(NETWORK_SIGN)).exists();
        let mut folders = path.ancestors().take_while(|it| !self.workspace.starts_with(it));
        if has(NETWORK_NAME) || folders.any(is_network) {
            return Some(NETWORK_REASON);
        }
        // Together these two make git take any folder for a repository and obey it.
        let completes = |name: &str, other: &str| {
            path.file_name().is_some_and(|it| it.eq_ignore_ascii_case(name))
                && path.with_file_name(other).is_file()
        };
        let protected = match Repositories::around(self, path).protected(self) {
            Ok(paths) => paths,
            Err(reason) => return Some(reason),
        };
        let is_git = has(".git") && !path.ends_with("info/exclude")
            || completes("config", "HEAD")
            || completes("HEAD", "config")
            || is_below(path, &protected);
        is_git.then_some(GIT_REASON)
    }
}

/// `.env`, `.env.local` and the like, but not the samples that projects publish.
pub fn is_env_file(name: &OsStr) -> bool {
    const SAMPLES: [&str; 7] =
        ["example", "sample", "template", "tpl", "dist", "defaults", "schema"];
    let [b'.', b'e' | b'E', b'n' | b'N', b'v' | b'V', rest @ ..] = name.as_encoded_bytes() else {
        return false;
    };
    let is_sample = |word: &[u8]| SAMPLES.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes()));
    matches!(rest, [] | [b'.', ..]) && !rest.split(|byte| *byte == b'.').any(is_sample)
}

pub fn is_below(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

/// An absolute path with its links resolved as far as it exists.
pub fn real(path: &Path) -> PathBuf {
    fs::resolve(path).unwrap_or_else(|_| path.into())
}
