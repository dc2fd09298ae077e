//! Build caches that commands can fill without touching the user's own.
//!
//! With namespaces a private layer lies over the user's cache, which stays readable at its usual
//! path. Elsewhere each tool is pointed at a private folder. Both last for the workspace.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::git;
use super::plan::{Order, Plan};
use super::policy::{Policy, is_below, real};
use crate::platform::dirs::{create_private, workspace_key};
use crate::protocol::SandboxRoute;

/// A variable that moves a cache, and the cache's usual place in the home folder.
type Cache = (&'static str, &'static str);

/// Builds read their dependencies from these, so an empty one would break a build that works.
const STORES: [Cache; 3] =
    [("CARGO_HOME", ".cargo"), ("GOMODCACHE", "go/pkg/mod"), ("GRADLE_USER_HOME", ".gradle")];
const FETCHERS: [(&str, &str); 4] = [
    ("CARGO_HOME", "cargo"),
    ("GOMODCACHE", "go"),
    ("GRADLE_USER_HOME", "gradle"),
    ("GRADLE_USER_HOME", "gradlew"),
];
const SCRATCH: [Cache; 9] = [
    ("BUN_INSTALL_CACHE_DIR", ".bun/install/cache"),
    ("CCACHE_DIR", ".cache/ccache"),
    ("DENO_DIR", ".cache/deno"),
    ("GOCACHE", ".cache/go-build"),
    ("PIP_CACHE_DIR", ".cache/pip"),
    ("POETRY_CACHE_DIR", ".cache/pypoetry"),
    ("UV_CACHE_DIR", ".cache/uv"),
    ("YARN_CACHE_FOLDER", ".cache/yarn"),
    ("npm_config_cache", ".npm"),
];
const LAYERED: [Cache; 7] = [
    ("XDG_CACHE_HOME", ".cache"),
    ("npm_config_cache", ".npm"),
    ("", ".local/share/pnpm"),
    ("", ".m2"),
    ("", ".nuget"),
    ("", ".yarn"),
    ("", "go/pkg/sumdb"),
];

fn folder(policy: &Policy) -> PathBuf {
    real(&policy.dirs.cache).join("builds").join(workspace_key(&policy.workspace))
}

fn usual(policy: &Policy, (variable, path): Cache) -> Option<PathBuf> {
    let moved = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    moved.or_else(|| Some(policy.dirs.home.as_ref()?.join(path)))
}

/// The caches of one session.
pub struct Caches {
    private: PathBuf,
    /// The user's caches that get a layer.
    layered: Vec<PathBuf>,
    /// Each variable to set, and the user's folder if builds depend on it.
    moved: Vec<(&'static str, Option<PathBuf>)>,
    npm_settings: Option<PathBuf>,
}

impl Caches {
    pub fn prepare(policy: &Policy, route: SandboxRoute) -> io::Result<Self> {
        let is_owner = policy.dirs.tenant.is_none();
        let existing = |cache| usual(policy, cache).filter(|path| is_owner && path.is_dir());
        let mut layered = Vec::new();
        if route == SandboxRoute::Namespaces {
            layered.extend(STORES.into_iter().chain(LAYERED).filter_map(existing));
        }
        let is_open =
            |cache: &Cache| usual(policy, *cache).is_some_and(|it| is_below(&it, &layered));
        let stores = STORES.into_iter().filter(|it| !is_open(it)).map(|it| (it.0, existing(it)));
        let scratch = SCRATCH.into_iter().filter(|it| !is_open(it)).map(|it| (it.0, None));
        let moved = stores.chain(scratch).collect();
        let private = folder(policy);
        create_private(&private.join("tools"))?;
        let layered = layered.iter().map(|path| real(path)).collect();
        Ok(Self { private, layered, moved, npm_settings: npm_settings(policy)? })
    }

    pub fn provide(&self, order: &Order, plan: &mut Plan) {
        let tools = self.private.join("tools");
        plan.allow_writes(tools.clone());
        plan.layers = self.layered.iter().map(|it| (it.clone(), self.layer_of(it))).collect();
        for (variable, store) in &self.moved {
            let private = tools.join(variable.to_ascii_lowercase());
            if let Some(store) = store.as_ref().filter(|_| !private.exists()) {
                // The user's store serves, read-only, until its tool may fetch.
                let mut words = order.script.split(|c: char| !c.is_alphanumeric());
                let is_used = words.any(|word| FETCHERS.contains(&(variable, word)));
                if !(plan.net && is_used && self.seed(store, &private).is_ok()) {
                    continue;
                }
            }
            plan.set(variable, &private);
        }
        if let Some(file) = &self.npm_settings {
            plan.set("npm_config_userconfig", file);
        }
    }

    fn layer_of(&self, cache: &Path) -> PathBuf {
        self.private.join("layers").join(workspace_key(cache))
    }

    /// Starts a private store with the user's settings and downloaded crates.
    fn seed(&self, store: &Path, private: &Path) -> io::Result<()> {
        // Commands can plant links below `tools`, so it is filled elsewhere.
        let draft = tempfile::tempdir_in(&self.private)?;
        for name in ["config", "config.toml", "registry/index", "registry/cache", "git/db"] {
            copy(&store.join(name), &draft.path().join(name))?;
        }
        fs::rename(draft.path(), private)
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if let Ok(entries) = fs::read_dir(from) {
        fs::create_dir_all(to)?;
        return entries.flatten().try_for_each(|it| copy(&it.path(), &to.join(it.file_name())));
    }
    #[cfg(unix)]
    if from.extension().is_some_and(|extension| extension == "crate") {
        return std::os::unix::fs::symlink(from, to);
    }
    if from.is_file() { fs::copy(from, to).map(drop) } else { Ok(()) }
}

/// `~/.npmrc` is hidden for its tokens, but it also names the registry to fetch from.
fn npm_settings(policy: &Policy) -> io::Result<Option<PathBuf>> {
    let text = policy.dirs.home.as_ref().map(|home| git::read(&home.join(".npmrc")));
    let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(None) };
    let is_secret = |line: &str| ["_auth", "_password", "key"].iter().any(|it| line.contains(it));
    let lines: Vec<_> = text.lines().filter(|line| !is_secret(line)).collect();
    let file = policy.places().session.join("npmrc");
    fs::write(&file, lines.join("\n"))?;
    Ok(Some(file))
}
