//! kitty's graphics protocol, with Unicode placeholders: the terminal is sent the image once, and
//! paints it over the cells that hold a special character in the colour of the image's number.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use base64::Engine;
use ratatui::style::{Color, Style};
use ratatui::text::Span;

use crate::frontend::tui::text::{Row, decoration};

pub const MAX_ROWS: usize = 30;

const PLACEHOLDER: char = '\u{10eeee}';
/// The protocol's marks for the numbers from 0 up.
const NUMBERS: [char; MAX_ROWS] = [
    '\u{305}', '\u{30d}', '\u{30e}', '\u{310}', '\u{312}', '\u{33d}', '\u{33e}', '\u{33f}',
    '\u{346}', '\u{34a}', '\u{34b}', '\u{34c}', '\u{350}', '\u{351}', '\u{352}', '\u{357}',
    '\u{35b}', '\u{363}', '\u{364}', '\u{365}', '\u{366}', '\u{367}', '\u{368}', '\u{369}',
    '\u{36a}', '\u{36b}', '\u{36c}', '\u{36d}', '\u{36e}', '\u{36f}',
];
const CHUNK_BYTES: usize = 4096;

#[derive(Clone)]
pub struct Upload {
    /// Red, green and blue.
    id: [u8; 3],
    base64: Arc<str>,
}

pub struct Placement {
    pub upload: Upload,
    /// Columns and rows.
    pub cells: (usize, usize),
}

/// The size at which the terminal has each image.
#[derive(Default)]
pub struct Sent(BTreeMap<[u8; 3], (usize, usize)>);

impl Upload {
    pub fn of(png: &[u8]) -> Self {
        static COUNT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);

        let [.., green, blue] =
            COUNT.fetch_add(1, std::sync::atomic::Ordering::Relaxed).to_be_bytes();
        // Above 255, so that no colour of the palette names an image.
        let id = [1, green, blue];
        Self { id, base64: base64::engine::general_purpose::STANDARD.encode(png).into() }
    }

    /// A cell with no marks continues the one on its left.
    pub fn rows(&self, (columns, rows): (usize, usize)) -> Vec<Row> {
        let [red, green, blue] = self.id;
        let style = decoration(Style::new().fg(Color::Rgb(red, green, blue)));
        let row = |number: &char| {
            let rest = std::iter::repeat_n(PLACEHOLDER, columns - 1);
            let text: String = [PLACEHOLDER, *number, NUMBERS[0]].into_iter().chain(rest).collect();
            Span::styled(text, style).into()
        };
        NUMBERS.iter().take(rows).map(row).collect()
    }
}

impl Sent {
    /// Writes nothing if the terminal has it already. `q=2` keeps answers out of the input.
    pub fn add(&mut self, placement: &Placement, out: &mut Vec<u8>) -> io::Result<()> {
        let Placement { upload: Upload { id, base64 }, cells: cells @ (columns, rows) } = placement;
        if self.0.insert(*id, *cells) == Some(*cells) {
            return Ok(());
        }
        let id = u32::from_be_bytes([0, id[0], id[1], id[2]]);
        let mut keys = format!("a=T,U=1,f=100,i={id},c={columns},r={rows},");
        let mut chunks = base64.as_bytes().chunks(CHUNK_BYTES).peekable();
        while let Some(chunk) = chunks.next() {
            let more = u8::from(chunks.peek().is_some());
            write!(out, "\x1b_G{}q=2,m={more};", std::mem::take(&mut keys))?;
            out.extend([chunk, b"\x1b\\"].concat());
        }
        Ok(())
    }
}
