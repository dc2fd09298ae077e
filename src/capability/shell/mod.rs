//! Running commands.

use std::sync::Arc;

use crate::agent::AnyTool;
use crate::platform::sandbox::{Sandbox, SandboxConfig};

/// One session's commands and background jobs.
pub struct Shell {}

impl Shell {
    pub fn new(_sandbox: &Arc<Sandbox>, _config: &SandboxConfig) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {}))
    }
}

pub fn tools(_shell: &Arc<Shell>) -> Vec<Box<dyn AnyTool>> {
    Vec::new()
}
