//! A file as plain text with LF line endings, and the way back to the file's own form.
//!
//! Saving an unchanged text gives the same bytes, whatever the byte-order mark and line endings,
//! and also if the bytes are not valid UTF-8.

use std::borrow::Cow;
use std::collections::HashSet;

use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use similar::DiffTag;

use crate::protocol::difference;

const BOM: char = '\u{feff}';
/// A byte that is not UTF-8 is held as this private-use character plus the byte's value.
const STRAY_BASE: u32 = 0x10_fe00;
const SNIFFED_BYTES: usize = 8 << 10;

pub fn is_binary(bytes: &[u8]) -> bool {
    display_text(&bytes[..bytes.len().min(SNIFFED_BYTES)]).contains('\0')
}

/// For showing only: what cannot be decoded becomes U+FFFD.
pub fn display_text(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

pub fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// A part of a document's text, as `read` would show it.
pub fn shown(text: &str) -> String {
    text.replace(|c| stray_byte(c).is_some(), "\u{fffd}")
}

fn stray_byte(c: char) -> Option<u8> {
    u32::from(c).checked_sub(STRAY_BASE).and_then(|byte| u8::try_from(byte).ok())
}

pub struct Document {
    pub text: String,
    /// What the byte-order mark announced, if there was one.
    marked: Option<&'static Encoding>,
    /// For each line ending, whether it was CRLF.
    crlf: Vec<bool>,
    has_strays: bool,
}

impl Document {
    /// `None` if the bytes are not text.
    pub fn open(bytes: &[u8]) -> Option<Self> {
        if is_binary(bytes) {
            return None;
        }
        let mark = Encoding::for_bom(bytes);
        let (mut raw, encoding, has_strays) = UTF_8.decode(bytes);
        if has_strays {
            if encoding != UTF_8 || raw.contains(|c| stray_byte(c).is_some()) {
                return None;
            }
            let chunks = bytes[mark.map_or(0, |(_, length)| length)..].utf8_chunks();
            let hold = |byte: &u8| char::from_u32(STRAY_BASE + u32::from(*byte));
            raw = chunks
                .flat_map(|it| it.valid().chars().chain(it.invalid().iter().filter_map(hold)))
                .collect();
        }
        let crlf = raw.match_indices('\n').map(|(at, _)| raw[..at].ends_with('\r')).collect();
        Some(Self { text: with_lf(&raw), marked: mark.map(|(it, _)| it), crlf, has_strays })
    }

    /// A model's text in the form that `text` has.
    pub fn plain(&self, text: &str) -> String {
        with_lf(self.without_mark(text))
    }

    fn without_mark<'a>(&self, text: &'a str) -> &'a str {
        text.strip_prefix(BOM).filter(|_| self.marked.is_some()).unwrap_or(text)
    }

    /// The bytes for a new version of the text. The error says why it cannot be saved.
    pub fn save(&self, text: &str) -> Result<Vec<u8>, &'static str> {
        self.encode(&self.with_own_endings(text))
    }

    /// The same for a whole new content. One that spells out CRLF has chosen its own endings.
    pub fn overwrite(&self, content: &str) -> Result<Vec<u8>, &'static str> {
        let content = self.without_mark(content);
        let bare = content.strip_suffix("\r\n").or(content.strip_suffix('\n'));
        let kept =
            bare.filter(|_| !self.text.is_empty() && !self.text.ends_with('\n')).unwrap_or(content);
        if content.contains("\r\n") { self.encode(kept) } else { self.save(kept) }
    }

    fn with_own_endings<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if !self.crlf.contains(&true) {
            return text.into();
        }
        if !self.crlf.contains(&false) {
            return text.replace('\n', "\r\n").into();
        }
        // Mixed: a line keeps its ending, and a new one takes that of the line it replaces or follows.
        let [old, new] = [&self.text, text].map(|text| text.split('\n').collect::<Vec<_>>());
        let mut result = String::with_capacity(text.len() + new.len());
        for op in difference::steps(&old, &new) {
            let (tag, from, to) = op.as_tag_tuple();
            for (step, at) in to.enumerate() {
                let model = match tag {
                    DiffTag::Insert => from.start.saturating_sub(1),
                    _ => (from.start + step).min(from.end - 1),
                };
                result.push_str(new[at]);
                if at + 1 < new.len() {
                    result.push_str(if self.crlf[model.min(self.crlf.len() - 1)] {
                        "\r\n"
                    } else {
                        "\n"
                    });
                }
            }
        }
        result.into()
    }

    fn encode(&self, text: &str) -> Result<Vec<u8>, &'static str> {
        let text: Cow<str> =
            if self.marked.is_some() { format!("{BOM}{text}").into() } else { text.into() };
        match self.marked.filter(|encoding| *encoding != UTF_8) {
            Some(it) if it == UTF_16LE => {
                Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect())
            }
            Some(_) => Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            None if self.has_strays => self.encode_with_strays(&text),
            None => Ok(text.into_owned().into_bytes()),
        }
    }

    fn encode_with_strays(&self, text: &str) -> Result<Vec<u8>, &'static str> {
        let marks = |text: &str| text.matches('\u{fffd}').count();
        if marks(text) > marks(&self.text) {
            return Err(
                "it is not UTF-8, and \u{fffd} stands for bytes that would be lost. Use edit on text without \u{fffd}",
            );
        }
        let known: HashSet<char> =
            self.text.chars().filter(|c| !c.is_ascii()).chain([BOM]).collect();
        if text.contains(|c| stray_byte(c).is_some())
            && text.contains(|c: char| !c.is_ascii() && !known.contains(&c))
        {
            return Err(
                "it is not UTF-8, so new text must be ASCII. Or convert the file first, with iconv",
            );
        }
        let mut bytes = Vec::with_capacity(text.len());
        for c in text.chars() {
            match stray_byte(c) {
                Some(byte) => bytes.push(byte),
                None => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        Ok(bytes)
    }
}
