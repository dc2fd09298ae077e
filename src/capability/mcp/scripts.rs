//! The files of a workspace that a server would run outside the sandbox.
//!
//! A model or a clone can write them, so each counts only with content that the user approved.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::Place;
use super::link::command_line;
use super::values::Opened;
use crate::platform::dirs::write_private;
use crate::platform::machine::find_program;

/// A server changes these itself, and they are not code.
const DATA: [&str; 7] = ["csv", "db", "duckdb", "jsonl", "log", "sqlite", "sqlite3"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Script {
    pub path: PathBuf,
    /// Stands for the path and the content.
    fingerprint: String,
}

impl Script {
    fn read(path: PathBuf) -> Option<Self> {
        let mut hasher = blake3::Hasher::new();
        hasher.update(path.as_os_str().as_encoded_bytes()).update(b"\0");
        hasher.update_reader(File::open(&path).ok()?).ok()?;
        Some(Self { path, fingerprint: hasher.finalize().to_hex().to_string() })
    }

    fn mark(&self, place: &Place) -> PathBuf {
        place.dirs.data.join("mcp/approved").join(&self.fingerprint)
    }

    pub fn approve(&self, place: &Place) -> anyhow::Result<()> {
        let mark = self.mark(place);
        write_private(&mark, b"").with_context(|| format!("cannot write {}", mark.display()))
    }
}

/// Those that the command, the arguments and `envFile` name. Waits on the disk.
pub fn unapproved(Opened { server, folder, .. }: &Opened, place: &Place) -> BTreeSet<Script> {
    let (words, workspace) = (command_line(server), place.sandbox.workspace());
    let Some((program, args)) = words.split_first() else { return BTreeSet::new() };
    let args =
        args.iter().flat_map(|word| [word.as_str(), word.split_once('=').map_or("", |it| it.1)]);
    let is_data =
        |word: &str| DATA.iter().any(|it| Path::new(word).extension() == Some(it.as_ref()));
    // The first argument is what an interpreter runs, whatever its name.
    let named = args.enumerate().filter(|(at, word)| *at == 0 || !is_data(word));
    let files = named.map(|(_, word)| folder.join(word)).chain([folder.join(program)]);
    let files = files.chain(find_program(program));
    let files = files.chain(server.env_file.iter().map(|file| workspace.join(file)));

    // The folder of a server may be another session's workspace. A home is nobody's.
    let holds_home = |root: &Path| place.dirs.home.as_ref().is_some_and(|it| it.starts_with(root));
    let roots: Vec<_> = [workspace, folder].into_iter().filter(|it| !holds_home(it)).collect();
    let is_exposed = |file: &PathBuf| {
        let real = dunce::canonicalize(file).unwrap_or_default();
        real.is_file() && roots.iter().any(|root| file.starts_with(root) || real.starts_with(root))
    };
    let scripts = files.filter(is_exposed).filter_map(|it| Script::read(it.components().collect()));
    scripts.filter(|script| !script.mark(place).exists()).collect()
}
