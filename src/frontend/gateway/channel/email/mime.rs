//! A mail's parts, with bounded depth, time and memory. The library's own walk recurses into each
//! mail within a mail, so it is given only headers and single parts.

use std::borrow::Cow;

use mail_parser::decoders::base64::base64_decode;
use mail_parser::decoders::charsets::map::charset_decoder;
use mail_parser::decoders::html::html_to_text;
use mail_parser::decoders::quoted_printable::quoted_printable_decode;
use mail_parser::{ContentType, MessageParser, MimeHeaders};
use memchr::memmem;

use crate::frontend::gateway::channel::MAX_ATTACHMENT_BYTES;

/// Only this much of a mail is fetched. It holds the largest attachment, in base64.
pub const MAX_MAIL_BYTES: usize = 30 << 20;
/// For the headers of all parts together.
const MAX_HEAD_BYTES: usize = 256 << 10;
/// The library's time for one header can grow with the square of its length.
const MAX_HEADER_BYTES: usize = 4 << 10;
const MAX_TEXT_BYTES: usize = 1 << 20;
/// Decoding and rewriting text takes many times its size, and anyone can send some.
const MAX_TEXT_PART_BYTES: usize = 4 << 20;
const MAX_PARTS: usize = 200;
const MAX_DEPTH: usize = 16;

const CUT: &str = "\n[The mail has too many parts or headers, so only its start was read.]";
const TOO_LARGE: &str = "\n[The attachments were too large, and were left out.]";

#[derive(Default)]
pub struct Body {
    pub text: String,
    /// Names and contents. A mail within the mail is one, and so is a part that is too long or deep.
    pub files: Vec<(String, Vec<u8>)>,
    /// Tells the agent what is missing.
    pub note: &'static str,
}

#[derive(Default)]
struct Walk {
    body: Body,
    parts: usize,
    head_bytes: usize,
}

/// The mail's own headers, fit for the library. One that is too long has lost its value.
pub fn head(raw: &[u8]) -> Vec<u8> {
    Walk::default().behead(raw).0
}

pub fn body(raw: &[u8]) -> Body {
    let mut walk = Walk::default();
    walk.visit(raw, 0, true);
    let is_too_large = raw.len() >= MAX_MAIL_BYTES
        || walk.body.files.iter().any(|(_, it)| it.len() > MAX_ATTACHMENT_BYTES);
    if is_too_large { Body { note: TOO_LARGE, files: Vec::new(), ..walk.body } } else { walk.body }
}

