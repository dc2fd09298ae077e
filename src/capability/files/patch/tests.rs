use proptest::prelude::*;
use similar::TextDiff;

use super::apply::apply;
use super::hunk::{Hunk, Mark};
use super::parse::{Action, parse};
use super::places::Places;
use crate::capability::files::matching::{LineKey, find_lines, lines_of};
use crate::capability::files::seeded;

fn patched(text: &str, patch: &str) -> Result<String, String> {
    apply(text, &parse(patch)?[0].hunks).map_err(|failure| failure.cause.to_owned())
}

fn diff(old: &str, new: &str, context: usize) -> String {
    TextDiff::from_lines(old, new)
        .unified_diff()
        .context_radius(context)
        .header("a/f", "b/f")
        .to_string()
}

/// Few different lines, so that many repeat, and some that look like parts of a patch.
fn repetitive_text() -> impl Strategy<Value = String> {
    let line = prop::sample::select(vec![
        "a",
        "b",
        "  a",
        "",
        "}",
        "-- c",
        "+d",
        "@@ e",
        "```",
        "\\ f",
        "EOF",
        "*** Add File: g",
    ]);
    (prop::collection::vec(line, 0..25), any::<bool>())
        .prop_map(|(lines, ends)| lines.join("\n") + if ends { "\n" } else { "" })
}

/// Lines that are all different, and a revision of them.
fn revision() -> impl Strategy<Value = (String, String)> {
    prop::collection::vec(0..12_u8, 2..60).prop_map(|fates| {
        let revise = |(at, fate): (usize, &u8)| match fate {
            0 => String::new(),
            1 => format!("changed {at}\n"),
            2 => format!("line {at}\nadded {at}\n"),
            _ => format!("line {at}\n"),
        };
        (
            (0..fates.len()).map(|at| format!("line {at}\n")).collect(),
            fates.iter().enumerate().map(revise).collect(),
        )
    })
}

fn sorted<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut lines: Vec<_> = lines.map(str::trim).filter(|line| !line.is_empty()).collect();
    lines.sort_unstable();
    lines
}

fn with_headers(patch: &str, mut header: impl FnMut() -> String) -> String {
    patch
        .lines()
        .map(|line| if line.starts_with("@@") { header() } else { line.into() } + "\n")
        .collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_true_diff_gives_the_new_text(old in repetitive_text(), new in repetitive_text(), context in 0..4_usize) {
        prop_assume!(old != new);
        let outcome = patched(&old, &diff(&old, &new, context));
        // With little context, lines added beside their own like look as if they were added already.
        prop_assume!(context == 3 || outcome != Err("is already applied".into()));
        prop_assert_eq!(outcome, Ok(new));
    }

    #[test]
    fn wrong_numbers_and_counts_do_not_matter((old, new) in revision(), numbers in any::<[u8; 7]>()) {
        prop_assume!(old != new);
        let mut numbers = numbers.into_iter().cycle();
        let mut next = || numbers.next().unwrap() % 70;
        let patch = with_headers(&diff(&old, &new, 2), || format!("@@ -{},{} +{},{} @@", next(), next(), next(), next()));
        prop_assert_eq!(patched(&old, &patch), Ok(new));
    }

    #[test]
    fn both_forms_agree_however_they_are_wrapped((old, new) in revision(), wrapping in 0..4) {
        prop_assume!(old != new);
        let hunks = with_headers(&diff(&old, &new, 2), || "@@".into()).replace("--- a/f\n+++ b/f\n", "");
        for patch in [format!("*** Begin Patch\n*** Update File: f\n{hunks}*** End Patch\n"), format!("--- f\n+++ f\n{hunks}")] {
            let wrapped = match wrapping {
                0 => format!("\u{feff}{}", patch.replace('\n', "\r\n")),
                1 => format!("Here it is:\n```diff\n{patch}```\n- It changes f.\n"),
                2 => format!("apply_patch <<'EOF'\n{patch}EOF\n"),
                _ => patch.lines().map(|line| format!("    {line}\n")).collect(),
            };
            prop_assert_eq!(patched(&old, &wrapped), Ok(new.clone()));
        }
    }

    #[test]
    fn a_damaged_patch_changes_only_the_lines_that_it_marks(
        old in repetitive_text(),
        new in repetitive_text(),
        slips in prop::collection::vec((any::<prop::sample::Index>(), 0..6_usize, "[-+@ \t\r\n\\\\a1\u{e9}\u{a0}]{0,2}"), 1..5),
    ) {
        let mut patch: Vec<_> = diff(&old, &new, 2).chars().collect();
        for (at, lost, noise) in slips {
            let at = at.index(patch.len() + 1);
            patch.splice(at..patch.len().min(at + lost), noise.chars());
        }
        for section in parse(&String::from_iter(patch)).unwrap_or_default() {
            let Ok(result) = apply(&old, &section.hunks) else { continue };
            let marked = |mark| section.hunks.iter().flat_map(|it| &it.lines).filter(move |it| it.0 == mark).map(|it| &*it.1);
            let before = sorted(old.lines().chain(marked(Mark::Added)));
            prop_assert_eq!(before, sorted(result.lines().chain(marked(Mark::Removed))));
        }
    }

    #[test]
    fn the_index_finds_what_a_full_search_does(text in "( ?[a-d] ?\n){0,40}", wanted in "( ?[a-d] ?\n){1,3}") {
        let (lines, wanted) = (lines_of(&text), lines_of(&wanted));
        let hunks = [Hunk { lines: wanted.iter().map(|it| (Mark::Removed, (*it).into())).collect(), ..Hunk::default() }];
        for key in [|line| line, str::trim_end, str::trim] as [LineKey; 3] {
            prop_assert_eq!(Places::new(&lines, &hunks).starts(&lines, &wanted, key), find_lines(&lines, &wanted, key));
        }
    }

    #[test]
    fn scraps_of_patches_give_a_result_or_a_reason(
        text in repetitive_text(),
        scraps in prop::collection::vec(prop::sample::select(vec![
            "--- a/f\n+++ b/f", "--- /dev/null", "+++ \"b/\\303", "diff --git a/é b/", "diff -u", "rename to g",
            "*** Update File: f", "*** Add File:", "*** Move to: g", "*** End Patch", "*** End of File", "```",
            "@@", "@@ a", "@@ -0,0 +1 @@", "@@ -18446744073709551615,2 +1 @@", "@@ -3 +3 @@",
            " a", "-a", "+a", "-b", "+\tb", "   a", "é", "", " ", "\\ No newline at end of file",
        ]), 0..14),
    ) {
        match parse(&scraps.join("\n")) {
            Err(reason) => prop_assert!(reason.len() > 20),
            Ok(sections) => for section in sections {
                let growth = |hunk: &Hunk| hunk.new_lines().len();
                let most = text.lines().count() + section.hunks.iter().map(growth).sum::<usize>();
                prop_assert!(apply(&text, &section.hunks).map_or(true, |new| new.lines().count() <= most));
            },
        }
    }
}

