//! What went wrong with a request, and how that is put to the user.
//!
//! Servers agree on neither the shape of an error nor its status, so its words are read too.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::server::Server;
use crate::provider::{ErrorKind, ProviderError};

const BAD_KEY: &[&str] = &["api_key_invalid", "incorrect api key", "authentication_error"];
const SPENT: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "insufficient balance",
    "credit balance",
    "usage limit",
    "usage_limit",
    "per day",
    "perday",
    "per-day",
];
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "prompt is too long",
    "input is too long",
    "input token count",
    "maximum prompt length",
    "model token limit",
    "range of input length",
];
const BROKEN_CALL: &[&str] = &["tool_use_failed", "parse tool call", "parsing tool call"];
const NO_TOOLS: &[&str] = &["support tools", "support tool use", "tool-call-parser", "--jinja"];
const MISSING: &[&str] =
    &["not_found", "not found", "not exist", "invalid model", "unknown model", "not a valid model"];
const BUSY: &[&str] = &["overloaded", "rate_limit", "server_error", "api_error", "timeout"];

pub enum Failure {
    Refused(Refusal),
    /// A filter or the model itself ended the reply, for this reason.
    Withheld(String),
    /// The stream ended with no finish reason.
    Unfinished,
    /// The answer is not in the profile's wire format.
    Unreadable,
    Other(ProviderError),
}

impl From<ProviderError> for Failure {
    fn from(error: ProviderError) -> Self {
        Self::Other(error)
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() { Self::Unfinished } else { Self::Unreadable }
    }
}

impl Failure {
    /// An error that came inside a response with status 200.
    pub fn in_stream(error: Value) -> Self {
        let status = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        Self::Refused(Refusal::new(status.filter(|code| (400..600).contains(code)), &error))
    }

    pub fn explain(self, server: &Server) -> ProviderError {
        let Server { profile, kind, .. } = server;
        match self {
            Self::Refused(refusal) => refusal.explain(server),
            Self::Withheld(reason) => ProviderError::fatal(format!(
                "{profile} withheld the reply ({}). Reword the request or try another model",
                server.access.quote(&reason)
            )),
            Self::Unfinished => ProviderError::passing(format!(
                "{profile} ended the reply before it was complete (if this server always does, \
                 set unfinished_streams = true in the profile)"
            )),
            Self::Unreadable => ProviderError::fatal(format!(
                "{server} does not answer in the {kind} format. Correct the profile's URL or kind"
            )),
            Self::Other(error) => error,
        }
    }
}

pub struct Refusal {
    status: Option<u16>,
    /// May hold a secret.
    message: String,
    /// Every message and code in the error, in lower case.
    words: String,
    wait: Option<Duration>,
}

impl Refusal {
    pub fn of_response(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let body = serde_json::from_slice(body).unwrap_or_else(|_| {
            let text = String::from_utf8_lossy(body);
            let is_prose = text.trim().starts_with(|first| first != '<');
            Value::from(if is_prose { text.into_owned() } else { status.to_string() })
        });
        let refusal = Self::new(Some(status.as_u16()), &body);
        Self { wait: wait_in(headers).or(refusal.wait), ..refusal }
    }

    fn new(status: Option<u16>, body: &Value) -> Self {
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").filter(|error| error.is_object()).unwrap_or(body);
        let mut all = Vec::new();
        strings_in(body, &mut all);
        let all = all.join(" ");
        // OpenRouter keeps what the model's own provider said under `metadata`.
        let said = ["/message", "/metadata/raw"].map(|at| error.pointer(at)?.as_str());
        let said = said.into_iter().flatten().collect::<Vec<_>>().join(": ");
        let mut details = error["details"].as_array().into_iter().flatten();
        let wait = details.find_map(|it| seconds(it["retryDelay"].as_str()?.strip_suffix('s')?));
        let words = all.to_lowercase();
        Self { status, message: if said.is_empty() { all } else { said }, words, wait }
    }

