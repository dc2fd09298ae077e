//! What the adapters of the web services share: requests, and the meaning of their failures.

use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Account, ChannelError, MAX_ATTACHMENT_BYTES};
use crate::protocol::text::one_line;
use crate::provider::http;
use crate::provider::websocket::SocketError;

/// Longer than a long poll lasts.
const LONGEST_SILENCE: Duration = Duration::from_secs(70);
const STRANGE: &str = "the answer is not this service's. Check the channel's address";
const USUAL_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_hours(24);
/// How far this machine's clock may be ahead of a service's.
pub const CLOCK_SLACK_SECONDS: i64 = 300;

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

pub fn client(account: &Account) -> anyhow::Result<Client> {
    let url = Url::parse(&account.url).ok().filter(|it| ["http", "https"].contains(&it.scheme()));
    let url = url.context("the --url must start with https:// or http://")?;
    // A redirect would carry the secret to another host.
    let builder = http::client_builder(&url)?.redirect(redirect::Policy::none());
    Ok(http::build(builder.read_timeout(LONGEST_SILENCE))?)
}

/// A bot's token, as safe in a path as in a header.
pub fn token(text: &str) -> anyhow::Result<&str> {
    let is_usual = |c: char| c.is_ascii_alphanumeric() || ":._-".contains(c);
    let token = text.trim();
    ensure!(
        !token.is_empty() && token.chars().all(is_usual),
        "that is not a bot token. Copy it again, with nothing around it"
    );
    Ok(token)
}

/// Any answer of the service's, but for a fault of its own.
pub async fn exchange(request: RequestBuilder) -> Result<Reply, ChannelError> {
    let mut response = request.send().await.map_err(unreachable)?;
    let status = response.status();
    if status.is_server_error() {
        return Err(ChannelError::Unsure(format!("the service has a fault ({status})")));
    }
    let body = read(&mut response).await?;
    Ok(Reply { status, headers: std::mem::take(response.headers_mut()), body })
}

async fn read(response: &mut Response) -> Result<Vec<u8>, ChannelError> {
    let (mut body, announced) = (Vec::new(), response.content_length().unwrap_or(0));
    while announced.max(body.len() as u64) <= MAX_ATTACHMENT_BYTES as u64 {
        let Some(chunk) = response.chunk().await.map_err(unreachable)? else { return Ok(body) };
        body.extend(chunk);
    }
    Err(ChannelError::Refused(format!("it is larger than {} MiB", MAX_ATTACHMENT_BYTES >> 20)))
}

/// Telegram's token is in the address.
fn unreachable(error: reqwest::Error) -> ChannelError {
    let has_not_left = error.is_connect() || error.is_builder();
    let text = format!("cannot reach the service: {}", http::root_cause(&error.without_url()));
    if has_not_left { ChannelError::Passing(text) } else { ChannelError::Unsure(text) }
}

impl Reply {
    /// Null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn number(&self, header: &str) -> Option<f64> {
        self.headers.get(header)?.to_str().ok()?.trim().parse().ok()
    }

    /// The service's own words for a failure, from a field of its answer.
    pub fn complaint(&self, field: &str) -> String {
        self.json()[field].as_str().map_or_else(|| self.status.to_string(), |it| one_line(it, 300))
    }

    /// For an answer that is not in the service's form.
    pub fn strange(&self) -> ChannelError {
        if self.status.is_success() { ChannelError::Unsure(STRANGE.into()) } else { strange() }
    }

    pub fn into_file(self) -> Result<Vec<u8>, ChannelError> {
        match self.status {
            StatusCode::TOO_MANY_REQUESTS => Err(throttled(self.number("retry-after"))),
            status if status.is_success() => Ok(self.body),
            status => Err(ChannelError::Refused(format!("the service answered {status}"))),
        }
    }
}

/// Empty if it is no list.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn parse<T: DeserializeOwned>(value: Value) -> Result<T, ChannelError> {
    serde_json::from_value(value).map_err(|_| strange())
}

pub fn decode<T: DeserializeOwned>(json: impl AsRef<[u8]>) -> Result<T, ChannelError> {
    serde_json::from_slice(json.as_ref()).map_err(|_| strange())
}

pub fn strange() -> ChannelError {
    ChannelError::Passing(STRANGE.into())
}

/// In Unix seconds, a time that has passed on the service's clock too.
pub fn a_while_ago() -> i64 {
    jiff::Timestamp::now().as_second() - CLOCK_SLACK_SECONDS
}

pub fn pause(seconds: Option<f64>) -> Duration {
    let given = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok());
    given.unwrap_or(USUAL_PAUSE).min(LONGEST_PAUSE)
}

pub fn throttled(seconds: Option<f64>) -> ChannelError {
    ChannelError::Throttled(pause(seconds))
}

/// Some part of `whole`, so that a service's clients do not all act at once.
pub fn jitter(whole: Duration) -> Duration {
    whole * SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_micros() / 1_000_000
}

impl From<SocketError> for ChannelError {
    fn from(error: SocketError) -> Self {
        Self::Passing(error.to_string())
    }
}
