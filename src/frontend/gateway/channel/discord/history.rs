//! Reading chats: for what was written between two sessions, since Discord replays missed events
//! only for a few minutes, and for a part whose receipt was lost.

use reqwest::Method;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Discord, message};
use crate::frontend::gateway::channel::{ChannelError, Doubt, Intake, Outgoing, Receipt, rest};

const PAGE: usize = 100;
const SERVERS_A_PAGE: usize = 200;
const PUBLIC_THREADS: &str = "threads/archived/public";
const JOINED_THREADS: &str = "users/@me/threads/archived/private";
/// The types of channel that have threads.
const TEXT: u64 = 0;
const ANNOUNCEMENTS: u64 = 5;
const FORUM: u64 = 15;
const MEDIA: u64 = 16;

/// A chat's messages after one of them, oldest first.
struct History<'a> {
    discord: &'a Discord,
    chat: &'a str,
    after: u64,
    page: Vec<Box<RawValue>>,
    has_more: bool,
}

/// Hands in what was written after the message `last`, wherever the bot could have heard it.
pub async fn catch_up(
    discord: &Discord,
    intake: &dyn Intake,
    bot: &str,
    last: u64,
) -> Result<(), ChannelError> {
    let mut chats = intake.chats().await?;
    for (chat, is_group) in active_chats(discord, intake, last).await? {
        if !chats.iter().any(|(known, _)| *known == chat) {
            chats.push((chat, is_group));
        }
    }
    for (chat, is_group) in chats {
        let mut history = History::of(discord, &chat, last);
        while let Some(json) = history.next().await? {
            intake.accept(json, message::reader(bot, is_group)).await?;
        }
    }
    Ok(())
}

pub async fn find(
    discord: &Discord,
    part: &Outgoing,
    doubt: Doubt,
) -> Result<Receipt, ChannelError> {
    let bot = discord.me().await?.id;
    let earliest = message::id_at(doubt.since - rest::CLOCK_SLACK_SECONDS);
    let after = earliest.max(doubt.after.unwrap_or(0).cast_unsigned());
    let mut history = History::of(discord, &part.to.chat, after);
    while let Some(json) = history.next().await? {
        if message::is_own(&json, &bot, &part.text) {
            return Ok(super::receipt(json));
        }
    }
    Ok(None)
}

/// The chats with a message after `last` that the bot can list, and whether each is a group.
async fn active_chats(
    discord: &Discord,
    intake: &dyn Intake,
    last: u64,
) -> Result<Vec<(String, bool)>, ChannelError> {
    let mut chats = Vec::new();
    let mut note = |chat: &Value, is_group| {
        if number(&chat["last_message_id"]) > last {
            chats.push((number(&chat["id"]).to_string(), is_group));
        }
    };
    // A bot has no list of its private chats, but can ask for each by its user.
    for user in intake.unmet().await? {
        let recipient = json!({"recipient_id": user});
        let chat = ask(discord, Method::POST, "users/@me/channels", recipient).await?;
        note(&rest::decode(chat)?, false);
    }
    let mut after = Some(0);
    while let Some(start) = after {
        let servers =
            get(discord, format!("users/@me/guilds?after={start}&limit={SERVERS_A_PAGE}")).await?;
        let servers = Vec::from_iter(rest::items(&servers).iter().map(|it| number(&it["id"])));
        for server in &servers {
            let channels = get(discord, format!("guilds/{server}/channels")).await?;
            let threads = get(discord, format!("guilds/{server}/threads/active")).await?;
            for chat in [&channels, &threads["threads"]].map(rest::items).into_iter().flatten() {
                note(chat, true);
            }
            for channel in rest::items(&channels) {
                archived(discord, channel, last).await?.iter().for_each(|it| note(it, true));
            }
        }
        after = servers.iter().copied().max().filter(|_| servers.len() == SERVERS_A_PAGE);
    }
    Ok(chats)
}

/// A channel's archived threads that the bot can read, with all that have a message after `last`.
async fn archived(
    discord: &Discord,
    channel: &Value,
    last: u64,
) -> Result<Vec<Value>, ChannelError> {
    let lists: &[_] = match channel["type"].as_u64() {
        Some(TEXT) => &[PUBLIC_THREADS, JOINED_THREADS],
        Some(ANNOUNCEMENTS | FORUM | MEDIA) => &[PUBLIC_THREADS],
        _ => &[],
    };
    let mut found = Vec::new();
    for list in lists {
        let first = format!("channels/{}/{list}?limit={PAGE}", number(&channel["id"]));
        let mut next = Some(first.clone());
        while let Some(path) = next {
            let page = get(discord, path.clone()).await?;
            let threads = rest::items(&page["threads"]);
            // Public ones come by when they were archived, and joined ones by id, the latest first.
            let before = threads.last().filter(|_| page["has_more"] == true).and_then(|oldest| {
                if *list == JOINED_THREADS {
                    return Some(number(&oldest["id"]).to_string());
                }
                let at: jiff::Timestamp =
                    oldest["thread_metadata"]["archive_timestamp"].as_str()?.parse().ok()?;
                (message::id_at(at.as_second() + 1) > last).then(|| at.to_string())
            });
            next = before.map(|it| format!("{first}&before={it}")).filter(|it| *it != path);
            found.extend_from_slice(threads);
        }
    }
    Ok(found)
}

async fn get(discord: &Discord, path: String) -> Result<Value, ChannelError> {
    rest::decode(ask(discord, Method::GET, &path, Value::Null).await?)
}

fn number(id: &Value) -> u64 {
    id.as_str().and_then(|id| id.parse().ok()).unwrap_or(0)
}

/// Waits out a rate limit. What is gone, or closed to the bot, is an empty list.
async fn ask(
    discord: &Discord,
    method: Method,
    path: &str,
    body: Value,
) -> Result<Vec<u8>, ChannelError> {
    loop {
        match discord.call(method.clone(), path, body.clone()).await {
            Err(ChannelError::Throttled(pause)) => tokio::time::sleep(pause).await,
            Err(ChannelError::Refused(_)) => return Ok(b"[]".into()),
            outcome => return outcome,
        }
    }
}

impl<'a> History<'a> {
    fn of(discord: &'a Discord, chat: &'a str, after: u64) -> Self {
        Self { discord, chat, after, page: Vec::new(), has_more: true }
    }

    async fn next(&mut self) -> Result<Option<Vec<u8>>, ChannelError> {
        if self.page.is_empty() && self.has_more {
            let path = format!("channels/{}/messages?after={}&limit={PAGE}", self.chat, self.after);
            self.page = rest::decode(ask(self.discord, Method::GET, &path, Value::Null).await?)?;
            // A page has its newest message first.
            let newest = self.page.first().and_then(|json| message::id(json.get().as_bytes()));
            self.has_more = self.page.len() == PAGE && newest > Some(self.after);
            self.after = newest.unwrap_or(self.after);
        }
        Ok(self.page.pop().map(|json| json.get().into()))
    }
}
