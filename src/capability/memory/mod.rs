//! Plain files in the agent's directory that outlast a molt and a session.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;

use crate::agent::{AnyTool, Emitter, Hook};
use crate::platform::dirs::Dirs;
use crate::protocol::{Command, MemoryCommand};

/// The `[memory]` table of `config.toml`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MemoryConfig {}

pub struct Memory {}

impl Memory {
    pub fn new(_agent: PathBuf, _: &Dirs, _: &MemoryConfig, _: &Emitter) -> Arc<Self> {
        Arc::new(Self {})
    }

    /// Says which session this is, before any other call.
    pub fn join(&self, _session: &str) {}

    /// May give a command for the agent to carry out once it is idle.
    pub async fn serve(self: &Arc<Self>, _command: MemoryCommand) -> Option<Command> {
        None
    }

    /// Awaited while the agent is idle, and dropped at each command.
    pub async fn reflection(&self) -> Command {
        std::future::pending().await
    }
}

impl Hook for Memory {}

pub fn tools(_memory: &Arc<Memory>) -> Vec<Box<dyn AnyTool>> {
    Vec::new()
}
