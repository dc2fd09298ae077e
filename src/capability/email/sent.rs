//! The ids of recently sent mail. An id cannot be guessed, so mail that cites one comes from
//! someone who has read it, which a From line cannot show.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::platform::dirs::{Dirs, is_stale, remove_stale, write_private};

/// A file for each mail, since any process may send.
#[derive(Clone)]
pub struct SentMail(PathBuf);

#[derive(Serialize, Deserialize)]
pub struct Sent {
    pub to: Vec<String>,
    pub origin: Option<Origin>,
}

/// The letter of an agent's that a mail stands for.
#[derive(Serialize, Deserialize)]
pub struct Origin {
    pub network: PathBuf,
    pub agent: String,
    pub letter: String,
    pub thread: String,
    pub hops: u32,
    /// Unix milliseconds.
    pub at: i64,
}

impl SentMail {
    pub(super) fn new(dirs: &Dirs) -> Self {
        Self(dirs.data.join("email"))
    }

    pub(super) fn note(&self, key: &str, sent: &Sent) -> anyhow::Result<()> {
        remove_stale(&self.0);
        write_private(&self.0.join(key), &serde_json::to_vec(sent)?)
            .with_context(|| format!("cannot write in {}", self.0.display()))
    }

    /// The last of `references` that was sent to `sender`.
    pub fn answered(&self, references: &[String], sender: &str) -> Option<Sent> {
        references.iter().rev().find_map(|id| {
            let (key, _) = id.split_once('@')?;
            let file = Some(self.0.join(key))
                .filter(|file| key.chars().all(|c| c.is_ascii_alphanumeric()) && !is_stale(file))?;
            let sent: Sent = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
            sent.to.iter().any(|to| to == sender).then_some(sent)
        })
    }
}
