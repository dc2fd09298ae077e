//! HEARTBEAT.md: standing tasks, looked at every so often. A beat is a job that fires once.

use std::path::Path;

use anyhow::{Context, ensure};

use super::book::{Book, Entry, Origin, now};
use crate::platform::blocking;
use crate::platform::dirs::read_text;
use crate::platform::sandbox::{Access, Sandbox};
use crate::protocol::{HEARTBEAT_OK, Notification};

pub const FILE: &str = "HEARTBEAT.md";
const SOURCE: &str = "heartbeat";
const MAX_FILE_BYTES: usize = 32 << 10;

impl Entry {
    pub fn is_heartbeat(&self) -> bool {
        self.id == SOURCE
    }
}

impl Book {
    /// Makes a beat due, unless there is nothing to do. A file that cannot be read gets one too,
    /// so that a session says why.
    pub(super) async fn beat(&self) -> anyhow::Result<()> {
        let file = self.workspace.join(FILE);
        if blocking(move || matches!(tasks(&file), Ok(None))).await {
            return Ok(());
        }
        self.edit(|_, pages| {
            pages.last_heartbeat = Some(now());
            if !pages.jobs.iter().any(Entry::is_heartbeat) {
                pages.jobs.push(Entry { id: SOURCE.into(), ..Entry::at(now(), Origin::default()) });
            }
            Ok(())
        })
        .await
    }
}

/// What a beat tells the model, if the file has a task.
pub fn news(sandbox: &Sandbox, time: &str) -> anyhow::Result<Option<Notification>> {
    let Ok(file) = dunce::canonicalize(sandbox.workspace().join(FILE)) else { return Ok(None) };
    ensure!(
        file.starts_with(sandbox.workspace()) && sandbox.read_access(&file) == Access::Allowed,
        "{FILE} is left out: it is hidden, or a link out of the workspace"
    );
    Ok(tasks(&file)?.map(|tasks| Notification {
        source: SOURCE.into(),
        from: FILE.into(),
        text: format!(
            "{tasks}\n\nIt is {time}. Do what the lines above ask for now. If there is nothing \
             to tell the user, answer only {HEARTBEAT_OK}"
        ),
        ..Notification::default()
    }))
}

fn tasks(file: &Path) -> anyhow::Result<Option<String>> {
    let text = read_text(file, MAX_FILE_BYTES).with_context(|| format!("{FILE} is left out"))?;
    Ok(text.filter(|text| has_task(text)))
}

/// Headings, comments, rules, ticked boxes and empty items are no tasks.
fn has_task(text: &str) -> bool {
    let uncommented = text.split("<!--").enumerate().map(|(index, part)| match index {
        0 => part,
        _ => part.split_once("-->").map_or("", |(_, after)| after),
    });
    uncommented.collect::<String>().split(['\n', '\r']).map(str::trim).any(|line| {
        let item = line.trim_start_matches(|c: char| c.is_ascii_digit() || "-*+.) \t".contains(c));
        let is_done = item.starts_with("[x]") || item.starts_with("[X]");
        !line.starts_with('#') && !is_done && item.contains(char::is_alphanumeric)
    })
}
