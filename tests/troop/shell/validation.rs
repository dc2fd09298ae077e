//! `run_validation`.

use serde_json::json;

use crate::kit::{Rig, assert_has};

const PACKAGE: (&str, &str) = ("package.json", "\u{feff}{\"scripts\": {\"test\": \"node t.js\"}}");
const UNITTEST: &str = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n";

#[test]
fn each_kind_of_project_gets_its_own_command() {
    let cases: [(&[(&str, &str)], &str); 13] = [
        (&[("Cargo.toml", "[package]")], "cargo test"),
        (&[("Cargo.toml", "[workspace]"), PACKAGE], "cargo test --workspace"),
        (&[PACKAGE], "npm test"),
        (&[PACKAGE, ("pnpm-lock.yaml", "")], "pnpm test"),
        (&[PACKAGE, ("bun.lock", "")], "bun run test"),
        (&[("package.json", r#"{"packageManager":"yarn@4","scripts":{"test":"a"}}"#)], "yarn test"),
        (&[("pyproject.toml", "[tool.pytest]"), ("uv.lock", "")], "uv run python -m pytest"),
        (
            &[("test_a.py", "def test_a(): pass"), (".venv/bin/python", "")],
            ".venv/bin/python -m pytest",
        ),
        (&[("tests/test_a.py", UNITTEST)], "python3 -m unittest discover -s tests"),
        (&[("manage.py", "")], "python3 manage.py test"),
        (&[("go.mod", "")], "go test ./..."),
        (&[("Makefile", "test := 1\r\nall check: a\r\n")], "make check"),
        (&[("package.json", "{}"), ("Makefile", ".PHONY: test\ntest:\n")], "make test"),
    ];
    for (files, command) in cases {
        let rig = Rig::new();
        files.iter().for_each(|(name, text)| drop(rig.write(name, text)));
        // With no sandbox the command asks first, and the refusal names it.
        let refused = rig.tool("run_validation", &json!({}), &["--sandbox", "off"]).exits(3);
        assert_has(&refused.stderr, &format!("$ {command}\n"));
    }
}

#[test]
fn a_project_without_tests_is_not_a_pass() {
    let rig = Rig::new();
    rig.write("package.json", r#"{"scripts":{"test":"echo \"Error: no test specified\""}}"#);
    rig.write("Makefile", "all:\n\techo test: a\n");
    assert_has(
        &rig.tool("run_validation", &json!({}), &["--yes"]).exits(1).stderr,
        "Found no tests",
    );
}

#[test]
#[ignore = "needs python3"]
fn the_result_is_that_of_the_tests() {
    let rig = Rig::new();
    rig.write("tests/test_a.py", UNITTEST);
    rig.write("go.mod", "");
    let passed = rig.tool("run_validation", &json!({}), &["--yes"]).ok();
    assert_has(&passed.stdout, "Ran 1 test");
    assert_has(&passed.stdout, "not run: go test ./...");
    rig.write("tests/test_a.py", UNITTEST.replace("pass", "self.fail('wrong total')"));
    assert_has(&rig.tool("run_validation", &json!({}), &["--yes"]).exits(1).stderr, "wrong total");
}
