//! Showing a colour on a terminal that has fewer.

use ratatui::style::Color;

use crate::platform::terminal::Colors;

const CUBE_LEVELS: [u8; 6] = [0, 95, 135, 175, 215, 255];

/// `None` if the terminal has nothing like it.
pub fn reduced(colour: Color, colors: Colors) -> Option<Color> {
    match (colour, colors) {
        (_, Colors::None) | (Color::Rgb(..) | Color::Indexed(16..), Colors::Sixteen) => None,
        (Color::Rgb(red, green, blue), Colors::Indexed) => {
            let distance = |index: &u8| -> u32 {
                let pairs = rgb_of(*index).into_iter().zip([red, green, blue]);
                pairs.map(|(theirs, ours)| u32::from(theirs.abs_diff(ours)).pow(2)).sum()
            };
            // The first sixteen are whatever the user made them.
            (16..=255).min_by_key(distance).map(Color::Indexed)
        }
        _ => Some(colour),
    }
}

/// Of xterm's colours from 16 up.
pub fn rgb_of(index: u8) -> [u8; 3] {
    match index.checked_sub(232) {
        Some(grey) => [8 + 10 * grey; 3],
        None => [36, 6, 1].map(|step| CUBE_LEVELS[usize::from((index - 16) / step % 6)]),
    }
}
