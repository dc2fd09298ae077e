//! The workbench.
//!
//! [`app::App`] is the state, `update` changes it and returns effects, and `view` draws it. Neither
//! does I/O: [`driver`] reads keys and events, carries out the effects and decides when to draw.

mod actions;
mod app;
mod chrome;
mod composer;
mod dialogs;
mod driver;
mod history;
mod keys;
mod panes;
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
