//! A message as Telegram delivers it.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::frontend::gateway::channel::{Address, Attachment, Content, FORWARDED, Incoming};

#[derive(Clone, Deserialize)]
pub struct User {
    id: i64,
    is_bot: bool,
    first_name: String,
    #[serde(default)]
    pub username: String,
}

#[derive(Deserialize)]
struct Message {
    message_id: i64,
    from: User,
    chat: Chat,
    message_thread_id: Option<i64>,
    #[serde(default)]
    is_topic_message: bool,
    reply_to_message: Option<Answered>,
    #[serde(default, alias = "caption")]
    text: String,
    #[serde(default, alias = "caption_entities")]
    entities: Vec<Entity>,
    /// In place of a text, a tree of paragraphs, lists and tables.
    #[serde(default)]
    rich_message: Value,
    forward_origin: Option<IgnoredAny>,
    location: Option<Location>,
    /// One picture in several sizes.
    #[serde(default)]
    photo: Vec<File>,
    document: Option<File>,
    audio: Option<File>,
    voice: Option<File>,
    video: Option<File>,
    video_note: Option<File>,
}

#[derive(Deserialize)]
struct Entity {
    /// Of a link whose address is not in the text.
    url: Option<String>,
}

#[derive(Deserialize)]
struct Location {
    latitude: f64,
    longitude: f64,
}

#[derive(Deserialize)]
struct Chat {
    id: i64,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
struct Answered {
    from: Option<User>,
}

#[derive(Deserialize)]
struct File {
    file_id: String,
    file_name: Option<String>,
    #[serde(default)]
    width: u32,
}

/// `None` if it is not for the bot. An anonymous admin or a channel writes as a bot.
pub fn for_bot(json: &[u8], me: &User) -> Option<Incoming> {
    serde_json::from_slice::<Message>(json).ok()?.for_bot(me)
}

impl Message {
    fn words(&self) -> String {
        let mut text = self.text.clone();
        flatten(&self.rich_message, "", &mut text);
        text.extend(self.entities.iter().flat_map(|it| &it.url).map(|url| format!("\n({url})")));
        if let Some(Location { latitude, longitude }) = self.location {
            text += &format!("[Location: {latitude}, {longitude}]");
        }
        text
    }

