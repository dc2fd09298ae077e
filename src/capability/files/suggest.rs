//! What a model probably meant by a path that does not exist.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use super::gate::{Target, name_in};
use super::walk::Walk;
use crate::platform::sandbox::Sandbox;
use crate::platform::{fs, lock};
use crate::protocol::difference;
use crate::protocol::text::one_line;

const SUGGESTIONS: usize = 3;
/// A hint is not worth a walk through a whole home folder.
const MAX_FILES: usize = 50_000;
const LEAST_LIKENESS: f32 = 0.8;

pub fn for_missing(target: &Target, sandbox: Arc<Sandbox>, cancel: CancellationToken) -> String {
    let (name, workspace) = (one_line(&target.name, 200), sandbox.workspace().to_owned());
    let is_in_temp = fs::resolve("/tmp".as_ref()).is_ok_and(|temp| target.real.starts_with(temp));
    let could_be_private = is_in_temp
        && !target.real.starts_with(&workspace)
        && !sandbox.temp_folder().is_ok_and(|own| target.real.starts_with(own));
    let private = if could_be_private {
        " If a command wrote it to /tmp, only shell can see it."
    } else {
        ""
    };
    let wanted = target.real.strip_prefix(&workspace).unwrap_or(&target.real);
    let walk = Walk::new(workspace.clone(), sandbox, cancel.child_token());
    let (best, visited) = (Mutex::new(Vec::new()), AtomicUsize::new(0));
    let consider = |path: &Path| {
        let Some(distance) = distance(wanted, path) else { return };
        let mut best = lock(&best);
        best.push((distance, path.components().count(), path.to_owned()));
        best.sort();
        best.dedup();
        best.truncate(SUGGESTIONS);
    };
    // The walk leaves out ignored files, but one that the path ends in is the best guess of all.
    existing_tail(wanted, &workspace).inspect(|tail| consider(tail));
    let _ = walk.run(|| {
        |entry| {
            if visited.fetch_add(1, Relaxed) == MAX_FILES {
                walk.cancel.cancel();
            }
            let path = entry.path().strip_prefix(&workspace).unwrap_or(entry.path());
            path.ancestors().take(2).for_each(consider);
        }
    });
    let close: Vec<_> = lock(&best).iter().map(|(.., path)| walk.name(path)).collect();
    if close.is_empty() {
        let relative =
            if wanted.is_absolute() { " Paths are relative to the project folder." } else { "" };
        return format!(
            "{name} does not exist.{private}{relative} Use glob to find a file, or write to create one."
        );
    }
    format!("{name} does not exist. Did you mean {}?{private}", close.join(" or "))
}

/// A sentence for the refusal of a new file outside the workspace, whose path may be invented.
pub fn for_outside(target: &Target, workspace: &Path) -> String {
    if target.kind.is_some() || target.real.starts_with(workspace) {
        return String::new();
    }
    let tail = existing_tail(&target.real, workspace).or(target.real.file_name().map(Into::into));
    let name = name_in(workspace, &tail.unwrap_or_default());
    format!("\n[If you meant the project folder, use a relative path, such as {name}]")
}

/// The longest end of `path` that names something in the workspace.
fn existing_tail(path: &Path, workspace: &Path) -> Option<PathBuf> {
    let parts: Vec<_> = path.iter().collect();
    let mut tails = (1..parts.len()).map(|start| parts[start..].iter().collect::<PathBuf>());
    tails.find(|tail| tail.is_relative() && workspace.join(tail).exists())
}

/// Smaller is closer: by how the last names differ, then by the folders that the paths share.
fn distance(wanted: &Path, path: &Path) -> Option<(u32, isize)> {
    let [a, b] = [wanted.file_name()?, path.file_name()?]
        .map(|name| name.to_string_lossy().to_ascii_lowercase());
    let is_near_in_length = a.len().abs_diff(b.len()) <= 2;
    let likeness = || difference::likeness(&a, &b);
    let difference = if a == b {
        0
    } else if wanted.file_stem()?.eq_ignore_ascii_case(path.file_stem()?) {
        1
    } else {
        let likeness = is_near_in_length.then(likeness).filter(|it| *it >= LEAST_LIKENESS)?;
        2 + ((1.0 - likeness) * 100.0) as u32
    };
    let shared = wanted.iter().rev().zip(path.iter().rev()).skip(1).take_while(|(a, b)| a == b);
    Some((difference, -(shared.count() as isize)))
}
