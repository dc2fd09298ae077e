//! Turning text into rows of a given width.
//!
//! Long text is kept in pieces of bounded size, and only the pieces on the screen are laid out. No
//! rows are cached, so a frame's cost depends on the screen alone.

mod copy;
pub mod diff;
mod document;
pub mod figures;
pub mod highlight;
mod markdown;
mod outline;
mod split;
mod table;
mod wrap;

pub use copy::{copied, decoration};
pub use document::Document;
pub use outline::outline;
pub use wrap::{Break, cells, fit, hang, padded, spread, wrap};

pub type Row = ratatui::text::Line<'static>;
