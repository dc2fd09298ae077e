//! Plain output. Text from models, tools and files never reaches a terminal as anything but text.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::protocol::text::{one_line, printable};

/// Writes a line to stdout: as it is to a file or a pipe, without controls to a terminal.
pub fn out(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let text = if stdout.is_terminal() { printable(text) } else { text.into() };
    writeln!(stdout, "{}", text.strip_suffix('\n').unwrap_or(&text))
}

/// Writes a line to stderr. If that is closed, there is nobody left to tell.
pub fn err(text: impl Display) {
    let line = format!("{}\n", printable(&text.to_string()));
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Writes one line of JSON to stdout.
pub fn json(value: &impl Serialize) -> io::Result<()> {
    out(&serde_json::to_string(value)?)
}

/// Writes aligned columns, each cell on one line.
pub fn table<const N: usize>(
    head: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let rows = rows.into_iter().map(|row| row.map(|cell| one_line(&cell, 200)));
    let rows: Vec<_> = [head.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let padded = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.width() + 2));
        padded.collect::<String>().trim_end().to_owned()
    };
    out(&rows.iter().map(line).collect::<Vec<_>>().join("\n"))
}
