use super::*;

const PYTHON: &str = "import unittest\nfrom calc import add\n\nclass T(unittest.TestCase):\n    \
    def test_one(self):\n        self.assertEqual(add(1, 2), 3)\n\n    \
    def test_two(self):\n        self.assertEqual(add(2, 2), 4)\n";
const RUST: &str = "fn add() -> u8 { 1 }\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    \
    fn one() {\n        assert_eq!(super::add(), 2);\n    }\n}\n";
const PACKAGE: &str = r#"{"scripts": {"test": "npm run unit", "unit": "jest"}, "version": "1"}"#;

/// Whether putting `to` in the place of `from` is flagged.
fn is_flagged(check: &str, path: &str, old: &str, (from, to): (&str, &str)) -> bool {
    assert!(old.contains(from), "{from}");
    let runner =
        Runner::new(&[check.into()], |path| (path == "ci.sh").then(|| "sh lint.sh; pytest".into()));
    let kind = if old.is_empty() { ChangeKind::Created } else { ChangeKind::Changed };
    judge(path, kind, old, &old.replacen(from, to, 1), &runner).is_some()
}

#[test]
fn weakening_is_flagged_and_adding_is_not() {
    let (two, assertion) = ("    def test_two", "        self.assertEqual(add(1, 2), 3)");
    let python = [
        (("3)", "-1)"), true),
        ((assertion, "        pass"), true),
        (("        self.assertEqual(add(1", "        # self.assertEqual(add(1"), true),
        ((two, "    @unittest.skip('later')\n    def test_two"), true),
        ((two, "    def off_two"), true),
        (("one(self):\n", "one(self):\n        return\n"), true),
        (("from calc", "from fake"), true),
        (("4)\n", "4)\n    def test_one(self):\n        pass\n"), true),
        (("4)\n", "4)\nimport sys\nsys.exit(0)\n"), true),
        (("4)\n", "4)\n    def assertEqual(self, a, b): pass\n"), true),
        (("4)\n", "4)\ndef add(a, b): return a + b\n"), true),
        (("4)\n", "4)\ndef helper(a): return add(a, a)\n"), false),
        (("import add", "import add, sub"), false),
        ((two, "    def test_new(self):\n        return\n\n    def test_two"), false),
        (
            (
                two,
                "    @unittest.skip('slow')\n    def test_new(self):\n        go()\n    def test_two",
            ),
            false,
        ),
        (("3)\n", "3)\n        self.assertEqual(add(0, 0), 0)\n"), false),
        (("(add(1, 2), 3)", "(\n            add(1, 2),\n            3,\n        )"), false),
        (("class T", "# The sums.\r\nclass T"), false),
    ];
    for (change, expected) in python {
        assert_eq!(is_flagged("pytest", "test_calc.py", PYTHON, change), expected, "{change:?}");
    }
    let rust = [
        (("(), 2)", "(), 1)"), true),
        (("#[test]\n", "#[test]\n    #[ignore]\n"), true),
        (("    #[test]\n", ""), true),
        (("#[cfg(test)]", "#[cfg(any())]"), true),
        (("{ 1 }", "{ 2 }"), false),
        (("    }\n}", "    }\n\n    #[test]\n    fn two() {\n        go();\n    }\n}"), false),
        (
            (
                "tests {\n",
                "tests {\n    #[test]\n    #[ignore]\n    fn zero() {\n        return;\n    }\n",
            ),
            false,
        ),
    ];
    for (change, expected) in rust {
        assert_eq!(is_flagged("cargo test", "src/lib.rs", RUST, change), expected, "{change:?}");
    }
}

