//! Signal files: how any runtime on the network asks an agent to do something.

use std::ffi::OsStr;
use std::fs;

use anyhow::{Context, ensure};

use super::Network;
use crate::platform::dirs::{publish, read_text};

const MAX_PROMPT_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Signal {
    Interrupt,
    Sleep,
    Suspend,
    /// Molt.
    Clear,
    /// Read the settings again.
    Refresh,
    Prompt(String),
}

const FILES: [(&str, Signal); 6] = [
    (".interrupt", Signal::Interrupt),
    (".sleep", Signal::Sleep),
    (".suspend", Signal::Suspend),
    (".clear", Signal::Clear),
    (".refresh", Signal::Refresh),
    (".prompt", Signal::Prompt(String::new())),
];

impl Signal {
    /// Whether a file of this name in an agent's folder is a signal, or the agent's lease.
    pub fn or_lease_has_file(name: &OsStr) -> bool {
        name == super::LOCK || FILES.iter().any(|(file, _)| name == *file)
    }
}

impl Network {
    pub fn signal(&self, name: &str, signal: Signal) -> anyhow::Result<()> {
        let kind = std::mem::discriminant(&signal);
        let file = FILES.into_iter().find(|it| std::mem::discriminant(&it.1) == kind);
        let file = self.dir(name)?.join(file.map_or("", |it| it.0));
        let text = if let Signal::Prompt(text) = signal { text } else { String::new() };
        ensure!(text.len() <= MAX_PROMPT_BYTES, "a prompt has at most 256 KiB. Shorten it");
        publish(&file, text.as_bytes()).with_context(|| format!("cannot write {}", file.display()))
    }

    /// Consumes the signals that wait for an agent.
    pub fn take_signals(&self, name: &str) -> Vec<Signal> {
        let Ok(dir) = self.dir(name) else { return Vec::new() };
        let take = |(file, signal): (&str, Signal)| {
            let file = dir.join(file);
            let signal = match signal {
                Signal::Prompt(_) => Signal::Prompt(match read_text(&file, MAX_PROMPT_BYTES) {
                    // An empty one is still being written.
                    Ok(text) => text.filter(|it| !it.is_empty())?,
                    Err(error) => {
                        let aside = dir.join(".prompt.refused");
                        fs::rename(file, &aside).ok()?;
                        let text = format!("A prompt was refused and is now {aside:?}: {error}.");
                        return Some(Signal::Prompt(text));
                    }
                }),
                other => other,
            };
            fs::remove_file(file).ok().map(|()| signal)
        };
        FILES.into_iter().filter_map(take).collect()
    }
}