impl Walk {
    /// A part's headers, and its content if they end within the limit.
    fn behead<'a>(&mut self, raw: &'a [u8]) -> (Vec<u8>, Option<&'a [u8]>) {
        let (mut head, mut read) = (Vec::new(), 0);
        // Where the header that is being read starts, unless it has grown too long.
        let mut current = Some(0);
        for line in raw.split_inclusive(|byte| *byte == b'\n') {
            read += line.len();
            if self.head_bytes + read > MAX_HEAD_BYTES || matches!(line, b"\n" | b"\r\n") {
                break;
            }
            if !matches!(line, [b' ' | b'\t', ..]) {
                current = Some(head.len());
            }
            let Some(start) = current else { continue };
            head.extend(line);
            if head.len() - start > MAX_HEADER_BYTES {
                // Its name stays, or a forged header of that name would become the topmost.
                let colon = memchr::memchr(b':', &head[start..start + MAX_HEADER_BYTES]);
                head.truncate(colon.map_or(start, |colon| start + colon + 1));
                head.extend(colon.map(|_| b'\n'));
                current = None;
            }
        }
        head.extend(b"\n\n");
        self.head_bytes += read;
        (head, (self.head_bytes <= MAX_HEAD_BYTES).then(|| &raw[read..]))
    }

    /// With no `wants_text`, the part's text has been had in another form.
    fn visit(&mut self, raw: &[u8], depth: usize, wants_text: bool) {
        self.parts += 1;
        let (head, content) = self.behead(raw);
        let Some(content) = content.filter(|_| self.parts <= MAX_PARTS) else {
            self.body.note = CUT;
            return;
        };
        let head = MessageParser::default().parse_headers(&head);
        let head = head.as_ref();
        let kind = head.and_then(MimeHeaders::content_type);
        let (major, minor) =
            kind.map_or(("text", "plain"), |it| (it.ctype(), it.subtype().unwrap_or("plain")));
        let boundary = kind.and_then(|it| it.attribute("boundary"));
        let boundary = boundary.filter(|_| major == "multipart" && depth < MAX_DEPTH);
        let pieces = boundary.map_or(Vec::new(), |boundary| pieces(content, boundary));
        let before = self.body.text.len();
        for piece in &pieces {
            let is_had = minor == "alternative" && self.body.text.len() > before;
            self.visit(piece, depth + 1, wants_text && !is_had);
        }
        if !pieces.is_empty() {
            return;
        }
        let content = decoded(content, head.and_then(MimeHeaders::content_transfer_encoding));
        let name = head.and_then(MimeHeaders::attachment_name);
        let disposition = head.and_then(MimeHeaders::content_disposition);
        let is_attached = name.is_some() || disposition.is_some_and(ContentType::is_attachment);
        let is_text = major == "text" && ["plain", "html"].contains(&minor) && !is_attached;
        if is_text && content.len() <= MAX_TEXT_PART_BYTES {
            let text = text(&content, kind.and_then(|it| it.attribute("charset")), minor == "html");
            if !wants_text || text.trim().is_empty() {
                return;
            }
            // A picture between two paragraphs makes each a part of its own.
            let gap = if before == 0 { "" } else { "\n" };
            if before + gap.len() + text.len() <= MAX_TEXT_BYTES {
                return self.body.text.extend([gap, &text]);
            }
        }
        let usual_name = if major == "message" { "mail.eml" } else { "attachment" };
        self.body.files.push((name.unwrap_or(usual_name).into(), content.into()));
    }
}

/// What stands between the lines that hold `boundary` (RFC 2046). The last may have been cut off.
fn pieces<'a>(content: &'a [u8], boundary: &str) -> Vec<&'a [u8]> {
    let mark = format!("\n--{boundary}");
    let first = content.starts_with(&mark.as_bytes()[1..]).then_some((0, mark.len() - 1));
    let later = memmem::find_iter(content, &mark).map(|at| (at, at + mark.len()));
    let (mut pieces, mut start) = (Vec::new(), None);
    for (at, after) in first.into_iter().chain(later) {
        let rest = &content[after..];
        let padding = rest.iter().take_while(|byte| b" \t\r".contains(byte)).count();
        let is_last = rest.starts_with(b"--");
        if !is_last && rest.get(padding) != Some(&b'\n') {
            continue;
        }
        let piece = start.replace(after + padding + 1).and_then(|start| content.get(start..at));
        pieces.extend(piece.map(|piece| piece.strip_suffix(b"\r").unwrap_or(piece)));
        if is_last || pieces.len() > MAX_PARTS {
            return pieces;
        }
    }
    pieces.extend(start.map(|start| &content[start..]));
    pieces
}

/// What is not in the encoding that it names stays as it is.
fn decoded<'a>(content: &'a [u8], encoding: Option<&str>) -> Cow<'a, [u8]> {
    let bytes = match encoding.map(str::to_ascii_lowercase).as_deref() {
        Some("base64") => base64_decode(content),
        Some("quoted-printable") => quoted_printable_decode(content),
        _ => None,
    };
    bytes.map_or(content.into(), Cow::Owned)
}

fn text(bytes: &[u8], charset: Option<&str>, is_html: bool) -> String {
    let decoder = charset.and_then(|name| charset_decoder(name.as_bytes()));
    let text = decoder.map_or_else(|| String::from_utf8_lossy(bytes), |it| it(bytes).into());
    if is_html { html_to_text(&with_breaks(&text)) } else { text.replace("\r\n", "\n") }
}

/// The library ends a line only at `br` and `p`, and would join the words around these.
fn with_breaks(html: &str) -> String {
    let ends = ["</div>", "</li>", "</tr>", "</h1>", "</h2>", "</h3>"];
    ends.iter().fold(html.replace("</td>", " "), |html, end| html.replace(end, "<br>"))
}
