//! Tells from times alone what has changed in folders whose content no checkpoint holds.

use std::collections::VecDeque;
use std::ops::Range;

use super::Place;
use super::limits::WATCHED_ENTRIES;
use super::node::{Change, Node, RelPath, Why, join, shown, split};
use super::stamp::is_past;
use super::tree::Tree;
use super::walk::{has, is_history, left_out};
use crate::platform::fs::Kind;
use crate::platform::fs::tree::{self as disk, Facts};

struct Folder {
    path: RelPath,
    changed: i128,
    /// Without caches.
    entries: Vec<(Vec<u8>, Facts)>,
    has_cache: bool,
}

/// The ignored folders, not among `known`, with a change at any depth since `since`.
pub fn changed_folders(place: &Place, tree: &Tree, since: i128, known: &[Change]) -> Vec<Change> {
    let mut changes = Vec::new();
    for (folder, entry) in tree.entries().filter(|(_, entry)| is_ignored_folder(entry.node)) {
        let path = join(folder, &entry.name);
        if known.binary_search_by(|change| change.path.cmp(&path)).is_ok() {
            continue;
        }
        let (mut seen, mut has_changed) = (0, false);
        descend(place, &path, &mut |folder| {
            // A folder's own time shows a deletion, but also that a cache was made in it.
            let own = (!folder.has_cache).then_some(folder.changed);
            let mut times = folder.files().map(|(_, facts)| facts.written()).chain(own);
            has_changed = times.any(|time| !is_past(time, since));
            seen += folder.entries.len();
            !has_changed && seen < WATCHED_ENTRIES
        });
        if has_changed {
            let before = Some(left_out(Why::Ignored, true, 0));
            changes.push(Change { path, before, after: Some(entry.node) });
        }
    }
    changes
}

/// The files of installed packages that were last written within `span`, other than by an installer.
///
/// An installer makes a new folder for each package. One that upgrades in place, which needs
/// `may_upgrade`, writes the package's `package.json` too.
pub fn altered_packages(
    place: &Place,
    tree: &Tree,
    span: Range<i128>,
    may_upgrade: bool,
) -> Vec<String> {
    let (mut altered, since) = (Vec::new(), span.start);
    for root in package_roots(place, tree) {
        let (mut common, mut has_installs) = (Vec::new(), false);
        descend(place, &root, &mut |folder| {
            let (above, name) = split(&folder.path);
            let is_new = folder.changed > since
                && disk::born(&place.path(&folder.path)).is_some_and(|born| born > since);
            let written = folder.files().filter(|(_, facts)| span.contains(&facts.written()));
            let written = written.map(|(name, _)| &name[..]).filter(|name| !is_bookkeeping(name));
            let written: Vec<_> = written.collect();
            let paths = written.iter().map(|name| shown(&join(&folder.path, name), false));
            if is_new || (may_upgrade && written.contains(&&b"package.json"[..])) {
                has_installs = true;
                folder.entries.clear();
            } else if is_home(name)
                || matches!(name, b".bin" | b".pnpm" | [b'@', ..])
                || (above == root && matches!(name, b"bin" | b"Scripts"))
            {
                // Any package may put files here.
                common.extend(paths);
            } else if folder.path.split(|byte| *byte == b'/').any(is_home) {
                altered.extend(paths);
            }
            true
        });
        if !has_installs {
            altered.append(&mut common);
        }
    }
    altered
}

/// Each outermost `node_modules`, and each Python environment.
fn package_roots(place: &Place, tree: &Tree) -> Vec<RelPath> {
    let roots = tree.entries().filter_map(|(folder, entry)| {
        let path = || join(folder, &entry.name);
        match &*entry.name {
            b"node_modules" if entry.node.is_folder() => Some(path()),
            b"pyvenv.cfg" if !folder.is_empty() => Some(folder.into()),
            _ if is_ignored_folder(entry.node) => {
                Some(path()).filter(|path| place.path(path).join("pyvenv.cfg").exists())
            }
            _ => None,
        }
    });
    roots.filter(|root| !split(root).0.split(|byte| *byte == b'/').any(is_home)).collect()
}

fn is_ignored_folder(node: Node) -> bool {
    matches!(node, Node::LeftOut { why: Why::Ignored, is_folder: true, .. })
}

fn is_home(name: &[u8]) -> bool {
    matches!(name, b"node_modules" | b"site-packages")
}

/// What installers rewrite even when they install nothing.
fn is_bookkeeping(name: &[u8]) -> bool {
    let starts = |start: &[u8]| name.to_ascii_lowercase().starts_with(start);
    starts(b".") || starts(b"activate") || starts(b"deactivate") || name == b"lock.yaml"
}

impl Folder {
    fn files(&self) -> impl Iterator<Item = &(Vec<u8>, Facts)> {
        self.entries.iter().filter(|(_, facts)| facts.kind != Kind::Folder)
    }
}

/// Shows `look` the folders from `root` down, but for caches, until it gives false. It may take
/// away the entries that are not to be entered.
fn descend(place: &Place, root: &[u8], look: &mut dyn FnMut(&mut Folder) -> bool) {
    let Ok(facts) = disk::facts(&place.path(root)) else { return };
    let mut waiting = VecDeque::from([(root.to_vec(), facts.changed)]);
    while let Some((path, changed)) = waiting.pop_front() {
        let mut entries = disk::list(&place.path(&path)).unwrap_or_default();
        if has(&entries, "CACHEDIR.TAG") && !has(&entries, "pyvenv.cfg") {
            continue;
        }
        let (count, has_packages) = (entries.len(), split(&path).1 == b"node_modules");
        entries.retain(|(name, facts)| match &name[..] {
            _ if facts.kind != Kind::Folder => true,
            b".bin" | b".pnpm" => true,
            b"__pycache__" | b".cache" => false,
            name => !(is_history(name) || has_packages && name.starts_with(b".")),
        });
        let mut folder = Folder { path, changed, has_cache: entries.len() < count, entries };
        if !look(&mut folder) {
            return;
        }
        let inner = folder.entries.iter().filter(|(_, facts)| facts.kind == Kind::Folder);
        waiting.extend(inner.map(|(name, facts)| (join(&folder.path, name), facts.changed)));
    }
}