    fn for_bot(self, me: &User) -> Option<Incoming> {
        let (mut text, names_me) = without_name(&self.words(), &me.username);
        if self.forward_origin.is_some() && !text.is_empty() {
            text.insert_str(0, FORWARDED);
        }
        let answers_me =
            self.reply_to_message.and_then(|it| it.from).is_some_and(|it| it.id == me.id);
        let is_group = self.chat.kind != "private";
        let files = [
            (self.photo.into_iter().max_by_key(|size| size.width), "photo.jpg"),
            (self.document, "file"),
            (self.audio, "audio.mp3"),
            (self.voice, "voice.ogg"),
            (self.video.or(self.video_note), "video.mp4"),
        ];
        let attach = |(file, usual_name): (Option<File>, &str)| {
            let File { file_id, file_name, .. } = file?;
            let name = file_name.unwrap_or_else(|| usual_name.into());
            Some(Attachment { name, content: Content::Remote(file_id) })
        };
        let attachments: Vec<_> = files.into_iter().filter_map(attach).collect();
        let is_empty = text.is_empty() && attachments.is_empty();
        if self.from.is_bot || is_empty || is_group && !names_me && !answers_me {
            return None;
        }
        let chat = match self.message_thread_id.filter(|_| self.is_topic_message) {
            Some(topic) => format!("{}:{topic}", self.chat.id),
            None => self.chat.id.to_string(),
        };
        Some(Incoming {
            // Each bot numbers a private chat from 1, and a channel can be given another bot.
            id: format!("{}:{}", me.id, self.message_id),
            from: Address { chat, thread: is_group.then(|| self.message_id.to_string()) },
            sender: self.from.id.to_string(),
            sender_name: self.from.first_name,
            is_proven: true,
            is_group,
            text,
            attachments,
        })
    }
}

/// `gap` follows each item of a list. The JSON's parser has limited the depth.
fn flatten(rich: &Value, gap: &str, into: &mut String) {
    const PARTS: [(&str, &str); 7] = [
        ("summary", ""),
        ("text", ""),
        ("expression", ""),
        ("blocks", "\n"),
        ("items", ""),
        ("cells", "\t"),
        ("caption", ""),
    ];
    match rich {
        Value::String(text) => *into += text,
        Value::Array(items) => items.iter().for_each(|item| {
            flatten(item, gap, into);
            *into += if item.is_array() && !gap.is_empty() { "\n" } else { gap };
        }),
        Value::Object(_) => {
            PARTS.iter().for_each(|(name, gap)| flatten(&rich[*name], gap, into));
            into.extend(rich["url"].as_str().map(|url| format!(" ({url})")));
        }
        _ => {}
    }
}

/// Takes out each `@name` that stands alone or follows a command, and says whether there was one.
fn without_name(text: &str, name: &str) -> (String, bool) {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut pieces = text.split('@');
    let (mut kept, mut is_named) = (pieces.next().unwrap_or_default().to_owned(), false);
    for piece in pieces {
        let (word, rest) = piece.split_at(piece.find(|c| !is_in_name(c)).unwrap_or(piece.len()));
        let follows_command =
            || kept.strip_prefix('/').is_some_and(|it| it.chars().all(is_in_name));
        if word.eq_ignore_ascii_case(name) && (!kept.ends_with(is_in_name) || follows_command()) {
            is_named = true;
            kept += rest;
        } else {
            kept.extend(["@", piece]);
        }
    }
    (kept.trim().into(), is_named)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::frontend::gateway::channel::fuzz::{damaged, seeded};

    #[test]
    fn only_the_bots_own_name_is_taken_out() {
        let cases = [
            ("/goal@Troop_Bot tidy up", "/goal tidy up", true),
            ("@troop_bot, hello", ", hello", true),
            ("/stop@troop_bot2", "/stop@troop_bot2", false),
            ("write to ann@troop_bot.example", "write to ann@troop_bot.example", false),
        ];
        for (text, kept, is_named) in cases {
            assert_eq!(without_name(text, "troop_bot"), (kept.into(), is_named));
        }
    }

    fn me() -> User {
        User { id: 7, is_bot: true, first_name: "Troop".into(), username: "troop_bot".into() }
    }

    fn private(mut message: Value) -> String {
        message["message_id"] = 1.into();
        message["from"] = json!({"id": 1, "is_bot": false, "first_name": "Ann"});
        message["chat"] = json!({"id": 1, "type": "private"});
        message.to_string()
    }

    #[test]
    fn links_places_rich_text_and_forwards_come_through() {
        let bold = json!(["A ", {"type": "bold", "text": "list"}]);
        let list = json!({"items": [{"label": "1", "blocks": [{"text": "one"}]}]});
        let table = json!({"cells": [[{"text": "a"}, {"text": "b"}], [{"text": "c"}]]});
        for (message, text) in [
            (
                json!({"text": "See", "entities": [{"url": "https://a.test"}]}),
                "See\n(https://a.test)",
            ),
            (json!({"location": {"latitude": 1.5, "longitude": -2}}), "[Location: 1.5, -2]"),
            (json!({"text": "/new", "forward_origin": {"type": "user"}}), "[Forwarded]\n/new"),
            (
                json!({"rich_message": {"blocks": [{"text": bold}, list, table]}}),
                "A list\none\n\na\tb\t\nc",
            ),
        ] {
            assert_eq!(for_bot(private(message).as_bytes(), &me()).unwrap().text, text);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_message_loses_only_the_bots_name(text in "(@troop_bot|[@/_ \n]|한|\u{1d11e}){0,20}한") {
            let heard = for_bot(private(json!({"text": text})).as_bytes(), &me()).unwrap().text;
            prop_assert_eq!(heard.matches('한').count(), text.matches('한').count());
            prop_assert!(text.contains("@troop_bot") || heard == text.trim());
        }

        #[test]
        fn a_damaged_message_is_dropped_or_has_something_in_it(
            json in damaged("(@troop_bot|\\PC){0,9}".prop_map(|text| private(json!({
                "caption": text, "photo": [{"file_id": "f", "width": 9}],
                "rich_message": {"blocks": [{"text": [text, {"text": text, "url": "u"}]}]},
            })))),
        ) {
            prop_assert!(for_bot(&json, &me()).is_none_or(|it| !it.text.is_empty() || !it.attachments.is_empty()));
        }
    }
}
