//! A mail as it came, reduced to what troop acts on.

use mail_parser::decoders::html::html_to_text;
use mail_parser::{HeaderName, HeaderValue, Message, MessageParser, MimeHeaders, PartType};

use super::proof;
use crate::capability::email::address;
use crate::frontend::gateway::channel::MAX_ATTACHMENT_BYTES;
use crate::protocol::text::one_line;

/// Only this much of a mail is fetched. It holds the largest attachment, in base64.
pub const MAX_MAIL_BYTES: usize = 30 << 20;
const MAX_HEAD_BYTES: usize = 256 << 10;
/// The parser recurses for each mail within a mail, with no limit of its own.
const MAX_PARTS: usize = 200;
/// Enough for a pairing code, and too little to nest parts deeply.
const GLIMPSE_BYTES: usize = 8 << 10;
const MAX_REFERENCES: usize = 20;
const MAX_ID_BYTES: usize = 250;

/// What the headers say.
pub struct Letter<'a> {
    raw: &'a [u8],
    head_bytes: usize,
    pub id: String,
    pub subject: String,
    /// They end with its own id, as those of an answer to it must.
    pub references: Vec<String>,
    /// In lower case. `Reply-To` is never used: it would let anyone redirect an answer.
    pub sender: String,
    pub sender_name: String,
    pub is_reply: bool,
    /// From a program or a mailing list.
    pub is_automatic: bool,
    /// The user's own mail server has checked who sent it.
    pub is_vouched_for: bool,
}

#[derive(Default)]
pub struct Body {
    pub text: String,
    /// Names and contents.
    pub files: Vec<(String, Vec<u8>)>,
    /// Tells the agent what is missing.
    pub note: &'static str,
}

impl<'a> Letter<'a> {
    /// `None` unless it has exactly one author. `own` is the mailbox's address.
    pub fn parse(raw: &'a [u8], own: &str, authserv: Option<&str>) -> Option<Self> {
        let head = MessageParser::default().parse_headers(start(raw, MAX_HEAD_BYTES))?;
        let mut authors = head.from()?.iter();
        let author = authors.next()?;
        if authors.next().is_some() || head.header_values(HeaderName::From).count() > 1 {
            return None;
        }
        let sender = address(author.address()?)?;
        // Mail that the sender wrote to someone else is just as well signed.
        let is_to_us = head.all_to().chain(head.all_cc()).any(|list| list.contains(own));
        let report = head.headers().iter().find(|it| it.name == HeaderName::AuthenticationResults);
        let report =
            report.and_then(|it| raw.get(it.offset_start as usize..it.offset_end as usize));
        let is_vouched_for = report.zip(authserv).is_some_and(|(report, authserv)| {
            is_to_us && proof::vouches_for(&String::from_utf8_lossy(report), authserv, &sender)
        });
        Some(Self {
            raw,
            head_bytes: head.headers().last()?.offset_end as usize,
            id: head.message_id().map_or_else(|| blake3::hash(raw).to_string(), String::from),
            subject: one_line(head.subject().unwrap_or_default(), 200),
            references: references(&head),
            sender_name: one_line(author.name().unwrap_or(&sender), 80),
            sender,
            is_reply: !head.in_reply_to().is_empty(),
            is_automatic: is_automatic(&head),
            is_vouched_for,
        })
    }

    /// The start of the text. No more is parsed of a mail that anyone could have sent.
    pub fn glimpse(&self) -> Body {
        Body { files: Vec::new(), ..Body::parse(start(self.raw, self.head_bytes + GLIMPSE_BYTES)) }
    }

    pub fn body(&self) -> Body {
        let starts_part = |line: &&[u8]| start(line, 13).eq_ignore_ascii_case(b"content-type:");
        if self.raw.split(|byte| *byte == b'\n').filter(starts_part).count() > MAX_PARTS {
            let note = "\n[The mail has too many parts, so only its start was read.]";
            return Body { note, ..self.glimpse() };
        }
        let body = Body::parse(self.raw);
        if self.raw.len() >= MAX_MAIL_BYTES
            || body.files.iter().any(|(_, it)| it.len() > MAX_ATTACHMENT_BYTES)
        {
            let note = "\n[The attachments were too large, and were left out.]";
            return Body { note, files: Vec::new(), ..body };
        }
        body
    }
}

impl Body {
    fn parse(raw: &[u8]) -> Self {
        let Some(message) = MessageParser::default().parse(raw) else { return Self::default() };
        // A picture between two paragraphs makes each a part of its own.
        let texts = message.text_bodies().filter_map(|part| match &part.body {
            PartType::Text(text) => Some(text.replace("\r\n", "\n")),
            PartType::Html(html) => Some(html_to_text(&with_breaks(html))),
            _ => None,
        });
        let name = |given: Option<&str>| given.unwrap_or("attachment").to_owned();
        let files =
            message.attachments().map(|it| (name(it.attachment_name()), it.contents().to_vec()));
        Self { text: Vec::from_iter(texts).join("\n"), files: files.collect(), note: "" }
    }
}

