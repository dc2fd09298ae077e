//! Finds weakened helpers outside the tests' own files: functions whose job is to assert.

use super::functions::functions;
use super::suite::{self, squeezed};
use crate::capability::goal::rank::words;

/// Compared with no blanks in them.
const ASSERTIONS: &[&str] = &[
    "self.assert",
    "AssertionError",
    "pytest.fail(",
    "t.Fatal",
    "t.Error",
    ").toBe",
    ").toEqual(",
    ").toStrictEqual(",
];
const VERBS: &[&str] = &["check", "ensure", "expect", "must", "should", "verify"];
pub const LIKENESSES: &[&str] = &["close", "eq", "equal", "equals", "same"];

/// Why a helper in `new` is weaker than in `old`. One that was only added or moved away is not.
pub fn judge(old: &str, new: &str) -> Option<&'static str> {
    let [old_lines, new_lines] = [old, new].map(|text| text.lines().collect::<Vec<_>>());
    let (before, now) = (functions(&old_lines), functions(&new_lines));
    let is_weakened = |(name, was): (&&str, &Vec<&[&str]>)| {
        let is = now.get(name).map_or(&[][..], Vec::as_slice);
        if was == is {
            return false;
        }
        let (is_redefined, was, is) = (is.len() > was.len(), was.concat(), is.concat());
        let mut assertions = was.iter().filter(|line| is_assertion(line)).peekable();
        let judges = assertions.peek().is_some() && !was.iter().any(|line| gives_value(line));
        if is.is_empty() {
            // Something other than a function may have taken its name.
            is_named_helper(name, judges) && new.contains(&format!("{name} ="))
        } else if is_named_helper(name, judges) {
            is_redefined || suite::judge(&was.join("\n"), &is.join("\n")).is_some()
        } else {
            let code = is.iter().filter(|line| !line.trim_start().starts_with(['#', '/']));
            let code: String = code.map(|line| squeezed(line)).collect();
            judges && assertions.any(|line| !code.contains(&squeezed(line)))
        }
    };
    before.iter().any(is_weakened).then_some("a function that asserts was changed")
}

/// A parser's `expect_token` and a server's `check_password` are not helpers.
fn is_named_helper(name: &str, judges: bool) -> bool {
    let words: Vec<_> = words(name).iter().map(|word| word.to_ascii_lowercase()).collect();
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    has(&["assert"]) || has(VERBS) && (judges || has(LIKENESSES))
}

fn is_assertion(line: &str) -> bool {
    let line = squeezed(line);
    line.starts_with("assert") || ASSERTIONS.iter().any(|mark| line.contains(mark))
}

/// A function that gives a value has other work than asserting.
fn gives_value(line: &str) -> bool {
    let returned = line.trim().strip_prefix("return ").or(line.split_once(") -> ").map(|it| it.1));
    returned.is_some_and(|value| !value.starts_with("None"))
}
