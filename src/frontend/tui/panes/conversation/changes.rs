//! What the conversation says about checkpoints and restores.

use crate::protocol::text::counted;
use crate::protocol::{FileChange, LeftOut, Level, RestoreTarget, UndoEvent};

/// More paths than this are counted, not named.
const NAMED: usize = 5;

pub fn notices(event: &UndoEvent) -> Vec<(Level, String)> {
    match event {
        UndoEvent::Checkpoint { files, left_out } => {
            let changed = format!("{} changed. /diff shows, /undo takes back", count(files));
            let changed = (!files.is_empty()).then_some((Level::Info, changed));
            changed.into_iter().chain(lost(left_out)).collect()
        }
        UndoEvent::Restore(report) if !report.preview => {
            let done = match report.target {
                RestoreTarget::Undo => "Undone",
                RestoreTarget::Redo => "Redone",
                RestoreTarget::Rewind { .. } => "Rewound",
            };
            let done = (Level::Info, format!("{done}: {} restored", count(&report.restored)));
            let conflicts = report.conflicts.iter().map(|it| (&it.path, &it.reason));
            let conflicts = listed("Left as it is", conflicts.collect());
            let copies = report.copies.iter().map(|folder| {
                (Level::Info, format!("What was removed or overwritten is copied to {folder}"))
            });
            [done]
                .into_iter()
                .chain(conflicts)
                .chain(lost(&report.left_out))
                .chain(copies)
                .collect()
        }
        UndoEvent::UndoFailed { reason } => vec![(Level::Warning, reason.clone())],
        _ => Vec::new(),
    }
}

/// Folders count only where there are no files.
fn count(changes: &[FileChange]) -> String {
    match changes.iter().filter(|change| !change.path.ends_with('/')).count() {
        0 if !changes.is_empty() => counted(changes.len(), "folder"),
        files => counted(files, "file"),
    }
}

fn lost(left_out: &[LeftOut]) -> Option<(Level, String)> {
    let changed = left_out.iter().filter(|it| it.changed).map(|it| (&it.path, &it.reason));
    listed("Undo cannot bring back", changed.collect())
}

fn listed(what: &str, paths: Vec<(&String, &String)>) -> Option<(Level, String)> {
    let named = paths.iter().take(NAMED).map(|(path, reason)| format!("{path} ({reason})"));
    let more = (paths.len() > NAMED).then(|| format!("and {} more", paths.len() - NAMED));
    let list = named.chain(more).collect::<Vec<_>>().join(", ");
    (!paths.is_empty()).then(|| (Level::Warning, format!("{what}: {list}")))
}
