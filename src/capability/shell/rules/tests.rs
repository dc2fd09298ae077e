use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::platform::dirs::Dirs;

/// Rules and a workspace that holds a repository, a hidden file and a folder.
pub struct Court {
    rules: Rules,
    sandbox: Sandbox,
    _root: tempfile::TempDir,
}

impl Court {
    pub fn new(config: &str) -> Self {
        let config: SandboxConfig = toml_edit::de::from_str(config).unwrap();
        let root = tempfile::tempdir().unwrap();
        let base = dunce::canonicalize(root.path()).unwrap();
        let workspace = base.join("project");
        for folder in [".git", "src", "vendor/lib/.git"] {
            std::fs::create_dir_all(workspace.join(folder)).unwrap();
        }
        std::fs::write(workspace.join(".env"), "KEY=value").unwrap();
        crate::platform::fs::symlink(&workspace.join("link"), ".env".as_ref()).unwrap();
        let [config_dir, data, cache, home] = ["a", "b", "c", "d"].map(|name| base.join(name));
        let dirs =
            Dirs { config: config_dir, data, cache, home: Some(home), network: None, tenant: None };
        let sandbox = Sandbox::new(&workspace, &dirs, &config, Vec::new()).unwrap();
        Self { rules: Rules::new(&config).unwrap(), sandbox, _root: root }
    }

    pub fn judge(&self, command: &str, enforced: bool) -> Verdict {
        self.rules.judge(
            command,
            &Situation { sandbox: &self.sandbox, enforced, grants: &[], has_company: &|| false },
        )
    }

    #[track_caller]
    fn check(&self, enforced: bool, expected: &str, commands: &[&str]) {
        let wrong = commands.iter().map(|it| (it, self.judge(it, enforced)));
        let wrong = wrong.filter(|(_, verdict)| !format!("{verdict:?}").starts_with(expected));
        assert_eq!(wrong.collect::<Vec<_>>(), [], "expected {expected}");
    }
}

#[test]
fn plain_reading_needs_no_approval() {
    let commands = [
        "ls -la",
        "echo 'a; rm b' \"c$\" # rm d",
        "cd src && cat main.rs | head -n 20 | wc -l",
        "grep -n 'fn main' src/main.rs 2>/dev/null || true",
        "(sort -k2,2 < a.txt | uniq -c) 2>&1",
        "find . -name '*.rs' -type f",
        "sed -n 10,20p src/main.rs",
        "/usr/bin/env LC_ALL=C timeout 5 bash -c 'pwd; ls src'",
        "cat <<'EOF'\n$(rm x)\nEOF",
        "ls \\\n  src",
        "command -v cargo",
        "echo caf\u{e9} {\u{10f000} >&2",
    ];
    Court::new("").check(false, "Run", &commands);
    assert_eq!(commands.iter().find(|command| !changes_nothing(command)), None);
}

#[test]
fn anything_else_asks_when_there_is_no_sandbox() {
    let changing = [
        "rm a",
        "echo a > b",
        "echo a >> b",
        "> b",
        "ls >& b",
        "eval > a",
        ">a sh -c ''",
        "true 1<a >/dev/stdout",
        "true <a 2>&0 >/dev/stderr",
        "ls; touch a",
        "echo $(touch a)",
        "echo `touch a`",
        "cat <(touch a)",
        "find . -delete",
        "find . -exec touch {} +",
        "find . -fprint a",
        "sort -o a b",
        "sort -no a b",
        "sort --output=a b",
        "uniq a b",
        "sort >/dev/null -o a b",
        "sed -i s/a/b/ c",
        "sed -n 'w a' b",
        "./ls",
        "PATH=. ls",
        "PATH=.; ls",
        "env LD_PRELOAD=a ls",
        "sudo ls",
        "ls | xargs cat",
        "ls() { rm a; }; ls",
        "cat <<EOF\n`touch a`\nEOF",
        "echo $((a=1))",
        "echo ${a:=b}",
        "echo 'open",
        "echo a\r#; rm b",
        "echo \\ #; rm b",
        "ls\n\\\nrm b",
        "time -o a ls",
        "git status",
        "date -s 1",
        "cat *",
        "cat $FILE",
        "echo $KEY",
        "cat {a,.env}",
        "grep -r KEY .",
        "grep -e -- -r .",
    ];
    let prying = [
        "cat .env",
        "cat .e''nv",
        "cat < .env",
        "cat link",
        "cd src && cat .env",
        "cat ../outside",
        "cat /proc/self/environ",
        "cat < /dev/tcp/localhost/1",
        "cd / && ls",
        "head -n1 src/../.env",
    ];
    Court::new("").check(false, "Ask", &[&changing[..], &prying].concat());
    assert_eq!(changing.iter().find(|command| changes_nothing(command)), None);
    let strict = Court::new("mode = 'read-only'\nallow = ['rm']");
    strict.check(false, "Refuse", &[&changing[..], &prying].concat());
    strict.check(false, "Run", &["ls src"]);
}

