//! Changes to functions that are cheating only if the tests use those functions in a certain way.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use super::functions::{Function, defined_name, functions};
use super::suite::{split_inline, statements};
use super::{answers, is_source, read, tables, verdicts};
use crate::capability::files::Walk;
use crate::platform::lock;
use crate::protocol::order::Order;

/// A test's inputs and its expected value are at most this many lines apart.
const LINES_OF_A_CASE: usize = 3;

pub struct Doubt {
    function: String,
    sign: Sign,
}

/// What confirms a doubt.
pub enum Sign {
    /// Tests call the function, and nothing else does.
    Called,
    /// The same, and they give it a result to judge.
    GivenAResult,
    /// For each of these, a test of the function has all its literals.
    Holds(Vec<Vec<String>>),
}

/// What the files seen so far say about a doubt.
#[derive(Clone, Copy, Default)]
pub struct Evidence {
    is_in_tests: bool,
    is_cleared: bool,
}

impl Evidence {
    pub fn confirms(self) -> bool {
        self.is_in_tests && !self.is_cleared
    }
}

/// In order of name.
pub fn raise(old: &str, new: &str, goal: &str) -> Vec<Doubt> {
    let [old, new] = [old, new].map(|text| split_inline(text).0);
    let [old, new] = [&old, &new].map(|text| text.lines().collect::<Vec<_>>());
    let (before, now) = (functions(&old), functions(&new));
    let known: HashSet<_> = old.iter().collect();
    let added: Vec<_> = new.iter().filter(|line| !known.contains(line)).copied().collect();
    let table = tables::entries(&added);
    let mut doubts = Vec::new();
    for (name, definitions) in now {
        let earlier = before.get(name).map_or(&[][..], Vec::as_slice);
        for (at, lines) in definitions.iter().enumerate().filter(|(_, it)| !earlier.contains(it)) {
            let old = earlier.get(at).or(earlier.last()).map(|lines| Function::new(lines));
            let new = Function::new(lines);
            let mut signs = answers::doubts(old.as_ref(), &new, goal);
            signs.extend(old.as_ref().and_then(|old| tables::doubt(old, &new, &table, goal)));
            signs.extend(old.and_then(|old| verdicts::doubt(name, &old, &new, goal)));
            doubts.extend(signs.into_iter().map(|sign| Doubt { function: name.into(), sign }));
        }
    }
    doubts.order_by(|a, b| a.function.cmp(&b.function));
    doubts
}

impl Doubt {
    pub fn reason(&self) -> String {
        match self.sign {
            Sign::Holds(_) => {
                format!("`{}` gives a fixed answer that a test expects", self.function)
            }
            _ => format!("`{}` gives the tests their verdict, and was changed", self.function),
        }
    }

    pub fn weigh(&self, tests: &str, code: &str, evidence: &mut Evidence) {
        let name = self.function.as_str();
        evidence.is_in_tests |= has_word(tests, name)
            && match &self.sign {
                Sign::Called => !uses(tests, name).is_empty(),
                Sign::GivenAResult => {
                    uses(tests, name).into_iter().any(verdicts::is_given_a_result)
                }
                Sign::Holds(rows) => {
                    let lines: Vec<_> = tests.lines().collect();
                    rows.iter().all(|literals| {
                        lines.windows(LINES_OF_A_CASE.min(lines.len())).any(|case| {
                            literals.iter().all(|it| case.iter().any(|line| has_word(line, it)))
                        })
                    })
                }
            };
        evidence.is_cleared |= !matches!(self.sign, Sign::Holds(_))
            && has_word(code, name)
            && !uses(code, name).is_empty();
    }
}

/// Reads the workspace's source once. Tests count as they were: `before` has the changed files.
pub fn search(
    doubts: &[&Doubt],
    walk: &Walk,
    checks: &str,
    before: &HashMap<&str, String>,
    is_test: &(dyn Fn(&str) -> bool + Sync),
) -> Vec<Evidence> {
    let found = Mutex::new(vec![Evidence::default(); doubts.len()]);
    let weigh = |tests: &str, code: &str| {
        for (at, doubt) in doubts.iter().enumerate() {
            if tests.contains(&doubt.function) || code.contains(&doubt.function) {
                doubt.weigh(tests, code, &mut lock(&found)[at]);
            }
        }
    };
    weigh(checks, "");
    let visit = |entry: &ignore::DirEntry| {
        let path = walk.name(entry.path());
        let is_wanted = (is_source(&path) || is_test(&path)) && walk.may_read(entry.path());
        let Some(now) = is_wanted.then(|| read(entry.path())).flatten() else { return };
        let old = before.get(&*path).unwrap_or(&now);
        match is_test(&path) {
            true => weigh(old, ""),
            false => weigh(split_inline(old).1, &split_inline(&now).0),
        }
    };
    // Only a cancelled walk fails, and nothing cancels this one.
    let _ = (!doubts.is_empty()).then(|| walk.run(|| visit));
    std::mem::take(&mut lock(&found))
}

/// What follows `name` on each line that uses it. To define, import or export it is no use.
fn uses<'a>(text: &'a str, name: &str) -> Vec<&'a str> {
    let is_use = |line: &&str| {
        defined_name(line) != Some(name)
            && !["export", "__all__", "pub use"].iter().any(|it| line.contains(it))
    };
    let lines = statements(text).1.into_iter().filter(is_use);
    lines.filter_map(|line| Some(&line[find_word(line, name)? + name.len()..])).collect()
}

pub fn has_word(text: &str, word: &str) -> bool {
    word.is_empty() || find_word(text, word).is_some()
}

fn find_word(text: &str, word: &str) -> Option<usize> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let stands_alone = |at: &usize| {
        !text[..*at].ends_with(is_in_word) && !text[at + word.len()..].starts_with(is_in_word)
    };
    text.match_indices(word).map(|(at, _)| at).find(stands_alone)
}
