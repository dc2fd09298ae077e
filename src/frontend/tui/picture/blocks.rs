//! An image as half blocks: two pixels a cell, one as its ink and one as its paper.

use image::{Rgb, RgbImage};
use ratatui::style::{Color, Style};
use ratatui::text::Span;

use crate::capability::media::raster;
use crate::frontend::tui::text::{Row, decoration};
use crate::frontend::tui::theme::reduced;
use crate::platform::terminal::Colors;

pub fn rows(pixels: &RgbImage, (columns, rows): (usize, usize), colors: Colors) -> Vec<Row> {
    let (columns, rows) = (columns as u32, rows as u32);
    let pixels = raster::resized(pixels, (columns, 2 * rows));
    let colour = |x, y| {
        let Rgb([red, green, blue]) = pixels[(x, y)];
        reduced(Color::Rgb(red, green, blue), colors)
    };
    let cell = |x, row: u32| {
        let style = Style { fg: colour(x, 2 * row), bg: colour(x, 2 * row + 1), ..Style::new() };
        Span::styled("▀", decoration(style))
    };
    (0..rows).map(|row| (0..columns).map(|x| cell(x, row)).collect()).collect()
}
