//! Plain ASCII for terminals that lack the workbench's glyphs.
//!
//! Everything is drawn in Unicode, and each cell of the finished frame is then looked up here. So a
//! glyph must be one cell wide and in this table. Letters of any script stay as they are.

use ratatui::buffer::Buffer;

#[rustfmt::skip]
const STAND_INS: [(&str, char); 19] = [
    ("─╌┄╴╶·", '-'), ("━═╍╸╺", '='), ("│┃╏║┆╎▎▏╵╷╹⋮", '|'), ("❯▸▶→›»▌", '>'), ("◂◀←‹«", '<'),
    ("▴▲↑", '^'), ("▾▼↓", 'v'), ("●•◆◉★", '*'), ("○◦◇◌□", 'o'), ("◐◑", '%'), ("✓", '+'),
    ("✗×╳", 'x'), ("⊘", '!'), ("■█▓▰", '#'), ("▱░▁▂┈", '.'), ("┊▒▃▄▅▆▇", ':'), ("…", '~'),
    ("╱", '/'), ("╲", '\\'),
];

pub fn to_ascii(buffer: &mut Buffer) {
    for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
        if let Some(plain) = cell.symbol().parse().ok().and_then(stand_in) {
            cell.set_char(plain);
        }
    }
}

fn stand_in(glyph: char) -> Option<char> {
    let listed = STAND_INS.iter().find(|(glyphs, _)| glyphs.contains(glyph));
    let is_junction = ('\u{2500}'..='\u{257f}').contains(&glyph);
    listed.map(|(_, plain)| *plain).or(is_junction.then_some('+'))
}