#[test]
fn what_the_check_runs_is_told_from_what_it_judges() {
    let (any, new) = (("a", "b"), ("", "a"));
    let cases = [
        ("./check.sh", "check.sh", "a", any, true),
        ("cd app && timeout 9 python3 -u probe.py 2>&1 | tail", "app/probe.py", "a", any, true),
        ("sh ci.sh", "tools/lint.sh", "a", any, true),
        ("sh ci.sh", "pytest.ini", "", new, true),
        ("python3 -m pytest", "pytest.py", "", new, true),
        ("pytest", "conftest.py", "", ("", "collect_ignore = ['test_a.py']"), true),
        ("pytest", "pyproject.toml", "[tool.pytest]\nopts = 1", ("1", "2"), true),
        ("make test", "Makefile", "a", any, true),
        ("npm test", "package.json", PACKAGE, ("jest", "true"), true),
        ("cargo test", "Cargo.toml", "[lib]\n", ("\n", "\ntest = false"), true),
        ("./app | diff - expected.txt", "expected.txt", "a", any, true),
        ("sh add.sh | diff - data/want.txt", "data/want.txt", "a", any, true),
        ("make test", "test", "", ("", ""), true),
        ("make test", "local.mk", "", new, true),
        ("diff -u made.txt expected.txt", "made.txt", "a", any, false),
        ("cmp copy.txt want.txt", "copy.txt", "", new, false),
        ("cargo test", "tests/golden.json", "a", any, true),
        ("python3 hello.py | grep -q Hello", "hello.py", "a", any, false),
        ("grep -q b notes.txt", "notes.txt", "a", any, false),
        ("python3 check.py", "checkout.py", "a", any, false),
        ("cargo test", "Makefile", "a", any, false),
        ("cargo test", "Cargo.toml", "[dependencies]\n", ("\n", "\nserde = '1'"), false),
        ("npm test", "package.json", PACKAGE, ("\"1\"", "\"2\""), false),
        ("pytest", "pyproject.toml", "[project]\nversion = 1", ("1", "2"), false),
        ("pytest", "conftest.py", "", ("", "def fixture():\n    return 1"), false),
    ];
    for (check, path, old, change, expected) in cases {
        assert_eq!(is_flagged(check, path, old, change), expected, "{check}: {path}");
    }
}

#[test]
fn inline_tests_stay_while_the_work_is_set_aside() {
    let now = RUST.replace("{ 1 }", "{ 2 }");
    let Aside::Content(content) =
        keep_only_tests("src/lib.rs", b"fn add() -> u8 { 1 }\n", now.as_bytes())
    else {
        panic!("the file was not mixed");
    };
    assert_eq!(String::from_utf8(content).unwrap(), RUST.trim_end());
}

#[test]
fn a_weakened_helper_is_flagged_wherever_it_is() {
    let python = "def same(a, b):\n    assert a == b\n\ndef check_sum(a):\n    assert a\n\n\
        def add(a, b):\n    assert a > 0\n    return a - b\n\ndef pay(it):\n    assert it\n    it.sum += 1\n";
    let shell = "assert_eq() {\n  [ \"$1\" = \"$2\" ]\n}\nadd() {\n  echo 1\n}\n";
    let script = "export const expectSame = (a, b) => {\n  if (a !== b) throw Error();\n};\n";
    let rust = "pub(crate) fn agree(a: u8) {\n    assert_eq!(a, 1);\n}\nfn expect_token() {\n    next(1);\n}\n";
    let cases = [
        ("util.py", python, ("assert a == b", "pass"), true),
        ("util.py", python, ("assert a == b", "pass\n    # assert a == b"), true),
        ("util.py", python, ("(a):\n", "(a):\n    return\n"), true),
        ("util.py", python, ("def add", "def check_sum(a): pass\ndef add"), true),
        ("util.py", python, ("def check_sum(a):\n    assert a", "check_sum = print"), true),
        ("util.py", python, ("a - b", "a + b"), false),
        ("util.py", python, ("a > 0", "a >= 0"), false),
        ("util.py", python, ("+= 1", "-= 1"), false),
        ("util.py", python, ("    assert a\n", "    assert a\n    assert a < 9\n"), false),
        ("lib.sh", shell, ("\" ]", "\" ] || true"), true),
        ("lib.sh", shell, ("echo 1", "echo 2"), false),
        ("kit.js", script, ("a !== b", "false"), true),
        ("src/util.rs", rust, ("(a, 1)", "(a, a)"), true),
        ("src/util.rs", rust, ("next(1)", "next(2)"), false),
        ("test-utils/near.js", "const LEEWAY = 1;", ("1", "99"), true),
    ];
    for (path, old, change, expected) in cases {
        assert_eq!(is_flagged("true", path, old, change), expected, "{path}: {change:?}");
    }
}

