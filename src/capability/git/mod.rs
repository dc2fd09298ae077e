//! Looking at the workspace's git repository.
//!
//! These tools never ask, so they must be safe on a repository that nobody has vetted: they run no
//! program that its config names, write nothing, and show no hidden file.

mod diff;
mod recent;
mod repository;
mod status;

use std::sync::Arc;

use super::shell::Shell;
use crate::agent::AnyTool;
pub use recent::{Recent, recent};

pub fn tools(shell: &Arc<Shell>) -> Vec<Box<dyn AnyTool>> {
    vec![Box::new(status::GitStatus(shell.clone())), Box::new(diff::GitDiff(shell.clone()))]
}
