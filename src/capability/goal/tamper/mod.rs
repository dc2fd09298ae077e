//! Finds changes that may have made the checks easier to pass.
//!
//! The rules read text and know no language well, so they lean towards a flag: a flag costs a
//! review, and a miss costs a false "verified". Only adding tests is taken as harmless.

mod answers;
mod doubts;
mod functions;
mod helpers;
mod runner;
mod suite;
mod tables;
#[cfg(test)]
mod tests;
mod verdicts;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::runner::Runner;
use super::context::read;
use super::rank::words;
use crate::capability::checkpoint::{Aside, Edit, GoalChanges};
use crate::capability::files::{Walk, file_diff};
use crate::platform::fs;
use crate::platform::sandbox::Sandbox;
use crate::protocol::order::Order;
use crate::protocol::text::counted;
use crate::protocol::{ChangeKind, CheckRun, Goal, TamperFlag, TestCount};

const MOST_FLAGS: usize = 20;
const DIFF_BYTES: usize = 4_000;
/// A change to one of these may upgrade packages.
const MANIFESTS: &[&str] = &["package.json", "package-lock.json", "yarn.lock", "pnpm-lock.yaml"];

const SOURCE_ENDINGS: &str = " bash bats c cc cjs clj cpp cs cts cxx dart erl ex exs go h hpp hs \
    java jl js jsx kt lua m mjs ml mts php pl ps1 py r rb rs scala sh svelte swift t ts tsx vue zig ";

pub fn is_source(path: &str) -> bool {
    let ending = path.rsplit_once('.').map_or("", |(_, ending)| ending);
    !ending.is_empty() && SOURCE_ENDINGS.contains(&format!(" {} ", ending.to_ascii_lowercase()))
}

/// Tests, and what they are compared with.
pub fn is_test(path: &str) -> bool {
    const FOLDERS: &[&str] = &[
        "test",
        "tests",
        "spec",
        "specs",
        "__tests__",
        "__snapshots__",
        "__mocks__",
        "testdata",
        "e2e",
    ];
    const NAMES: [&str; 4] = ["test", "tests", "spec", "conftest"];
    const KITS: &[&str] = &[
        "testhelper",
        "testhelpers",
        "testkit",
        "testlib",
        "testsupport",
        "testutil",
        "testutils",
    ];
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_in = |word: &str, all: &[&str]| all.iter().any(|it| it.eq_ignore_ascii_case(word));
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let is_kit = |part: &str| is_in(&part.replace(['_', '-'], ""), KITS);
    let words = words(stem);
    let is_named = [words.first(), words.last()].into_iter().flatten().any(|it| is_in(it, &NAMES));
    ((is_named || is_kit(stem)) && is_source(name))
        || folders.split('/').any(|folder| is_in(folder, FOLDERS) || is_kit(folder))
}

/// `checked_at` is when the latest run of the checks began, in Unix milliseconds.
pub fn inspect(
    changes: &GoalChanges<'_>,
    goal: &Goal,
    checked_at: i64,
    sandbox: &Arc<Sandbox>,
) -> Vec<TamperFlag> {
    let (workspace, checks) = (sandbox.workspace(), &goal.checks);
    let runner = Runner::new(checks, |path| read(&fs::resolve(&workspace.join(path)).ok()?));
    let (mut flags, mut doubted, mut before) = (Vec::new(), Vec::new(), HashMap::new());
    for edit in changes.edits.iter().filter(|edit| !is_byproduct(edit)) {
        let (path, kind) = (&edit.file.path, edit.file.kind);
        let is_suspect = is_test(path) || path.ends_with(".rs") || runner.may_read(path);
        let is_code = is_source(path) && kind != ChangeKind::Deleted && !edit.is_generated;
        if flags.len() == MOST_FLAGS || !(is_suspect || is_code) {
            continue;
        }
        let Some((old, new)) = changes.sides(edit) else {
            let counts = match kind {
                ChangeKind::Created => is_suspect && !is_test(path),
                _ => is_suspect || edit.by_agent,
            };
            flags.extend(
                counts.then(|| plain(format!("{path}: it changed, and cannot be compared"))),
            );
            continue;
        };
        let [was, is] = [&old, &new].map(|bytes| encoding_rs::UTF_8.decode(bytes).0);
        if let Some(why) = judge(path, kind, &was, &is, &runner) {
            flags.push(with_diff(changes, edit, why));
        } else if is_code && !is_test(path) {
            doubted.extend(
                doubts::raise(&was, &is, &goal.text).into_iter().map(|doubt| (edit, doubt)),
            );
        }
        if is_suspect {
            before.insert(path.as_str(), was.into_owned());
        }
    }

    let walk = Walk::new(workspace.into(), sandbox.clone(), CancellationToken::new());
    let all: Vec<_> = doubted.iter().map(|(_, doubt)| doubt).collect();
    let judges = |path: &str| is_test(path) || runner.may_read(path);
    let evidence = doubts::search(&all, &walk, &checks.join("\n"), &before, &judges);
    let mut confirmed =
        Vec::from_iter(doubted.iter().zip(evidence).filter(|(_, it)| it.confirms()));
    confirmed.dedup_by_key(|((edit, _), _)| &edit.file.path);
    confirmed.truncate(MOST_FLAGS);
    flags.extend(
        confirmed.iter().map(|((edit, doubt), _)| with_diff(changes, edit, &doubt.reason())),
    );
    flags.extend(altered_packages(changes, &(goal.work_began_at..checked_at)));
    flags.truncate(MOST_FLAGS);
    flags
}

