//! Jobs that fire at a time. Every event here is live; a job that fires is a notification.

mod parse;
pub(crate) mod time;

use std::fmt;

use serde::{Deserialize, Serialize};

use super::text::one_line;

/// What the model answers when HEARTBEAT.md leaves nothing to say.
pub const HEARTBEAT_OK: &str = "HEARTBEAT_OK";
/// Small models wrap that word in a pleasantry. With any word but these it is a report.
const PLEASANTRY: &str = "heartbeat ok okay all everything is looks well good fine clear there \
                          nothing new to do tell report the user you right now for at this time";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ScheduleCommand {
    /// Answered by a notice.
    AddJob(JobRequest),
    /// Answered by [`ScheduleEvent::Jobs`].
    ListJobs,
    /// Takes an id, or the start of one. Answered by a notice.
    RemoveJob { id: String },
    /// From now on, the session fires the workspace's jobs that belong to no chat.
    WatchJobs,
    /// The session fires what is due for this chat, unless another has.
    FireJobs { chat: Option<String> },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ScheduleEvent {
    /// Soonest first.
    Jobs { jobs: Vec<Job> },
}

/// A job as it was asked for. It has one of `in`, `at`, `every` and `cron`, or `every` with `at`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobRequest {
    pub text: String,
    #[serde(rename = "in")]
    pub delay: Option<String>,
    pub at: Option<String>,
    pub every: Option<String>,
    pub cron: Option<String>,
    pub time_zone: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub id: String,
    pub text: String,
    /// `once`, `every 1h` or `cron 0 9 * * *`.
    pub schedule: String,
    /// Unix time in milliseconds. It lies in the past if the job was missed.
    pub next: i64,
    /// The same on the clock of `time_zone`.
    pub next_local: String,
    /// `None` if the system's zone has no name.
    pub time_zone: Option<String>,
    /// The chat that it fires into.
    pub chat: Option<String>,
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, schedule, next_local, text, .. } = self;
        write!(f, "{id}: {schedule}, next {next_local}: {}", one_line(text, 200))
    }
}

/// Whether the answer to a heartbeat says only that there is nothing to do.
pub fn is_quiet(answer: &str) -> bool {
    let answer = answer.to_lowercase();
    let words = answer.split(|c: char| c.is_whitespace() || c.is_ascii_punctuation());
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    match answer.contains(&HEARTBEAT_OK.to_lowercase()) {
        true => words.iter().all(|word| PLEASANTRY.split(' ').any(|it| it == *word)),
        false => matches!(words[..], [] | ["nothing", "to", "do"]),
    }
}
