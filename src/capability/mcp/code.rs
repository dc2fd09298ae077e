//! What a server may run of the files that a model can write.
//!
//! What a program loads cannot be traced: a new `json.py` beside a script takes the place of
//! Python's own. So a whole workspace counts, unless the server is known to bring its own code.

use std::path::{Path, PathBuf};

use super::Place;
use super::link::command_line;
use crate::platform::machine::find_program;
use crate::protocol::McpServer;

/// These look for code beside their script, and not in their folder.
const INTERPRETERS: &str = "python node";
/// Each fetches a package and runs it.
const FETCHERS: &str = "npx bunx pnpx uvx";
/// Options of theirs whose value is not that package.
const VALUE_OPTIONS: &str = "-p --package --registry --from --with --python --index --index-url";
/// What the fetchers of JavaScript look at first, in their folder and above it.
const PACKAGE_FILES: &str = "node_modules package.json .npmrc bunfig.toml .yarnrc.yml";
/// The value of each is a place that a program takes code from.
const CODE_OPTIONS: &str = "-C -p --cwd --dir --directory --from --package --prefix --project \
    --python --with --with-editable PATH PYTHONPATH NODE_PATH";
/// Endings of files that nothing runs unless it is told to.
const DATA: &str =
    "csv db duckdb gif jpeg jpg jsonl log md mp3 mp4 pdf png rst sqlite sqlite3 tsv wav webp";
const SETTINGS: &str = "env ini json toml txt yaml yml";

#[derive(Default)]
pub struct Code {
    /// Everything in these but data.
    pub workspaces: Vec<PathBuf>,
    /// These files, and everything in these folders.
    pub named: Vec<PathBuf>,
}

impl Code {
    /// `folder` is where it runs. Waits on the disk.
    pub fn of(server: &McpServer, folder: &Path, place: &Place) -> Self {
        let (words, mut code) = (command_line(server), Self::default());
        let Some((program, args)) = words.split_first().filter(|_| !server.unguarded) else {
            return code;
        };
        let own_workspace = workspace_of(folder, place);
        let mut is_finished = is_finished(program, args, folder);
        if let Some(root) = &own_workspace
            && is_among("npx bunx pnpx", program_name(program))
        {
            for at in real(folder).ancestors().take_while(|at| at.starts_with(root)) {
                is_finished &= !package(args).is_some_and(|name| is_written_in(at, name));
                code.named.extend(PACKAGE_FILES.split(' ').map(|name| at.join(name)));
            }
        }
        code.workspaces.extend(own_workspace.filter(|_| !is_finished));

        // What an interpreter runs is code, whatever its name.
        let has_script = !is_finished || is_among(INTERPRETERS, program_name(program));
        let run = words.iter().take(1 + usize::from(has_script));
        let run = run.map(|word| folder.join(word)).chain(find_program(program));
        for file in run.filter(|it| it.is_file()) {
            code.add(file, true, place);
        }
        let arguments = words.iter().zip(args).map(|(option, value)| (option, value, true));
        let variables = server.env.iter().map(|(name, value)| (name, value, false));
        for (option, value, is_argument) in arguments.chain(variables) {
            let option = value.split_once('=').filter(|_| is_argument).map_or(&**option, |it| it.0);
            let takes_code = !is_finished || is_among(CODE_OPTIONS, option);
            for path in paths_in(value, folder) {
                let is_file = path.is_file();
                if is_data(&path) && !path.is_dir() {
                    continue;
                } else if takes_code || is_file && !is_among(SETTINGS, &ending(&path)) {
                    code.add(path, true, place);
                } else if is_file && is_argument {
                    code.add(path, false, place);
                }
            }
        }
        if let Some(file) = &server.env_file {
            code.add(place.sandbox.workspace().join(file), false, place);
        }
        code
    }

    fn add(&mut self, path: PathBuf, leads_on: bool, place: &Place) {
        let Some(root) = workspace_of(&path, place) else { return };
        if leads_on && !self.workspaces.contains(&root) {
            self.workspaces.push(root);
        }
        self.named.extend(path.is_file().then(|| path.components().collect()));
    }

    /// Whether the server itself is, or may be, among these files.
    pub fn is_the_servers(&self) -> bool {
        !self.workspaces.is_empty()
    }
}

