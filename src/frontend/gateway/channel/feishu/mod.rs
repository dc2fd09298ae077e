//! Feishu and Lark: events come over a long connection, and messages go out through the HTTP API.

mod connection;
mod event;
mod history;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use async_trait::async_trait;
use reqwest::{RequestBuilder, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::kinds::Opened;
use super::rest::{self, Reply};
use super::split::split;
use super::{Account, Address, Channel, ChannelError, Doubt, Intake, Outgoing, Receipt};
use crate::platform::dirs::Dirs;

/// A request may have 30 KB, and a character takes up to seven bytes in JSON within JSON.
const MAX_MESSAGE_UNITS: usize = 4000;
const STALE_TOKEN: [i64; 3] = [99_991_663, 99_991_664, 99_991_665];
/// The app's limit and one chat's. They may come with the status 400.
const TOO_OFTEN: [i64; 2] = [99_991_400, 230_020];
const STILL_BEING_SENT: i64 = 230_049;
/// Feishu promises an hour.
const UUID_LASTS_SECONDS: i64 = 50 * 60;

struct Feishu {
    client: reqwest::Client,
    url: String,
    app_id: String,
    secret: String,
    /// It lasts two hours, and is renewed when Feishu refuses it.
    token: Mutex<Option<String>>,
}

#[derive(Deserialize)]
struct Bot {
    app_name: String,
    open_id: String,
}

pub fn open(account: &Account, _: &Dirs) -> Opened {
    Ok(Arc::new(Feishu {
        client: rest::client(account)?,
        url: account.url.clone(),
        app_id: account.setting("app_id").context("give --set app_id=cli_...")?.trim().into(),
        secret: account.secret.trim().into(),
        token: Mutex::default(),
    }))
}

/// The answer, if its code says that all is well.
fn checked(reply: &Reply) -> Result<Value, ChannelError> {
    let answer = reply.json();
    let code = answer["code"].as_i64();
    if reply.status == StatusCode::TOO_MANY_REQUESTS
        || code.is_some_and(|it| TOO_OFTEN.contains(&it))
    {
        return Err(rest::throttled(reply.number("x-ogw-ratelimit-reset")));
    }
    match code.ok_or_else(|| reply.strange())? {
        0 => Ok(answer),
        STILL_BEING_SENT => Err(ChannelError::Unsure("Feishu is still sending it".into())),
        code => Err(ChannelError::Refused(format!(
            "Feishu refuses: {} ({code})",
            reply.complaint("msg")
        ))),
    }
}

/// A failure of what every message depends on, and which itself sends none.
fn for_good(error: ChannelError, advice: &str) -> ChannelError {
    match error {
        ChannelError::Refused(cause) => ChannelError::Fatal(format!("{cause}. {advice}")),
        ChannelError::Unsure(cause) => ChannelError::Passing(cause),
        other => other,
    }
}

/// Feishu reads `<at user_id="all">` in any text as a mention. A space of no width breaks the tag.
fn without_mentions(text: &str) -> String {
    let starts_tag = |rest: &str| {
        let name = rest.trim_start().split(|c: char| !c.is_ascii_alphanumeric()).next();
        name.is_some_and(|name| name.eq_ignore_ascii_case("at"))
    };
    let mut pieces = text.split('<');
    let mut safe = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        safe.extend([if starts_tag(piece) { "<\u{200b}" } else { "<" }, piece]);
    }
    safe.replace("@_all", "@\u{200b}_all")
}

impl Feishu {
    fn route(&self, path: &str) -> String {
        format!("{}/open-apis/{path}", self.url)
    }