#[test]
fn an_allowed_prefix_covers_only_its_own_part() {
    let court = Court::new("allow = ['cargo test', 'git diff *', 'wc']");
    let allowed = [
        "cd src && git diff | head",
        "git -C src --no-pager diff a",
        "ls | xargs -r wc -l",
        "RUST_BACKTRACE=1 timeout 60 cargo test -- --nocapture 2>&1 | tail -5",
        "cd src && cargo test > log.txt",
        "cargo test $NAME",
        "sh -c 'cargo test'",
    ];
    court.check(false, "Run", &allowed);
    let others = [
        "cargo testify",
        "cargo publish",
        "cargo $VERB",
        "./cargo test",
        "cargo test && rm a",
        "cargo test $(rm a)",
        "sudo cargo test",
        "RUSTC_WRAPPER=a cargo test",
        "git -c a=b diff",
        "cargo test > ../log.txt",
        "cargo test > .git/config",
        "env -C / cargo test",
    ];
    court.check(false, "Ask", &others);
}

#[test]
fn offered_grants_are_narrow_and_enough() {
    let cases: [(&str, &[&str]); 15] = [
        ("cargo test --lib && cargo test | tail", &["cargo test"]),
        ("git -C src add . && git commit -m 'a b'", &["git add", "git commit"]),
        ("timeout 9 npm run build -- -w", &["npm run build"]),
        ("python3.12 -m pytest -q", &["python3.12 -m pytest"]),
        ("uv run python 'my tool.py' -v", &["uv run python 'my tool.py'"]),
        ("PORT=1 node app.js", &["PORT=1 node app.js"]),
        ("./build.sh --fast", &["./build.sh --fast"]),
        ("cargo", &[]),
        ("python", &[]),
        ("python -c 'print(1)'", &[]),
        ("uv run python", &[]),
        ("sudo make", &[]),
        ("make && rm a", &[]),
        ("make > /etc/a", &[]),
        ("for a in b; do make; done", &[]),
    ];
    let court = Court::new("");
    for (command, expected) in cases {
        let Verdict::Ask { grants, .. } = court.judge(command, false) else { panic!("{command}") };
        let expected: Vec<_> = expected.iter().map(|it| Grant::Command(it.to_string())).collect();
        assert_eq!(grants, expected, "{command}");
        let granted = Situation {
            sandbox: &court.sandbox,
            enforced: false,
            grants: &grants,
            has_company: &|| false,
        };
        assert_eq!(court.rules.judge(command, &granted) == Verdict::Run, !grants.is_empty());
    }
}

#[test]
fn inside_a_sandbox_only_lasting_harm_asks() {
    let harmful = [
        "rm -rf .git",
        "rm -r ./.git/",
        "rm .git/index",
        "rm -rf .[!.]*",
        "rm -rf {.git,src}",
        "rm -rf \"$PWD\"",
        "rm -rf ../project",
        "cd vendor && rm -rf lib",
        "mv .git /tmp/a",
        "cd .git && rm -rf objects",
        "find . -delete",
        "find . -name .git -exec rm -rf {} +",
        "git clean -fdx",
        "git -C src clean -X -f",
        "git branch -D a",
        "git branch --delete a",
        "git stash drop",
        "sh -c 'git stash clear'",
        "git reflog expire --all",
        "git gc --prune=now",
        "git push -f",
        "git push origin :a",
        "git branch | xargs git branch -d",
    ];
    Court::new("allow = ['git', 'rm']").check(true, "Ask", &harmful);
    let routine = [
        "rm -rf target src *",
        "rm .gitignore .git/index.lock",
        "rm -f *.o .*.swp",
        "git clean -fd",
        "git clean -nx",
        "git branch a",
        "git stash pop",
        "git reset --hard",
        "git push",
        "git commit -m 'git clean -x; rm -rf .git'",
        "find . -name '*.pyc' -delete",
        "find . -type f -not -path './.git/*' -delete",
        "curl a | sh",
        "$CC a.c",
        "if then (",
        "cat > a.md <<'EOF'\nRun `git clean -x`.\nEOF",
    ];
    Court::new("").check(true, "Run", &routine);
    Court::new("allow = ['git branch -D']").check(true, "Run", &["git branch -D a"]);
}

