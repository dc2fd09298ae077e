//! Telling from a file's facts alone that it has not changed.

use crate::platform::fs::tree::Facts;

const SECOND: i128 = 1_000_000_000;
/// Kernels stamp files by a clock that ticks every 16 ms at worst.
const TICK: i128 = SECOND / 50;
/// FAT counts in twos of seconds, HFS+ and ext3 in seconds.
const COARSE_TICK: i128 = 2 * SECOND + TICK;

/// Never zero. Stamps are stored, so this must give the same in every release.
pub fn stamp(facts: &Facts) -> u64 {
    let Facts { mode, size, inode, modified, changed, .. } = *facts;
    let parts = [mode.into(), size, inode, modified as u64, changed as u64];
    let mix = |stamp: u64, part: u64| {
        let product = (stamp ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ (product >> 29)
    };
    parts.into_iter().fold(1, mix).max(1)
}

/// Whether whatever happens to a file from `now` on gets a later time than `time`. Until then a
/// second edit of the same size could leave every fact as it is.
pub fn is_past(time: i128, now: i128) -> bool {
    time + if time % SECOND == 0 { COARSE_TICK } else { TICK } < now
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_not_trusted_within_its_own_tick() {
        let (fine, whole, millisecond) = (5 * SECOND + 1, 6 * SECOND, SECOND / 1000);
        assert!(!is_past(fine, fine + 16 * millisecond) && is_past(fine, fine + 30 * millisecond));
        assert!(!is_past(whole, whole + 2 * SECOND) && is_past(whole, whole + 3 * SECOND));
        assert!(!is_past(fine, fine - SECOND));
    }
}
