//! `grep` and `glob`.

use serde_json::json;

use super::{done, failed, pattern, utf16};
use crate::kit::{Rig, assert_has};

fn tree(paths: &[&str]) -> Rig {
    let rig = Rig::new();
    paths.iter().for_each(|path| drop(rig.write(path, "needle\n")));
    rig
}

#[test]
fn ignore_files_count_with_or_without_a_repository_and_dotfiles_are_searched() {
    let rig = tree(&["b.rs", ".github/ci.yml", "target/c.rs", "sub/skip.rs", "sub/a.rs"]);
    rig.write(".gitignore", "\u{feff}target/\r\n");
    rig.write("sub/.ignore", "skip.rs\n");
    rig.write("binary", "needle\0");
    let expected = ".github/ci.yml:1:needle\nb.rs:1:needle\nsub/a.rs:1:needle";
    assert_eq!(done(&rig, "grep", pattern("needle")), expected);
    rig.write(".git/HEAD", "needle\n");
    rig.write(rig.root.join(".gitignore"), "b.rs\n");
    assert_eq!(done(&rig, "grep", pattern("needle")), expected);
    assert_eq!(done(&rig, "glob", pattern("*.rs")), "b.rs\nsub/a.rs");
    assert_eq!(done(&rig, "glob", pattern("HEAD")), "No files match outside ignored files.");
    assert_has(&failed(&rig, "glob", pattern(".git/*")), "never searched");
}

#[test]
fn an_ignored_folder_is_searched_when_it_is_named() {
    let rig = tree(&["a.py", "venv/lib/b.py", "target/c.log"]);
    rig.write("venv/.gitignore", "*\n");
    rig.write(".gitignore", "target\n");
    assert_eq!(
        done(&rig, "grep", json!({"pattern": "needle", "path": "venv"})),
        "venv/lib/b.py:1:needle"
    );
    assert_eq!(done(&rig, "glob", pattern("target/*.log")), "target/c.log");
}

#[test]
fn file_patterns_mean_what_models_mean_by_them() {
    let rig = tree(&["a.rs", "src/b.rs", "src/deep/c.rs", "src/d.ts"]);
    let absolute = format!("{}/*.rs", rig.workspace.display());
    let cases = [
        ("*.rs", "", "a.rs src/b.rs src/deep/c.rs"),
        ("**/*.rs", ".", "a.rs src/b.rs src/deep/c.rs"),
        ("./src/*.{rs,ts}", "", "src/b.rs src/d.ts"),
        ("src/", "", "src/b.rs src/d.ts src/deep/c.rs"),
        ("deep/*", "src", "src/deep/c.rs"),
        ("src/*.rs", "src", "src/b.rs"),
        ("!*.rs", "", "src/d.ts"),
        (&absolute, "", "a.rs"),
    ];
    for (glob, path, expected) in cases {
        let listed = done(&rig, "glob", json!({"pattern": glob, "path": path}));
        assert_eq!(listed.replace('\n', " "), expected, "{glob}");
        let found = done(&rig, "grep", json!({"pattern": "needle", "glob": glob, "path": path}));
        assert_eq!(found.replace(":1:needle", ""), listed, "{glob}");
    }
    assert_eq!(
        done(&rig, "grep", json!({"pattern": "ne", "path": "src/*.ts"})),
        "src/d.ts:1:needle"
    );
    assert_eq!(done(&rig, "glob", pattern("*.go")), "No files match.");
    assert_has(&failed(&rig, "glob", pattern("[a")), "not a valid glob");
}

#[test]
fn a_broken_regex_is_plain_text_unless_it_was_surely_meant_as_a_regex() {
    let rig = Rig::new();
    rig.write("f", "foo(1)\nfood\n");
    assert_eq!(
        done(&rig, "grep", pattern("foo(")),
        "[Not a valid regex, so searched as plain text.]\nf:1:foo(1)"
    );
    assert_eq!(done(&rig, "grep", pattern("bar")), "No matches.");
    assert_has(&failed(&rig, "grep", pattern("foo(?=d)")), "look-around");
    assert_has(&failed(&rig, "grep", pattern("1\\)\\nfood")), "cannot span lines");
}

#[test]
fn a_file_gives_the_same_matches_however_it_was_saved() {
    let rig = Rig::new();
    for saved in
        ["foo\n\nbar \n".into(), "\u{feff}foo\r\n\r\nbar \r\n".into(), utf16("foo\r\n\r\nbar ")]
    {
        rig.write("f", saved);
        assert_eq!(done(&rig, "grep", pattern("^foo$|^$")), "f:1:foo\nf:2:");
        assert_eq!(done(&rig, "grep", pattern("(foo|bar)\\s+$")), "f:3:bar ");
    }
    rig.write("f", "foo\0");
    assert_has(&done(&rig, "grep", json!({"pattern": "foo", "path": "f"})), "binary data");
}

#[test]
fn a_long_line_is_shown_around_its_match() {
    let rig = Rig::new();
    rig.write("f", format!("{0}needle{0}\n", "한".repeat(50_000)));
    let found = done(&rig, "grep", pattern("needle"));
    assert!(
        found.len() < 320 && found.starts_with("f:1:...한") && found.ends_with("한..."),
        "{found}"
    );
    assert_has(&found, "needle");
}

#[test]
fn many_results_are_the_first_in_order_with_a_true_count() {
    let rig = Rig::new();
    let paths: Vec<_> =
        (0..600).map(|number| format!("{:02}/{number:03}.txt", number / 20)).collect();
    paths.iter().for_each(|path| drop(rig.write(path, "needle\nneedle\n")));
    let lines = paths.iter().flat_map(|path| [1, 2].map(|line| format!("{path}:{line}:needle\n")));
    let cases = [
        ("grep", "needle", lines.collect(), "of 1200 matching lines in 600 files"),
        ("glob", "*.txt", paths.join("\n"), "of 600 files"),
    ];
    for (tool, sought, all, total) in cases {
        let output = rig.tool(tool, &pattern(sought), &["--context", "4096"]).ok().stdout;
        let (shown, note) = output.split_once('[').unwrap();
        assert!((2000..=2560).contains(&output.len()) && all.starts_with(shown), "{output}");
        assert!(
            note.starts_with(&format!("{} {total}. For the rest", shown.lines().count())),
            "{note}"
        );
    }
}

/// With more than one core, such a file is searched in pieces.
#[test]
fn every_line_of_a_large_file_is_found_once_and_under_its_own_number() {
    const LINES: usize = 180_000;
    let rig = Rig::new();
    let wanted = [1, 89_999, 90_000, 90_001, 90_002, LINES];
    let line = |number| {
        let marks = [(wanted.contains(&number), "!"), (number % 100 == 77, "%")];
        marks.map(|(has, mark)| if has { mark } else { "-" }).concat() + &"-".repeat(96)
    };
    let mut log: String = (1..=LINES).map(|number| line(number) + "\r\n").collect();
    rig.write("log", &log);
    let search = |pattern: &str| done(&rig, "grep", json!({"pattern": pattern, "path": "log"}));
    assert_eq!(search("!"), wanted.map(|it| format!("log:{it}:{}", line(it))).join("\n"));
    let many = search("%");
    assert!(many.starts_with("log:77:"), "{many}");
    assert_has(&many, "of 1800 matching lines in 1 file");

    log.replace_range(1_000_000..1_000_001, "\0");
    rig.write("log", &log);
    let stopped = "[The search stopped at binary data. Use grep -a in shell.]";
    assert_eq!(search("!"), format!("log:1:{}\n{stopped}", line(1)));
}
