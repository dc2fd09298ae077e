//! Why a request failed, in the kinds that callers treat differently.

use std::time::Duration;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ProviderError {
    pub kind: ErrorKind,
    /// The cause and the next step, for the user. Never holds a key.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// No connection could be made.
    Unreachable,
    /// The server is up and has no model to chat with.
    NoModel,
    /// The server does not have the model that was named.
    UnknownModel,
    /// A dropped stream, a busy server or a rate limit: the same request may work later.
    Passing { retry_after: Option<Duration> },
    /// The request does not fit in the model's window.
    Overflow,
    /// The server could not parse a tool call that the model wrote.
    MalformedCall,
    /// Sending the request again would not help.
    Final,
}

impl ProviderError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn passing(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Passing { retry_after: None }, message)
    }

    pub fn fatal(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Final, message)
    }
}