    /// Any token but `stale`.
    async fn token(&self, stale: Option<&str>) -> Result<String, ChannelError> {
        let mut known = self.token.lock().await;
        if let Some(token) = known.as_deref().filter(|token| Some(*token) != stale) {
            return Ok(token.into());
        }
        let request = self.client.post(self.route("auth/v3/tenant_access_token/internal"));
        let login = json!({"app_id": self.app_id, "app_secret": self.secret});
        let answer = rest::exchange(request.json(&login)).await.and_then(|reply| checked(&reply));
        let mut answer = answer.map_err(|error| {
            for_good(error, "Check the app's id and secret, and add the channel again")
        })?;
        Ok(known.insert(rest::parse(answer["tenant_access_token"].take())?).clone())
    }

    async fn ask(&self, request: impl Fn() -> RequestBuilder) -> Result<Reply, ChannelError> {
        let token = self.token(None).await?;
        let reply = rest::exchange(request().bearer_auth(&token)).await?;
        // The code tells, whatever the status.
        if !reply.json()["code"].as_i64().is_some_and(|it| STALE_TOKEN.contains(&it)) {
            return Ok(reply);
        }
        let token = self.token(Some(&token)).await?;
        rest::exchange(request().bearer_auth(token)).await
    }

    async fn post(&self, path: &str, body: Value) -> Result<Receipt, ChannelError> {
        let reply = self.ask(|| self.client.post(self.route(path)).json(&body)).await?;
        Ok(history::time_of(&checked(&reply)?["data"]))
    }

    async fn me(&self) -> Result<Bot, ChannelError> {
        let mut answer = checked(&self.ask(|| self.client.get(self.route("bot/v3/info"))).await?)
            .map_err(|error| {
            for_good(error, "Add the Bot feature to the app, and publish it")
        })?;
        rest::parse(answer["bot"].take())
    }
}

#[async_trait]
impl Channel for Feishu {
    async fn check(&self) -> Result<String, ChannelError> {
        Ok(self.me().await?.app_name)
    }

    async fn listen(&self, intake: &dyn Intake) -> Result<(), ChannelError> {
        let me = self.me().await?.open_id;
        history::catch_up(self, &me, intake).await?;
        connection::listen(self, &me, intake).await
    }

    fn split(&self, text: &str) -> Vec<String> {
        split(text, MAX_MESSAGE_UNITS)
    }

    async fn send(&self, message: &Outgoing) -> Result<Receipt, ChannelError> {
        const CREATE: &str = "im/v1/messages?receive_id_type=chat_id";
        let (to, text) = (&message.to, without_mentions(&message.text));
        let body = |kind: &str, content: Value| {
            let content = content.to_string();
            json!({"receive_id": to.chat, "msg_type": kind, "content": content, "uuid": message.key})
        };
        let path =
            to.thread.as_ref().map_or(CREATE.into(), |id| format!("im/v1/messages/{id}/reply"));
        let rich = json!({"zh_cn": {"content": [[{"tag": "md", "text": text}]]}});
        match self.post(&path, body("post", rich)).await {
            // The answered message may have been recalled, or the Markdown names a foreign image.
            Err(ChannelError::Refused(_)) => {
                self.post(CREATE, body("text", json!({"text": text}))).await
            }
            outcome => outcome,
        }
    }

    fn drops_repeats_for(&self) -> i64 {
        UUID_LASTS_SECONDS
    }

    async fn find(&self, message: &Outgoing, doubt: Doubt) -> Result<Receipt, ChannelError> {
        history::find(self, message, doubt).await
    }

    /// A bot cannot be seen typing, so it reacts to the message that it works on.
    async fn typing(&self, to: &Address) -> Result<Option<Duration>, ChannelError> {
        if let Some(id) = &to.thread {
            let reaction = json!({"reaction_type": {"emoji_type": "OnIt"}});
            self.post(&format!("im/v1/messages/{id}/reactions"), reaction).await?;
        }
        Ok(None)
    }

    async fn download(&self, handle: &str) -> Result<Vec<u8>, ChannelError> {
        let url = self.route(&format!("im/v1/messages/{handle}"));
        let reply = self.ask(|| self.client.get(&url)).await?;
        if !reply.status.is_success() {
            checked(&reply)?;
        }
        reply.into_file()
    }
}
