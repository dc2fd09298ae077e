//! A message as Feishu delivers it.

use serde::Deserialize;

use crate::frontend::gateway::channel::{Address, Attachment, Content, Incoming, Reader};
use crate::protocol::order::Order;

#[derive(Deserialize)]
struct Envelope {
    header: Header,
    event: Event,
}

#[derive(Deserialize)]
struct Header {
    event_type: String,
}

#[derive(Deserialize)]
struct Event {
    sender: Sender,
    message: Message,
}

#[derive(Deserialize)]
struct Sender {
    sender_id: Id,
    sender_type: String,
}

#[derive(Deserialize)]
struct Id {
    open_id: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    /// Unlike the event's id, it is the same in a repeated delivery.
    message_id: String,
    chat_id: String,
    chat_type: String,
    message_type: String,
    /// An [`Element`], as JSON.
    content: String,
    mentions: Option<Vec<Mention>>,
}

#[derive(Deserialize)]
struct Mention {
    /// What stands for it in the text, such as `@_user_1`.
    key: String,
    id: Id,
    name: String,
}

/// A message's whole content, or one piece of a line of rich text.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Element {
    title: Option<String>,
    content: Vec<Vec<Element>>,
    text: String,
    href: Option<String>,
    /// A mention's key.
    user_id: String,
    image_key: Option<String>,
    file_key: Option<String>,
    file_name: Option<String>,
}

impl Element {
    fn collect(self, message: &str, into: &mut Incoming) {
        into.text.extend(self.title.map(|title| title + "\n"));
        into.text.extend([self.text, self.user_id]);
        into.text.extend(self.href.map(|href| format!(" ({href})")));
        // A video has both keys, and its image is only the cover.
        let file =
            self.file_key.map(|key| (key, "file")).or(self.image_key.map(|key| (key, "image")));
        into.attachments.extend(file.map(|(key, kind)| Attachment {
            name: self.file_name.unwrap_or_else(|| kind.into()),
            content: Content::Remote(format!("{message}/resources/{key}?type={kind}")),
        }));
        for line in self.content {
            line.into_iter().for_each(|element| element.collect(message, into));
            into.text.push('\n');
        }
    }
}

/// The words of a message's content, which is JSON.
pub fn words(content: &str) -> Option<String> {
    let mut message = Incoming::default();
    serde_json::from_str::<Element>(content).ok()?.collect("", &mut message);
    Some(message.text)
}

/// `me` is the bot's open id.
pub fn reader(me: &str) -> Reader {
    let me = me.to_owned();
    Box::new(move |json| Ok(for_bot(json, &me)))
}

/// `None` if the event is not a person's message to the bot, whose open id is `me`.
fn for_bot(payload: &[u8], me: &str) -> Option<Incoming> {
    let Envelope { header, event: Event { sender, message } } =
        serde_json::from_slice(payload).ok()?;
    let is_me = |mention: &Mention| mention.id.open_id.as_deref() == Some(me);
    let (mut mentions, is_group) =
        (message.mentions.unwrap_or_default(), message.chat_type != "p2p");
    let is_written = header.event_type == "im.message.receive_v1"
        && sender.sender_type == "user"
        && ["text", "post", "image", "file", "audio", "media"].contains(&&*message.message_type);
    if !is_written || is_group && !mentions.iter().any(is_me) {
        return None;
    }
    let sender = sender.sender_id.open_id?;
    let mut incoming = Incoming {
        id: message.message_id.clone(),
        from: Address { chat: message.chat_id, thread: Some(message.message_id.clone()) },
        sender_name: sender.clone(),
        sender,
        is_proven: true,
        is_group,
        ..Incoming::default()
    };
    serde_json::from_str::<Element>(&message.content)
        .ok()?
        .collect(&message.message_id, &mut incoming);
    // `@_user_1` is the start of `@_user_10`.
    mentions.order_by_key(|mention| std::cmp::Reverse(mention.key.len()));
    for mention in &mentions {
        let name = if is_me(mention) { String::new() } else { format!("@{}", mention.name) };
        incoming.text = incoming.text.replace(&mention.key, &name);
    }
    incoming.text = incoming.text.trim().into();
    (!incoming.text.is_empty() || !incoming.attachments.is_empty()).then_some(incoming)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::frontend::gateway::channel::fuzz::{damaged, seeded};

    fn post(words: Vec<String>) -> String {
        let line = Vec::from_iter(words.iter().map(|text| json!({"tag": "text", "text": text})));
        let message = json!({
            "message_id": "m", "chat_id": "c", "chat_type": "group", "message_type": "post",
            "content": json!({"title": "T", "content": [line]}).to_string(),
            "mentions": [{"key": "@_user_1", "id": {"open_id": "me"}, "name": "troop"}],
        });
        let sender = json!({"sender_id": {"open_id": "ann"}, "sender_type": "user"});
        let header = json!({"event_type": "im.message.receive_v1"});
        json!({"header": header, "event": {"sender": sender, "message": message}}).to_string()
    }

    fn words() -> impl Strategy<Value = Vec<String>> {
        prop::collection::vec("(@_user_1|[a\"\\\\\n한\u{1d11e}]){0,6}", 0..5)
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_post_loses_only_the_mention(words in words()) {
            let text = format!("T\n{}", words.concat().replace("@_user_1", ""));
            prop_assert_eq!(for_bot(post(words).as_bytes(), "me").unwrap().text, text.trim());
        }

        #[test]
        fn a_damaged_event_is_never_another_bots(json in damaged(words().prop_map(post))) {
            prop_assert_eq!(for_bot(&json, "another"), None);
            prop_assert!(for_bot(&json, "me").is_none_or(|it| !it.text.is_empty()));
        }
    }
}
