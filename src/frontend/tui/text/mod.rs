//! Turning text into rows of a given width.
//!
//! Long text is kept in pieces of bounded size, and only the pieces on the screen are laid out. No
//! rows are cached, so a frame's cost depends on the screen alone.

pub mod diff;
mod document;
pub mod figures;
pub mod highlight;
mod markdown;
mod split;
mod table;
mod wrap;

pub use document::Document;
pub use wrap::{Break, cells, fit, hang, spread, wrap};

pub type Row = ratatui::text::Line<'static>;
