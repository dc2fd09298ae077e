//! The workspace as it was last seen, folder by folder. It is also the cache that spares a scan
//! from reading files that have not changed.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;

use super::node::{Change, Node, RelPath, Why, join, take};
use super::store::{Malformed, Store};
use crate::protocol::LeftOut;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub name: Vec<u8>,
    pub node: Node,
    pub size: u64,
    pub inode: u64,
    /// While a file has this stamp, it has this content. Zero if that cannot be trusted.
    pub stamp: u64,
}

/// The entries of each folder that changed, sorted by name.
pub type Listings = BTreeMap<RelPath, Vec<Entry>>;

pub struct Tree {
    /// Has the workspace and every [`Node::Folder`] in it, or nothing before the first scan.
    folders: HashMap<RelPath, Vec<Entry>>,
}

pub fn position(entries: &[Entry], name: &[u8]) -> Option<usize> {
    entries.binary_search_by(|entry| entry.name.as_slice().cmp(name)).ok()
}

pub fn find<'a>(entries: &'a [Entry], name: &[u8]) -> Option<&'a Entry> {
    entries.get(position(entries, name)?)
}

impl Tree {
    pub fn load(store: &Store) -> Result<Self> {
        let mut select = store.db.prepare("SELECT path, entries FROM folders")?;
        let folders = select.query_and_then([], |row| -> Result<_> {
            Ok((row.get(0)?, unpack(row.get_ref(1)?.as_blob()?).ok_or(Malformed)?))
        })?;
        Ok(Self { folders: folders.collect::<Result<_>>()? })
    }

    pub fn folder(&self, path: &[u8]) -> Option<&[Entry]> {
        self.folders.get(path).map(Vec::as_slice)
    }

    pub fn folder_count(&self) -> usize {
        self.folders.len()
    }

    /// Each entry with its folder, in no order.
    pub fn entries(&self) -> impl Iterator<Item = (&[u8], &Entry)> {
        self.folders
            .iter()
            .flat_map(|(path, entries)| entries.iter().map(move |entry| (&path[..], entry)))
    }

    /// What is left out, but for that which nobody would expect in a checkpoint.
    pub fn left_out(&self) -> impl Iterator<Item = LeftOut> {
        self.entries().filter_map(|(folder, entry)| match entry.node {
            Node::LeftOut { why: Why::History | Why::Own, .. } => None,
            Node::LeftOut { why, is_folder, .. } => {
                Some(why.at(&join(folder, &entry.name), is_folder, false))
            }
            _ => None,
        })
    }

    /// How `listings` differ from this tree. Below a folder that is left out on either side,
    /// nothing is known, so nothing counts as created or deleted there.
    pub fn changes(
        &self,
        listings: &Listings,
        was_moved_in: impl Fn(&[u8], &Entry) -> bool,
    ) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut unknown = HashSet::new();
        for (folder, new) in listings {
            if unknown.contains(folder) {
                let below = new.iter().filter(|entry| entry.node.is_folder());
                unknown.extend(below.map(|entry| join(folder, &entry.name)));
                continue;
            }
            let old = self.folder(folder).unwrap_or_default();
            for entry in old.iter().filter(|entry| position(new, &entry.name).is_none()) {
                let path = join(folder, &entry.name);
                changes.extend(self.deletions_below(&path));
                changes.push(Change { path, before: Some(entry.node), after: None });
            }
            for entry in new {
                let mut before = find(old, &entry.name).map(|old| old.node);
                if before.is_some_and(|before| is_unchanged(before, entry)) {
                    continue;
                }
                let (path, is_folder) = (join(folder, &entry.name), entry.node.is_folder());
                if before.is_none() && was_moved_in(&path, entry) {
                    before = Some(Node::LeftOut { why: Why::MovedIn, is_folder, stamp: 0 });
                }
                if !is_folder {
                    changes.extend(self.deletions_below(&path));
                } else if matches!(before, Some(Node::LeftOut { is_folder: true, .. })) {
                    unknown.insert(path.clone());
                }
                changes.push(Change { path, before, after: Some(entry.node) });
            }
        }
        changes
    }

    fn deletions_below(&self, path: &[u8]) -> Vec<Change> {
        let mut deletions = Vec::new();
        let mut waiting = vec![path.to_vec()];
        while let Some(folder) = waiting.pop() {
            for entry in self.folder(&folder).unwrap_or_default() {
                let path = join(&folder, &entry.name);
                waiting.extend(entry.node.is_folder().then(|| path.clone()));
                deletions.push(Change { path, before: Some(entry.node), after: None });
            }
        }
        deletions
    }

    pub fn update(&mut self, listings: Listings, store: &Store) -> Result<()> {
        let mut write = store.db.prepare("INSERT OR REPLACE INTO folders VALUES (?, ?)")?;
        let mut gone = Vec::new();
        for (folder, new) in listings {
            let old = self.folder(&folder);
            if old == Some(&new) {
                continue;
            }
            let is_gone =
                |old: &&Entry| is_walked(old) && !find(&new, &old.name).is_some_and(is_walked);
            let old = old.unwrap_or_default().iter();
            gone.extend(old.filter(is_gone).map(|old| join(&folder, &old.name)));
            write.execute((&folder, pack(&new)))?;
            self.folders.insert(folder, new);
        }
        let mut delete = store.db.prepare("DELETE FROM folders WHERE path = ?")?;
        while let Some(folder) = gone.pop() {
            delete.execute([&folder])?;
            let entries = self.folders.remove(&folder).unwrap_or_default().into_iter();
            gone.extend(entries.filter(is_walked).map(|entry| join(&folder, &entry.name)));
        }
        Ok(())
    }
}

fn is_walked(entry: &Entry) -> bool {
    matches!(entry.node, Node::Folder { .. })
}

/// A file that has only now found room in the checkpoint is not a change.
fn is_unchanged(before: Node, now: &Entry) -> bool {
    before == now.node
        || matches!(before, Node::LeftOut { stamp, .. } if stamp != 0 && stamp == now.stamp)
}

fn pack(entries: &[Entry]) -> Vec<u8> {
    let mut out = Vec::new();
    for Entry { name, node, size, inode, stamp } in entries {
        out.extend((name.len() as u16).to_le_bytes());
        out.extend(name);
        node.encode(&mut out);
        out.extend([size, inode, stamp].map(|number| number.to_le_bytes()).as_flattened());
    }
    out
}

fn unpack(mut bytes: &[u8]) -> Option<Vec<Entry>> {
    let mut entries = Vec::new();
    while !bytes.is_empty() {
        let length = u16::from_le_bytes(take(&mut bytes)?);
        let name = bytes.split_off(..usize::from(length))?.into();
        let node = Node::decode(&mut bytes)?;
        let mut number = || take(&mut bytes).map(u64::from_le_bytes);
        entries.push(Entry { name, node, size: number()?, inode: number()?, stamp: number()? });
    }
    Some(entries)
}
