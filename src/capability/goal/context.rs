//! Chooses the files that a goal starts with, and writes them out within a budget.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::rank::{Clues, Finder, Ranked, Survey};
use crate::agent::{ToolContext, ToolError};
use crate::capability::files::Walk;
use crate::capability::git;
use crate::capability::shell::Shell;
use crate::platform::sandbox::Sandbox;
use crate::platform::{blocking, fs};
use crate::protocol::ChosenFile;
use crate::protocol::order::Order;
use crate::protocol::text::one_line;

const MOST_FILES: usize = 5;
const READ_BYTES: u64 = 1 << 20;
/// Of a file that does not fit, this many lines show where to read.
const MOST_LINES: usize = 6;
const LINE_CHARS: usize = 120;

#[derive(Default)]
pub struct Context {
    pub files: Vec<ChosenFile>,
    /// For the model. `None` if there are no files, or there is no budget.
    pub text: Option<String>,
}

/// The text has at most `cx.budget` bytes.
pub async fn choose(
    sandbox: &Arc<Sandbox>,
    shell: &Shell,
    clues: Clues,
    cx: &ToolContext,
) -> Result<Context, ToolError> {
    let workspace = sandbox.workspace().to_owned();
    let walk = Walk::new(workspace.clone(), sandbox.clone(), cx.cancel.clone());
    let survey = blocking(move || Survey::take(&walk, &clues));
    let (survey, mut recent) = tokio::join!(survey, git::recent(shell, cx));
    let (survey, budget) = (survey?, cx.budget);
    Ok(blocking(move || {
        // Git also lists what was deleted, and new folders.
        let lists = recent.commits.iter_mut().map(|commit| &mut commit.files);
        for files in lists.chain([&mut recent.uncommitted]) {
            files.retain(|path| workspace.join(path).is_file());
        }
        write_out(&workspace, survey.best(&recent, MOST_FILES), budget)
    })
    .await)
}

fn write_out(workspace: &Path, ranked: Vec<Ranked>, budget: usize) -> Context {
    let mut text = "Files that probably matter to the goal:".to_owned();
    let (mut files, mut is_worth_sending) = (Vec::new(), false);
    for file in ranked {
        let content = read(&workspace.join(&file.path)).unwrap_or_default();
        let whole = format!("\n\n== {} ==\n{}", file.path, content.trim_end());
        let room = budget.saturating_sub(text.len());
        // No file takes all the room from those after it.
        let included = !content.is_empty() && whole.len() <= room * 2 / 3;
        let entry = if included { whole } else { glimpse(&file, &content) };
        if entry.len() <= room {
            text += &entry;
            is_worth_sending = true;
        }
        files.push(ChosenFile { path: file.path, reason: file.reason, included });
    }
    Context { files, text: is_worth_sending.then_some(text) }
}

/// The start of a text file, with LF endings.
pub(super) fn read(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    fs::open(path).ok()?.take(READ_BYTES).read_to_end(&mut bytes).ok()?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    (!text.contains('\0')).then(|| text.replace("\r\n", "\n"))
}

/// The file's name, and the lines that have its most telling terms.
fn glimpse(file: &Ranked, content: &str) -> String {
    let mut lines = Vec::new();
    if let Ok(finder) = Finder::new(&file.terms) {
        let mut folded = Vec::new();
        for (at, line) in content.lines().enumerate() {
            let mut merit = 0u32;
            finder.find(line.as_bytes(), &mut folded, |term, _| merit |= 0x100 >> term);
            lines.extend((merit > 0).then_some((merit, at + 1, line)));
        }
    }
    lines.order_by_key(|(merit, ..)| std::cmp::Reverse(*merit));
    lines.truncate(MOST_LINES);
    lines.order_by_key(|(_, number, _)| *number);
    let shown =
        lines.iter().map(|(_, number, line)| format!("\n{number}: {}", one_line(line, LINE_CHARS)));
    format!("\n\n== {} (not in full) =={}", file.path, shown.collect::<String>())
}
