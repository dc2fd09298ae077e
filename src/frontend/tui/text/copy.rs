//! Reading text back from the screen as it was before it was laid out.
//!
//! Layout leaves a note in a cell's underline colour, which no theme sets and no terminal is sent:
//! that the cell only decorates, or that its row goes on from the row above.

use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};

const DECORATION: Color = Color::Black;

/// For borders, margins and line numbers.
pub fn decoration(style: Style) -> Style {
    style.underline_color(DECORATION)
}

/// For the start of a wrapped row, with the number of spaces at the break.
pub(super) fn continuing(style: Style, spaces: u8) -> Style {
    Style::new().underline_color(Color::Indexed(spaces)).patch(style)
}

/// The text of these rows of cells, with no decoration and no breaks that wrapping made.
pub fn copied(buffer: &Buffer, rows: impl Iterator<Item = Rect>) -> String {
    let mut text = String::new();
    for row in rows {
        let (mut line, mut joint, mut x) = (String::new(), "\n".to_owned(), row.x);
        let mut is_decorated = false;
        while let Some(cell) = buffer.cell((x, row.y)).filter(|_| x < row.right()) {
            match cell.underline_color {
                DECORATION if line.trim().is_empty() => {
                    (line, is_decorated) = (String::new(), true)
                }
                DECORATION => line.push(' '),
                Color::Indexed(spaces) if joint == "\n" && line.trim().is_empty() => {
                    (line, joint) = (cell.symbol().into(), " ".repeat(spaces.into()));
                }
                _ => line += cell.symbol(),
            }
            x += cell.symbol().cell_width().max(1);
        }
        // A rule is no line of the text, but an empty row beside a margin is.
        let is_rule = is_decorated
            && line.trim().is_empty()
            && (row.x..row.right())
                .any(|x| buffer.cell((x, row.y)).is_some_and(|it| it.symbol() == "─"));
        if !is_rule {
            text.extend([joint.as_str(), line.trim_end()]);
        }
    }
    text.trim_start_matches('\n').trim_end().to_owned()
}
