//! A message as Telegram delivers it.

use serde::Deserialize;

use crate::frontend::gateway::channel::{Address, Attachment, Content, Incoming};

#[derive(Deserialize)]
pub struct User {
    id: i64,
    is_bot: bool,
    first_name: String,
    #[serde(default)]
    pub username: String,
}

#[derive(Deserialize)]
pub struct Message {
    message_id: i64,
    from: User,
    chat: Chat,
    message_thread_id: Option<i64>,
    #[serde(default)]
    is_topic_message: bool,
    reply_to_message: Option<Answered>,
    #[serde(default, alias = "caption")]
    text: String,
    /// One picture in several sizes.
    #[serde(default)]
    photo: Vec<File>,
    document: Option<File>,
    audio: Option<File>,
    voice: Option<File>,
    video: Option<File>,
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

impl Message {
    /// `None` if it is not for the bot. An anonymous admin or a channel writes as a bot.
    pub fn for_bot(self, me: &User) -> Option<Incoming> {
        let (text, names_me) = without_name(&self.text, &me.username);
        let answers_me =
            self.reply_to_message.and_then(|it| it.from).is_some_and(|it| it.id == me.id);
        let is_group = self.chat.kind != "private";
        let files = [
            (self.photo.into_iter().max_by_key(|size| size.width), "photo.jpg"),
            (self.document, "file"),
            (self.audio, "audio.mp3"),
            (self.voice, "voice.ogg"),
            (self.video, "video.mp4"),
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
    use super::*;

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
}
