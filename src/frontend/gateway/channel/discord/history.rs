//! Discord replays missed events only for a few minutes. After that they are read from the chats.

use reqwest::Method;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Discord, message};
use crate::frontend::gateway::channel::{ChannelError, Intake, rest};

const MOST_CHATS: usize = 100;
const PAGE: usize = 100;
const MOST_PAGES: usize = 10;

/// Hands in, oldest first, what was written after the message `last` in the chats that are known.
pub async fn catch_up(
    discord: &Discord,
    intake: &dyn Intake,
    bot: &str,
    last: u64,
) -> Result<(), ChannelError> {
    for (chat, is_group) in intake.chats().await?.into_iter().take(MOST_CHATS) {
        let mut after = last;
        for _ in 0..MOST_PAGES {
            let messages = page(discord, &chat, after).await?;
            // A page has its newest message first.
            for json in messages.iter().rev() {
                after = after.max(message::id(json).unwrap_or(0));
                intake.accept(json.get().into(), message::reader(bot, is_group)).await?;
            }
            if messages.len() < PAGE {
                break;
            }
        }
    }
    Ok(())
}

/// Empty if the chat is gone, or closed to the bot.
async fn page(
    discord: &Discord,
    chat: &str,
    after: u64,
) -> Result<Vec<Box<RawValue>>, ChannelError> {
    let path = format!("channels/{chat}/messages?after={after}&limit={PAGE}");
    loop {
        match discord.call(Method::GET, &path, Value::Null).await {
            Err(ChannelError::Throttled(pause)) => tokio::time::sleep(pause).await,
            Err(ChannelError::Refused(_)) => return Ok(Vec::new()),
            outcome => return rest::decode(outcome?),
        }
    }
}