fn start(bytes: &[u8], most: usize) -> &[u8] {
    bytes.get(..most).unwrap_or(bytes)
}

/// The library ends a line only at `br` and `p`, and would join the words around these.
fn with_breaks(html: &str) -> String {
    let ends = ["</div>", "</li>", "</tr>", "</h1>", "</h2>", "</h3>"];
    ends.iter().fold(html.replace("</td>", " "), |html, end| html.replace(end, "<br>"))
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::frontend::gateway::channel::fuzz::{damaged, seeded};

    const HEAD: &str = "From: Ann <ann@ann.test>\r\nTo: bot@bot.test\r\n";

    fn parse(raw: &[u8]) -> Option<Letter<'_>> {
        Letter::parse(raw, "bot@bot.test", Some("mx.test"))
    }

    #[test]
    fn text_around_a_picture_and_in_blocks_of_html_is_all_there() {
        let raw = format!(
            "{HEAD}Content-Type: multipart/mixed; boundary=b\n\n--b\n\nAbove\n\
             --b\nContent-Type: image/png\n\npng\n\
             --b\nContent-Type: text/html\n\n<div>one</div><div>two</div>\n--b--\n"
        );
        let body = parse(raw.as_bytes()).unwrap().body();
        assert_eq!((body.text.trim(), body.files.len()), ("Above\none\ntwo", 1));
    }

    /// Headers and a body, with parts and mail within it.
    fn part() -> impl Strategy<Value = String> {
        let leaf = "Content-Type: (text/plain|text/html|image/png|message/rfc822)\
            (; charset=(utf-8|gb2312|utf-16|utf-7|iso-2022-jp))?(; name\\*0?\\*?=utf-8''a%C3%?)?\r\n\
            (Content-Transfer-Encoding: (base64|quoted-printable)\r\n)?\r\n\
            (</?(div|p|br|head|style)>|<!--|-->|&#?x?[a-f0-9]{0,9};|[<>&;=/ a한]|=C3|=\r\n|QUJD|\r\n){0,20}";
        leaf.prop_recursive(4, 12, 3, |inner| {
            let kind = "(mixed|alternative|related|digest)";
            let several = (kind, "[a-c]{1,2}", prop::collection::vec(inner.clone(), 0..4));
            prop_oneof![
                inner.prop_map(|it| format!("Content-Type: message/rfc822\r\n\r\n{HEAD}{it}")),
                several.prop_map(|(kind, mark, parts)| {
                    let parts: String = parts.iter().map(|it| format!("\r\n--{mark}\r\n{it}")).collect();
                    format!("Content-Type: multipart/{kind}; boundary={mark}\r\n{parts}\r\n--{mark}--\r\n")
                }),
            ]
        })
    }

    /// The library asserts these of some mail within mail. In a release it keeps what it has read.
    fn is_debug_only(panic: &dyn std::any::Any) -> bool {
        let texts =
            ["Invalid part ID", "Failed to restore parent", "This should not have happened"];
        panic.downcast_ref::<&str>().is_some_and(|said| texts.iter().any(|it| said.starts_with(it)))
    }

    fn mail() -> impl Strategy<Value = String> {
        let headers = "((Subject|References|Message-ID|Cc|Date|Received|Authentication-Results|List-Id):\
            (=\\?utf-8\\?[QB]\\?|\\?=|=0D=0A|<a@b>|from |2 Jan 2027 |[<>()\"\\\\;:,@= a9한]|\r\n ){0,12}\r\n){0,4}";
        (headers, part()).prop_map(|(headers, part)| format!("{HEAD}{headers}{part}"))
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_damaged_mail_proves_nothing_and_yields_nothing_unfit_for_a_header(raw in damaged(mail())) {
            let Some(letter) = parse(&raw) else { return Ok(()) };
            prop_assert!(!letter.is_vouched_for);
            match std::panic::catch_unwind(|| (letter.glimpse(), letter.body())) {
                Ok((glimpse, body)) => {
                    prop_assert!(glimpse.files.is_empty() && body.text.len() <= 8 * raw.len());
                }
                Err(panic) => prop_assert!(is_debug_only(&*panic)),
            }
            for text in letter.references.iter().chain([&letter.subject, &letter.sender]) {
                prop_assert!(!text.contains(char::is_control), "{text:?}");
            }
        }
    }
}
