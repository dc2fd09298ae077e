//! Discord: messages come over its gateway, and go out through its HTTP API.

mod gateway;
mod history;
mod message;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, USER_AGENT};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use self::message::User;
use super::kinds::Opened;
use super::split::split;
use super::{Account, Address, Channel, ChannelError, Doubt, Intake, Outgoing, Receipt, rest};
use crate::platform::dirs::Dirs;
use crate::platform::lock;

const VERSION: u8 = 10;
/// Discord may block a client that names itself in another form.
const AGENT: &str = concat!("DiscordBot (troop, ", env!("CARGO_PKG_VERSION"), ")");
const MAX_MESSAGE_UNITS: usize = 2000;
/// Discord shows it for ten seconds.
const TYPING_LASTS: Duration = Duration::from_secs(9);
/// An embed would have Discord fetch any address that the model writes.
const SUPPRESS_EMBEDS: u32 = 1 << 2;
/// Discord promises "a few minutes".
const NONCE_LASTS_SECONDS: i64 = 60;
const EVERY_ROUTE: &str = "";

struct Discord {
    client: reqwest::Client,
    url: String,
    token: String,
    /// When each route that has used up its share may be called again. Discord bans a client that
    /// runs into its limits too often.
    closed_until: Mutex<HashMap<String, Instant>>,
}

pub fn open(account: &Account, _: &Dirs) -> Opened {
    let token = rest::token(account.secret.trim_start().trim_start_matches("Bot "))?.into();
    let (client, url) = (rest::client(account)?, account.url.clone());
    Ok(Arc::new(Discord { client, url, token, closed_until: Mutex::default() }))
}

fn unknown_token() -> ChannelError {
    let advice = "Reset it in the developer portal, and add the channel again";
    ChannelError::Fatal(format!("Discord does not know this bot token. {advice}"))
}

fn receipt(posted: Vec<u8>) -> Receipt {
    message::id(&posted).map(u64::cast_signed)
}

impl Discord {
    async fn me(&self) -> Result<User, ChannelError> {
        rest::decode(self.call(Method::GET, "users/@me", Value::Null).await?)
    }

    fn time_to_wait(&self, route: &str) -> Option<Duration> {
        let (mut closed, now) = (lock(&self.closed_until), Instant::now());
        closed.retain(|_, until| *until > now);
        closed.get(route).max(closed.get(EVERY_ROUTE)).map(|until| *until - now)
    }

    fn close(&self, route: &str, pause: Duration) {
        lock(&self.closed_until).insert(route.into(), Instant::now() + pause);
    }

    /// Gives the answer's JSON.
    async fn call(&self, method: Method, path: &str, body: Value) -> Result<Vec<u8>, ChannelError> {
        let route = &format!("{method} {}", path.split('?').next().unwrap_or(path));
        if let Some(wait) = self.time_to_wait(route) {
            return Err(ChannelError::Throttled(wait));
        }
        let request = self
            .client
            .request(method, format!("{}/api/v{VERSION}/{path}", self.url))
            .header(AUTHORIZATION, format!("Bot {}", self.token))
            .header(USER_AGENT, AGENT);
        let request =
            if body.is_null() { request.header(CONTENT_LENGTH, 0) } else { request.json(&body) };
        let reply = rest::exchange(request).await?;
        let answer = reply.json();
        if reply.number("x-ratelimit-remaining") == Some(0.0) {
            self.close(route, rest::pause(reply.number("x-ratelimit-reset-after")));
        }
        match reply.status {
            status if status.is_success() => Ok(reply.body),
            StatusCode::UNAUTHORIZED => Err(unknown_token()),
            StatusCode::TOO_MANY_REQUESTS => {
                let pause =
                    rest::pause(answer["retry_after"].as_f64().or(reply.number("retry-after")));
                self.close(if answer["global"] == true { EVERY_ROUTE } else { route }, pause);
                Err(ChannelError::Throttled(pause))
            }
            _ if answer.is_null() => Err(reply.strange()),
            _ => Err(ChannelError::Refused(format!(
                "Discord refuses: {}",
                reply.complaint("message")
            ))),
        }
    }
}

#[async_trait]
impl Channel for Discord {
    async fn check(&self) -> Result<String, ChannelError> {
        Ok(self.me().await?.username)
    }

    async fn listen(&self, intake: &dyn Intake) -> Result<(), ChannelError> {
        gateway::listen(self, intake).await
    }

    fn split(&self, text: &str) -> Vec<String> {
        split(text, MAX_MESSAGE_UNITS)
    }

    async fn send(&self, message: &Outgoing) -> Result<Receipt, ChannelError> {
        let mut body = json!({
            "content": message.text, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS,
            "nonce": message.key, "enforce_nonce": true,
        });
        let path = format!("channels/{}/messages", message.to.chat);
        let alone = body.clone();
        if let Some(id) = &message.to.thread {
            body["message_reference"] = json!({"message_id": id, "fail_if_not_exists": false});
            match self.call(Method::POST, &path, body).await {
                // A reply takes the right to read the chat's history.
                Err(ChannelError::Refused(_)) => {}
                outcome => return outcome.map(receipt),
            }
        }
        self.call(Method::POST, &path, alone).await.map(receipt)
    }

    fn drops_repeats_for(&self) -> i64 {
        NONCE_LASTS_SECONDS
    }

    async fn find(&self, message: &Outgoing, doubt: Doubt) -> Result<Receipt, ChannelError> {
        history::find(self, message, doubt).await
    }

    async fn typing(&self, to: &Address) -> Result<Option<Duration>, ChannelError> {
        self.call(Method::POST, &format!("channels/{}/typing", to.chat), Value::Null).await?;
        Ok(Some(TYPING_LASTS))
    }

    /// The address is signed, and needs no token.
    async fn download(&self, handle: &str) -> Result<Vec<u8>, ChannelError> {
        rest::exchange(self.client.get(handle)).await?.into_file()
    }
}
