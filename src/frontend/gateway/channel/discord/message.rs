//! A message as Discord delivers it.

use serde::Deserialize;

use crate::frontend::gateway::channel::{
    Address, Attachment, Content, FORWARDED, Incoming, Reader,
};

/// A plain message and a reply. The other types are notices, such as that someone has joined.
const WRITTEN: [u32; 2] = [0, 19];
/// The start of 2015, from which ids count.
const EPOCH_SECONDS: i64 = 1_420_070_400;

#[derive(Deserialize)]
pub struct User {
    pub id: String,
    pub username: String,
    global_name: Option<String>,
    #[serde(default)]
    bot: bool,
}

#[derive(Deserialize)]
struct Message {
    id: String,
    channel_id: String,
    guild_id: Option<String>,
    webhook_id: Option<String>,
    #[serde(rename = "type")]
    kind: u32,
    author: User,
    content: String,
    /// With the author of an answered message, unless the writer has turned that off.
    mentions: Vec<User>,
    attachments: Vec<File>,
    /// What is forwarded.
    #[serde(default)]
    message_snapshots: Vec<Snapshot>,
}

#[derive(Deserialize)]
struct Snapshot {
    message: Original,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Original {
    content: String,
    attachments: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    filename: String,
    url: String,
}

/// Ids grow with time, across all chats.
pub fn id(json: &[u8]) -> Option<u64> {
    #[derive(Deserialize)]
    struct Numbered {
        id: String,
    }
    serde_json::from_slice::<Numbered>(json).ok()?.id.parse().ok()
}

/// The id that a message would have had at a time in Unix seconds.
pub fn id_at(time: i64) -> u64 {
    ((time - EPOCH_SECONDS).max(0).cast_unsigned() * 1000) << 22
}

/// Whether the bot, whose id is `me`, wrote the message, and it ends with `text`.
pub fn is_own(json: &[u8], me: &str, text: &str) -> bool {
    serde_json::from_slice::<Message>(json)
        .is_ok_and(|it| it.author.id == me && it.content.trim().ends_with(text.trim()))
}

/// `me` is the bot's id. A message from a chat's history does not say that it is `in_group`.
pub fn reader(me: &str, in_group: bool) -> Reader {
    let me = me.to_owned();
    Box::new(move |json| {
        Ok(serde_json::from_slice::<Message>(json).ok().and_then(|it| it.for_bot(&me, in_group)))
    })
}

impl Message {
    fn for_bot(mut self, me: &str, in_group: bool) -> Option<Incoming> {
        for Snapshot { message } in self.message_snapshots {
            self.content.extend(["\n", FORWARDED, &message.content]);
            self.attachments.extend(message.attachments);
        }
        let is_group = in_group || self.guild_id.is_some();
        let is_from_person = !self.author.bot && self.webhook_id.is_none();
        let is_for_me = !is_group || self.mentions.iter().any(|user| user.id == me);
        let text = self.content.replace(&format!("<@{me}>"), "").replace(&format!("<@!{me}>"), "");
        let is_empty = text.trim().is_empty() && self.attachments.is_empty();
        let attach = |it: File| Attachment { name: it.filename, content: Content::Remote(it.url) };
        (is_from_person && is_for_me && WRITTEN.contains(&self.kind) && !is_empty).then(|| {
            Incoming {
                from: Address { chat: self.channel_id, thread: is_group.then(|| self.id.clone()) },
                id: self.id,
                sender: self.author.id,
                sender_name: self.author.global_name.unwrap_or(self.author.username),
                is_proven: true,
                is_group,
                text: text.trim().into(),
                attachments: self.attachments.into_iter().map(attach).collect(),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::frontend::gateway::channel::fuzz::{damaged, seeded};

    fn written(content: &str, forwarded: &[&str]) -> String {
        let snapshots = forwarded.iter().map(|it| json!({"message": {"content": it}}));
        let message = json!({
            "id": "9", "channel_id": "1", "type": 0, "author": {"id": "1", "username": "ann"},
            "content": content, "mentions": [], "attachments": [],
            "message_snapshots": Vec::from_iter(snapshots),
        });
        message.to_string()
    }

    #[test]
    fn a_forwarded_message_is_heard_and_is_no_command() {
        let heard = reader("7", false)(written("", &["/new"]).as_bytes()).unwrap();
        assert_eq!(heard.unwrap().text, "[Forwarded]\n/new");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn in_a_group_no_text_stands_in_for_a_mention(
            json in damaged("(<@!?7>|\\PC){0,9}".prop_map(|text| written(&text, &[&text]))),
        ) {
            prop_assert_eq!(reader("7", true)(&json).unwrap(), None);
            prop_assert!(reader("7", false)(&json).unwrap().is_none_or(|it| !it.text.is_empty()));
        }
    }
}
