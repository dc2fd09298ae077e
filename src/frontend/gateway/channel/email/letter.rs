//! A mail as it came, reduced to what troop acts on.

use mail_parser::{HeaderName, HeaderValue, Message, MessageParser, MimeHeaders};

use super::{proof, quoting};
use crate::capability::email::{Mail, address};
use crate::frontend::gateway::channel::MAX_ATTACHMENT_BYTES;
use crate::protocol::text::one_line;

/// Only this much of a mail is fetched. It holds the largest attachment, in base64.
pub const MAX_MAIL_BYTES: usize = 30 << 20;
const MAX_REFERENCES: usize = 20;
const MAX_ID_BYTES: usize = 250;

pub struct Letter {
    pub id: String,
    /// Its `references` end with its own id, as those of an answer to it must.
    pub mail: Mail,
    /// In lower case. `Reply-To` is never used: it would let anyone redirect an answer.
    pub sender: String,
    pub sender_name: String,
    pub is_reply: bool,
    /// From a program or a mailing list.
    pub is_automatic: bool,
    /// The user's own mail server has checked who sent it.
    pub is_vouched_for: bool,
}

impl Letter {
    /// `None` unless it has exactly one author. `own` is the mailbox's address.
    pub fn parse(raw: &[u8], own: &str, authserv: Option<&str>) -> Option<Self> {
        let message = MessageParser::default().parse(raw)?;
        let mut authors = message.from()?.iter();
        let author = authors.next()?;
        if authors.next().is_some() || message.header_values(HeaderName::From).count() > 1 {
            return None;
        }
        let sender = address(author.address()?)?;

        let is_reply = !message.in_reply_to().is_empty();
        let text = message.body_text(0).unwrap_or_default().replace("\r\n", "\n");
        let subject = one_line(message.subject().unwrap_or_default(), 200);
        let is_forward = ["fwd:", "fw:"].iter().any(|it| subject.to_lowercase().starts_with(it));
        let mut body =
            if is_forward { text.trim() } else { quoting::own_words(&text, is_reply) }.to_owned();
        let name = |given: Option<&str>| given.unwrap_or("attachment").to_owned();
        let files =
            message.attachments().map(|it| (name(it.attachment_name()), it.contents().to_vec()));
        let mut files: Vec<_> = files.collect();
        if raw.len() >= MAX_MAIL_BYTES
            || files.iter().any(|(_, it)| it.len() > MAX_ATTACHMENT_BYTES)
        {
            files.clear();
            body += "\n[The attachments were too large, and were left out.]";
        }

        // Mail that the sender wrote to someone else is just as well signed.
        let is_to_us = message.all_to().chain(message.all_cc()).any(|list| list.contains(own));
        let report =
            message.headers().iter().find(|it| it.name == HeaderName::AuthenticationResults);
        let report =
            report.and_then(|it| raw.get(it.offset_start as usize..it.offset_end as usize));
        let is_vouched_for = report.zip(authserv).is_some_and(|(report, authserv)| {
            is_to_us && proof::vouches_for(&String::from_utf8_lossy(report), authserv, &sender)
        });
        Some(Self {
            id: message.message_id().map_or_else(|| blake3::hash(raw).to_string(), String::from),
            mail: Mail {
                subject,
                body,
                references: references(&message),
                files,
                ..Mail::default()
            },
            sender_name: one_line(author.name().unwrap_or(&sender), 80),
            sender,
            is_reply: is_reply && !is_forward,
            is_automatic: is_automatic(&message),
            is_vouched_for,
        })
    }
}

/// Oldest first, and each fit to stand in a header.
fn references(message: &Message<'_>) -> Vec<String> {
    let earlier = [message.references(), message.in_reply_to()];
    let earlier = earlier.into_iter().filter_map(HeaderValue::as_text_list).flatten();
    let is_plain = |c: char| c.is_ascii_graphic() && c != '<' && c != '>';
    let ids = earlier.map(|id| &**id).chain(message.message_id());
    let ids = ids.filter(|id| id.len() <= MAX_ID_BYTES && id.chars().all(is_plain));
    let mut ids: Vec<_> = ids.map(String::from).collect();
    ids.dedup();
    ids.split_off(ids.len().saturating_sub(MAX_REFERENCES))
}

/// RFC 3834, and the older signs that it lists.
fn is_automatic(message: &Message<'_>) -> bool {
    message.headers_raw().any(|(name, value)| {
        let value = value.trim().to_lowercase();
        match name.to_lowercase().as_str() {
            "auto-submitted" => !value.starts_with("no"),
            "precedence" => ["bulk", "junk", "list", "auto_reply"].contains(&value.as_str()),
            "return-path" => value == "<>",
            "list-id" => true,
            _ => false,
        }
    })
}
