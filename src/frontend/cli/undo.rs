//! `troop undo` and `troop redo`.

use std::process::ExitCode;

use crate::frontend::console;
use crate::protocol::text::{counted, is_unprintable};
use crate::protocol::{ChangeKind, RestoreReport, RestoreTarget};
use crate::runtime::{Settings, undo::in_workspace};

/// Paths that are left out but not known to have changed are only a reminder.
const MAX_REMINDERS: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// Say what would happen, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,

    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn undo(args: Args, settings: &Settings) -> anyhow::Result<ExitCode> {
    run(RestoreTarget::Undo, args, settings).await
}

pub async fn redo(args: Args, settings: &Settings) -> anyhow::Result<ExitCode> {
    run(RestoreTarget::Redo, args, settings).await
}

async fn run(target: RestoreTarget, args: Args, settings: &Settings) -> anyhow::Result<ExitCode> {
    let report = in_workspace(settings, target, args.dry_run).await?;
    if args.json {
        console::json(&report)?;
    } else {
        console::out(&lines(&report).join("\n"))?;
    }
    // An undo that met only conflicts leaves its redo nothing to write.
    let has_worked = !report.restored.is_empty() || target == RestoreTarget::Redo;
    if report.conflicts.is_empty() && has_worked {
        return Ok(ExitCode::SUCCESS);
    }
    if !report.conflicts.is_empty() && !report.preview && target == RestoreTarget::Undo {
        console::err(
            "troop: the conflicts are left as they are, and the next undo goes to the turn before. \
             To try this one again, run `troop redo` first",
        );
    }
    Ok(ExitCode::FAILURE)
}

fn lines(report: &RestoreReport) -> Vec<String> {
    let verb = match (report.target == RestoreTarget::Redo, report.preview) {
        (false, false) => "Undo",
        (false, true) => "Dry run of undo",
        (true, false) => "Redo",
        (true, true) => "Dry run of redo",
    };
    let turns = match report.turns.as_slice() {
        [title] => format!("\"{title}\""),
        titles => counted(titles.len(), "turn"),
    };
    let paths = match report.restored.len() {
        0 => "nothing".into(),
        count => counted(count, "path"),
    };
    let tense = if report.preview { "would be restored" } else { "restored" };
    let mut lines = vec![format!("{verb} of {turns}: {paths} {tense}")];
    let mut add = |label: &str, path: &str, why: &str| {
        // A name may hold a line break, and must not pass for another line of the report.
        let is_plain = !path.contains(|c| c == '\n' || is_unprintable(c));
        let path = if is_plain { path.into() } else { format!("{path:?}") };
        lines.push(format!("  {label:<10}{path}{}{why}", if why.is_empty() { "" } else { ": " }));
    };
    for change in &report.restored {
        let label = match change.kind {
            ChangeKind::Created => "recreate",
            ChangeKind::Changed => "restore",
            ChangeKind::Deleted => "remove",
        };
        add(label, &change.path, "");
    }
    report.kept.iter().for_each(|path| add("kept", path, "it has other changes, which stay"));
    report.conflicts.iter().for_each(|it| add("conflict", &it.path, &it.reason));
    let shown = report.left_out.iter().filter(|it| it.changed).count() + MAX_REMINDERS;
    for it in report.left_out.iter().take(shown) {
        let changed = if it.changed { "changed by the turn, but " } else { "" };
        add("left out", &it.path, &format!("{changed}{}", it.reason));
    }
    if report.left_out.len() > shown {
        add("left out", &format!("{} more", report.left_out.len() - shown), "see --json");
    }
    report.copies.iter().for_each(|it| add("copies", it, "what was removed or overwritten"));
    lines
}
