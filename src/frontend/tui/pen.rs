//! Turns changed cells into escape sequences.
//!
//! crossterm writes even the first sixteen colours in the form for 256, which a terminal that has
//! only sixteen does not read.

use std::io::{self, Write};

use ratatui::buffer::Cell;
use ratatui::style::{Color, Modifier};

#[rustfmt::skip]
const NAMED: [Color; 16] = [
    Color::Black, Color::Red, Color::Green, Color::Yellow, Color::Blue, Color::Magenta, Color::Cyan,
    Color::Gray, Color::DarkGray, Color::LightRed, Color::LightGreen, Color::LightYellow,
    Color::LightBlue, Color::LightMagenta, Color::LightCyan, Color::White,
];

#[rustfmt::skip]
const WEIGHTS: [(Modifier, &str); 6] = [
    (Modifier::BOLD, ";1"), (Modifier::DIM, ";2"), (Modifier::ITALIC, ";3"),
    (Modifier::UNDERLINED, ";4"), (Modifier::REVERSED, ";7"), (Modifier::CROSSED_OUT, ";9"),
];

/// Starts and ends in the terminal's plain style.
pub fn write<'a>(
    out: &mut Vec<u8>,
    cells: impl Iterator<Item = (u16, u16, &'a Cell)>,
) -> io::Result<()> {
    let (mut next, mut style) = (None, (Color::Reset, Color::Reset, Modifier::empty()));
    for (x, y, cell) in cells {
        // After a wide glyph this always moves, whatever width the terminal gave it.
        if next.replace((x + 1, y)) != Some((x, y)) {
            write!(out, "\x1b[{};{}H", y + 1, x + 1)?;
        }
        if style != (cell.fg, cell.bg, cell.modifier) {
            style = (cell.fg, cell.bg, cell.modifier);
            out.extend(b"\x1b[0");
            let weights = WEIGHTS.iter().filter(|(weight, _)| cell.modifier.contains(*weight));
            out.extend(weights.flat_map(|(_, code)| code.bytes()));
            colour(out, cell.fg, 30)?;
            colour(out, cell.bg, 40)?;
            out.push(b'm');
        }
        out.extend_from_slice(cell.symbol().as_bytes());
    }
    out.write_all(b"\x1b[0m")
}

/// `black` is the code for black, as ink or as paper.
fn colour(out: &mut Vec<u8>, colour: Color, black: usize) -> io::Result<()> {
    let index = match colour {
        Color::Rgb(red, green, blue) => {
            return write!(out, ";{};2;{red};{green};{blue}", black + 8);
        }
        Color::Indexed(index) => Some(usize::from(index)),
        named => NAMED.iter().position(|known| *known == named),
    };
    match index {
        None => Ok(()),
        Some(index @ ..8) => write!(out, ";{}", black + index),
        Some(index @ ..16) => write!(out, ";{}", black + 52 + index),
        Some(index) => write!(out, ";{};5;{index}", black + 8),
    }
}
