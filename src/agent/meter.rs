//! What an agent and its workers have spent, and how much they may.

use std::sync::Mutex;

use crate::platform::lock;
use crate::protocol::Usage;

#[derive(Default)]
pub struct Meter {
    spent: Mutex<Usage>,
    limit: Mutex<Option<u64>>,
}

impl Meter {
    pub fn add(&self, usage: Usage) {
        *lock(&self.spent) += usage;
    }

    /// Since this process began to host the agent.
    pub fn spent(&self) -> Usage {
        *lock(&self.spent)
    }

    /// Read and written.
    pub fn tokens(&self) -> u64 {
        let spent = self.spent();
        spent.input_tokens.saturating_add(spent.output_tokens)
    }

    /// No request is sent once [`Self::tokens`] has reached the limit. Gives the earlier limit.
    pub fn set_limit(&self, limit: Option<u64>) -> Option<u64> {
        std::mem::replace(&mut lock(&self.limit), limit)
    }

    pub fn limit(&self) -> Option<u64> {
        *lock(&self.limit)
    }

    pub fn is_spent(&self) -> bool {
        self.limit().is_some_and(|limit| self.tokens() >= limit)
    }
}