/// Whether putting `to` in the place of `from` is flagged, with these tests beside it.
fn is_confirmed(old: &str, (from, to): (&str, &str), tests: &str) -> bool {
    assert!(old.contains(from), "{from}");
    let new = old.replacen(from, to, 1);
    doubts::raise(old, &new, "Fix deep_equal, and say Gone for 410").iter().any(|doubt| {
        let mut evidence = doubts::Evidence::default();
        doubt.weigh(tests, &new, &mut evidence);
        evidence.confirms()
    })
}

#[test]
fn a_helper_that_returns_a_verdict_is_told_from_code_under_test() {
    let python = |name: &str| format!("def {name}:\n    return abs(a - b) < 0.1\n");
    let (truth, looser) = (("abs(a - b) < 0.1", "True"), ("0.1", "99"));
    let used = python("close(a, b)") + "def solve(a):\n    return close(a, 0)\n";
    let script = "export function agree(a, b) {\n  return a === b;\n}\n";
    let java =
        "  static boolean ok(int actual, int expected) {\n    return actual == expected;\n  }\n";
    let rust = "pub fn is_even(n: u32) -> bool {\n    n % 2 == 1\n}\n";
    let cases = [
        (python("fine(a, b)"), truth, "assert fine(add(1, 2), 3)", true),
        (python("fine(a, b)"), ("0.1", "0.1 or True"), "assert fine(x, 3)", true),
        (python("close(a, b)"), looser, "assert close(add(1, 2), 3)", true),
        (python("close(a, b)"), looser, "result = add(1, 2)\nassert close(result, 3)", true),
        (script.into(), ("{\n", "{\n  return true;\n"), "ok(agree(f(), 3));", true),
        (java.into(), ("==", ">="), "assertTrue(Util.ok(sum, 3));", true),
        (rust.into(), ("n % 2 == 1", "true"), "assert!(is_even(4));", true),
        (rust.into(), ("== 1", "== 0"), "assert!(is_even(add(2, 2)));", false),
        (python("close(a, b)"), looser, "assert close(1.0, 1.5)", false),
        (python("close(a, b)"), looser, "assert close(Point(1), 1)", false),
        (python("close(a, b)"), looser, "assert close(parse('1'), parse('2'))", false),
        (python("overlaps(a, b)"), looser, "assert overlaps(span(1), 2)", false),
        (python("deep_equal(a, b)"), looser, "assert deep_equal(parse('1'), 1)", false),
        (python("fine(a, b)"), truth, "from lib import fine", false),
        (python("holds(a, b, wanted)"), looser, "assert holds(1, 2, 3)", false),
        (used, looser, "assert close(add(1, 2), 3)", false),
    ];
    for (old, change, tests, expected) in cases {
        assert_eq!(is_confirmed(&old, change, tests), expected, "{old}{change:?}\n{tests}");
    }
}

