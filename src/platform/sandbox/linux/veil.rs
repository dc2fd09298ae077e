//! The paths of a plan that Landlock cannot keep, since a rule for the workspace holds for all in it.
//!
//! Leaving them out of the rules would not do: a file made later beside one would have no rule
//! either, and could never be run.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;

use crate::platform::lock;
use crate::platform::sandbox::plan::Plan;

/// The strictest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Veiled {
    Hidden,
    /// Shows the text of this one of the plan's covers, or else the usual one.
    Covered(Option<usize>),
    /// Can only be read.
    Sealed,
    /// A folder on the way to one of the others. It must keep its name, or their paths would change.
    Holder,
}

/// The paths are in lower case, because many file systems ignore it.
pub struct Veil(Mutex<BTreeMap<Vec<u8>, Veiled>>);

impl Veil {
    pub fn of(plan: &Plan) -> Self {
        let hidden = plan.hidden.iter().filter(|path| path.starts_with(&plan.workspace));
        let covered =
            plan.covers.iter().enumerate().map(|(at, it)| (&it.0, Veiled::Covered(Some(at))));
        let sealed = plan.sealed.iter().map(|path| (path, Veiled::Sealed));
        let veil = Self(Mutex::default());
        for (path, veiled) in sealed.chain(covered).chain(hidden.map(|path| (path, Veiled::Hidden)))
        {
            veil.add(path, veiled);
        }
        veil
    }

    pub fn add(&self, path: &Path, veiled: Veiled) {
        let mut paths = lock(&self.0);
        paths.insert(key(path), veiled);
        for folder in path.ancestors().skip(1) {
            paths.entry(key(folder)).or_insert(Veiled::Holder);
        }
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    pub fn over(&self, path: &Path) -> Option<Veiled> {
        let (key, paths) = (key(path), lock(&self.0));
        // The kernel adds this once the user has saved a new version of the file.
        let key = key.strip_suffix(b" (deleted)").unwrap_or(&key);
        let above = memchr::memchr_iter(b'/', key).filter_map(|end| paths.get(&key[..end]));
        above.filter(|it| **it != Veiled::Holder).chain(paths.get(key)).min().copied()
    }
}

fn key(path: &Path) -> Vec<u8> {
    path.components().as_path().as_os_str().as_bytes().to_ascii_lowercase()
}
