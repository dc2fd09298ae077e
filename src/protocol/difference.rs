//! What differs between two texts. Every caller comes here, as each kind of item that is compared
//! puts another 100 KiB of algorithm in the binary.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, capture_diff_slices_deadline, diff_ratio};

/// After this a difference is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_millis(300);

/// The steps that lead from one list of lines or words to the other.
pub fn steps(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    capture_diff_slices_deadline(Algorithm::Myers, old, new, Instant::now().checked_add(PATIENCE))
}

/// The share of their characters that two names have in common, from 0 to 1.
pub fn likeness(one: &str, other: &str) -> f32 {
    let [one, other] = [one, other].map(|name| name.split_inclusive(|_| true).collect::<Vec<_>>());
    diff_ratio(&steps(&one, &other), one.len(), other.len())
}
