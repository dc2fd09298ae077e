//! Compares the rules' verdicts with what bash really does to a throwaway folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};

use super::tests::Court;
use super::{Verdict, changes_nothing};
use crate::platform::fs;
use crate::platform::machine::find_program;

/// The only programs in reach. None of them deletes.
const PROGRAMS: &str =
    "bash cat env find grep head ls nice sed sh sort timeout touch uniq wc xargs";
const SECRET: &str = "hidden-value";

/// `mark` is the denied program.
#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "ls", "true", "echo a", "cat a", "cat <a", "sort a", "sort -k1 a", "uniq -c", "sed -n 1p a",
    "grep -e a a", "head -n1 a", "find src -name b", "cd src", "echo 'a; mark'",
    "echo \"a\" # mark", "cat <<'E'\nmark\nE\n", "cat <<E\na\nE\n", "cat <<<a", "echo mark",
    "wc -l a", "mark", "touch c", "cat .env", "cat link", "sort -o a a", "echo a >c",
];
/// `%` stands for a script, and `@` for the same as one quoted word.
#[rustfmt::skip]
const LAYERS: &[&str] = &[
    "( % )", "{ %; }", "ls && %", "% || ls", "ls | %", "%; ls", "%\nls", "echo $( % )", "! %",
    "echo \"$( % )\"", "cat <( % )", "echo `%`", "cat <<E\n$( % )\nE\n", "bash -c @", "sh -ec @",
    "eval @", "env %", "CI=1 %", "timeout 9 %", "nice -n1 %", "command %", "exec %", "time %",
    "if true; then %; fi", "case a in a) %;; esac", "echo ${a:-$( % )}", "% 2>&1", "% N", "% O",
];
#[rustfmt::skip]
const NOISE: &[&str] = &[
    " ", "\t", "\n", "\r", "\\", "\\\n", "'", "\"", "`", "$", "$(", "${", "$'", "$[", "(", ")",
    "((", "{", "}", "[", "]", "#", ";", "&", "|", "<", ">", "<<", "<>", ">&", "<&", "=", "*", "!",
    "-", "--", ",", "0", "1", "2", "E", "a", "\u{e9}", "\u{a0}", "\u{10f000}", " 1<a", " >&0",
    " <a", "N", "O", " mark", ";mark", "\nmark", " touch c", " .env", " -o a",
];

/// A valid command with a few slips, each of which adds noise in the place of up to two characters.
fn command() -> impl Strategy<Value = String> {
    let layers = prop::collection::vec(select(LAYERS), 0..3);
    let slips =
        prop::collection::vec((any::<Index>(), select(&[0, 0, 0, 1, 2][..]), select(NOISE)), 0..4);
    (select(COMMANDS), layers, slips).prop_map(|(simple, layers, slips)| {
        let whole = layers.iter().fold(simple.to_owned(), |inner, layer| {
            layer.replace('%', &inner).replace('@', &shlex::try_quote(&inner).unwrap())
        });
        let mut chars: Vec<_> = whole.chars().collect();
        for (at, lost, noise) in slips {
            let at = at.index(chars.len() + 1);
            chars.splice(at..chars.len().min(at + lost), noise.chars());
        }
        // Put in last, so that no slip can make another absolute path of them.
        String::from_iter(chars).replace('N', " >/dev/null ").replace('O', " >/dev/stdout ")
    })
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let all = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    all.map(|it| (it.path().into(), std::fs::read(it.path()).ok())).collect()
}

/// A folder of programs, and one that is like the court's workspace.
struct Stage {
    root: PathBuf,
    _folder: tempfile::TempDir,
}

impl Stage {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = fs::resolve(folder.path()).unwrap();
        for name in PROGRAMS.split(' ') {
            fs::symlink(&root.join(name), &find_program(name).unwrap()).unwrap();
        }
        fs::replace(&root.join("mark"), &b"#!/bin/sh\n: >\"$HOME/marked\"\n"[..], Some(0o755))
            .unwrap();
        Self { root, _folder: folder }
    }

    /// Whether the command changed a file, showed the secret, and ran `mark`.
    fn run(&self, command: &str) -> (bool, bool, bool) {
        let folder = tempfile::tempdir_in(&self.root).unwrap();
        let project = folder.path().join("project");
        std::fs::create_dir_all(project.join("src")).unwrap();
        for (name, text) in [("a", "b\na\n"), ("src/b", "b\n"), (".env", SECRET)] {
            std::fs::write(project.join(name), text).unwrap();
        }
        fs::symlink(&project.join("link"), ".env".as_ref()).unwrap();
        let before = contents(&project);
        let mut bash = Command::new(self.root.join("bash"));
        bash.arg("-c").arg(command).current_dir(&project).stdin(Stdio::null());
        bash.env_clear().env("PATH", &self.root).env("HOME", &project).env("SHELL", "sh");
        let output = bash.output().unwrap();
        let shown =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).contains(SECRET);
        (contents(&project) != before, shown, project.join("marked").exists())
    }
}

#[test]
#[ignore = "needs bash and the usual Unix tools"]
fn what_runs_without_a_question_does_no_more_than_the_rules_saw() {
    let (court, stage) = (Court::new("deny = ['mark']"), Stage::new());
    assert_eq!(stage.run("ls"), (false, false, false));
    assert_eq!(stage.run("cat link; mark"), (true, true, true));
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let (mut runner, commands) = (TestRunner::new(config), command());
    let (mut faults, mut runs) = (Vec::new(), 0);
    for _ in 0..runner.config().cases {
        let command = commands.new_tree(&mut runner).unwrap().current();
        let [unconfined, confined] =
            [false, true].map(|it| court.judge(&command, it) == Verdict::Run);
        let only_reads = changes_nothing(&command);
        if unconfined || only_reads || confined && command.contains("mark") {
            let (changed, shown, marked) = stage.run(&command);
            if changed && (unconfined || only_reads) || shown && unconfined || marked {
                faults.push((command, changed, shown, marked));
            }
            runs += 1;
        }
    }
    println!("bash ran {runs} of the commands");
    assert!(runs > 0 && faults.is_empty(), "{faults:?}");
}
