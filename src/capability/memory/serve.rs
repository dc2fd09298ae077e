//! Answers the user's commands about memory.

use anyhow::ensure;

use super::Memory;
use super::knowledge::Entry;
use super::shelf::{FIXED, Page, Shelf};
use crate::platform::blocking;
use crate::protocol::{Command, EventKind, Level, MemoryCommand, MemoryEvent, MemoryFile};

const INIT: &str = include_str!("../../../assets/prompts/init.md");

impl Memory {
    /// May give a command for the agent to carry out once it is idle.
    pub async fn serve(&self, command: MemoryCommand) -> Option<Command> {
        let shelf = self.shelf.clone();
        match command {
            MemoryCommand::Init => return Some(Command::prompt(INIT.trim_end())),
            MemoryCommand::Remember { text } => {
                match blocking(move || shelf.submit(&Entry::parse(text.trim()))).await {
                    Ok(page) => self.emitter.notice(Level::Info, format!("remembered as {page}")),
                    Err(error) => self.emitter.notice(Level::Error, format!("{error:#}")),
                }
            }
            MemoryCommand::ListMemory => {
                let files = blocking(move || list(&shelf)).await;
                self.emitter.emit(EventKind::Memory(MemoryEvent::Memory { files }));
            }
            MemoryCommand::SaveMemory { name, before, text } => {
                let page = name.parse();
                let saved = blocking(move || save(&shelf, &page?, &before, text)).await;
                let error = saved.err().map(|error| format!("{error:#}"));
                self.emitter.emit(EventKind::Memory(MemoryEvent::MemorySaved { name, error }));
            }
        }
        None
    }
}

fn list(shelf: &Shelf) -> Vec<MemoryFile> {
    let fixed = FIXED.into_iter().map(|(page, _, about)| (page, Some(about)));
    let others = shelf.knowledge().into_iter().chain(shelf.days()).map(|page| (page, None));
    let describe = |(page, about): (Page, Option<&str>)| {
        let (about, text) = match shelf.read(&page) {
            Ok(text) => (about.map_or_else(|| Entry::parse(&text).heading(), String::from), text),
            Err(error) => (format!("{error:#}"), String::new()),
        };
        MemoryFile { name: page.to_string(), about, path: shelf.path(&page), text }
    };
    fixed.chain(others).map(describe).collect()
}

fn save(shelf: &Shelf, page: &Page, before: &str, text: String) -> anyhow::Result<()> {
    shelf.change(page, |now| {
        ensure!(
            now == before.trim(),
            "{page} changed while you were editing it. Copy your text, and open it again"
        );
        Ok(text)
    })
}
