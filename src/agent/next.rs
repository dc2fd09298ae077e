//! Decides what follows a reply or a failed request.

use std::time::Duration;

use super::history::says_something;
use crate::platform::store::StoreError;
use crate::protocol::{ModelInfo, Outcome, Reply, Stop, calls_of};
use crate::provider::{ErrorKind, ProviderError};

const MAX_NUDGES: u32 = 2;
const MAX_RETRIES: u32 = 3;
const FIRST_RETRY_WAIT: Duration = Duration::from_millis(250);
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(60);

/// How a turn ends, with the cause and the next step.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ending(pub Outcome, pub Option<String>);

impl Ending {
    pub const DONE: Self = Self(Outcome::Done, None);
    pub const INTERRUPTED: Self = Self(Outcome::Interrupted, None);

    pub fn because(outcome: Outcome, reason: impl ToString) -> Self {
        Self(outcome, Some(reason.to_string()))
    }

    pub fn prompt_too_long(bytes: usize, model: &ModelInfo) -> Self {
        let reason = format!(
            "the message ({bytes} bytes) is too long for the model's window of {} tokens. Save it \
             in a file and name the file, or raise --context",
            model.window.unwrap_or_default()
        );
        Self::because(Outcome::WindowFull, reason)
    }
}

impl From<StoreError> for Ending {
    fn from(error: StoreError) -> Self {
        Self::because(Outcome::Failed, error)
    }
}

impl From<ProviderError> for Ending {
    fn from(error: ProviderError) -> Self {
        Self::because(Outcome::Failed, error)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Next {
    RunCalls,
    /// Tell the model this and take another step.
    Nudge(String),
    /// Send the same request again after this long.
    Retry {
        attempt: u32,
        wait: Duration,
        reason: String,
    },
    /// Send the request to the fallback, if there is one.
    FallBack(ProviderError),
    /// The window overflowed: molt, and take another step.
    Shed,
    End(Ending),
}

/// Counts what has gone wrong in a row.
#[derive(Default)]
pub struct Setbacks {
    nudges: u32,
    retries: u32,
    mismatches: u32,
}

impl Setbacks {
    /// `molt_would_help` means that older messages left the reply no room.
    pub fn after_reply(&mut self, reply: &Reply, molt_would_help: bool) -> Next {
        self.retries = 0;
        if calls_of(&reply.blocks).next().is_some() {
            self.nudges = 0;
            return Next::RunCalls;
        }
        match reply.stop {
            Stop::Length if molt_would_help => Next::Shed,
            Stop::Length => Next::End(Ending::because(
                Outcome::WindowFull,
                "the reply was cut off by the model's token limit. Ask it to go on, start a new \
                 session, or raise --context",
            )),
            _ if says_something(&reply.blocks) => {
                self.nudges = 0;
                Next::End(Ending::DONE)
            }
            _ => self.nudge(
                "Your reply was empty. Call a tool, or answer the user.".into(),
                "the model keeps sending empty replies. Reword the request or try another model",
            ),
        }
    }

    pub fn after_error(&mut self, error: ProviderError) -> Next {
        let give_up = |reason: String| Next::End(Ending::because(Outcome::Failed, reason));
        match error.kind {
            ErrorKind::Unreachable => Next::FallBack(error),
            ErrorKind::Overflow => Next::Shed,
            ErrorKind::MalformedCall => self.nudge(
                format!("Your tool call could not be parsed ({error}). Write it again, correctly."),
                &format!("the model keeps writing broken tool calls ({error}). Try another model"),
            ),
            ErrorKind::Passing { retry_after: Some(wait) } if wait > LONGEST_RETRY_WAIT => {
                give_up(format!("{error}. Try again in {} minutes", wait.as_secs().div_ceil(60)))
            }
            ErrorKind::Passing { retry_after } if self.retries < MAX_RETRIES => {
                let wait = retry_after.unwrap_or(FIRST_RETRY_WAIT * 3u32.pow(self.retries));
                self.retries += 1;
                Next::Retry { attempt: self.retries, wait, reason: error.message }
            }
            ErrorKind::Passing { .. } => give_up(format!(
                "{error}, also after {MAX_RETRIES} retries. Check the server with `troop doctor`, \
                 then go on with `troop --continue`"
            )),
            _ => give_up(error.to_string()),
        }
    }

    /// The answer does not match the output schema.
    pub fn after_mismatch(&mut self, problem: &str) -> Next {
        self.mismatches += 1;
        if self.mismatches > MAX_NUDGES {
            let reason = format!(
                "the answer does not match the output schema: {problem}. Simplify the schema or try another model"
            );
            return Next::End(Ending::because(Outcome::Failed, reason));
        }
        Next::Nudge(format!(
            "Your answer does not match the schema: {problem}. Send only the corrected JSON."
        ))
    }

    /// The work is done and only the answer's form is wrong, so the server may enforce that.
    pub fn only_form_is_left(&self) -> bool {
        self.mismatches > 0
    }

    fn nudge(&mut self, text: String, otherwise: &str) -> Next {
        self.nudges += 1;
        if self.nudges > MAX_NUDGES {
            return Next::End(Ending::because(Outcome::Failed, otherwise));
        }
        Next::Nudge(text)
    }
}
