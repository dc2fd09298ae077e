//! The ways in: the command line, headless runs and the workbench.

mod acp;
mod cli;
mod console;
mod gateway;
mod node;
mod print;
mod tui;
mod wizard;

pub use cli::main;
