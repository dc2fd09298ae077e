//! One copy of a letter on disk. The kernel's form and lingtai-node's are both read and written.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::capability::network::HUMAN;
use crate::protocol::Letter;
use crate::protocol::text::one_line;

/// These two bound what one file can cost, as each recipient is counted with the sender's name.
const MAX_LISTED: usize = 1000;
const MAX_NAME_BYTES: usize = 1024;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Message {
    /// Its `id` is this copy's name in its mailbox.
    pub letter: Letter,
    pub in_reply_to: Option<String>,
    /// Its place in a chain of letters with no human in it. Only troop counts this.
    pub(super) hops: Option<u32>,
    /// Every copy has this id. The kernel gives each its own.
    pub(super) shares_id: bool,
    pub(super) has_probe_type: bool,
}

/// The kernel stores a model's arguments unchecked, and a field of the wrong type loses no letter.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    id: Value,
    from: Value,
    to: Value,
    cc: Value,
    bcc: Value,
    subject: Value,
    message: Value,
    body: Value,
    #[serde(rename = "type")]
    kind: Value,
    received_at: Value,
    sent_at: Value,
    date: Value,
    attachments: Value,
    in_reply_to: Value,
    thread_id: Value,
    hops: Value,
}

fn string(value: Value) -> Option<String> {
    if let Value::String(text) = value { Some(text) } else { None }
}

/// One, or those of a list.
fn strings(value: Value) -> impl Iterator<Item = String> {
    let (one, many) = match value {
        Value::Array(many) => (None, many),
        other => (string(other), Vec::new()),
    };
    one.into_iter().chain(many.into_iter().filter_map(string)).take(MAX_LISTED)
}

fn is_probe_type(kind: &Value) -> bool {
    matches!(kind.as_str(), Some("runtime_probe" | "runtime.probe"))
}

impl Message {
    /// `id` is the name of the copy, and `root` the network's folder.
    pub(super) fn parse(text: &str, id: &str, root: &Path) -> Option<Self> {
        let stored: Stored = serde_json::from_str(text).ok()?;
        let short = |mut name: String| {
            name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
            name
        };
        let address = |given: String| {
            let path = Some(Path::new(&given)).filter(|path| path.is_absolute());
            let inside = path.and_then(|path| path.strip_prefix(root).ok()?.to_str());
            short(inside.map(String::from).unwrap_or(given))
        };
        let addresses = |names| strings(names).map(address).collect();
        let times = [&stored.received_at, &stored.sent_at, &stored.date];
        let time = times.into_iter().find_map(|time| time.as_str()?.parse::<Timestamp>().ok());
        let letter = Letter {
            id: id.into(),
            thread: string(stored.thread_id).map_or_else(|| id.into(), short),
            from: address(string(stored.from)?),
            to: addresses(stored.to),
            cc: addresses(stored.cc),
            bcc: addresses(stored.bcc),
            subject: match stored.subject {
                Value::Null => String::new(),
                Value::String(subject) => subject,
                other => other.to_string(),
            },
            body: stored.message.as_str().or(stored.body.as_str())?.into(),
            at: time.map_or(0, Timestamp::as_millisecond),
            attachments: strings(stored.attachments).map(PathBuf::from).collect(),
            ..Letter::default()
        };
        Some(Self {
            letter,
            in_reply_to: string(stored.in_reply_to),
            hops: stored.hops.as_u64().map(|hops| hops.try_into().unwrap_or(u32::MAX)),
            shares_id: stored.id == id,
            has_probe_type: is_probe_type(&stored.kind),
        })
    }

    /// A sure sign, with no parsing, that the copies share their id: troop writes that field first.
    pub(super) fn opens_with_id(text: &str, id: &str) -> bool {
        let rest = text.strip_prefix("{\"id\":\"").and_then(|rest| rest.strip_prefix(id));
        rest.is_some_and(|rest| rest.starts_with('"'))
    }

    /// It asks a kernel whether it is running, and is not for a model.
    pub(super) fn is_probe(&self) -> bool {
        let body = serde_json::from_str::<Value>(&self.letter.body);
        self.has_probe_type || body.is_ok_and(|body| is_probe_type(&body["type"]))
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