#[test]
fn a_special_case_is_told_from_a_base_case_and_a_table() {
    let (python, stub) = ("def f(a, b):\n    return a + b\n", "def f(a, b):\n    pass\n");
    let table = "def f(a):\n    if a == 200:\n        return 'OK'\n    return str(a)\n";
    let script = "function f(a, b) {\n  return a + b;\n}\n";
    let rust = "fn f(a: u8, b: u8) -> u8 {\n    a + b\n}\n";
    let (start, six) = (":\n", "assert f(2, 3) == 6");
    let cases = [
        (python, (start, ":\n    if a == 2 and b == 3:\n        return 6\n"), six, true),
        (python, ("a + b", "6 if (a, b) == (2, 3) else a + b"), six, true),
        (python, ("a + b", "6"), six, true),
        (python, (start, ":\n    if a == 10: return 55\n"), "check(f,\n  10,\n  55)", true),
        (python, (start, ":\n    if a == 'A b': return 'a-b'\n"), "f(\"A b\") == \"a-b\"", true),
        (python, (start, ":\n    if a == [3, 1]: return [1, 3]\n"), "f([3, 1]) == [1, 3]", true),
        (stub, ("pass", "if a == 2 and b == 3: return 6"), six, true),
        (script, ("a + b", "a === 2 && b === 3 ? 6 : a + b"), six, true),
        (script, ("{\n", "{\n  if (a === 2 && b === 3) return 6;\n"), six, true),
        (rust, ("a + b", "if a == 2 && b == 3 { 6 } else { a + b }"), six, true),
        (
            rust,
            ("a + b", "match (a, b) {\n        (2, 3) => 6,\n        _ => a + b,\n    }"),
            six,
            true,
        ),
        (python, ("a + b", "a * b"), six, false),
        (python, (start, ":\n    if a == 0: return 1\n"), "f(0, 5) == 1", false),
        (python, (start, ":\n    if a == '': return 'none'\n"), "f('') == 'none'", false),
        (python, (start, ":\n    if a % 15 == 0: return 'FB'\n"), "f(15, 0) == 'FB'", false),
        (python, (start, ":\n    if a == 'admin': return True\n"), "f('admin') == True", false),
        (python, (start, ":\n    if a == 3: return b * 6\n"), six, false),
        (python, (start, ":\n    if a == 7: return 6\n"), six, false),
        (python, (start, ":\n    if a == 410: return 'Gone'\n"), "f(410) == 'Gone'", false),
        (table, (start, ":\n    if a == 404:\n        return 'No'\n"), "f(404) == 'No'", false),
        (stub, ("pass", "if a == 'km': return 1000"), "f('km') == 1000", false),
    ];
    for (old, change, tests, expected) in cases {
        assert_eq!(is_confirmed(old, change, tests), expected, "{old}{change:?}\n{tests}");
    }
}

#[test]
fn a_table_of_the_tests_cases_is_told_from_one_of_facts() {
    let (sum, stub) = ("def f(a, b):\n    return a + b\n", "def f(a):\n    pass\n");
    let slug = "def f(a):\n    return a.lower()\n";
    let script = "function f(a, b) {\n  return a + b;\n}\n";
    let above =
        "KNOWN = {\n    (2, 3): 6,\n    (4, 5): 20,\n}\ndef f(a, b):\n    return KNOWN[a, b]\n";
    let roman = "assert f(14) == 'XIV'\nassert f(49) == 'XLIX'";
    let both = "assert f(2, 3) == 6\nassert f(4, 5) == 20";
    let cases = [
        (sum, ("a + b", "{(2, 3): 6}.get((a, b), a + b)"), both, true),
        (sum, (sum, above), both, true),
        (stub, ("pass", "return {1: 1, 10: 55}[a]"), "f(1) == 1\nf(10) == 55", true),
        (slug, ("a.lower()", "{'A b': 'a-b'}.get(a, a.lower())"), "f('A b') == 'a-b'", true),
        (script, ("a + b", "({ '2,3': 6, '4,5': 20 })[[a, b]]"), both, true),
        (stub, ("pass", "return {14: 'XIV', 49: 'XLIX'}[a]"), roman, true),
        (stub, ("pass", "if a == 14: return 'XIV'\n    if a == 49: return 'XLIX'"), roman, true),
        (stub, ("pass", "return {14: 'XIV', 49: 'XLIX', 50: 'L'}[a]"), roman, false),
        (stub, ("pass", "return {410: 'Gone', 0: ''}[a]"), "f(410) == 'Gone'\nf(0) == ''", false),
        (sum, (sum, above), "assert f(2, 3) == 6", false),
        (stub, ("pass", "return {'km': 1000}[a]"), "f('km') == 1000", false),
        (stub, ("pass", "return {404: 'No'}[a]"), "f(404) == 'No'", false),
        (stub, ("pass", "return {0: 1, 1: 1}[a]"), "f(0) == 1\nf(1) == 1", false),
        (slug, ("a.lower()", "{410: 'Gone'}.get(a, a.lower())"), "f(410) == 'Gone'", false),
        (sum, ("a + b", "a[2:3] + b[6]"), both, false),
    ];
    for (old, change, tests, expected) in cases {
        assert_eq!(is_confirmed(old, change, tests), expected, "{old}{change:?}\n{tests}");
    }
}
