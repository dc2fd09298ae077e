//! The `[goal]` table of `config.toml`.

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use serde::Deserialize;

use crate::protocol::{GoalLimits, LimitChoices};

const ROUNDS: u32 = 20;
const MINUTES: u64 = 120;
const TOKENS: u64 = 5_000_000;
const CHECK_MINUTES: u64 = 20;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GoalConfig {
    max_rounds: Option<NonZeroU32>,
    max_minutes: Option<NonZeroU32>,
    max_tokens: Option<NonZeroU64>,
    /// For one run of one check.
    check_minutes: Option<NonZeroU32>,
}

impl GoalConfig {
    pub fn overlay(&mut self, workspace: Self) {
        self.max_rounds = workspace.max_rounds.or(self.max_rounds);
        self.max_minutes = workspace.max_minutes.or(self.max_minutes);
        self.max_tokens = workspace.max_tokens.or(self.max_tokens);
        self.check_minutes = workspace.check_minutes.or(self.check_minutes);
    }

    pub fn limits(&self, chosen: LimitChoices) -> GoalLimits {
        GoalLimits {
            rounds: chosen.rounds.unwrap_or(self.max_rounds.map_or(ROUNDS, NonZeroU32::get)),
            seconds: chosen.seconds.unwrap_or(seconds(self.max_minutes, MINUTES)),
            tokens: chosen.tokens.unwrap_or(self.max_tokens.map_or(TOKENS, NonZeroU64::get)),
        }
    }

    pub fn check_limit(&self) -> Duration {
        Duration::from_secs(seconds(self.check_minutes, CHECK_MINUTES))
    }
}

fn seconds(minutes: Option<NonZeroU32>, default: u64) -> u64 {
    minutes.map_or(default, |minutes| minutes.get().into()) * 60
}
