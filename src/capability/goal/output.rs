//! Reads a check's output: how many tests ran, and which lines matter.

use crate::protocol::TestCount;

const LINE_BYTES: usize = 300;
/// How many lines around an error explain it.
const BEFORE: usize = 4;
const AFTER: usize = 10;
const GAP: &str = "[...]";

/// The other words that the runners' summaries have. A line with any more is not a summary.
const SUMMARY_WORDS: &[&str] = &[
    "test",
    "tests",
    "result",
    "ok",
    "run",
    "summary",
    "total",
    "in",
    "finished",
    "measured",
    "filtered",
    "out",
    "error",
    "errors",
    "warning",
    "warnings",
    "deselected",
    "xpassed",
    "todo",
    "slow",
    "leaky",
    "flaky",
    "rerun",
    "subtests",
    "passed",
    "failed",
    "s",
    "ms",
    "m",
];

/// The sum of every summary, as Cargo prints one for each program. `None` if there is none.
pub fn tests(output: &str) -> Option<TestCount> {
    let mut lines =
        output.lines().map(str::trim).filter(|line| (1..LINE_BYTES).contains(&line.len()));
    let mut counts = Vec::new();
    // Go names the tests that pass only when it is verbose.
    let go_is_verbose = output.contains("=== RUN");
    while let Some(line) = lines.next() {
        counts.extend(match line.strip_prefix("Ran ").and_then(|rest| rest.split_once(" test")) {
            Some((ran, _)) => ran.parse().ok().map(|ran| unittest(ran, lines.next().unwrap_or(""))),
            None if go_is_verbose && line.starts_with("--- ") => go(line),
            None => node(line).or_else(|| rspec(line)).or_else(|| summary(line)),
        });
    }
    counts.into_iter().reduce(TestCount::plus)
}

/// Such as `FAILED (failures=1, errors=2, skipped=1)`, after `Ran 9 tests`.
fn unittest(ran: u32, verdict: &str) -> TestCount {
    let (mut failed, mut skipped) = (0u32, 0u32);
    for (name, count) in verdict.split(['(', ',', ')']).filter_map(|it| it.trim().split_once('=')) {
        let sum = if matches!(name, "skipped" | "expected failures") {
            &mut skipped
        } else {
            &mut failed
        };
        *sum = sum.saturating_add(count.parse().unwrap_or(0));
    }
    // Each subtest that fails counts as a failure, but not as a test.
    let executed = ran.saturating_sub(skipped);
    TestCount { passed: executed.saturating_sub(failed), failed: failed.min(executed), skipped }
}

fn go(line: &str) -> Option<TestCount> {
    of_kind(&line.strip_prefix("--- ")?.split_once(':')?.0.to_lowercase(), 1)
}

/// Such as `# pass 3`, from Node's own runner and from TAP.
fn node(line: &str) -> Option<TestCount> {
    let (kind, count) = line.strip_prefix(['#', '\u{2139}'])?.trim().split_once(' ')?;
    of_kind(kind, count.trim().parse().ok()?)
}

/// Such as `3 examples, 1 failure, 1 pending`.
fn rspec(line: &str) -> Option<TestCount> {
    let parts: Vec<_> = line.split(", ").filter_map(|part| part.split_once(' ')).collect();
    let count = |name| parts.iter().find(|it| it.1.starts_with(name))?.0.parse::<u32>().ok();
    let (all, failed, skipped) =
        (count("example")?, count("failure")?, count("pending").unwrap_or(0));
    Some(TestCount { passed: all.saturating_sub(failed).saturating_sub(skipped), failed, skipped })
}

/// Such as `1 failed, 2 passed in 0.1s`, from Cargo, pytest, Jest, Vitest or Mocha.
fn summary(line: &str) -> Option<TestCount> {
    let (mut total, mut number) = (None::<TestCount>, None);
    for word in line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        let word = word.to_lowercase();
        if word.starts_with(|c: char| c.is_ascii_digit()) {
            number = word.parse().ok();
        } else if let Some(count) = number.take().and_then(|count| of_kind(&word, count)) {
            total = Some(total.unwrap_or_default().plus(count));
        } else if !SUMMARY_WORDS.contains(&word.as_str()) {
            return None;
        }
    }
    total
}

fn of_kind(kind: &str, count: u32) -> Option<TestCount> {
    let none = TestCount::default();
    Some(match kind {
        "pass" | "passed" | "passing" => TestCount { passed: count, ..none },
        "fail" | "failed" | "failing" => TestCount { failed: count, ..none },
        "skip" | "skipped" | "ignored" | "pending" | "xfailed" => {
            TestCount { skipped: count, ..none }
        }
        _ => return None,
    })
}

pub fn errors(output: &str) -> u32 {
    output.lines().filter(|line| is_error(line)).count() as u32
}

