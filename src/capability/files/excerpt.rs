//! A range of a file's lines, read in constant memory however large the file or its lines are.

use std::io::{self, BufRead};
use std::ops::Range;

use tokio_util::sync::CancellationToken;

use super::{NOTE_BYTES, cut};
use crate::protocol::text::counted;

pub struct Excerpt {
    /// With LF line endings.
    text: String,
    first: u64,
    /// The line after the last one that is in `text` whole.
    next: u64,
    /// The file goes on after `text`.
    is_cut: bool,
    /// How many lines the file has, if it was read to its end.
    total: Option<u64>,
}

pub struct Wanted {
    /// Counted from 1.
    pub lines: Range<u64>,
    pub budget: usize,
    /// Read on after the excerpt, to count the lines.
    pub to_the_end: bool,
}

impl Excerpt {
    pub fn read(
        mut source: impl BufRead,
        wanted: &Wanted,
        cancel: &CancellationToken,
    ) -> io::Result<Self> {
        let first = wanted.lines.start;
        let mut excerpt =
            Self { text: String::new(), first, next: first, is_cut: false, total: None };
        let mut decoder = encoding_rs::UTF_8.new_decoder();
        let mut piece = String::with_capacity(256 << 10);
        let (mut newlines, mut line_is_open) = (0, false);
        while !excerpt.is_cut || wanted.to_the_end {
            if cancel.is_cancelled() {
                return Err(io::Error::other("interrupted"));
            }
            let bytes = source.fill_buf()?;
            let at_end = bytes.is_empty();
            piece.clear();
            let (_, used, _) = decoder.decode_to_string(bytes, &mut piece, at_end);
            source.consume(used);
            let here = memchr::memchr_iter(b'\n', piece.as_bytes()).count() as u64;
            if newlines + here + 1 >= first {
                let skipped = first.saturating_sub(newlines + 1) as usize;
                excerpt.extend(piece.split_inclusive('\n').skip(skipped), wanted);
            }
            newlines += here;
            line_is_open = piece.bytes().next_back().map_or(line_is_open, |last| last != b'\n');
            if at_end {
                excerpt.total = Some(newlines + u64::from(line_is_open));
                break;
            }
        }
        Ok(excerpt)
    }

    fn extend<'a>(&mut self, parts: impl Iterator<Item = &'a str>, wanted: &Wanted) {
        let room = wanted.budget.saturating_sub(NOTE_BYTES);
        for part in parts {
            self.is_cut |= self.next >= wanted.lines.end;
            if self.is_cut {
                return;
            }
            self.text.push_str(part);
            if self.text.ends_with("\r\n") && part.ends_with('\n') {
                self.text.remove(self.text.len() - 2);
            }
            if self.text.len() > room {
                self.text.truncate(cut::head(&self.text, room).len());
                self.text.truncate(self.text.rfind('\n').map_or(room, |at| at + 1));
                self.is_cut = true;
            } else {
                self.next += u64::from(part.ends_with('\n'));
            }
        }
    }

    /// The lines shown whole. The range has no end if they reach the end of the file.
    pub fn lines(&self) -> Range<u64> {
        self.first..if self.is_cut { self.next } else { u64::MAX }
    }

    /// The text, and a last line that says how to go on if there is more.
    pub fn render(self) -> Result<String, String> {
        let Self { text, first, next, is_cut, total } = self;
        let of = total.map(|total| format!(" of {total}")).unwrap_or_default();
        match total {
            Some(total) if first > total.max(1) => Err(format!(
                "Offset {first} is past the end: there are {}.",
                counted(total as usize, "line")
            )),
            Some(0) => Ok("(empty)".into()),
            _ if !is_cut => Ok(text),
            _ if next > first => Ok(format!(
                "{text}[Lines {first}-{}{of}. For more, read with offset {next}.]",
                next - 1
            )),
            Some(last) if last == first => Ok(format!(
                "{text}\n[Line {first}{of} is too long; use grep or shell for its rest.]"
            )),
            _ => Ok(format!(
                "{text}\n[Line {first}{of} is too long; use grep or shell for its rest. For more, read with offset {}.]",
                first + 1
            )),
        }
    }
}
