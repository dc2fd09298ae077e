//! The loop guard: it warns a model that goes in circles once, and then stops it.
//!
//! A step repeats only if its calls and their results are the same, so running the tests after
//! each new edit is never taken for a loop.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::protocol::{Block, ToolCall, ToolResult, ToolStatus};

const LONGEST_CYCLE: usize = 4;
const ROUNDS_BEFORE_WARNING: usize = 3;
const STEPS_REMEMBERED: usize = LONGEST_CYCLE * (ROUNDS_BEFORE_WARNING + 1);
const FAILURES_BEFORE_WARNING: u32 = 6;
const FAILURES_BEFORE_STOP: u32 = 10;
const MAX_CALLS_IN_REPLY: usize = 32;

/// A reply has run away when it ends in one phrase, this many times over, for this many bytes.
const RUNAWAY_REPEATS: usize = 12;
const RUNAWAY_BYTES: usize = 3_000;
const LONGEST_PHRASE: usize = 600;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    Fine,
    /// For the model.
    Warn(&'static str),
    /// For the user.
    Stop(&'static str),
}

#[derive(Default)]
pub struct Guard {
    steps: Vec<u64>,
    failures: u32,
    ran_away: bool,
    flooded: bool,
}

impl Guard {
    pub fn after_step(&mut self, calls: &[ToolCall], results: &[ToolResult]) -> Verdict {
        let mut step = DefaultHasher::new();
        for (call, result) in calls.iter().zip(results) {
            (&call.name, &call.arguments, &result.text).hash(&mut step);
        }
        self.steps.push(step.finish());
        self.steps.drain(..self.steps.len().saturating_sub(STEPS_REMEMBERED));
        let all_failed = results.iter().all(|result| result.status != ToolStatus::Ok);
        self.failures = if all_failed { self.failures + 1 } else { 0 };
        let floods_again =
            calls.len() > MAX_CALLS_IN_REPLY && std::mem::replace(&mut self.flooded, true);

        if floods_again {
            Verdict::Stop("the model keeps making too many calls in one reply")
        } else if self.cycles(ROUNDS_BEFORE_WARNING + 1, 0) {
            Verdict::Stop("the model kept repeating the same calls with the same results")
        } else if self.failures >= FAILURES_BEFORE_STOP {
            Verdict::Stop("the model's calls kept failing")
        } else if self.cycles(ROUNDS_BEFORE_WARNING, 0) && !self.cycles(ROUNDS_BEFORE_WARNING, 1) {
            Verdict::Warn(
                "You are repeating the same calls and getting the same results. Do something \
                 different, or answer the user now.",
            )
        } else if self.failures == FAILURES_BEFORE_WARNING {
            Verdict::Warn(
                "Your last calls all failed. Read the errors and change your approach, or tell \
                 the user what is in the way.",
            )
        } else {
            Verdict::Fine
        }
    }

    pub fn after_runaway(&mut self) -> Verdict {
        if std::mem::replace(&mut self.ran_away, true) {
            return Verdict::Stop("the model kept repeating one phrase without end");
        }
        Verdict::Warn("Your reply repeated itself without end and was dropped. Be brief.")
    }

    /// Whether the steps, less the last `skip`, end in a short cycle that ran `rounds` times.
    fn cycles(&self, rounds: usize, skip: usize) -> bool {
        let steps = &self.steps[..self.steps.len().saturating_sub(skip)];
        (1..=LONGEST_CYCLE).any(|period| ends_in_cycle(steps, period, period * rounds))
    }
}

fn ends_in_cycle<T: PartialEq>(items: &[T], period: usize, length: usize) -> bool {
    items
        .len()
        .checked_sub(length)
        .is_some_and(|start| items[start..items.len() - period] == items[start + period..])
}

/// Whether a reply that is still streaming has fallen into endless repetition.
pub fn is_runaway(text: &str) -> bool {
    (1..=LONGEST_PHRASE).any(|period| {
        ends_in_cycle(text.as_bytes(), period, RUNAWAY_BYTES.max(period * RUNAWAY_REPEATS))
    })
}

/// Marks the calls past the limit of one reply, so that they are answered but not run.
pub fn limit_calls(blocks: &mut [Block]) {
    let calls = blocks.iter_mut().filter_map(|block| match block {
        Block::ToolCall(call) => Some(call),
        _ => None,
    });
    for call in calls.skip(MAX_CALLS_IN_REPLY) {
        call.fault = Some(format!("Not run: at most {MAX_CALLS_IN_REPLY} calls in one reply."));
    }
}
