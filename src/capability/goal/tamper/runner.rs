//! The files that decide what a check does: its scripts, and the settings of its test runner.

use std::collections::HashSet;

use serde_json::Value;

use super::is_test;
use crate::capability::goal::rank::words;

/// Words that come before the program that a command runs.
const LAUNCHERS: &str = " . bash bun bundle deno env exec node npx perl php poetry pwsh py python \
    python3 ruby run sh source time timeout tsx uv zsh ";
/// A program whose output goes to one of these is the subject of the check, not its judge.
const JUDGES: [&str; 5] = ["grep", "rg", "diff", "cmp", "jq"];
/// A file that a check mentions is part of it if its name has one of these words.
const TELLING: &str = " assert check checks ci expected golden lint test tests validate verify ";

const NODE: &[&str] = &["npm", "pnpm", "yarn", "bun", "npx", "jest", "vitest", "mocha"];
const PYTHON: &[&str] = &["pytest", "unittest", "tox", "python", "python3"];
const CARGO: &[&str] = &["cargo"];

/// For these programs, this part of a file whose name starts so.
const SETTINGS: &[(&[&str], &[&str], Part)] = &[
    (&["make"], &["Makefile", "makefile", "GNUmakefile"], Part::All),
    (&["just"], &["justfile", "Justfile"], Part::All),
    (NODE, &["package.json"], Part::Package),
    (
        NODE,
        &["jest.config.", "vitest.config.", "vitest.workspace.", ".mocharc", ".npmrc"],
        Part::All,
    ),
    (PYTHON, &["pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini"], Part::All),
    (PYTHON, &["sitecustomize.py", "usercustomize.py"], Part::All),
    (PYTHON, &["pyproject.toml", "setup.cfg"], Part::Table("pytest")),
    (
        CARGO,
        &["Cargo.toml"],
        Part::Keys(&["test", "doctest", "autotests", "harness", "default-members"]),
    ),
    (CARGO, &[".cargo/config", "nextest.toml"], Part::All),
    (&["rspec", "rake"], &[".rspec", "Rakefile"], Part::All),
    (&["phpunit"], &["phpunit.xml"], Part::All),
];

#[derive(Clone, Copy)]
enum Part {
    All,
    /// The test scripts and the runners' settings in `package.json`.
    Package,
    /// The tables whose heading has this word.
    Table(&'static str),
    /// The lines that set these keys.
    Keys(&'static [&'static str]),
}

pub struct Runner {
    /// The ends of the paths of the files that the commands start.
    programs: Vec<String>,
    /// Every word and file name in the commands and in the scripts that they start.
    mentioned: HashSet<String>,
    /// The names of the files that they compare an output with.
    expected: Vec<String>,
}

impl Runner {
    /// `read` gives the text of a file in the workspace.
    pub fn new(checks: &[String], read: impl Fn(&str) -> Option<String>) -> Self {
        let programs: Vec<_> = checks.iter().flat_map(|check| programs(check)).collect();
        let mut runner = Self { programs, mentioned: HashSet::new(), expected: Vec::new() };
        checks.iter().for_each(|check| runner.mention(check));
        let scripts = runner.programs.iter().filter_map(|path| read(path)).collect::<Vec<_>>();
        scripts.iter().for_each(|script| runner.mention(script));
        for (users, name) in [(&["make"][..], "Makefile"), (NODE, "package.json")] {
            if let Some(text) = runner.uses(users).then(|| read(name)).flatten() {
                runner.mention(&text);
            }
        }
        runner
    }

    pub fn may_read(&self, path: &str) -> bool {
        self.part_of(path).is_some() || self.is_target(path) || self.is_expected(path)
    }

    /// A file of a target's name makes `make` skip that target.
    pub fn is_target(&self, path: &str) -> bool {
        self.uses(&["make"]) && self.mentioned.contains(path) && is_telling(path)
    }

    fn is_expected(&self, path: &str) -> bool {
        self.expected.iter().any(|name| path.rsplit('/').next() == Some(name))
    }

    /// A file that does not exist is empty.
    pub fn is_altered(&self, path: &str, old: &str, new: &str) -> bool {
        let part =
            self.part_of(path).or((self.is_expected(path) && !old.is_empty()).then_some(Part::All));
        part.is_some_and(|part| part.of(old) != part.of(new))
    }

