//! The agents of a network as processes: spawning them, their lives, and acting on them.

mod act;
mod birth;
mod crew;
mod herald;
mod life;
mod visit;
mod worktree;

use std::num::NonZeroU32;

use serde::Deserialize;

pub use self::act::{act, answer_for, review};
pub use self::birth::Birth;
pub use self::crew::{Crew, Lent, Role};
pub use self::life::{Life, Parts, Tenant};
pub use self::visit::visit;
use super::Settings;
use super::equipment::equip;
use crate::agent::event_stream;
use crate::protocol::Spawn;

/// The `[agents]` table of `config.toml`.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentsConfig {
    pub max_avatars: usize,
    /// 1 lets only the lead spawn.
    pub max_depth: u32,
    /// What one avatar may read and write, with its workers, before it needs the user.
    pub avatar_tokens: u64,
    /// The waits before a stuck avatar's tries.
    pub retry_seconds: Vec<u32>,
    pub workers_at_once: usize,
    pub worker_steps: NonZeroU32,
    pub worker_seconds: NonZeroU32,
    /// Agents on one local server take whole turns.
    pub take_turns: bool,
}

impl Default for AgentsConfig {
    fn default() -> Self {
        Self {
            max_avatars: 16,
            max_depth: 2,
            avatar_tokens: 5_000_000,
            retry_seconds: vec![15, 75, 240],
            workers_at_once: 4,
            worker_steps: NonZeroU32::MIN.saturating_add(39),
            worker_seconds: NonZeroU32::MIN.saturating_add(1_799),
            take_turns: true,
        }
    }
}

/// Spawns an avatar of the lead from outside any session.
pub async fn spawn(settings: &Settings, spawn: Spawn) -> anyhow::Result<String> {
    equip(settings, &event_stream(settings.agent()).0)?.1.crew.hatch(spawn).await
}
