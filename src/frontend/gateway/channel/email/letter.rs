//! What a mail's headers say.

use mail_parser::{HeaderName, HeaderValue, Message, MessageParser};

use super::{mime, proof};
use crate::capability::email::address;
use crate::protocol::text::one_line;

const MAX_REFERENCES: usize = 20;
const MAX_ID_BYTES: usize = 250;

pub struct Letter {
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

impl Letter {
    /// `None` unless it has exactly one author. `own` is the mailbox's address.
    pub fn parse(raw: &[u8], own: &str, authserv: Option<&str>) -> Option<Self> {
        let lines = mime::head(raw);
        let head = MessageParser::default().parse_headers(&lines)?;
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
            report.and_then(|it| lines.get(it.offset_start as usize..it.offset_end as usize));
        let is_vouched_for = report.zip(authserv).is_some_and(|(report, authserv)| {
            is_to_us && proof::vouches_for(&String::from_utf8_lossy(report), authserv, &sender)
        });
        Some(Self {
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

    fn parse(raw: &[u8]) -> Option<Letter> {
        Letter::parse(raw, "bot@bot.test", Some("mx.test"))
    }

    #[test]
    fn text_around_a_picture_and_in_blocks_of_html_is_all_there() {
        let raw = format!(
            "{HEAD}Content-Type: multipart/mixed; boundary=b\n\n--b\n\nAbove\n\
             --b\nContent-Type: image/png\n\npng\n\
             --b\nContent-Type: text/html\n\n<div>one</div><div>two</div>\n--b--\n"
        );
        let body = mime::body(raw.as_bytes());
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
            prop_assert!(mime::body(&raw).text.len() <= 8 * raw.len());
            for text in letter.references.iter().chain([&letter.subject, &letter.sender]) {
                prop_assert!(!text.contains(char::is_control), "{text:?}");
            }
        }
    }
}
