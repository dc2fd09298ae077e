//! Generators that the property tests of this folder share.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::protocol::Arguments;

/// What means something to JSON, to an event stream or to a model's markup.
const AWKWARD: &[&str] = &[
    "\"",
    "'",
    "\\",
    "\n",
    "\r\n",
    "\t",
    " ",
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "`",
    "```",
    "<",
    "|",
    "\\u12",
    "\0",
    "é",
    "한",
    "\u{1d11e}",
    "\u{feff}",
    "\u{2028}",
    "data: ",
    "[DONE]",
    "null",
    "12",
    "</tool_call>",
    "</think>",
    "<|call|>",
    "[TOOL_CALLS]",
];

/// `PROPTEST_CASES` sets a longer run.
pub fn config(cases: u32) -> ProptestConfig {
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(7), None);
    ProptestConfig { cases, rng_seed, failure_persistence, ..ProptestConfig::default() }
}

pub fn text() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        4 => select(AWKWARD).prop_map(String::from),
        2 => select(&["a", "path", "Some words."][..]).prop_map(String::from),
        1 => any::<char>().prop_map(String::from),
    ];
    prop::collection::vec(piece, 0..6).prop_map(|pieces| pieces.concat())
}

pub fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        4 => text().prop_map(Value::from),
        1 => Just(Value::Null),
        1 => any::<bool>().prop_map(Value::from),
        1 => prop_oneof![0..3u64, Just(u64::MAX)].prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => (-1e300..1e300).prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

pub fn arguments() -> impl Strategy<Value = Arguments> {
    let key = select(&["path", "content", "name", "arguments", "old_string"][..]);
    prop::collection::vec((key.prop_map(String::from), value()), 0..4)
        .prop_map(Arguments::from_iter)
}

pub fn cuts() -> impl Strategy<Value = Vec<Index>> {
    prop::collection::vec(any::<Index>(), 0..12)
}

/// The ranges that `cuts` part a length into.
pub fn parts(length: usize, cuts: &[Index]) -> Vec<std::ops::Range<usize>> {
    let mut ends: Vec<_> =
        cuts.iter().map(|cut| cut.index(length + 1)).chain([0, length]).collect();
    ends.sort_unstable();
    ends.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

pub fn pieces<'a>(text: &'a str, cuts: &[Index]) -> Vec<&'a str> {
    let near = |at| text.floor_char_boundary(at);
    parts(text.len(), cuts).into_iter().map(|it| &text[near(it.start)..near(it.end)]).collect()
}
