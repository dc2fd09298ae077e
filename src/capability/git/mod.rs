//! Looking at the workspace's git repository.

use std::sync::Arc;

use super::shell::Shell;
use crate::agent::AnyTool;

pub fn tools(_shell: &Arc<Shell>) -> Vec<Box<dyn AnyTool>> {
    Vec::new()
}
