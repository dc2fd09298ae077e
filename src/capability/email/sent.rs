//! The ids of recently sent mail. An id cannot be guessed, so mail that cites one comes from
//! someone who has read it, or to whom it was forwarded.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::platform::dirs::{Dirs, is_stale, remove_stale, write_private};
use crate::platform::secrets::write_once;

/// Later, a letter with the same words is meant as a new one.
const DOUBT_LASTS: Duration = Duration::from_hours(1);

/// A file for each mail, since any process may send.
#[derive(Clone)]
pub struct SentMail(PathBuf);

#[derive(Serialize, Deserialize)]
pub struct Sent {
    pub to: Vec<String>,
    pub origin: Option<Origin>,
    /// Set in a mail that asks who wrote another: the channel's own note of that one.
    pub asks_about: Option<String>,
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

    /// The key and the record of the last of `references` that was sent to `sender`.
    pub fn answered(&self, references: &[String], sender: &str) -> Option<(String, Sent)> {
        references.iter().rev().find_map(|id| {
            let (key, _) = id.split_once('@')?;
            let file = Some(self.0.join(key))
                .filter(|file| key.chars().all(|c| c.is_ascii_alphanumeric()) && !is_stale(file))?;
            let sent: Sent = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
            sent.to.iter().any(|to| to == sender).then(|| (key.into(), sent))
        })
    }

    /// Whether the mail with this `digest` is the first answer to the one with `key`.
    pub fn is_first_answer(&self, key: &str, digest: &str) -> anyhow::Result<bool> {
        let file = self.0.join(format!("{key}.answered"));
        write_once(&file, || Ok(digest.into()))?;
        Ok(fs::read_to_string(file)?.trim() == digest)
    }

    /// Notes that the letter with this `digest` may leave as `key`. If it may have left already,
    /// this gives the key that it had then.
    pub(super) fn doubt(&self, digest: &str, key: &str) -> std::io::Result<Option<String>> {
        let file = self.doubt_file(digest);
        let written = file.metadata().and_then(|facts| facts.modified());
        match written.is_ok_and(|time| time.elapsed().unwrap_or_default() < DOUBT_LASTS) {
            true => fs::read_to_string(file).map(Some),
            false => write_private(&file, key.as_bytes()).map(|()| None),
        }
    }

    pub(super) fn end_doubt(&self, digest: &str) {
        let _ = fs::remove_file(self.doubt_file(digest));
    }

    fn doubt_file(&self, digest: &str) -> PathBuf {
        self.0.join(format!("{digest}.unsure"))
    }
}
