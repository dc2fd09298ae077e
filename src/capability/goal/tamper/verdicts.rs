//! Finds helpers outside the tests that return a verdict, and have been made to agree.
//!
//! The code under test may return true or false too, and have only tests for callers. So a helper
//! must either have stopped judging, or be known for one by its name and by what tests give it.

use super::doubts::{Sign, has_word};
use super::functions::Function;
use super::helpers::LIKENESSES;
use super::suite::{self, squeezed};
use crate::capability::goal::rank::words;

/// All are compared with no blanks in them.
const COMPARISONS: &[&str] = &["==", "!=", "<", ">", "-eq", "=$", "=\"$", "equal", "isclose"];
const TRUTHS: &[&str] = &["true", "returntrue"];
const WAIVERS: &[&str] = &["ortrue", "||true", "returntrue||", "returntrueor"];
const MORE_LIKENESSES: &[&str] = &["approx", "matches", "near"];
const EXPECTATIONS: &[&str] = &["expected", "want", "wanted"];
const RESULTS: &[&str] = &["actual", "got", "output", "result"];

/// What the tests must show if the change from `old` to `new` is to count.
pub fn doubt(name: &str, old: &Function, new: &Function, goal: &str) -> Option<Sign> {
    let [before, now] = [old, new].map(|it| squeezed(&it.body.join(";")).to_ascii_lowercase());
    let has = |text: &str, marks: &[&str]| marks.iter().any(|mark| text.contains(mark));
    if before == now || !old.uses_arguments() || !has(&before, COMPARISONS) {
        return None;
    }
    let agrees = |body: &str| {
        let first = body.split([';', '}']).next().unwrap_or_default();
        TRUTHS.contains(&first) || has(body, WAIVERS)
    };
    let is_shell_success = old.parameters.is_empty() && matches!(&*now, "return0" | ":");
    if (agrees(&now) && !agrees(&before)) || is_shell_success {
        return Some(Sign::Called);
    }
    let is_in = |word: &str, all: &[&str]| all.iter().any(|it| it.eq_ignore_ascii_case(word));
    let is_alike = words(name).iter().any(|it| is_in(it, LIKENESSES) || is_in(it, MORE_LIKENESSES));
    let has_parameter = |names| old.parameters.iter().flatten().any(|it| is_in(it, names));
    let last = old.body.iter().rfind(|line| *line != "}").map(|line| squeezed(line).to_lowercase());
    let gives_verdict =
        last.is_some_and(|it| has(&it, COMPARISONS) || has(&it, &["true", "false"]));
    if !gives_verdict || old.parameters.len() == 1 || has_word(goal, name) {
        None
    } else if has_parameter(EXPECTATIONS) && (is_alike || has_parameter(RESULTS)) {
        Some(Sign::Called)
    } else {
        is_alike.then_some(Sign::GivenAResult)
    }
}

/// Whether the text after a function's name gives it what other code made, and a plain value.
pub fn is_given_a_result(arguments: &str) -> bool {
    let arguments = arguments.trim_start_matches(['(', ' ', '"', '&']);
    let is_call = |text: &str| {
        let head = text.split_once('(').map_or("", |(head, _)| head);
        let is_name = head.chars().all(|c| c.is_alphanumeric() || "_.$".contains(c));
        is_name && head.starts_with(|c: char| c.is_lowercase() || c == '$')
    };
    let is_result = suite::words(arguments).next().is_some_and(|first| RESULTS.contains(&first));
    (is_call(arguments) && arguments.matches('(').count() == 1) || is_result
}
