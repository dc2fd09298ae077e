//! Finding a project's own test command, and the `run_validation` tool.

use std::cell::RefCell;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Shell;
use super::tool::time_limit;
use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::process::POWERSHELL;
use crate::platform::{blocking, fs};

const DEFAULT_SECONDS: u32 = 600;
const LARGEST_MANIFEST: u64 = 1024 * 1024;

/// The test command of each kind of project that `folder` holds, the likeliest first.
/// No text from the project's files gets into a command.
pub fn test_commands(folder: &Path) -> Vec<String> {
    Project::at(folder).commands()
}

struct Project<'a> {
    folder: &'a Path,
    /// A line for each file that was too large to read.
    warnings: RefCell<String>,
}

impl<'a> Project<'a> {
    fn at(folder: &'a Path) -> Self {
        Self { folder, warnings: RefCell::default() }
    }

    fn commands(&self) -> Vec<String> {
        let found = [self.cargo(), self.node(), self.python(), self.go(), self.make()];
        found.into_iter().flatten().collect()
    }

    fn has(&self, name: &str) -> bool {
        self.folder.join(name).exists()
    }

    fn text(&self, name: impl AsRef<Path>) -> Option<String> {
        let file = fs::open(&fs::resolve(&self.folder.join(&name)).ok()?).ok()?;
        if file.metadata().ok()?.len() > LARGEST_MANIFEST {
            let name = name.as_ref().display();
            *self.warnings.borrow_mut() += &format!("Only the first 1 MiB of {name} was read.\n");
        }
        let mut bytes = Vec::new();
        file.take(LARGEST_MANIFEST).read_to_end(&mut bytes).ok()?;
        Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    fn cargo(&self) -> Option<String> {
        let is_workspace = self.text("Cargo.toml")?.contains("[workspace");
        Some(if is_workspace { "cargo test --workspace" } else { "cargo test" }.into())
    }

    fn node(&self) -> Option<String> {
        const LOCKS: [(&str, &str); 4] = [
            ("pnpm", "pnpm-lock.yaml"),
            ("yarn", "yarn.lock"),
            ("bun", "bun.lock"),
            ("bun", "bun.lockb"),
        ];
        let package: serde_json::Value = serde_json::from_str(&self.text("package.json")?).ok()?;
        // `npm init` writes a test script that only complains.
        package["scripts"]["test"].as_str().filter(|test| !test.contains("no test specified"))?;
        let named = package["packageManager"].as_str();
        let manager = LOCKS.iter().find(|(manager, lock)| {
            named.map_or_else(|| self.has(lock), |named| named.starts_with(manager))
        });
        Some(match manager {
            // `bun test` is Bun's own runner, not the project's script.
            Some(("bun", _)) => "bun run test".into(),
            Some((manager, _)) => format!("{manager} test"),
            None => "npm test".into(),
        })
    }

    fn python(&self) -> Option<String> {
        const SETTINGS: [&str; 5] =
            ["pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt"];
        let names_pytest = ["pytest.ini", "conftest.py", "tests/conftest.py"]
            .iter()
            .any(|it| self.has(it))
            || SETTINGS.iter().filter_map(|name| self.text(name)).any(|it| it.contains("pytest"));
        let tests =
            ["tests", "test", "."].into_iter().find_map(|it| Some((it, self.python_test(it)?)));
        let arguments = match tests {
            _ if names_pytest => "-m pytest".into(),
            _ if self.has("manage.py") => "manage.py test".into(),
            Some((folder, test)) if test.contains("TestCase") => {
                let is_package = self.has(&format!("{folder}/__init__.py"));
                format!("-m unittest discover -s {folder}{}", if is_package { " -t ." } else { "" })
            }
            Some(_) => "-m pytest".into(),
            None => return None,
        };
        let ways = [
            ("uv.lock", "uv run python"),
            ("poetry.lock", "poetry run python"),
            (".venv/bin/python", ".venv/bin/python"),
            ("venv/bin/python", "venv/bin/python"),
            (".venv/Scripts/python.exe", ".venv/Scripts/python.exe"),
        ];
        let usual = if POWERSHELL { "python" } else { "python3" };
        let python = ways.iter().find(|(sign, _)| self.has(sign)).map_or(usual, |way| way.1);
        Some(format!("{python} {arguments}"))
    }

    /// The text of the first test file in a folder.
    fn python_test(&self, folder: &str) -> Option<String> {
        let entries = std::fs::read_dir(self.folder.join(folder)).ok()?.flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let is_test = |name: &String| {
            name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py"))
        };
        self.text(Path::new(folder).join(names.filter(is_test).min()?))
    }

    fn go(&self) -> Option<String> {
        self.has("go.mod").then(|| "go test ./...".into())
    }

    fn make(&self) -> Option<String> {
        let text =
            ["GNUmakefile", "makefile", "Makefile"].iter().find_map(|name| self.text(name))?;
        let rules = text.lines().filter(|line| !line.starts_with(['\t', '#']));
        let targets: Vec<_> = rules
            .filter_map(|line| line.split_once(':'))
            .filter(|(names, rest)| !names.contains('=') && !rest.starts_with('='))
            .flat_map(|(names, _)| names.split_whitespace())
            .collect();
        let target = ["test", "tests", "check"].into_iter().find(|name| targets.contains(name))?;
        Some(format!("make {target}"))
    }
}

pub struct RunValidation(pub Arc<Shell>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Seconds, default 600
    timeout: Option<u32>,
}

#[async_trait]
impl Tool for RunValidation {
    type Args = Args;

    const NAME: &'static str = "run_validation";
    const DESCRIPTION: &'static str = "Find the project's own test command and run it.";
    const BRIEF: Option<&'static str> = Some("tests");

    fn title(&self, _: &Args) -> String {
        "the project's tests".into()
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Changes
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let workspace = self.0.sandbox.workspace().to_owned();
        let (commands, warnings) = blocking(move || {
            let project = Project::at(&workspace);
            (project.commands(), project.warnings.take())
        })
        .await;
        let Some((command, others)) = commands.split_first() else {
            return Err(ToolError::failed(
                warnings
                    + "Found no tests for Cargo, npm, Python, Go or Make at the top of the \
                       workspace. Run the project's tests with shell.",
            ));
        };
        let mut heading = format!("{warnings}$ {command}\n");
        if !others.is_empty() {
            heading.insert_str(0, &format!("Also found, and not run: {}\n", others.join(", ")));
        }
        cx.progress(&heading);
        let mut cx = cx.clone();
        cx.budget = cx.budget.saturating_sub(heading.len());
        match self.0.run(command, time_limit(args.timeout, DEFAULT_SECONDS), &cx).await {
            Ok(output) => Ok(ToolOutput::text(heading + &output.text)),
            Err(error) => Err(ToolError { text: heading + &error.text, ..error }),
        }
    }
}