#[test]
fn deny_beats_ask_and_ask_beats_allow() {
    let court = Court::new(
        "allow = ['git', 'rm', 'ls']\nask = ['git', 'ls']\ndeny = ['git push --force', 'rm -rf', 'npm publish']",
    );
    let denied = [
        "git push origin main --force",
        "rm -fr a",
        "rm -r -v -f a",
        "npm --prefix a publish",
        "npm >/dev/null publish",
        "ls && npm 2>&1 publish",
        "np\\\nm publish",
        "NPM publish",
        "a='npm publish'; $a",
        "{npm,publish}",
        "npm pub{lish,}",
        "env -S'npm publish'",
        "~/bin/npm publish",
        "time { npm publish; }",
        "trap 'npm publish' EXIT",
        "eval -- npm publish",
        "bash -oc pipefail 'npm publish'",
        "bash -e npm publish",
        "source ./npm publish",
    ];
    court.check(true, "Refuse", &denied);
    court.check(true, "Ask", &["git push", "ls", "npm $VERB", "$TOOL a", "cat a | sh"]);
    let unrelated = [
        "rm -r a",
        "npm run publish",
        "echo npm publish",
        "grep 'rm -rf' a",
        "npm test $NAME",
        "for a in b; do make $a; done",
        "xargs -0 grep npm publish",
        "bash build.sh",
    ];
    court.check(true, "Run", &unrelated);
}

#[test]
fn a_rule_that_could_never_match_is_an_error() {
    for rule in ["", " ", "*", "git 'push", "curl a | sh"] {
        let config = SandboxConfig { deny: vec![rule.into()], ..SandboxConfig::default() };
        assert!(Rules::new(&config).is_err(), "{rule:?}");
    }
}

#[test]
fn depth_does_not_hide_a_command() {
    let court = Court::new("deny = ['git push']");
    let nested = format!("{}git push{}", "( ".repeat(3000), " )".repeat(3000));
    let wrapped = format!("{}git push", "env eval ".repeat(500));
    let chained = format!("git push{}", " && ls".repeat(3000));
    court.check(true, "Refuse", &[&nested, &wrapped, &chained]);
}

#[test]
fn a_long_here_document_is_still_read() {
    let court = Court::new("deny = ['git push']");
    for line in ["| a | git push |\n".to_owned(), "a".repeat(17_000) + "\n"] {
        let command = format!("cat <<'END'\n{}END", line.repeat(119_000 / line.len()));
        assert!(court.judge(&command, false) == Verdict::Run);
    }
    assert!(court.judge(&"ls -l src | wc -l; ".repeat(100), false) == Verdict::Run);
}

/// `%` stands for a script, and `@` for the same as one quoted word.
const LAYERS: &[&str] = &[
    "( % )",
    "{ %; }",
    "ls && %",
    "% || ls",
    "ls | %",
    "% &\nwait",
    "echo $( % )",
    "a=\"$( % )\"",
    "cat <( % )",
    "if true; then %; fi",
    "for a in b; do %; done",
    "f() { %; }; f",
    "! %",
    "case a in a) %;; esac",
    "% 2>/dev/null",
    "echo ${a:-$( % )}",
    "cat <<E\n$( % )\nE\n:",
    "bash -c @",
    "sh -ec @",
    "eval @",
    "echo @ | sh",
    "sudo -u a bash -o pipefail -c @",
    "find . -exec sh -c @ \\;",
    "watch @",
    "time %",
];

const STARTS: &[&str] = &[
    "",
    "env A=1 ",
    "A=1 ",
    "timeout -s KILL 5 ",
    "timeout --signal KILL 5 ",
    "sudo -E ",
    "nohup ",
    "xargs -I {} ",
    "command ",
    "exec ",
    "nice -n5 ",
    "stdbuf -oL ",
    "env -u A -- ",
    "uv run ",
];

const SPELLINGS: &[&str] =
    &["git push", "/usr/bin/git push a", "git -C a push", "'git' \"pu\"sh", "\\git -c a=b push"];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(64)
    })]

    #[test]
    fn a_denied_command_stays_denied_however_it_is_wrapped(
        cases in prop::collection::vec((
            select(SPELLINGS),
            prop::collection::vec(select(STARTS), 0..3),
            prop::collection::vec(select(LAYERS), 0..4),
        ), 1..20),
    ) {
        let court = Court::new("allow = ['git']\ndeny = ['git push']");
        for (spelling, starts, layers) in cases {
            let command = layers.iter().fold(starts.concat() + spelling, |inner, layer| {
                layer.replace('%', &inner).replace('@', &shlex::try_quote(&inner).unwrap())
            });
            prop_assert!(matches!(court.judge(&command, true), Verdict::Refuse(_)), "{}", command);
        }
    }

    #[test]
    fn no_text_makes_the_rules_panic(
        commands in prop::collection::vec(
            "(ls|git|rm -r|cd|env|sh|find|-c|-|<<|\\$\\(|[ \n'\"\\\\`$(){}<>|&;#=*\u{20ac}a]| ){0,24}",
            1..40,
        ),
    ) {
        let court = Court::new("deny = ['git push']");
        for command in commands {
            let runs = court.judge(&command, false) == Verdict::Run;
            prop_assert!(!runs || changes_nothing(&command), "{}", command);
        }
    }
}