    pub fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.words.contains(phrase))
    }

    /// The server objects to something in the request's body other than its size.
    pub fn is_about_form(&self) -> bool {
        // llama.cpp and OpenRouter turn down images with a 500 and a 404.
        (matches!(self.status, Some(400 | 422)) || self.mentions(&["image input"]))
            && ![BAD_KEY, SPENT, OVERFLOW, BROKEN_CALL].iter().any(|kind| self.mentions(kind))
    }

    fn explain(&self, server: &Server) -> ProviderError {
        let profile = &server.profile;
        let said = server.access.quote(&self.message);
        let said = said.trim_end_matches('.');
        let passing = ErrorKind::Passing { retry_after: self.wait };
        let status = self.status.unwrap_or_default();
        let (kind, message) = if status == 401 || self.mentions(BAD_KEY) {
            // The server's own words are left out: some quote part of the key.
            let next = format!("Set it with `troop provider edit {profile} --key-stdin`");
            (ErrorKind::Final, format!("{profile} needs a valid key. {next}"))
        } else if status == 402 || self.mentions(SPENT) {
            let next = self.reset_time().map_or_else(
                || "Check the account's plan, or use another profile".into(),
                |time| format!("It resets at {time}"),
            );
            (ErrorKind::Final, format!("the quota at {profile} is spent: {said}. {next}"))
        } else if status == 429 {
            let until = self.reset_time().map(|time| format!(" until {time}")).unwrap_or_default();
            (passing, format!("{profile} is limiting requests{until}: {said}"))
        } else if self.mentions(OVERFLOW) {
            (ErrorKind::Overflow, format!("the request is too long for the model: {said}"))
        } else if self.mentions(BROKEN_CALL) {
            (ErrorKind::MalformedCall, said.into())
        } else if self.mentions(NO_TOOLS) {
            let next = "Set native_tools = false in the profile to describe them in the prompt";
            (ErrorKind::Final, format!("{profile} takes no tools for this model: {said}. {next}"))
        } else if status < 500 && self.mentions(&["model"]) && self.mentions(MISSING) {
            let next = "Choose another with --model";
            (ErrorKind::UnknownModel, format!("{profile} has no such model: {said}. {next}"))
        } else {
            let next = match status {
                408 | 409 | 500.. => {
                    return ProviderError::new(passing, format!("{profile}: {said}"));
                }
                0 if self.mentions(BUSY) => {
                    return ProviderError::new(passing, format!("{profile}: {said}"));
                }
                300..400 => "Redirects are not followed: put the new address in the profile".into(),
                403 => format!("Set another key with `troop provider edit {profile} --key-stdin`"),
                404 | 405 => "Correct the profile's URL or kind".into(),
                _ => format!("Check the settings with `troop provider show {profile}`"),
            };
            (ErrorKind::Final, format!("{server} refused the request: {said}. {next}"))
        };
        ProviderError::new(kind, message)
    }

    /// On the user's clock, if it is more than a minute away.
    fn reset_time(&self) -> Option<String> {
        let wait = self.wait.filter(|wait| wait.as_secs() > 60)?;
        let time = jiff::ZonedDateTime::now().checked_add(wait).ok()?;
        Some(time.strftime("%Y-%m-%d %H:%M %Z").to_string())
    }
}

/// Leaves out the fields in which servers echo the request or the model's output.
fn strings_in<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => found.push(text),
        Value::Array(items) => items.iter().for_each(|item| strings_in(item, found)),
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, _)| !matches!(key.as_str(), "input" | "failed_generation"))
            .for_each(|(_, field)| strings_in(field, found)),
        _ => {}
    }
}

fn wait_in(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let until = |time: Timestamp| {
        time.duration_since(Timestamp::now()).max(SignedDuration::ZERO).unsigned_abs()
    };
    let stated = header("retry-after").and_then(|after| {
        seconds(after).or_else(|| Some(until(jiff::fmt::rfc2822::parse(after).ok()?.timestamp())))
    });
    // OpenRouter gives the moment, in milliseconds.
    let moment = || Timestamp::from_millisecond(header("x-ratelimit-reset")?.parse().ok()?).ok();
    let precise = header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000);
    precise.or(stated).or_else(|| moment().map(until).filter(|wait| !wait.is_zero()))
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}
