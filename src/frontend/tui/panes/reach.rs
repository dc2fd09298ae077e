//! How far back in its session a pane reaches.
//!
//! A pane that grows with each step holds only the latest ones, so a long session takes no more
//! memory than a short one. The rest come back from the history while the user looks at them.

use crate::frontend::tui::app::Effect;
use crate::protocol::{Event, EventKind};

/// Requests to the model, each with its calls. They are more than any screen shows.
pub const KEPT_STEPS: usize = 300;
/// Dropping moves all that is kept, so it waits for this many more.
const SPARE_STEPS: usize = 50;

#[derive(Default)]
pub struct Reach {
    /// The `seq` of the `step_start` from which all is held, or 0 if nothing is left out.
    pub from: u64,
    /// What `from` was when the rest was asked for.
    asked_at: u64,
}

impl Reach {
    /// Asks once for what is left out, and again only after it was not wanted for a while.
    pub fn want_all(&mut self, is_wanted: bool, pane: &'static str, effects: &mut Vec<Effect>) {
        let before = if is_wanted { self.from } else { 0 };
        if std::mem::replace(&mut self.asked_at, before) != before && before > 0 {
            effects.push(Effect::Recall { pane, before });
        }
    }
}

/// How many of the steps that are held it is time to drop.
pub fn surplus(steps: usize) -> Option<usize> {
    (steps >= KEPT_STEPS + SPARE_STEPS).then(|| steps - KEPT_STEPS)
}

/// The `seq` of the first step to hold of a stored session, if not all are.
pub fn first_kept<'a>(events: impl DoubleEndedIterator<Item = &'a Event>) -> Option<u64> {
    let mut steps = events.rev().filter(|it| matches!(it.kind, EventKind::StepStart { .. }));
    let first = steps.nth(KEPT_STEPS - 1)?;
    steps.next().map(|_| first.seq)
}
