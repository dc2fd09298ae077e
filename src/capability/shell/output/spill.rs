//! Fits an output into a result, and saves a long one where `read` and `grep` can reach it.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::Kept;
use crate::platform::sandbox::Sandbox;
use crate::platform::{blocking, lock, random_id};

/// Older files are deleted, so that a session's files have a bounded size together.
const MOST_FILES: usize = 16;

#[derive(Clone)]
pub struct Spills {
    sandbox: Arc<Sandbox>,
    files: Arc<Mutex<VecDeque<PathBuf>>>,
}

impl Spills {
    pub fn new(sandbox: &Arc<Sandbox>) -> Self {
        Self { sandbox: sandbox.clone(), files: Arc::default() }
    }

    /// The output followed by `notes`, a line each, in about `budget` bytes at most.
    pub async fn present(&self, output: Kept, notes: &[String], budget: usize) -> String {
        let notes = notes.join("\n");
        let room = budget.saturating_sub(notes.len() + 1).max(budget / 2);
        let mut text = match output.within(room) {
            Some(whole) => whole.to_owned(),
            None => {
                let spills = self.clone();
                blocking(move || spills.shorten(output, room)).await
            }
        };
        if !notes.is_empty() && !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text + &notes
    }

    fn shorten(&self, output: Kept, room: usize) -> String {
        /// The line about the gap, without its path.
        const GAP_BYTES: usize = 100;
        let name = format!("output-{}.txt", random_id(6));
        let file = self.sandbox.temp_folder().map(|folder| folder.join(name));
        let path_bytes = file.as_ref().map_or(0, |file| file.as_os_str().len());
        let (head, left_out, tail) = output.ends(room.saturating_sub(GAP_BYTES + path_bytes));
        let (head, tail) = (head.strip_suffix('\n').unwrap_or(head).to_owned(), tail.to_owned());
        let amount = if output.is_whole() { "all" } else { "more" };
        let rest = match file.and_then(|file| self.save(file, &output.into_text())) {
            Ok(file) => format!("read or grep {amount} of the output in {}", file.display()),
            Err(error) => format!("they could not be saved: {error}"),
        };
        format!("{head}\n[{left_out} bytes left out; {rest}]\n{tail}")
    }

    fn save(&self, file: PathBuf, text: &str) -> io::Result<PathBuf> {
        let mut files = lock(&self.files);
        if let Some(oldest) = (files.len() == MOST_FILES).then(|| files.pop_front()).flatten() {
            let _ = std::fs::remove_file(oldest);
        }
        // Commands write in this folder too, and `create_new` follows no link of theirs.
        let mut open = std::fs::File::create_new(&file)?;
        files.push_back(file.clone());
        open.write_all(text.as_bytes())?;
        Ok(file)
    }
}
