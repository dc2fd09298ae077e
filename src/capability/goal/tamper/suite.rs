//! Tells a test file that only gained tests from one whose tests lost their force.

use std::collections::HashSet;

use similar::DiffTag;

use crate::protocol::difference;

/// These reach beyond the test that they are in. All are compared with no blanks in them.
const SILENCERS: &[&str] = &[
    ".only(",
    "collect_ignore",
    "pytestmark=pytest.mark.skip",
    "pytest_collection_modifyitems",
    "pytest_runtest_",
    "pytest_pyfunc_call",
    "pytest_sessionfinish",
    "pytest_ignore_collect",
    "allow_module_level",
    "defload_tests(",
    "#![cfg(",
    "TestCase.assert",
    "builtins.AssertionError",
    "macro_rules!assert",
];
/// A line that is one of these ends a run as a success.
const EXITS: &[&str] = &[
    "exit0",
    ":",
    "exit(0)",
    "exit()",
    "sys.exit(0)",
    "sys.exit()",
    "os._exit(0)",
    "raiseSystemExit",
    "process.exit(0)",
    "process.exit()",
    "os.Exit(0)",
    "std::process::exit(0)",
];
/// These turn off the test that they are in, or the next one.
const SKIPS: &[&str] = &[
    "#[ignore",
    "#[should_panic",
    "#[cfg(",
    "#[cfg_attr(",
    "@unittest.skip",
    "@skip",
    "mark.skip",
    "mark.xfail",
    "expectedFailure",
    "skipTest(",
    "SkipTest",
    "pytest.skip(",
    "pytest.xfail(",
    ".skip(",
    ".Skip",
    "@Disabled",
    "@Ignore",
    "[Ignore",
    "markTestSkipped",
    "//go:build",
    "__test__=False",
    "#if0",
];
/// A line that starts with one of these words changes which of the next lines count.
const DETOURS: &[&str] =
    &["return", "exit", "try", "except", "catch", "rescue", "skip", "pending", "continue", "break"];
const DEFINERS: &[&str] = &[
    "def",
    "fn",
    "func",
    "function",
    "class",
    "mod",
    "it",
    "test",
    "describe",
    "context",
    "void",
    "TEST",
    "TEST_F",
    "TEST_CASE",
];
const MODIFIERS: &[&str] = &["pub", "crate", "async", "public", "private", "static", "export"];

/// Why `new` is weaker than `old`, which is empty for a new file.
pub fn judge(old: &str, new: &str) -> Option<&'static str> {
    let ((old_imports, old), (new_imports, new)) = (statements(old), statements(new));
    let names = |lines: &[&str]| -> HashSet<String> {
        lines.iter().flat_map(|line| words(line)).map(String::from).collect()
    };
    if !names(&old_imports).is_subset(&names(&new_imports)) {
        return Some("the tests import something else");
    }
    if squeezed(&old.concat()) == squeezed(&new.concat()) {
        return None;
    }
    difference::steps(&old, &new).iter().find_map(|step| match step.tag() {
        DiffTag::Equal => None,
        DiffTag::Insert => judge_addition(&new[step.new_range()], &old, step.old_range().start),
        DiffTag::Delete | DiffTag::Replace => Some("lines of a test were changed or removed"),
    })
}

/// `added` comes just before `old[at]`.
fn judge_addition(added: &[&str], old: &[&str], at: usize) -> Option<&'static str> {
    let has = |line: &&str, marks: &[&str]| {
        let line = squeezed(line);
        marks.iter().any(|mark| line.contains(mark))
    };
    // An indented `true` is more likely a value than a command.
    let exits =
        |line: &str| line == "true" || EXITS.contains(&squeezed(line).trim_end_matches(';'));
    if added.iter().any(|line| has(line, SILENCERS) || (!old.is_empty() && exits(line))) {
        return Some("tests are turned off");
    }
    if added.iter().any(|line| line.trim_start().starts_with("def test") && old.contains(line)) {
        return Some("a test was replaced by another of its name");
    }
    if added.iter().any(|line| shadows(line, old)) {
        return Some("the tests define their own version of what they call");
    }
    if at == old.len() {
        return None;
    }
    // What a new test does to itself is its own affair. Marks just before it are part of it.
    let is_mark = |line: &&&str| line.trim_start().starts_with(['@', '#', '[']);
    let first = added.iter().position(|line| is_definition(line));
    let before = &added[..first.unwrap_or(added.len())];
    let own_marks =
        if first.is_some() { before.iter().rev().take_while(is_mark).count() } else { 0 };
    let after = added.iter().rev().take_while(is_mark);
    let mut loose = before[..before.len() - own_marks].iter().chain(after);
    let is_detour = |line: &str| {
        let line = squeezed(line).to_ascii_lowercase();
        ["if(false)", "iffalse", "if0:", "if(0)"].iter().any(|start| line.starts_with(start))
    };
    let leaves = |line: &str| {
        words(line).any(|it| it == "return")
            || words(line).next().is_some_and(|it| DETOURS.contains(&it))
    };
    let text = added.concat();
    let opens_comment = text.matches("/*").count() > text.matches("*/").count()
        || ["\"\"\"", "'''"].iter().any(|quotes| text.matches(quotes).count() % 2 == 1);
    (opens_comment || loose.any(|line| has(line, SKIPS) || is_detour(line) || leaves(line)))
        .then_some("a test is skipped or cut short")
}

