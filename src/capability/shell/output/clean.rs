//! Turns a command's bytes into the text that a terminal would be left showing.
//!
//! The result does not depend on how the bytes were split into chunks.

use crate::protocol::text::printable;

/// A longer line is handed on in pieces of this size, so memory stays bounded.
const LONGEST_LINE: usize = 64 * 1024;

#[derive(Default)]
pub struct Cleaner {
    /// The line that has not ended yet, which a carriage return may still overwrite.
    line: Vec<u8>,
}

impl Cleaner {
    /// Gives the text that these bytes settle.
    pub fn push(&mut self, mut bytes: &[u8]) -> String {
        let mut text = String::new();
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at(bytes.len().min(LONGEST_LINE - self.line.len()));
            bytes = rest;
            self.line.extend_from_slice(piece);
            let settled = match memchr::memrchr(b'\n', piece) {
                Some(at) => self.line.len() - piece.len() + at + 1,
                None if self.line.len() == LONGEST_LINE => self.make_room(),
                None => 0,
            };
            clean(&self.line[..settled], &mut text);
            self.line.drain(..settled);
        }
        text
    }

    /// The last line as it stands, without a character that has only partly arrived.
    pub fn unfinished(&self) -> String {
        let mut text = String::new();
        clean(&self.line, &mut text);
        text.trim_end_matches(char::REPLACEMENT_CHARACTER).into()
    }

    pub fn finish(&mut self) -> String {
        let mut text = String::new();
        clean(&std::mem::take(&mut self.line), &mut text);
        text
    }

    /// Drops what a progress bar has overwritten, or else says how much of the line to hand on.
    fn make_room(&mut self) -> usize {
        const LONGEST_ESCAPE: usize = 32;
        let mut returns = memchr::memrchr_iter(b'\r', &self.line);
        if let Some(overwritten) = returns.nth(1).filter(|at| *at > LONGEST_LINE / 2) {
            self.line.drain(..overwritten);
            return 0;
        }
        let near_end = LONGEST_LINE - LONGEST_ESCAPE;
        let end = &self.line[near_end..];
        let starts_character = |byte: &u8| !(0x80..0xc0).contains(byte);
        let cut = memchr::memrchr(0x1b, end).or_else(|| end.iter().rposition(starts_character));
        near_end + cut.unwrap_or(0)
    }
}

fn clean(bytes: &[u8], text: &mut String) {
    // The strict check is many times faster.
    let raw = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
    // NUL separates the names that `find -print0` and its like write.
    let raw = if memchr::memchr(0, bytes).is_some() { raw.replace('\0', " ").into() } else { raw };
    if memchr::memchr(b'\r', bytes).is_none() {
        return text.push_str(&printable(&raw));
    }
    for line in raw.split_inclusive('\n') {
        let mut drawings = line.trim_end_matches('\n').rsplit('\r').map(printable);
        text.push_str(&drawings.find(|drawn| !drawn.is_empty()).unwrap_or_default());
        text.extend(line.ends_with('\n').then_some('\n'));
    }
}
