//! Reading chats: for what was written while troop was off, since Feishu gives up on an event after
//! some hours, and for a part whose receipt was lost. A group is open only to an app that may read
//! all of its messages.

use serde_json::{Value, json};

use super::{Feishu, checked, event};
use crate::frontend::gateway::channel::{ChannelError, Doubt, Intake, Outgoing, Receipt, rest};

/// A chat's messages since a time in Unix seconds, oldest first.
struct History<'a> {
    feishu: &'a Feishu,
    chat: &'a str,
    since: i64,
    page: std::vec::IntoIter<Value>,
    /// The token of the next page, which is empty for the first.
    more: Option<String>,
}

/// In Unix milliseconds.
pub fn time_of(message: &Value) -> Receipt {
    message["create_time"].as_str()?.parse().ok()
}

/// Hands in what the known chats have had since the time in the cursor.
pub async fn catch_up(feishu: &Feishu, me: &str, intake: &dyn Intake) -> Result<(), ChannelError> {
    let start = rest::a_while_ago();
    if let Some(since) = intake.cursor().await?.and_then(|it| it.parse().ok()) {
        for (chat, is_group) in intake.chats().await? {
            let mut history = History::of(feishu, &chat, since);
            while let Some(message) = history.next().await? {
                let event = as_event(&message, is_group, &feishu.app_id, me);
                intake.accept(event.to_string().into(), event::reader(me)).await?;
            }
        }
    }
    intake.save_cursor(&start.to_string()).await
}

/// Feishu rewrites Markdown, so only letters and digits are compared.
pub async fn find(feishu: &Feishu, part: &Outgoing, doubt: Doubt) -> Result<Receipt, ChannelError> {
    let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
    let wanted = letters(&part.text);
    let mut history = History::of(feishu, &part.to.chat, doubt.since - rest::CLOCK_SLACK_SECONDS);
    while let Some(message) = history.next().await? {
        let words = message["body"]["content"].as_str().and_then(event::words);
        if message["sender"]["id"] == *feishu.app_id
            && time_of(&message) > doubt.after
            && words.is_some_and(|words| !wanted.is_empty() && letters(&words).ends_with(&wanted))
        {
            return Ok(time_of(&message));
        }
    }
    Ok(None)
}

/// A listed message has other fields than a delivered one, and may name the bot by its `app`.
fn as_event(message: &Value, is_group: bool, app: &str, me: &str) -> Value {
    let mention = |it: &Value| {
        let id = it["id"].as_str().map(|id| if id == app { me } else { id });
        json!({"key": it["key"], "name": it["name"], "id": {"open_id": id}})
    };
    let (sender, mentions) = (&message["sender"], rest::items(&message["mentions"]));
    json!({"header": {"event_type": "im.message.receive_v1"}, "event": {
        "sender": {"sender_id": {"open_id": sender["id"]}, "sender_type": sender["sender_type"]},
        "message": {
            "message_id": message["message_id"], "chat_id": message["chat_id"],
            "chat_type": if is_group { "group" } else { "p2p" },
            "message_type": message["msg_type"], "content": message["body"]["content"],
            "mentions": Value::from_iter(mentions.iter().map(mention)),
        },
    }})
}

impl<'a> History<'a> {
    fn of(feishu: &'a Feishu, chat: &'a str, since: i64) -> Self {
        Self { feishu, chat, since, page: Default::default(), more: Some(String::new()) }
    }

    /// Waits out a rate limit. A chat that is gone, or closed to the app, is empty.
    async fn next(&mut self) -> Result<Option<Value>, ChannelError> {
        let Self { feishu, chat, since, .. } = *self;
        let url = feishu.route(&format!(
            "im/v1/messages?container_id_type=chat&container_id={chat}&start_time={since}&page_size=50"
        ));
        loop {
            if let Some(message) = self.page.find(|it| it["deleted"] != true) {
                return Ok(Some(message));
            }
            let Some(token) = &self.more else { return Ok(None) };
            let paging = [("page_token", token.as_str())];
            let paging = if token.is_empty() { &[] } else { &paging[..] };
            match checked(&feishu.ask(|| feishu.client.get(&url).query(paging)).await?) {
                Err(ChannelError::Throttled(pause)) => tokio::time::sleep(pause).await,
                Err(ChannelError::Refused(_)) => return Ok(None),
                answer => {
                    let data = &answer?["data"];
                    let token = data["page_token"].as_str().filter(|it| !it.is_empty());
                    self.more = token.filter(|_| data["has_more"] == true).map(Into::into);
                    self.page = rest::items(&data["items"]).to_vec().into_iter();
                }
            }
        }
    }
}
