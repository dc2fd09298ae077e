//! Cuts a large file at line ends, so that each core can search a piece.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take};
use std::ops::Range;
use std::path::Path;

use crate::platform::fs;

const LEAST_BYTES: u64 = 8 << 20;
/// A cut is not made where no line ends within this.
const LOOKAHEAD_BYTES: u64 = 1 << 20;
pub const WHOLE: Range<u64> = 0..u64::MAX;

/// The last piece has no end, as a log may be growing.
pub fn cut(path: &Path) -> io::Result<Vec<Range<u64>>> {
    let mut file = fs::open(path)?;
    let size = file.metadata()?.len();
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as u64;
    let count = cores.min(size / LEAST_BYTES);
    let mut mark = [0; 2];
    // UTF-16 is known by its first bytes alone.
    if count < 2
        || file.read(&mut mark).is_ok_and(|_| encoding_rs::Encoding::for_bom(&mark).is_some())
    {
        return Ok(vec![WHOLE]);
    }
    let (mut pieces, mut start) = (Vec::new(), 0);
    for near in (1..count).map(|number| size / count * number) {
        file.seek(SeekFrom::Start(near))?;
        let rest = BufReader::new((&file).take(LOOKAHEAD_BYTES)).skip_until(b'\n')? as u64;
        if rest < LOOKAHEAD_BYTES {
            pieces.push(start..near + rest);
            start = near + rest;
        }
    }
    pieces.push(start..WHOLE.end);
    Ok(pieces)
}

/// Reads one piece.
pub struct Piece {
    bytes: Take<File>,
    /// The line ends so far, unless no piece follows.
    pub lines: Option<u64>,
}

impl Piece {
    pub fn open(path: &Path, range: &Range<u64>) -> io::Result<Self> {
        let mut file = fs::open(path)?;
        if range.start > 0 {
            file.seek(SeekFrom::Start(range.start))?;
        }
        let lines = (range.end < WHOLE.end).then_some(0);
        Ok(Self { bytes: file.take(range.end - range.start), lines })
    }
}

impl Read for Piece {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        if let Some(lines) = &mut self.lines {
            *lines += memchr::memchr_iter(b'\n', &buffer[..count]).count() as u64;
        }
        Ok(count)
    }
}
