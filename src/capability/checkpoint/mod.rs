//! A checkpoint around every turn that changes files.

use std::sync::Arc;

use crate::agent::Hook;
use crate::platform::dirs::Dirs;
use crate::platform::sandbox::Sandbox;

pub struct Checkpoints {}

impl Checkpoints {
    pub fn new(_sandbox: &Arc<Sandbox>, _dirs: &Dirs) -> Arc<Self> {
        Arc::new(Self {})
    }
}

impl Hook for Checkpoints {}
