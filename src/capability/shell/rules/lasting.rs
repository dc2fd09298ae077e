//! Commands that destroy what undo cannot bring back: git's own data, and ignored files.

use std::path::{Component, Path, PathBuf};

use super::word::{Kind, Word, could_expand_to, has_option, is_one_of};

const REPOSITORY: &str = "delete git's own data";

/// What the command would do, to follow "it may". `folders` are where it may run.
pub fn harm(command: &[Word], folders: &[PathBuf]) -> Option<&'static str> {
    let (program, arguments) = command.split_first()?;
    let operands: Vec<_> = arguments.iter().filter(|word| !word.is_option()).collect();
    let is_inside = folders.iter().skip(1).any(|folder| folder.iter().any(|name| name == ".git"));
    let is_in_git = |path: &Word| is_in_git(path) || is_inside && !path.text.ends_with(".lock");
    let is_lost = |path: &&Word| is_in_git(path) || holds_git(path, folders);
    let loses_repository = match program.program()?.as_str() {
        "git" => return git(arguments),
        "rm" if has_option(arguments, "rR", &["--recursive"]) => operands.iter().any(is_lost),
        "trash" | "trash-put" | "rimraf" => operands.iter().any(is_lost),
        "rm" | "rmdir" | "unlink" | "shred" | "truncate" | "mv" => {
            operands.iter().any(|path| is_in_git(path))
        }
        "find" => find_deletes_git(arguments, folders),
        _ => false,
    };
    loses_repository.then_some(REPOSITORY)
}

/// Whether it takes away every uncommitted change, whoever made it, or uses the stash, which all
/// worktrees share.
pub fn sweeps(command: &[Word]) -> bool {
    let git =
        command.split_first().filter(|(it, _)| it.program().is_some_and(|name| name == "git"));
    let Some((verb, rest)) = git.and_then(|(_, arguments)| git_verb(arguments)) else {
        return false;
    };
    match verb.text.as_str() {
        "stash" => !rest.first().is_some_and(|action| is_one_of(&action.text, "list show")),
        "reset" => has_option(rest, "", &["--hard"]),
        "clean" => !has_option(rest, "n", &["--dry-run"]),
        "checkout" | "restore" => rest.iter().any(|path| is_one_of(&path.text, ". ./ :/ *")),
        _ => false,
    }
}

/// The subcommand, and its arguments.
fn git_verb(mut arguments: &[Word]) -> Option<(&Word, &[Word])> {
    const VALUED: &str = "-C -c --git-dir --work-tree --namespace --config-env";
    while let Some(option) = arguments.first().filter(|word| word.is_option()) {
        arguments = arguments.get(if is_one_of(&option.text, VALUED) { 2 } else { 1 }..)?;
    }
    arguments.split_first()
}

fn git(arguments: &[Word]) -> Option<&'static str> {
    let (verb, rest) = git_verb(arguments)?;
    let has = |letters, long: &[&str]| has_option(rest, letters, long);
    let action = rest.first().map_or("", |word| word.text.as_str());
    let forces = rest.iter().filter_map(Word::letters).flat_map(|it| it.matches('f')).count();
    let replaces_ref = |word: &Word| word.text.starts_with(['+', ':']);
    Some(match verb.text.as_str() {
        "clean" | "push" if has("n", &["--dry-run"]) => return None,
        "clean" if has("xX", &[]) => "delete ignored files",
        "clean" if forces > 1 => "delete nested repositories",
        "branch" if has("dDMCf", &["--delete", "--force"]) => "drop a branch",
        "tag" if has("df", &["--delete", "--force"]) => "drop a tag",
        "update-ref" if has("d", &["--stdin"]) => "drop a branch",
        "stash" if is_one_of(action, "drop clear") => "drop a stash",
        "reflog" if is_one_of(action, "expire delete drop") => "drop the record of old commits",
        "worktree" if action == "remove" && has("f", &["--force"]) => "delete a worktree's changes",
        "gc" if has("", &["--prune"]) => "delete commits that no branch holds",
        "prune" => "delete commits that no branch holds",
        "filter-branch" | "filter-repo" => "rewrite the whole history",
        "push"
            if has("fd", &["--force", "--force-with-lease", "--delete", "--mirror", "--prune"])
                || rest.iter().any(replaces_ref) =>
        {
            "drop commits from the remote"
        }
        _ => return None,
    })
}

/// A stale lock file is the one thing in `.git` that is routine to delete.
fn is_in_git(path: &Word) -> bool {
    let is_git = |name: &str| {
        name.eq_ignore_ascii_case(".git") || (!path.is_exact() && could_expand_to(name, ".git"))
    };
    path.text.split('/').any(is_git) && !path.text.ends_with(".lock")
}

/// Whether the path is a repository, or a folder above the one that the command runs in.
fn holds_git(path: &Word, folders: &[PathBuf]) -> bool {
    if path.kind == Kind::Unknown {
        return is_one_of(path.text.trim_end_matches('/'), "$PWD ${PWD} $(pwd) ~ $HOME");
    }
    let is_repository = |folder: &Path| folder.join(".git").symlink_metadata().is_ok();
    folders.iter().any(|folder| {
        let mut target = PathBuf::new();
        for step in folder.join(&path.text).components() {
            if step != Component::ParentDir {
                target.push(step);
            } else {
                target.pop();
            }
        }
        is_repository(&target) || (folder.starts_with(&target) && is_repository(folder))
    })
}

fn find_deletes_git(arguments: &[Word], folders: &[PathBuf]) -> bool {
    if !arguments.iter().any(|word| is_one_of(&word.text, "-delete rm shred")) {
        return false;
    }
    let count = arguments.iter().take_while(|word| !word.is_option()).count();
    let here = [Word::exact(".")];
    let starts = if count == 0 { &here } else { &arguments[..count] };
    // Each test of a name or a path, with whether it picks files or leaves them out.
    let tests: Vec<_> = (1..arguments.len())
        .filter(|at| is_one_of(&arguments[at - 1].text, "-name -iname -path -regex"))
        .map(|at| {
            let is_negated = at > 1 && is_one_of(&arguments[at - 2].text, "! -not");
            let is_pruned = arguments.get(at + 1).is_some_and(|next| next.text == "-prune");
            (arguments[at].text.as_str(), !is_negated && !is_pruned)
        })
        .collect();
    let names_git = |pattern: &str| pattern.split('/').any(|name| is_one_of(name, ".git .git* .*"));
    let takes_all = tests.iter().all(
        |&(pattern, picks)| {
            if picks { pattern == "*" } else { !names_git(pattern) }
        },
    );
    starts.iter().any(is_in_git)
        || tests.iter().any(|&(pattern, picks)| picks && names_git(pattern))
        || (takes_all && starts.iter().any(|start| holds_git(start, folders)))
}