fn is_error(line: &str) -> bool {
    const SIGNS: [&str; 10] = [
        "error:",
        "error[",
        "error TS",
        "Error",
        "ERROR",
        "FAIL",
        "panicked",
        "Exception",
        "not ok",
        "\u{25cf}",
    ];
    let line = cut(line);
    !is_success(line) && (line.starts_with("E  ") || SIGNS.iter().any(|sign| line.contains(sign)))
}

/// A test that passed, or a step of the build.
fn is_success(line: &str) -> bool {
    const STARTS: [&str; 7] =
        ["ok ", "PASS ", "--- PASS", "=== RUN", "Compiling ", "\u{2713}", "\u{2714}"];
    STARTS.iter().any(|start| line.trim_start().starts_with(start))
        || line.ends_with("... ok")
        || line.contains(" PASSED")
}

fn cut(line: &str) -> &str {
    &line[..line.floor_char_boundary(LINE_BYTES)]
}

/// About `bytes` at most: the first errors with what surrounds them, and the end.
pub fn excerpt(output: &str, bytes: usize) -> String {
    if output.len() <= bytes {
        return output.to_owned();
    }
    let is_noise = |line: &&str| line.trim().is_empty() || is_success(line);
    let lines: Vec<_> = output.lines().map(cut).filter(|line| !is_noise(line)).collect();
    let mut kept = vec![false; lines.len()];
    let mut room = bytes;
    let mut keep = |at: usize, reserve: usize| {
        let cost = if kept[at] { 0 } else { lines[at].len() + 1 };
        let fits = cost + reserve <= room;
        if fits {
            (kept[at], room) = (true, room - cost);
        }
        fits
    };
    let from_the_end = (0..lines.len()).rev();
    from_the_end.clone().all(|at| keep(at, bytes * 3 / 4));
    (0..lines.len()).filter(|at| is_error(lines[*at])).all(|at| {
        let around = (at..lines.len().min(at + AFTER)).chain((at.saturating_sub(BEFORE)..at).rev());
        { around }.all(|near| keep(near, 0))
    });
    { from_the_end }.all(|at| keep(at, 0));

    let mut shown: Vec<_> =
        lines.iter().zip(kept).map(|(line, kept)| kept.then_some(*line)).collect();
    shown.dedup_by(|one, other| one.is_none() && other.is_none());
    shown.into_iter().map(|line| line.unwrap_or(GAP)).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runner_is_counted() {
        let cargo = "test result: FAILED. 2 passed; 1 failed; 1 ignored; 0 measured; 0 filtered \
                     out; finished in 0.01s\ntest result: ok. 3 passed; 0 failed; 0 ignored";
        let cases = [
            (cargo, Some((5, 1, 1))),
            ("==== 1 failed, 2 passed, 3 skipped, 1 warning in 0.12s ====", Some((2, 1, 3))),
            ("2 passed in 65.20s (0:01:05)", Some((2, 0, 0))),
            ("Ran 5 tests in 0.1s\n\nFAILED (failures=1, errors=1, skipped=1)", Some((2, 2, 1))),
            ("Ran 1 test in 0.1s\r\n\r\nFAILED (failures=7)", Some((0, 1, 0))),
            (
                "Test Suites: 1 failed, 1 total\nTests:  1 failed, 4 passed, 5 total",
                Some((4, 1, 0)),
            ),
            (" Test Files  1 passed (1)\n      Tests  1 failed | 2 passed (3)", Some((2, 1, 0))),
            ("  2 passing (9ms)\n  1 pending\n  1 failing", Some((2, 1, 1))),
            ("# tests 3\n# pass 2\n# fail 1\n# skipped 0", Some((2, 1, 0))),
            ("4 examples, 1 failure, 1 pending", Some((2, 1, 1))),
            ("=== RUN   TestA\n--- PASS: TestA (0.00s)\n--- FAIL: TestB (0.00s)", Some((1, 1, 0))),
            ("--- FAIL: TestB (0.00s)\nFAIL", None),
            ("request 500 failed\n==== 1 error in 0.1s ====", None),
        ];
        for (output, expected) in cases {
            assert_eq!(
                tests(output).map(|it| (it.passed, it.failed, it.skipped)),
                expected,
                "{output}"
            );
        }
    }

    #[test]
    fn an_error_in_the_middle_of_a_long_output_is_kept_with_the_end() {
        let noise = "step of the build\n".repeat(5_000);
        let excerpt = excerpt(&format!("{noise}error: no total\n  at a.rs:3\n{noise}the end"), 600);
        assert!(excerpt.contains("error: no total\n  at a.rs:3") && excerpt.ends_with("the end"));
        assert!(excerpt.len() < 650, "{excerpt}");
    }
}
