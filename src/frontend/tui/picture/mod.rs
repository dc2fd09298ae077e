//! An image in the conversation.
//!
//! Both ways of drawing one use ordinary cells, so it scrolls, clips and lies under dialogs as text
//! does. It is a line of text until it is first on the screen, and is then decoded on another thread.

mod blocks;
pub mod kitty;

use std::sync::{Arc, Mutex};

use image::RgbImage;
use ratatui::text::Span;

use super::text::{Row, fit};
use super::theme::Look;
use crate::capability::media::raster::{self, Bounds, Raster};
use crate::platform::lock;
use crate::platform::terminal::{Colors, Images};
use crate::protocol::Image;

const FOLDED_ROWS: usize = 14;
const UNFOLDED_ROWS: usize = kitty::MAX_ROWS;
const MAX_COLUMNS: usize = 160;
/// The usual width of a cell in pixels, and half of its height.
const CELL_PIXELS: f64 = 8.0;

#[derive(Clone)]
pub struct Picture(Arc<Mutex<State>>);

enum State {
    Unseen(Image),
    /// It is being decoded, or cannot be drawn.
    Unshown,
    Ready(Drawing),
}

struct Drawing {
    /// In pixels.
    size: (u32, u32),
    form: Form,
    /// The columns and rows that it last took, and those rows.
    cells: (usize, usize),
    rows: Vec<Row>,
}

enum Form {
    Blocks(RgbImage, Colors),
    Kitty(kitty::Upload),
}

impl Picture {
    pub fn new(image: &Image) -> Self {
        Self(Arc::new(Mutex::new(State::Unseen(image.clone()))))
    }

    /// The work of decoding it, given out once.
    pub fn decoding(&self, images: Images, colors: Colors) -> Option<impl FnOnce() + use<>> {
        let mut state = lock(&self.0);
        let image = match std::mem::replace(&mut *state, State::Unshown) {
            State::Unseen(image) => image,
            other => {
                *state = other;
                return None;
            }
        };
        let shared = self.0.clone();
        (images != Images::None).then_some(move || {
            if let Ok(drawing) = Drawing::of(&image, images, colors) {
                *lock(&shared) = State::Ready(drawing);
            }
        })
    }

    /// What a terminal must be sent so that it can fill the cells last drawn.
    pub fn placement(&self) -> Option<kitty::Placement> {
        match &*lock(&self.0) {
            State::Ready(Drawing { form: Form::Kitty(upload), cells, .. }) if cells.0 > 0 => {
                Some(kitty::Placement { upload: upload.clone(), cells: *cells })
            }
            _ => None,
        }
    }

    pub fn rows(&self, width: usize, look: &Look) -> Vec<Row> {
        let State::Ready(drawing) = &mut *lock(&self.0) else {
            return vec![fit(&[Span::styled("[image]", look.theme.muted)], width)];
        };
        let most_rows = if look.unfolded { UNFOLDED_ROWS } else { FOLDED_ROWS };
        let cells = cells_for(drawing.size, width.min(MAX_COLUMNS), most_rows);
        if std::mem::replace(&mut drawing.cells, cells) != cells {
            drawing.rows = match &drawing.form {
                Form::Blocks(pixels, colors) => blocks::rows(pixels, cells, *colors),
                Form::Kitty(upload) => upload.rows(cells),
            };
        }
        drawing.rows.clone()
    }
}

impl Drawing {
    fn of(image: &Image, images: Images, colors: Colors) -> anyhow::Result<Self> {
        let raster = Raster::decode(image)?;
        let size = raster.size();
        let scaled = |side, pixels| raster.scaled(raster::within(size, Bounds { side, pixels }));
        let form = match images {
            Images::Kitty => Form::Kitty(kitty::Upload::of(&raster::png(&scaled(1568, 1 << 20))?)),
            _ => Form::Blocks(scaled(2 * MAX_COLUMNS as u32, 1 << 14), colors),
        };
        Ok(Self { size, form, cells: (0, 0), rows: Vec::new() })
    }
}

/// Columns and rows of the image's shape. A small image is not blown up.
fn cells_for((width, height): (u32, u32), columns: usize, rows: usize) -> (usize, usize) {
    let (wide, high) = (f64::from(width) / CELL_PIXELS, f64::from(height) / CELL_PIXELS / 2.0);
    let scale = (columns as f64 / wide).min(rows as f64 / high).min(1.0);
    let [columns, rows] = [wide, high].map(|side| ((side * scale).round() as usize).max(1));
    (columns, rows)
}