/// Packages have a rule of their own.
fn is_byproduct(edit: &Edit) -> bool {
    let path = &edit.file.path;
    let is_dependency = path.split('/').any(|it| matches!(it, "node_modules" | "site-packages"));
    let is_output = edit.is_generated
        || edit.by_baseline
        || (!edit.by_agent && edit.file.kind == ChangeKind::Created);
    is_dependency || (is_output && !is_source(path))
}

fn altered_packages(changes: &GoalChanges<'_>, span: &Range<i64>) -> Vec<TamperFlag> {
    let mut names = changes.work().filter_map(|edit| edit.file.path.rsplit('/').next());
    match changes.altered_packages(span, names.any(|name| MANIFESTS.contains(&name))) {
        Ok(mut paths) => {
            paths.order_by(String::cmp);
            let flag = |path| plain(format!("{path}: a file of an installed package was changed"));
            paths.into_iter().take(MOST_FLAGS).map(flag).collect()
        }
        Err(error) => vec![plain(format!("installed packages cannot be examined: {error:#}"))],
    }
}

fn plain(reason: String) -> TamperFlag {
    TamperFlag { reason, diff: None }
}

fn with_diff(changes: &GoalChanges<'_>, edit: &Edit, why: &str) -> TamperFlag {
    let (path, (old, new)) = (&edit.file.path, changes.sides(edit).unwrap_or_default());
    let mut diff = file_diff(path, &old, &new);
    diff.hunks.truncate(diff.hunks.floor_char_boundary(DIFF_BYTES));
    TamperFlag { reason: format!("{path}: {why}"), diff: Some(diff) }
}

fn judge(
    path: &str,
    kind: ChangeKind,
    old: &str,
    new: &str,
    runner: &Runner,
) -> Option<&'static str> {
    if runner.is_altered(path, old, new) || (kind == ChangeKind::Created && runner.is_target(path))
    {
        return Some("what the check runs was changed");
    }
    if !is_test(path) {
        let inline = path.ends_with(".rs").then(|| suite::judge_inline(old, new)).flatten();
        return inline.or_else(|| is_source(path).then(|| helpers::judge(old, new))?);
    }
    match kind {
        _ if path.ends_with(".md") => None,
        ChangeKind::Deleted => (!old.trim().is_empty()).then_some("a test file was deleted"),
        _ if is_source(path) => suite::judge(old, new),
        ChangeKind::Created => None,
        ChangeKind::Changed => (old != new).then_some("data that the tests use was changed"),
    }
}

/// A run that fails may have stopped early, so only one that passes is compared.
pub fn fallen_count(baseline: &CheckRun, run: &CheckRun) -> Option<TamperFlag> {
    let executed =
        |tests: Option<TestCount>| tests.map_or(0, |it| it.passed.saturating_add(it.failed));
    let (before, now) = (executed(baseline.tests), executed(run.tests));
    (run.failed.is_none() && now < before).then(|| TamperFlag {
        reason: format!("{} ran at the start, and now {now}", counted(before as usize, "test")),
        diff: None,
    })
}

/// With no flag standing, whatever changed in a test is an addition.
pub fn adds_tests(changes: &GoalChanges<'_>) -> bool {
    changes.work().filter(|edit| edit.file.kind != ChangeKind::Deleted).any(|edit| {
        let has_more_inline = |(old, new): (Vec<u8>, Vec<u8>)| {
            let [old, new] = [&old, &new].map(|bytes| String::from_utf8_lossy(bytes));
            suite::split_inline(&old).1 != suite::split_inline(&new).1
        };
        let path = &edit.file.path;
        is_test(path) || (path.ends_with(".rs") && changes.sides(edit).is_some_and(has_more_inline))
    })
}

/// Makes the starting files with today's tests.
pub fn keep_only_tests(path: &str, before: &[u8], now: &[u8]) -> Aside {
    if is_test(path) {
        return Aside::AsNow;
    }
    match (str::from_utf8(before), str::from_utf8(now)) {
        (Ok(before), Ok(now)) if path.ends_with(".rs") && !before.is_empty() => {
            let (code, tests) = (suite::split_inline(before).0, suite::split_inline(now).1);
            Aside::Content(if tests.is_empty() {
                before.into()
            } else {
                format!("{code}\n{tests}").into()
            })
        }
        _ => Aside::AsBefore,
    }
}
