//! Reading, changing and finding files.

use std::sync::Arc;

use crate::agent::AnyTool;
use crate::platform::sandbox::Sandbox;

pub fn tools(_sandbox: &Arc<Sandbox>) -> Vec<Box<dyn AnyTool>> {
    Vec::new()
}
