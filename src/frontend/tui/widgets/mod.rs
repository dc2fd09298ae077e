//! Parts that panes and dialogs are made of.

mod editor;
mod field;
mod list;
mod menu;
mod pager;
mod panel;
mod scroll;

pub use editor::Editor;
pub use field::{Field, edit, pasted};
pub use list::{List, list_and_detail, movement};
pub use menu::{Choice, Menu, matches};
pub use pager::Pager;
pub use panel::{Hints, Panel, Room, frame, gauge, hint_spans, paint};
pub use scroll::{Content, Move, Place, Scroll};
