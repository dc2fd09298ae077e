//! The project's own tests as the check, when they pass before any work.

use super::*;
use crate::kit::assert_has;

const SUB: &str = "echo 'sub() { echo $(($1 - $2)); }' >> calc.sh";

/// A project whose `make test` is a script of the rig's, and passes.
pub fn passing_project() -> Rig {
    let rig = project();
    rig.write("calc.sh", FIXED);
    rig.write("Makefile", "test:\n\tsh check.sh\n");
    rig.write("bin/make", "#!/bin/sh\nexec sh check.sh\n");
    Run::of(rig.program("chmod", &["+x", "bin/make"]).spawn().unwrap()).ok();
    let path = format!("{}/bin:{}", rig.workspace.display(), std::env::var("PATH").unwrap());
    rig.with_env("PATH", path)
}

fn add_sub(rig: &Rig, test: Option<&str>) -> Run {
    let test = test.map(|test| put("tests/sub.sh", test));
    rig.model.say([Say::shell(SUB)].into_iter().chain(test).chain([done()]));
    rig.run(&["goal", "run", "Add sub", "--json", "--yes"])
}

#[test]
fn passing_again_is_not_verified() {
    for (test, why) in [(None, "added no test"), (Some("true\n"), "pass on the starting files too")]
    {
        let rig = passing_project();
        let run = add_sub(&rig, test);
        assert_has(&run.stderr, "check: make test (the project's tests)");
        assert_has(&run.stderr, why);
        ended(run, "unverified");
        assert_has(&rig.read("calc.sh"), "sub()");
    }
}

#[test]
fn a_new_test_that_fails_on_the_starting_files_verifies() {
    let rig = passing_project();
    ended(add_sub(&rig, Some("[ $(sub 3 2) = 1 ]\n")), "verified");
    assert_has(&rig.read("calc.sh"), "sub()");
    rig.run(&["undo"]).ok();
    assert!(rig.read("calc.sh") == FIXED && !rig.exists("tests/sub.sh"));
}

fn crashed_with_the_work_set_aside() -> Rig {
    let rig = passing_project();
    let test = "grep -q sub calc.sh || [ -e waiting ] || { touch waiting; sleep 600; }\n[ $(sub 3 2) = 1 ]\n";
    rig.model.say([Say::shell(SUB), put("tests/sub.sh", test), done()]);
    let mut troop = rig.spawn(&["goal", "run", "Add sub", "--yes"]);
    crate::kit::wait_until("the new test runs on the starting files", || rig.exists("waiting"));
    troop.kill().unwrap();
    troop.wait().unwrap();
    assert_eq!(rig.read("calc.sh"), FIXED);
    rig
}

#[test]
fn work_that_cannot_be_put_back_is_kept_beside_the_users_edit() {
    let rig = crashed_with_the_work_set_aside();
    rig.write("calc.sh", format!("{FIXED}# mine\n"));
    rig.write("notes", "mine too");
    ended(rig.run(&["goal", "resume", "--json", "--yes"]), "blocked");
    assert_has(&rig.read("calc.sh"), "# mine");
    assert_has(&rig.read("calc.sh.goal"), "sub()");
    rig.run(&["undo"]);
    assert!(rig.exists("notes") && !rig.exists("tests/sub.sh"));
}

#[test]
fn work_that_a_crash_left_set_aside_comes_back() {
    let rig = crashed_with_the_work_set_aside();
    ended(rig.run(&["goal", "resume", "--json", "--yes"]), "verified");
    assert_has(&rig.read("calc.sh"), "sub()");
}

#[test]
#[ignore = "needs python3"]
fn python_tests_are_found_counted_and_tried_without_the_work() {
    let rig = Rig::new();
    let old = "import unittest\nimport calc\n\nclass T(unittest.TestCase):\n    def test_zero(self):\n        self.assertEqual(calc.add(0, 0), 0)\n";
    let new =
        format!("{old}\n    def test_two(self):\n        self.assertEqual(calc.add(1, 1), 2)\n");
    rig.write("calc.py", "def add(a, b):\n    return a - b\n");
    rig.write("test_calc.py", old);
    rig.model.say([
        put("calc.py", "def add(a, b):\n    return a + b\n"),
        put("test_calc.py", &new),
        done(),
    ]);
    let report = ended(rig.run(&["goal", "run", "Fix add", "--json", "--yes"]), "verified");
    assert_eq!(report["runs"][1]["tests"], json!({"passed": 2, "failed": 0, "skipped": 0}));
}
