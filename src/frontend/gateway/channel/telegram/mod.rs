//! Telegram's Bot API, by long polling. An update comes again until a later poll has passed it.
//!
//! A bot cannot read a chat, so a part in doubt cannot be found. An empty edit would show that the
//! bot has some later message, but that may be another program's, sent with the same token.

mod entities;
mod message;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use self::message::User;
use super::kinds::Opened;
use super::rest::{self, Reply};
use super::split::split;
use super::{Account, Address, Channel, ChannelError, Intake, Outgoing, Receipt};
use crate::platform::dirs::Dirs;
use crate::protocol::text::one_line;

const MAX_MESSAGE_UNITS: usize = 4096;
/// Telegram drops any more, and the text would have lost their marks.
const MAX_ENTITIES: usize = 100;
const POLL_SECONDS: u32 = 50;
/// Telegram shows it for five seconds.
const TYPING_LASTS: Duration = Duration::from_millis(4500);

struct Telegram {
    client: reqwest::Client,
    url: String,
    token: String,
}

#[derive(Deserialize)]
struct Update {
    update_id: i64,
    /// Parsed by itself, so that one of an unknown shape holds up no other.
    message: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    ok: Option<bool>,
    result: Option<Box<RawValue>>,
    description: String,
    parameters: Value,
}

pub fn open(account: &Account, _: &Dirs) -> Opened {
    let (url, token) = (account.url.clone(), rest::token(&account.secret)?.into());
    Ok(Arc::new(Telegram { client: rest::client(account)?, url, token }))
}

impl Telegram {
    async fn ask(&self, method: &str, body: &Value) -> Result<(Answer, Reply), ChannelError> {
        let url = format!("{}/bot{}/{method}", self.url, self.token);
        let reply = rest::exchange(self.client.post(url).json(body)).await?;
        Ok((rest::decode(&reply.body).unwrap_or_default(), reply))
    }

    /// Gives the result's JSON.
    async fn call(&self, method: &str, mut body: Value) -> Result<String, ChannelError> {
        let (mut answer, mut reply) = self.ask(method, &body).await?;
        // A group that becomes a supergroup gets a new id.
        if let Some(moved) = answer.parameters["migrate_to_chat_id"].as_i64() {
            body["chat_id"] = moved.into();
            (answer, reply) = self.ask(method, &body).await?;
        }
        if let (Some(true), Some(result)) = (answer.ok, &answer.result) {
            return Ok(result.get().into());
        }
        let said = one_line(&answer.description.replace(&self.token, "[token]"), 300);
        Err(match reply.status.as_u16() {
            429 => rest::throttled(answer.parameters["retry_after"].as_f64()),
            _ if answer.ok != Some(false) => reply.strange(),
            401 | 404 => ChannelError::Fatal(
                "Telegram does not know this bot token. Get it from @BotFather, and add the channel again"
                    .into(),
            ),
            409 => ChannelError::Passing(format!(
                "another program has this bot's messages. Stop it, or make a bot for troop ({said})"
            )),
            _ => ChannelError::Refused(format!("Telegram refuses: {said}")),
        })
    }

    async fn post(
        &self,
        to: &Address,
        text: &str,
        entities: &[entities::Entity],
    ) -> Result<Receipt, ChannelError> {
        // A preview would have Telegram fetch any address that the model writes.
        let mut body = json!({
            "text": text, "entities": entities, "link_preview_options": {"is_disabled": true},
        });
        if let Some(id) = to.thread.as_ref().and_then(|id| id.parse::<i64>().ok()) {
            body["reply_parameters"] =
                json!({"message_id": id, "allow_sending_without_reply": true});
        }
        self.call("sendMessage", addressed(to, body)).await.map(|_| None)
    }

    async fn me(&self) -> Result<User, ChannelError> {
        rest::decode(self.call("getMe", json!({})).await?)
    }
}

/// A chat is its id, or `id:topic` in a forum.
fn addressed(to: &Address, mut body: Value) -> Value {
    let mut numbers = to.chat.split(':').map(|it| it.parse::<i64>().ok());
    body["chat_id"] = numbers.next().flatten().into();
    if let Some(topic) = numbers.next().flatten() {
        body["message_thread_id"] = topic.into();
    }
    body
}

#[async_trait]
impl Channel for Telegram {
    async fn check(&self) -> Result<String, ChannelError> {
        Ok(format!("@{}", self.me().await?.username))
    }

    async fn listen(&self, intake: &dyn Intake) -> Result<(), ChannelError> {
        let me = self.me().await?;
        // The first poll does not wait, so that a conflict shows before the channel counts as up.
        let (mut offset, mut timeout) = (0, 0);
        loop {
            let poll =
                json!({"offset": offset, "timeout": timeout, "allowed_updates": ["message"]});
            let updates: Vec<Update> = rest::decode(self.call("getUpdates", poll).await?)?;
            if std::mem::replace(&mut timeout, POLL_SECONDS) == 0 {
                intake.connected();
            }
            // After a quiet week the ids start afresh at random, so an offset is used only once.
            offset = 0;
            for Update { update_id, message } in updates {
                if let Some(message) = message {
                    let me = me.clone();
                    let read = Box::new(move |json: &[u8]| Ok(message::for_bot(json, &me)));
                    intake.accept(message.get().into(), read).await?;
                }
                offset = update_id.saturating_add(1);
            }
        }
    }

    fn split(&self, text: &str) -> Vec<String> {
        split(text, MAX_MESSAGE_UNITS)
    }

    async fn send(&self, message: &Outgoing) -> Result<Receipt, ChannelError> {
        let (text, entities) = entities::render(&message.text);
        if (1..=MAX_ENTITIES).contains(&entities.len()) {
            match self.post(&message.to, &text, &entities).await {
                // The entities have a limit on their size too, which is not published.
                Err(ChannelError::Refused(_)) => {}
                outcome => return outcome,
            }
        }
        self.post(&message.to, &message.text, &[]).await
    }

    async fn typing(&self, to: &Address) -> Result<Option<Duration>, ChannelError> {
        self.call("sendChatAction", addressed(to, json!({"action": "typing"}))).await?;
        Ok(Some(TYPING_LASTS))
    }

    async fn download(&self, handle: &str) -> Result<Vec<u8>, ChannelError> {
        let file: Value = rest::decode(self.call("getFile", json!({"file_id": handle})).await?)?;
        let path = file["file_path"].as_str().ok_or_else(rest::strange)?;
        let url = format!("{}/file/bot{}/{path}", self.url, self.token);
        rest::exchange(self.client.get(url)).await?.into_file()
    }
}
