//! One copy of a letter on disk. The kernel's form and lingtai-node's are both read and written.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::capability::network::HUMAN;
use crate::protocol::Letter;
use crate::protocol::text::one_line;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Message {
    /// Its `id` is this copy's name in its mailbox.
    pub letter: Letter,
    pub in_reply_to: Option<String>,
    /// Its place in a chain of letters with no human in it. Only troop counts this.
    pub(super) hops: Option<u32>,
    /// Every copy has this id. The kernel gives each its own.
    pub(super) shares_id: bool,
    /// It asks a kernel whether it is running, and is not for a model.
    pub(super) is_probe: bool,
}

#[derive(Deserialize)]
struct Stored {
    id: Option<String>,
    from: String,
    to: Option<Names>,
    cc: Option<Names>,
    bcc: Option<Names>,
    subject: Option<String>,
    message: Option<String>,
    body: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    received_at: Option<String>,
    sent_at: Option<String>,
    date: Option<String>,
    attachments: Option<Vec<PathBuf>>,
    in_reply_to: Option<String>,
    thread_id: Option<String>,
    hops: Option<u32>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Names {
    One(String),
    Many(Vec<String>),
}

impl Message {
    /// `id` is the name of the copy, and `root` the network's folder.
    pub(super) fn parse(text: &str, id: &str, root: &Path) -> Option<Self> {
        let stored: Stored = serde_json::from_str(text).ok()?;
        let address = |given: String| {
            let inside = Path::new(&given).strip_prefix(root).ok().and_then(Path::to_str);
            inside.map(String::from).unwrap_or(given)
        };
        let addresses = |names| match names {
            None => Vec::new(),
            Some(Names::One(name)) => vec![address(name)],
            Some(Names::Many(names)) => names.into_iter().map(address).collect(),
        };
        let time = stored.received_at.or(stored.sent_at).or(stored.date);
        let time = time.and_then(|time| time.parse::<Timestamp>().ok());
        let letter = Letter {
            id: id.into(),
            thread: stored.thread_id.unwrap_or_else(|| id.into()),
            from: address(stored.from),
            to: addresses(stored.to),
            cc: addresses(stored.cc),
            bcc: addresses(stored.bcc),
            subject: stored.subject.unwrap_or_default(),
            body: stored.message.or(stored.body)?.into(),
            at: time.map_or(0, Timestamp::as_millisecond),
            attachments: stored.attachments.unwrap_or_default(),
            ..Letter::default()
        };
        Some(Self {
            letter,
            in_reply_to: stored.in_reply_to,
            hops: stored.hops,
            shares_id: stored.id.is_some_and(|given| given == id),
            is_probe: stored.kind.is_some_and(|kind| kind == "runtime_probe"),
        })
    }

    pub fn time(&self) -> Timestamp {
        Timestamp::from_millisecond(self.letter.at).unwrap_or_default()
    }

    /// The content of `<id>/message.json`. It names no `bcc`.
    pub(super) fn folder_form(&self) -> Value {
        let Letter { id, thread, from, to, cc, subject, body, .. } = &self.letter;
        // The kernel presents a sender with no `admin` as a human.
        let admin = if from == HUMAN { Value::Null } else { json!({}) };
        let mut form = json!({
            "id": id, "_mailbox_id": id, "from": from, "to": to, "cc": cc,
            "subject": subject, "message": body, "type": "normal",
            "received_at": self.time().to_string(),
            "identity": {"address": from, "agent_name": from, "admin": admin},
            "thread_id": thread, "hops": self.hops.unwrap_or_default(),
        });
        if let Some(earlier) = &self.in_reply_to {
            form["in_reply_to"] = earlier.as_str().into();
        }
        form
    }

    /// The content of `<id>.json`, whose `to` is one name.
    pub fn flat_form(&self, to: &str) -> Value {
        let Letter { id, thread, from, subject, body, .. } = &self.letter;
        json!({
            "id": id, "from": from, "to": to, "subject": subject, "body": body,
            "date": self.time().to_string(), "in_reply_to": self.in_reply_to,
            "thread_id": thread, "status": "delivered",
        })
    }
}

/// Headers, a blank line and the body. No header can spill onto another line.
pub fn present(letter: &Letter) -> String {
    let time = Timestamp::from_millisecond(letter.at).unwrap_or_default();
    let headers = [
        ("Id", letter.id.clone()),
        ("From", letter.from.clone()),
        ("To", letter.to.join(", ")),
        ("Cc", letter.cc.join(", ")),
        ("Bcc", letter.bcc.join(", ")),
        ("Date", format!("{time:.0}")),
        ("Subject", letter.subject.clone()),
    ];
    let files = letter.attachments.iter().map(|file| ("Attachment", file.display().to_string()));
    let mut text = String::new();
    for (name, value) in headers.into_iter().chain(files).filter(|(_, value)| !value.is_empty()) {
        let _ = writeln!(text, "{name}: {}", one_line(&value, 1000));
    }
    text + "\n" + &letter.body
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::capability::network::mail::Draft;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(64) })]

        #[test]
        fn a_letter_survives_both_forms_and_a_part_of_one_is_no_letter(
            subject in "(?s).{0,20}",
            body in "(?s).{0,200}",
            at in 0..4_000_000_000_000_i64,
            cut in any::<prop::sample::Index>(),
        ) {
            let draft = Draft { to: vec!["bob".into()], subject, body, ..Draft::default() };
            let message = draft.message("id".into(), "ann", at, 3);
            for form in [message.folder_form(), message.flat_form("bob")] {
                let (text, root) = (form.to_string(), Path::new("/network"));
                let parsed = Message::parse(&text, "id", root).map(|it| it.letter);
                prop_assert_eq!(parsed.as_ref(), Some(&message.letter));
                let part = &text[..text.floor_char_boundary(cut.index(text.len()))];
                prop_assert_eq!(Message::parse(part, "id", root), None);
            }
        }
    }
}
