//! The workbench.
//!
//! [`app::App`] is the state, `update` changes it and returns effects, and `view` draws it. Neither
//! does I/O: [`driver`] reads keys and events, carries out the effects and decides when to draw.

mod actions;
mod app;
mod chores;
mod chrome;
mod completion;
mod composer;
mod dialogs;
mod driver;
mod frames;
mod glyphs;
mod hearing;
mod history;
mod keeper;
mod keymap;
mod keys;
mod layout;
mod mouse;
mod pane_keys;
mod panes;
mod pen;
mod picture;
mod screen;
mod slash;
mod status;
#[cfg(test)]
mod tests;
mod text;
mod theme;
mod update;
mod view;
mod widgets;

pub use driver::run;
