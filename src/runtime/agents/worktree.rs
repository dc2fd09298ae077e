//! An avatar's own git worktree, and bringing its changes home.
//!
//! These commands run outside the sandbox. They name the repository themselves and run no hook,
//! so nothing that the avatar wrote is executed.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use crate::capability::checkpoint::is_cache;
use crate::capability::files::file_diff;
use crate::platform::dirs::{create_private, workspace_key};
use crate::platform::random_id;
use crate::protocol::FileDiff;
use crate::protocol::text::one_line;
use crate::runtime::Settings;

const MAX_REVIEWED_FILES: usize = 500;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Worktree {
    /// The top of the tree that it was made from, and is merged into.
    home: PathBuf,
    top: PathBuf,
    git_dir: PathBuf,
    /// Where the workspace is, below either top.
    prefix: PathBuf,
    branch: String,
    /// The commit that it began at. Each merge adds a commit to a chain from there.
    start: String,
    /// If not, it is the worktree of the avatar's parent.
    pub is_own: bool,
}

impl Worktree {
    pub fn add(settings: &Settings, name: &str) -> anyhow::Result<Self> {
        let find = |what: &str| text(git(&settings.workspace).args(["rev-parse", what]));
        let needs =
            "a worktree needs a git repository with a commit. Commit first, or spawn without one";
        let start = find("HEAD^{commit}").context(needs)?;
        let (home, prefix) = (find("--show-toplevel")?.into(), find("--show-prefix")?.into());
        // Beside the data folder, since that one is hidden from every sandbox.
        let mut all = settings.dirs.data.clone().into_os_string();
        all.push("-worktrees");
        let folder = Path::new(&all).join(workspace_key(&settings.workspace));
        create_private(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let unique = format!("{name}-{}", random_id(4));
        let (top, branch) = (folder.join(&unique), format!("troop/{unique}"));
        run(git(&settings.workspace)
            .args(["worktree", "add", "-b", &branch])
            .arg(&top)
            .arg(&start))?;
        let git_dir = text(git(&top).args(["rev-parse", "--absolute-git-dir"]))?.into();
        let worktree = Self { home, top, git_dir, prefix, branch, start, is_own: true };
        std::fs::create_dir_all(worktree.workspace())?;
        std::fs::copy(worktree.git_dir.join("index"), worktree.first_index())?;
        run(worktree.git().args(["update-ref", &worktree.last_merge(), &worktree.start]))?;
        Ok(worktree)
    }

    pub fn borrowed(&self) -> Self {
        Self { is_own: false, ..self.clone() }
    }

    pub fn workspace(&self) -> PathBuf {
        self.top.components().chain(self.prefix.components()).collect()
    }

    /// The workspace that it was made from.
    pub fn origin(&self) -> PathBuf {
        self.home.components().chain(self.prefix.components()).collect()
    }

    pub fn diffs(&self) -> anyhow::Result<Vec<FileDiff>> {
        let before = self.merged()?;
        let after = self.snapshot(&before)?;
        let paths = self.changed(&before, &after)?;
        ensure!(
            paths.len() <= MAX_REVIEWED_FILES,
            "{} files have changed, which is too many to show. Review them with git in {}",
            paths.len(),
            self.top.display()
        );
        let content = |of: &str, path: &str| {
            run(self.git().args(["cat-file", "blob", &format!("{of}:{path}")])).unwrap_or_default()
        };
        Ok(paths
            .iter()
            .map(|path| file_diff(path, &content(&before, path), &content(&after, path)))
            .collect())
    }

    /// Applies all of the changes or none, and gives the number of files.
    pub fn merge(&self) -> anyhow::Result<usize> {
        let before = self.merged()?;
        let after = self.snapshot(&before)?;
        let files = self.changed(&before, &after)?.len();
        if files > 0 {
            self.apply(&before, &after, &[]).with_context(|| {
                format!("nothing was merged, as the workspace has changed in the same places. Commit both sides, then run `git merge {}`", self.branch)
            })?;
            run(self.git().args(["update-ref", &self.last_merge(), &after]))?;
        }
        Ok(files)
    }

    /// Says where its work is kept, if not all of that was merged.
    pub fn remove(&self) -> anyhow::Result<Option<String>> {
        if let Some(file) = self.ignored_work()? {
            let top = self.top.display();
            return Ok(Some(format!(
                "Its worktree stays, for ignored files such as {file}: {top}"
            )));
        }
        let mut kept = Some(self.branch.clone());
        if self.top.exists() {
            let last = self.snapshot("HEAD")?;
            let unmerged = self.merged().and_then(|merged| self.changed(&merged, &last));
            kept.take_if(|_| unmerged.is_ok_and(|paths| paths.is_empty()));
            run(self.git().args(["update-ref", &format!("refs/heads/{}", self.branch), &last]))?;
            std::fs::remove_dir_all(&self.top)
                .with_context(|| format!("cannot remove {}", self.top.display()))?;
        }
        // What is left is only clutter, and the repository itself may be gone.
        let _ = run(git(&self.home).args(["worktree", "remove", "--force"]).arg(&self.top));
        let _ = run(git(&self.home).args(["update-ref", "-d", &self.last_merge()]));
        let _ = std::fs::remove_file(self.first_index());
        if kept.is_none() {
            let _ = run(git(&self.home).args(["branch", "-D", &self.branch]));
        }
        Ok(kept.map(|branch| format!("Its unmerged work is on the branch {branch}")))
    }

    /// Something that no branch can keep, and that is no dependency or cache.
    fn ignored_work(&self) -> anyhow::Result<Option<String>> {
        if !self.top.exists() {
            return Ok(None);
        }
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let paths = text(self.git().args(list).arg("--no-empty-directory"))?;
        let is_work = |path: &&str| !is_cache(&self.top.join(path));
        Ok(paths.split_terminator('\0').find(is_work).map(Into::into))
    }

    fn last_merge(&self) -> String {
        format!("refs/{}", self.branch)
    }

    /// The index as it was checked out, where the avatar cannot write. Its times spare git from
    /// reading the files that have not changed.
    fn first_index(&self) -> PathBuf {
        self.top.with_added_extension("index")
    }

    /// The commit up to which everything is merged. A merge that was undone does not count.
    fn merged(&self) -> anyhow::Result<String> {
        let commit = |name: &str| text(self.git().args(["rev-parse", name]));
        let mut merged = commit(&self.last_merge())?;
        while merged != self.start {
            let before = commit(&format!("{merged}^"))?;
            let fits = |from: &str, to: &str| self.apply(from, to, &["--check"]).is_ok();
            if fits(&merged, &before) || !fits(&before, &merged) {
                break;
            }
            merged = before;
        }
        Ok(merged)
    }

    /// Applies the change between two commits to the files at home.
    fn apply(&self, from: &str, to: &str, flags: &[&str]) -> anyhow::Result<()> {
        let mut patch = tempfile::tempfile()?;
        patch.write_all(&run(self.git().args(["diff-tree", "-p", "--binary", from, to]))?)?;
        patch.rewind()?;
        run(git(&self.home).args(["apply", "--whitespace=nowarn"]).args(flags).stdin(patch))
            .map(drop)
    }

    /// A commit of the files as they are now. The avatar's own index stays as it is.
    fn snapshot(&self, parent: &str) -> anyhow::Result<String> {
        let scratch = tempfile::tempdir_in(self.top.parent().unwrap_or(&self.top))?;
        let index = scratch.path().join("index");
        // A link keeps the time that git compares the files' with. Without it, all are read.
        let _ = std::fs::hard_link(self.first_index(), &index);
        let step = |args: &[&str]| text(self.git().env("GIT_INDEX_FILE", &index).args(args));
        step(&["read-tree", "--reset", parent])?;
        step(&["add", "--all", "--", &format!(":(literal,top){}", self.prefix.display())])?;
        let tree = step(&["write-tree"])?;
        let author = ["-c", "user.name=troop", "-c", "user.email=troop@invalid"];
        step(
            &[
                &author[..],
                &["commit-tree", "--no-gpg-sign", "-p", parent, "-m", "Work of an avatar", &tree],
            ]
            .concat(),
        )
    }

    fn changed(&self, from: &str, to: &str) -> anyhow::Result<Vec<String>> {
        let names = run(self.git().args(["diff-tree", "-r", "-z", "--name-only", from, to]))?;
        Ok(String::from_utf8_lossy(&names).split_terminator('\0').map(Into::into).collect())
    }

    fn git(&self) -> Command {
        let mut command = git(&self.top);
        command.env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.top);
        command
    }
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]);
    // With these, an index would lean on other files, or take every file for unchanged.
    command.args(["-c", "core.splitIndex=false", "-c", "core.ignoreStat=false"]);
    for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(inherited);
    }
    command.current_dir(folder).stdin(Stdio::null());
    command
}

fn run(command: &mut Command) -> anyhow::Result<Vec<u8>> {
    let output = command.output().context("cannot run git. Install it")?;
    ensure!(
        output.status.success(),
        "git says: {}",
        one_line(&String::from_utf8_lossy(&output.stderr), 400)
    );
    Ok(output.stdout)
}

fn text(command: &mut Command) -> anyhow::Result<String> {
    Ok(String::from_utf8(run(command)?)?.trim_end_matches('\n').into())
}
