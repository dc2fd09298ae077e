//! A message as Discord delivers it.

use serde::Deserialize;

use crate::frontend::gateway::channel::{Address, Attachment, Content, Incoming};

/// A plain message and a reply. The other types are notices, such as that someone has joined.
const WRITTEN: [u32; 2] = [0, 19];

#[derive(Deserialize)]
pub struct User {
    pub id: String,
    pub username: String,
    global_name: Option<String>,
    #[serde(default)]
    bot: bool,
}

#[derive(Deserialize)]
pub struct Message {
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
}

#[derive(Deserialize)]
struct File {
    filename: String,
    url: String,
}

impl Message {
    /// `None` if it is not for the bot, whose id is `me`.
    pub fn for_bot(self, me: &str) -> Option<Incoming> {
        let is_group = self.guild_id.is_some();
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
