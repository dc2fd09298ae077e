//! What the property tests of the gateway's parsers share. `PROPTEST_CASES` makes them run longer.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Valid input with up to four stretches cut out, doubled or overwritten.
pub fn damaged(valid: impl Strategy<Value = String>) -> impl Strategy<Value = Vec<u8>> {
    let edits = prop::collection::vec((any::<Index>(), 0..24usize, 0..3, any::<u8>()), 0..5);
    (valid, edits).prop_map(|(text, edits)| {
        let mut bytes = text.into_bytes();
        for (at, length, kind, byte) in edits {
            let start = at.index(bytes.len() + 1);
            let stretch = start..bytes.len().min(start + length);
            let with = match kind {
                0 => Vec::new(),
                1 => bytes[stretch.clone()].repeat(2),
                _ => vec![byte],
            };
            bytes.splice(stretch, with);
        }
        bytes
    })
}
