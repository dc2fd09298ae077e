//! Copying skills from a folder or a git repository into the user's folder.
//!
//! The source is untrusted: nothing in it runs, and no link leads out of it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};

use super::bundle::Bundle;
use super::document;
use super::library::Library;
use super::shelf::{Broken, Form, Origin, Reach, SKILL_FILE, Shelf, VERSIONS};
use super::skill::{Skill, folder_name};
use crate::platform::dirs::create_private;
use crate::platform::random_id;
use crate::protocol::order::Order;
use crate::protocol::text::one_line;

pub struct Installed {
    pub name: String,
    /// Where the skill that it replaced is now.
    pub earlier: Option<PathBuf>,
    /// Its files that were not copied, such as links that lead out of it.
    pub left_out: Vec<PathBuf>,
}

impl Library {
    /// Installs every skill in `source`, or those named in `only`, each whole or not at all.
    pub fn install(
        &self,
        source: &str,
        only: &[String],
        replace: bool,
    ) -> anyhow::Result<Vec<Result<Installed, Broken>>> {
        let scratch = tempfile::tempdir()?;
        let folder = dunce::canonicalize(fetch(source, scratch.path())?)?;
        let shelf = Arc::new(Shelf {
            reach: Reach::Within(folder.clone()),
            folder,
            form: Form::Skill,
            origin: Origin::User,
            sandbox: self.sandbox.clone(),
        });
        let (mut skills, mut results) = (Vec::new(), Vec::new());
        for found in shelf.search() {
            let read = found.and_then(|found| {
                Skill::read(&found, &shelf).map_err(|error| Broken::new(&found.file, &error))
            });
            match read {
                Ok(skill) => skills.push(skill),
                Err(broken) => results.push(Err(broken)),
            }
        }
        ensure!(!skills.is_empty() || !results.is_empty(), "there is no {SKILL_FILE} in it");
        // Repositories often hold a copy of each skill for each agent.
        skills.order_by(|a, b| a.name.cmp(&b.name));
        skills.dedup_by(|a, b| a.name == b.name);
        if !only.is_empty() {
            let only: Vec<_> =
                only.iter().map(|name| document::name_from(name)).collect::<Result<_, _>>()?;
            let names: Vec<_> = skills.iter().map(|skill| &*skill.name).collect();
            if let Some(missing) = only.iter().find(|name| !names.contains(&name.as_str())) {
                bail!("it has no skill {missing}. It has: {}", names.join(", "));
            }
            skills.retain(|skill| only.contains(&skill.name));
            results.clear();
        }
        results.extend(skills.iter().map(|skill| {
            self.install_one(skill, replace)
                .map_err(|error| Broken::new(skill.path().unwrap_or(&shelf.folder), &error))
        }));
        for broken in results.iter_mut().filter_map(|result| result.as_mut().err()) {
            broken.path = broken.path.strip_prefix(&shelf.folder).unwrap_or(&broken.path).into();
        }
        Ok(results)
    }

    fn install_one(&self, skill: &Skill, replace: bool) -> anyhow::Result<Installed> {
        let name = folder_name(&skill.name);
        let target = self.user_folder.join(&name);
        let exists = target.symlink_metadata().is_ok();
        ensure!(replace || !exists, "{} exists. Add --force to replace it", target.display());
        let versions = self.user_folder.join(VERSIONS);
        create_private(&versions)?;
        let scratch = tempfile::tempdir_in(dunce::canonicalize(&versions)?)?;
        let draft = scratch.path().join(&name);
        let left_out = Bundle::of(skill).context("it is not a skill's folder")?.copy_to(&draft)?;
        let is_own_file = |path: &PathBuf| path.as_os_str().eq_ignore_ascii_case(SKILL_FILE);
        ensure!(!left_out.iter().any(is_own_file), "it links to a file outside its folder");
        let earlier = exists.then(|| versions.join(format!("{name}-{}", random_id(6))));
        if let Some(earlier) = &earlier {
            std::fs::rename(&target, earlier)?;
        }
        std::fs::rename(&draft, &target)?;
        Ok(Installed { name: skill.name.clone(), earlier, left_out })
    }
}

/// The folder that `source` names, cloned into `scratch` if it is a repository's address.
fn fetch(source: &str, scratch: &Path) -> anyhow::Result<PathBuf> {
    let path = Path::new(source);
    if path.is_file() && path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(SKILL_FILE))
    {
        return Ok(path.with_file_name("."));
    }
    let is_bare_repository = path.join("HEAD").is_file() && path.join("objects").is_dir();
    if path.is_dir() && !is_bare_repository {
        return Ok(path.into());
    }
    ensure!(
        is_bare_repository || source.contains(':'),
        "{source} is neither a folder nor a git URL, such as https://example.com/team/skills.git"
    );
    // A skill at the root with no name of its own is called after the repository.
    let last = source.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default();
    let name = document::name_from(last.trim_end_matches(".git"));
    let clone = scratch.join(name.as_deref().unwrap_or("skill"));
    let mut git = Command::new("git");
    git.args(["clone", "--quiet", "--depth=1", "--no-recurse-submodules", "--template=", "--"]);
    git.arg(source).arg(&clone).stdin(Stdio::null()).envs([
        ("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh"),
        ("GIT_TERMINAL_PROMPT", "0"),
        ("GIT_ASKPASS", ""),
        ("GCM_INTERACTIVE", "never"),
        ("GIT_LFS_SKIP_SMUDGE", "1"),
        // ssh asks this program, which always fails, instead of the terminal.
        ("SSH_ASKPASS", "false"),
        ("SSH_ASKPASS_REQUIRE", "force"),
    ]);
    let output = git.output().context("cannot run git. Install it, or name a folder")?;
    let complaint = one_line(&String::from_utf8_lossy(&output.stderr), 400);
    ensure!(output.status.success(), "git could not clone it: {complaint}");
    Ok(clone)
}
