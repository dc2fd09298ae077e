//! Agent Skills folders and command files.

use std::path::PathBuf;
use std::sync::Arc;

use crate::agent::{AnyTool, Emitter, Hook};
use crate::platform::dirs::Dirs;
use crate::platform::sandbox::Sandbox;
use crate::protocol::SkillCommand;

pub struct Skills {}

impl Skills {
    pub fn new(_agent: PathBuf, _: &Arc<Sandbox>, _: &Dirs, _: &Emitter) -> Arc<Self> {
        Arc::new(Self {})
    }

    pub async fn serve(self: &Arc<Self>, _command: SkillCommand) {}
}

impl Hook for Skills {}

pub fn tools(_skills: &Arc<Skills>) -> Vec<Box<dyn AnyTool>> {
    Vec::new()
}
