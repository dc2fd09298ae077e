//! Tells a session's model that files were restored under it.
//!
//! Whichever process restores leaves the text in a file, which the session reads before a turn.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::store::Store;
use crate::agent::Note;
use crate::platform::dirs::write_private;
use crate::protocol::text::{counted, one_line};

const MAX_TURNS: usize = 4;
const MAX_PATHS: usize = 8;
const PATH_CHARS: usize = 120;

fn file(folder: &Path, session: &str) -> PathBuf {
    folder.join("notes").join(format!("{session}.txt"))
}

pub fn read(folder: &Path, session: &str) -> Option<Note> {
    Some(Note { source: "undo".into(), text: fs::read_to_string(file(folder, session)).ok()? })
}

pub fn forget(folder: &Path, session: &str) {
    // Most sessions have none.
    let _ = fs::remove_file(file(folder, session));
}

/// Describes every undo in force that the conversation did not follow, since there may be several
/// between two turns. `redone` says that files have just come back without the conversation.
pub fn write(store: &Store, session: &str, redone: bool) -> Result<()> {
    let records = store.records()?;
    let mut undos = Vec::new();
    for undo in records.iter().filter(|record| !record.is_turn && record.seq.is_none()) {
        let turns: Vec<_> = records.iter().filter(|turn| turn.undone_by == Some(undo.id)).collect();
        if undo.session == session || turns.iter().any(|turn| turn.session == session) {
            undos.push((undo.id, turns));
        }
    }
    if session.is_empty() || (undos.is_empty() && !redone) {
        forget(&store.folder, session);
        return Ok(());
    }
    let mut text = String::new();
    if redone {
        text += "The user brought back file changes that had been undone.\n";
    }
    if !undos.is_empty() {
        let count = undos.iter().map(|(_, turns)| turns.len()).sum();
        writeln!(text, "The user undid the file changes of {}:", counted(count, "turn"))?;
    }
    for (undo, turns) in &undos[undos.len().saturating_sub(MAX_TURNS)..] {
        let changes = store.changes(*undo)?;
        let paths = changes.iter().take(MAX_PATHS).map(|change| change.described().path);
        let mut paths: Vec<_> = paths.map(|path| one_line(&path, PATH_CHARS)).collect();
        match changes.len() {
            0 => paths.push("no file could be restored".into()),
            count if count > MAX_PATHS => paths.push(format!("{} more", count - MAX_PATHS)),
            _ => {}
        }
        let title = turns.first().map_or("", |turn| &turn.title);
        let later = if turns.len() > 1 { " and later turns" } else { "" };
        writeln!(text, "- \"{title}\"{later}: {}", paths.join(", "))?;
    }
    text += "Read a file again before you rely on it.";
    Ok(write_private(&file(&store.folder, session), text.as_bytes())?)
}
