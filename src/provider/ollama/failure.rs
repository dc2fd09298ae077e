//! Sorts Ollama's errors into kinds. It reports most of them as a 500 or as a line in a 200, so
//! only the text tells them apart.

use crate::provider::{ErrorKind, ProviderError};

const OVERFLOW: &[&str] = &["context length", "context size", "available context"];
const NO_MEMORY: &[&str] = &[
    "more system memory",
    "out of memory",
    "out of device memory",
    "not enough memory",
    "insufficient memory",
    "malloc failed",
    "to allocate",
    "signal: killed",
];
const CANNOT_LOAD: &[&str] = &[
    "unable to load model",
    "error loading model",
    "unknown model architecture",
    "process has terminated",
    "newer version of ollama",
];
/// The parsers of tool calls pass on the errors of Go's JSON and XML readers.
const BROKEN_CALL: &[&str] = &[
    "tool call",
    "failed to parse",
    "xml syntax error",
    "expected element type",
    "invalid character",
    "unexpected end of json",
    "empty function name",
];
/// Faults of the model's chat template, which every retry would meet again.
const BROKEN_TEMPLATE: &[&str] = &["template", "grammar", "json schema"];

/// `status` is 200 for an error line in a stream.
pub fn explain(status: u16, text: &str) -> ProviderError {
    let lower = text.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let (kind, advice) = match status {
        401 | 403 => {
            (ErrorKind::Final, ". Check the profile's key; a cloud model needs `ollama signin`")
        }
        404 => (ErrorKind::UnknownModel, ". `troop model list` shows what is installed"),
        // Such an error may quote the call, and so hold any of the other phrases.
        200 | 500 if lower.starts_with("error parsing tool call") => (ErrorKind::MalformedCall, ""),
        _ if says(NO_MEMORY) => {
            (ErrorKind::Final, ". Close other programs, lower --context, or choose a smaller model")
        }
        _ if says(OVERFLOW) => (ErrorKind::Overflow, ""),
        _ if says(CANNOT_LOAD) => {
            (ErrorKind::Final, ". Update Ollama, or get the model again with `troop model pull`")
        }
        _ if says(BROKEN_TEMPLATE) => (ErrorKind::Final, ". Update Ollama, or try another model"),
        200 | 500 if says(BROKEN_CALL) => (ErrorKind::MalformedCall, ""),
        200 | 408 | 429 | 500 | 502..=504 => (ErrorKind::Passing { retry_after: None }, ""),
        _ => (ErrorKind::Final, ". Check the model and the server with `troop doctor`"),
    };
    ProviderError::new(kind, format!("Ollama: {}{advice}", text.trim_end_matches('.')))
}
