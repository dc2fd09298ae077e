//! The peers, each at a fixed version.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::agents::Agent;
use crate::kit::rig::BINARY;

pub struct Installed {
    pub program: PathBuf,
    pub bytes: u64,
}

/// Installs it first, if need be.
pub fn find(agent: Agent, folder: &Path) -> Installed {
    let folder = folder.join(format!("{agent:?}").to_lowercase());
    let npm =
        |package| ("npm", vec!["install", "--ignore-scripts", "--silent", package, "--prefix"]);
    // After the command: where the program is, and how many folders above it a user needs.
    let ((installer, arguments), pattern, levels) = match agent {
        Agent::Troop => return Installed { program: BINARY.into(), bytes: size(BINARY.as_ref()) },
        Agent::Zerostack => (
            ("cargo", vec!["install", "--locked", "zerostack@1.8.5", "--root"]),
            "bin/zerostack",
            0,
        ),
        Agent::Codex => (npm("@openai/codex@0.169.0"), "codex-linux-*/vendor/*/bin/codex", 2),
        Agent::Pi => (npm("@mariozechner/pi-coding-agent@0.73.1"), "node_modules/.bin/pi", 2),
        Agent::Opencode => (npm("opencode-ai@1.18.33"), "opencode-linux-*64/bin/opencode", 0),
    };
    let pattern = globset::Glob::new(&format!("**/{pattern}")).unwrap().compile_matcher();
    let look = || files(&folder).find(|path| pattern.is_match(path));
    let program = look().unwrap_or_else(|| {
        eprintln!("installing {agent:?}");
        assert!(Command::new(installer).args(arguments).arg(&folder).status().unwrap().success());
        look().expect("the package has no such program")
    });
    Installed { bytes: size(program.ancestors().nth(levels).unwrap()), program }
}

fn files(top: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = ignore::WalkBuilder::new(top).standard_filters(false).build();
    entries.flatten().map(ignore::DirEntry::into_path)
}

fn size(top: &Path) -> u64 {
    files(top)
        .flat_map(|it| it.symlink_metadata())
        .filter(|it| it.is_file())
        .map(|it| it.len())
        .sum()
}