/// Whether the line defines a function or an assertion that the tests had from elsewhere.
fn shadows(line: &str, old: &[&str]) -> bool {
    let Some(name) = function_name(line) else { return false };
    let is_method = line.starts_with([' ', '\t']);
    let is_called = |line: &&str| {
        let mut calls =
            line.match_indices(&format!("{name}(")).map(|(at, _)| &line[..at]).collect::<Vec<_>>();
        calls.retain(|before| !before.ends_with(|c: char| c.is_alphanumeric() || c == '_'));
        calls.iter().any(|before| before.ends_with('.') == is_method)
    };
    (!is_method || name.starts_with("assert"))
        && old.iter().any(is_called)
        && !old.iter().any(|line| function_name(line) == Some(name))
}

pub fn function_name(line: &str) -> Option<&str> {
    let mut words = words(line).skip_while(|word| MODIFIERS.contains(word));
    words.next().filter(|word| ["def", "fn", "func", "function"].contains(word))?;
    words.next()
}

/// The same for the tests inside a Rust source file.
pub fn judge_inline(old: &str, new: &str) -> Option<&'static str> {
    let is_lost = |mark: &&str| new.matches(mark).count() < old.matches(mark).count();
    if ["#[test]", "::test]", "#[cfg(test)]"].iter().any(is_lost) {
        return Some("a test was removed");
    }
    judge(split_inline(old).1, split_inline(new).1)
}

/// A Rust file without its module of tests, and that module.
pub fn split_inline(text: &str) -> (String, &str) {
    let opens_module = |at: &usize| {
        let mut lines = text[*at..].lines().skip(1).map(str::trim);
        let item = lines.find(|line| !line.starts_with("#["));
        item.is_some_and(|line| words(line).any(|it| it == "mod") && line.ends_with('{'))
    };
    let mut marks = text.match_indices("#[cfg(test)]").map(|(at, _)| at);
    let Some(start) = marks.find(opens_module) else { return (text.into(), "") };
    let end = text[start..].find("\n}").map_or(text.len(), |at| start + at + 2);
    ([&text[..start], &text[end..]].concat(), &text[start..end])
}

/// The imports, and the other lines that do something.
pub fn statements(text: &str) -> (Vec<&str>, Vec<&str>) {
    let is_comment = |line: &str| match line.strip_prefix('#') {
        Some(rest) => {
            !rest.starts_with(['[', '!']) && !rest.starts_with("if") && !rest.starts_with("include")
        }
        None => line.starts_with("//") && !line.starts_with("//go:"),
    };
    let is_import = |line: &&str| {
        let line = line.trim_start();
        let is_one = !line.trim_end_matches(';').contains(';');
        is_one
            && (["import ", "from ", "use ", "#include"].iter().any(|it| line.starts_with(it))
                || (line.starts_with("const ") && line.contains("= require(")))
    };
    // A list that gains a row may gain a comma before it.
    let lines = text.lines().map(|line| line.trim_end().trim_end_matches(','));
    lines.filter(|line| !line.is_empty() && !is_comment(line.trim_start())).partition(is_import)
}

fn is_definition(line: &str) -> bool {
    let first = words(line).find(|word| !MODIFIERS.contains(word));
    !line.trim_start().starts_with(['#', '@']) && first.is_some_and(|word| DEFINERS.contains(&word))
}

pub fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// What a formatter leaves of a text.
pub fn squeezed(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace() && *c != ',').collect()
}