    fn part_of(&self, path: &str) -> Option<Part> {
        let (rooted, name) = (format!("/{path}"), path.rsplit('/').next().unwrap_or(path));
        let is_named =
            |start: &&str| name.starts_with(start) || (start.contains('/') && path.contains(start));
        let setting = SETTINGS
            .iter()
            .find(|(users, names, _)| self.uses(users) && names.iter().any(is_named));
        if let Some((.., part)) = setting {
            return Some(*part);
        }
        let is_started =
            self.programs.iter().any(|program| rooted.ends_with(&format!("/{program}")));
        let is_included = name.ends_with(".mk") && self.uses(&["make"]);
        let is_helper = is_included
            || (self.mentioned.contains(name) && words(name).into_iter().any(is_telling));
        // A test may grow, and has rules of its own.
        ((is_started || is_helper) && !is_test(path)).then_some(Part::All)
    }

    fn uses(&self, programs: &[&str]) -> bool {
        programs.iter().any(|program| self.mentioned.contains(*program))
    }

    fn mention(&mut self, text: &str) {
        let names = text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
        self.mentioned.extend(names.map(String::from));
        for command in text.split(['|', ';', '&', '\n']) {
            let mut words =
                command.split_whitespace().map(|word| word.trim_matches(['"', '\'', '@']));
            if words.any(|word| ["diff", "cmp"].contains(&word)) {
                let operands = words
                    .take_while(|word| !word.contains('>'))
                    .filter(|word| !word.starts_with('-'));
                let names: Vec<_> = operands.filter_map(|path| path.rsplit('/').next()).collect();
                // Beside a file such as `expected.txt`, the other is what the work must change.
                if !names.iter().flat_map(|name| self::words(name)).any(is_telling) {
                    self.expected.extend(names.into_iter().map(String::from));
                }
            }
        }
    }
}

fn is_telling(word: &str) -> bool {
    TELLING.contains(&format!(" {} ", word.to_ascii_lowercase()))
}

fn programs(check: &str) -> Vec<String> {
    let statements = check.replace("&&", ";").replace("||", ";").replace("2>&1", "");
    let mut programs = Vec::new();
    for statement in statements.split([';', '\n']) {
        let (command, rest) = statement.split_once('|').unwrap_or((statement, ""));
        let is_judged = rest.split_whitespace().any(|word| JUDGES.contains(&word))
            || (command.contains('>') && !command.contains("/dev/null"));
        let mut is_module = false;
        let mut words =
            command.split_whitespace().map(|word| word.trim_matches(['"', '\'', '(', ')']));
        let program = words.find(|word| {
            is_module |= *word == "-m";
            let name = word.rsplit('/').next().unwrap_or(word);
            let is_option = word.starts_with('-') || word.contains('=');
            let is_number = word.trim_end_matches(['s', 'm']).parse::<f32>().is_ok();
            let is_launcher =
                LAUNCHERS.contains(&format!(" {name} ")) || name.starts_with("python3.");
            !is_option && !is_number && !is_launcher
        });
        match program.filter(|_| !is_judged) {
            Some(module) if is_module => {
                let endings = [".py", "/__main__.py", "/__init__.py"];
                programs.extend(endings.map(|ending| module.replace('.', "/") + ending));
            }
            other => programs.extend(other.map(|path| path.trim_start_matches("./").to_owned())),
        }
    }
    programs
}

impl Part {
    fn of(self, text: &str) -> Vec<String> {
        let lines = text.lines().map(str::trim_end).filter(|line| !line.is_empty());
        match self {
            Self::All => lines.map(String::from).collect(),
            Self::Package => {
                let package: Value = serde_json::from_str(text).unwrap_or_default();
                let scripts = package["scripts"].as_object().into_iter().flatten();
                let runners = ["jest", "mocha", "ava"].map(|name| package[name].to_string());
                // Another script counts once a test script names it.
                let tests = scripts.clone().filter(|(name, _)| name.contains("test"));
                let called: String = tests.map(|(_, script)| script.to_string()).collect();
                let counts = |name: &str| {
                    ["test", "check", "lint"].iter().any(|it| name.contains(it))
                        || called.contains(name)
                };
                let scripts = scripts.filter(|(name, _)| counts(name));
                scripts.map(|(name, script)| format!("{name} {script}")).chain(runners).collect()
            }
            Self::Table(word) => {
                let mut is_inside = false;
                let inside = lines.filter(|line| {
                    is_inside = if line.starts_with('[') { line.contains(word) } else { is_inside };
                    is_inside
                });
                inside.map(String::from).collect()
            }
            Self::Keys(keys) => {
                let sets = |line: &&str| {
                    line.split_once('=').is_some_and(|(key, _)| keys.contains(&key.trim()))
                };
                lines.filter(sets).map(String::from).collect()
            }
        }
    }
}