#[test]
fn hunks_as_models_write_them() {
    let twice = "def a():\n    x()\n\ndef b():\n    x()\n";
    let second = Ok("def a():\n    x()\n\ndef b():\n    y()\n");
    let cases = [
        (twice, "@@ def b():\n-    x()\n+    y()", second),
        (twice, "@@ -5 +5 @@\n-    x()\n+    y()", second),
        (twice, "@@\n-    x()\n+    y()\n*** End of File", second),
        (twice, "\ndef b():\n-    x()\n+    y()\n\n", second),
        (twice, "@@ -4 +4 @@\n-    x()\n+    y()", Err("several places")),
        (twice, "@@ def c():\n-    x()\n+    y()", Err("several places")),
        ("if a:\n    b\n", "@@\n    b\n+    c", Ok("if a:\n    b\n    c\n")),
        ("if a {\n\tb\n}\n", "@@\n if a {\n     b\n+    c\n }", Ok("if a {\n\tb\n\tc\n}\n")),
        ("a  \nb\n", "@@\n a\n-b\n+c", Ok("a  \nc\n")),
        ("a\nb\nc\n", "@@\n-c\n+C\n@@\n-a\n+A", Ok("A\nb\nC\n")),
        ("a\nb\nc\n", "@@\n-a\n+A\n b\n@@\n b\n-c\n+C", Ok("A\nb\nC\n")),
        ("a\nb\n", "@@\n-a\n-b\n+c\n@@\n-b\n+d", Err("overlaps")),
        ("a\nb", "@@\n-b\n+c", Ok("a\nc")),
        ("a\nb\n", "@@\n-a\n+c\n b\n   \n", Ok("c\nb\n")),
        ("a\n", "@@\n+b", Ok("a\nb\n")),
        ("a\nc\n", "@@\n a\n-b\n+c", Err("already applied")),
        ("a\nb\n", "@@\n a\n+b", Err("already applied")),
        ("a\n", "@@\n-z\n+y", Err("does not match")),
        ("-- a\nb\n", "@@\n--- a\n+++ c\n b", Ok("++ c\nb\n")),
    ];
    for (text, hunks, expected) in cases {
        match (patched(text, &format!("*** Update File: f\n{hunks}")), expected) {
            (Err(cause), Err(part)) => assert!(cause.contains(part), "{hunks}: {cause}"),
            (outcome, expected) => {
                assert_eq!(outcome.as_deref().ok(), Some(expected.unwrap_or("an error")), "{hunks}")
            }
        }
    }
}

#[test]
fn headers_name_the_file_and_the_action() {
    let moved = || Action::Move("new name".into());
    let cases = [
        ("--- f.orig\t2026-01-01 10:00\n+++ f\t2026-01-02 10:00\n@@\n+a", "f", Action::Update),
        ("--- a/f\n+++ a/f\n@@\n+a", "a/f", Action::Update),
        ("--- \"a/caf\\303\\251\"\n+++ \"b/caf\\303\\251\"\n@@\n+a", "café", Action::Update),
        ("--- a/f\n+++ b/new name\n@@\n+a", "f", moved()),
        (
            "diff --git a/f b/new name\nsimilarity index 100%\nrename from f\nrename to new name",
            "f",
            moved(),
        ),
        (
            "diff --git a/x y b/x y\nnew file mode 100644\nindex 0000000..e69de29",
            "x y",
            Action::Add,
        ),
        ("--- a/f\n+++ /dev/null", "f", Action::Delete),
        ("*** update file: f\n*** move to: new name", "f", moved()),
        ("*** Update File: f\n--- a/f\n+++ b/f\n@@\n+a", "f", Action::Update),
    ];
    for (patch, path, action) in cases {
        let sections = parse(patch).unwrap();
        assert_eq!(
            (sections.len(), &*sections[0].path, &sections[0].action),
            (1, path, &action),
            "{patch}"
        );
    }
}

#[test]
fn a_fence_in_the_files_own_text_does_not_end_a_fenced_patch() {
    let patch = "```diff\n--- f\n+++ f\n@@\n-a\n+b\n```\n+c\n```\n";
    assert_eq!(patched("a\n```\n", patch), Ok("b\n```\nc\n".into()));
}