/// The session's workspace or an earlier one that holds `path`. A home is nobody's workspace.
pub fn workspace_of(path: &Path, place: &Place) -> Option<PathBuf> {
    let (own, home) = (place.sandbox.workspace(), place.dirs.home.as_deref().map(real));
    let is_narrow = |folder: &&Path| {
        folder.parent().is_some() && !home.as_ref().is_some_and(|home| home.starts_with(folder))
    };
    // A link counts both where it is and where it leads.
    let links = path.ancestors().filter(|it| it.is_symlink()).filter_map(Path::parent);
    links.chain([path]).map(real).find_map(|path| {
        let earlier = path.ancestors().filter(|it| place.dirs.workspace_data(it).exists());
        path.starts_with(own)
            .then_some(own)
            .into_iter()
            .chain(earlier)
            .find(is_narrow)
            .map(Into::into)
    })
}

/// Whether the command is one that brings its code along. Any other may find some in its folder.
fn is_finished(program: &str, args: &[String], folder: &Path) -> bool {
    // `github-mcp-server` is a server, while `mcp`, `tsx` and `mvn` run what they find.
    let is_servers_name = |name: &str| {
        let mut parts = name.split(['-', '_', '/']);
        let is_path = name.contains('/') && !name.starts_with('@');
        !is_path && parts.clone().count() > 1 && parts.any(|it| is_among("mcp server", it))
    };
    match (program_name(program), args.first()) {
        ("docker" | "podman", Some(verb)) => verb == "run",
        (name, Some(script)) if is_among(INTERPRETERS, name) => folder.join(script).is_file(),
        (name, _) if is_among(FETCHERS, name) => package(args).is_some_and(is_servers_name),
        (name, _) => is_servers_name(name),
    }
}

/// What a fetcher runs, without its version.
fn package(args: &[String]) -> Option<&str> {
    let is_value = |at: usize| at > 0 && is_among(VALUE_OPTIONS, &args[at - 1]);
    let (_, word) = args.iter().enumerate().find(|it| !it.1.starts_with('-') && !is_value(it.0))?;
    let version = word.match_indices(['@', '=']).find(|(at, _)| *at > 0);
    Some(version.map_or(word, |(at, _)| &word[..at]))
}

/// Whether the package is this folder's own, or is linked to from there.
fn is_written_in(folder: &Path, package: &str) -> bool {
    let installed = folder.join("node_modules");
    let is_linked = |path: PathBuf| path.exists() && !real(&path).starts_with(&installed);
    let manifest = crate::platform::dirs::read_text(&folder.join("package.json"), 1 << 20);
    let manifest = manifest.ok().flatten().and_then(|it| serde_json::from_str(&it).ok());
    let manifest: serde_json::Value = manifest.unwrap_or_default();
    manifest["name"] == package
        || !manifest["bin"][package].is_null()
        || is_linked(installed.join(package))
        || is_linked(installed.join(".bin").join(package))
}

/// Those that a word may name, as in `cd tools && node ./a.js`, `--lib=a:b` or `-I/a`. A whole
/// path counts before it exists, since a model could make it.
fn paths_in(word: &str, folder: &Path) -> Vec<PathBuf> {
    let value = word.split_once('=').map(|it| it.1);
    let pieces = word.split([' ', '\n', ';', '&', '=', '"', '\'']).chain([word]).chain(value);
    let pieces = pieces.map(|piece| match piece.find('/').filter(|_| piece.starts_with('-')) {
        Some(at) => &piece[at..],
        None => piece,
    });
    let paths = pieces.flat_map(std::env::split_paths).filter(|it| !it.as_os_str().is_empty());
    paths
        .filter(|it| it.is_absolute() || folder.join(it).exists())
        .map(|it| folder.join(it))
        .collect()
}

fn ending(file: &Path) -> String {
    file.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// With the files that a database keeps beside itself, such as `a.db-wal`.
pub fn is_data(file: &Path) -> bool {
    ending(file).split('-').next().is_some_and(|ending| is_among(DATA, ending))
}

/// `python` for `/usr/bin/python3.13`.
fn program_name(word: &str) -> &str {
    let name = word.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = name.trim_end_matches(".exe").trim_end_matches(".cmd");
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub fn real(path: &Path) -> PathBuf {
    crate::platform::fs::resolve(path).unwrap_or_else(|_| path.into())
}
