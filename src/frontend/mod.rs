//! The ways in: the command line, headless runs and the workbench.

mod acp;
mod cli;
mod console;
mod node;
mod print;
mod tui;
mod wizard;

pub use cli::main;
