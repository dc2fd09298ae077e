//! The workspace as it was last seen, folder by folder. It is also the cache that spares a scan
//! from reading files that have not changed.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use rusqlite::OptionalExtension;

use super::node::{Change, Node, RelPath, Why, join, split, steps_to, take};
use super::store::{Malformed, Store};
use crate::protocol::LeftOut;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry<'a> {
    pub name: Cow<'a, [u8]>,
    pub node: Node,
    /// Of what is stored.
    pub size: u64,
    pub inode: u64,
    /// While a file has this stamp, it has this content. Zero if that cannot be trusted.
    pub stamp: u64,
}

/// The entries of each folder that changed, sorted by name.
pub type Listings = BTreeMap<RelPath, Vec<Entry<'static>>>;

pub struct Tree {
    /// Has the workspace and every [`Node::Folder`] in it, or nothing before the first scan.
    /// Entries stay packed, since most are looked at once.
    folders: HashMap<RelPath, Vec<u8>>,
}

pub fn position(entries: &[Entry], name: &[u8]) -> Option<usize> {
    entries.binary_search_by(|entry| (*entry.name).cmp(name)).ok()
}

fn find<'a>(entries: &'a [Entry], name: &[u8]) -> Option<&'a Entry<'a>> {
    entries.get(position(entries, name)?)
}

impl Entry<'_> {
    pub fn into_owned(self) -> Entry<'static> {
        Entry { name: self.name.into_owned().into(), ..self }
    }
}

impl Tree {
    pub fn load(store: &Store) -> Result<Self> {
        let mut select = store.db.prepare("SELECT path, entries FROM folders")?;
        let folders = select.query_and_then([], |row| -> Result<_> {
            let packed: Vec<u8> = row.get(1)?;
            let mut rest = packed.as_slice();
            while !rest.is_empty() {
                take_entry(&mut rest).ok_or(Malformed)?;
            }
            Ok((row.get(0)?, packed))
        })?;
        Ok(Self { folders: folders.collect::<Result<_>>()? })
    }

    /// Whether the stored tree leaves out `path` or a folder around it.
    pub fn leaves_out(store: &Store, path: &[u8]) -> Result<bool> {
        Ok(matches!(Self::stored_node(store, path)?, Some(Node::LeftOut { .. })))
    }

    /// That of `path`, or of the folder that is left out around it. Reads only the folders on the way.
    pub fn stored_node(store: &Store, path: &[u8]) -> Result<Option<Node>> {
        let mut node = None;
        let mut select = store.db.prepare_cached("SELECT entries FROM folders WHERE path = ?")?;
        for (folder, name) in steps_to(path).map(split) {
            let packed: Option<Vec<u8>> =
                select.query_row([folder], |row| row.get(0)).optional()?;
            node =
                unpack(&packed.unwrap_or_default()).find(|it| *it.name == *name).map(|it| it.node);
            if matches!(node, None | Some(Node::LeftOut { .. })) {
                break;
            }
        }
        Ok(node)
    }

    pub fn has_folder(&self, path: &[u8]) -> bool {
        self.folders.contains_key(path)
    }

    /// Sorted by name.
    pub fn folder(&self, path: &[u8]) -> Vec<Entry<'_>> {
        self.folders.get(path).map_or(Vec::new(), |packed| unpack(packed).collect())
    }

    pub fn folder_count(&self) -> usize {
        self.folders.len()
    }

    /// Each entry with its folder, in no order.
    pub fn entries(&self) -> impl Iterator<Item = (&[u8], Entry<'_>)> {
        self.folders.iter().flat_map(|(path, packed)| unpack(packed).map(|it| (&path[..], it)))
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
            let old = &self.folder(folder);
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
            for entry in self.folder(&folder) {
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
            let packed = pack(&new);
            if self.folders.get(&folder) == Some(&packed) {
                continue;
            }
            let is_gone =
                |old: &Entry| is_walked(old) && !find(&new, &old.name).is_some_and(is_walked);
            let old = self.folder(&folder).into_iter();
            gone.extend(old.filter(is_gone).map(|old| join(&folder, &old.name)));
            write.execute((&folder, &packed))?;
            self.folders.insert(folder, packed);
        }
        let mut delete = store.db.prepare("DELETE FROM folders WHERE path = ?")?;
        while let Some(folder) = gone.pop() {
            delete.execute([&folder])?;
            let packed = self.folders.remove(&folder).unwrap_or_default();
            gone.extend(unpack(&packed).filter(is_walked).map(|entry| join(&folder, &entry.name)));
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
        out.extend_from_slice(name);
        node.encode(&mut out);
        out.extend([size, inode, stamp].map(|number| number.to_le_bytes()).as_flattened());
    }
    out
}

fn unpack(mut packed: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    std::iter::from_fn(move || take_entry(&mut packed))
}

fn take_entry<'a>(bytes: &mut &'a [u8]) -> Option<Entry<'a>> {
    let length = u16::from_le_bytes(take(bytes)?);
    let name = bytes.split_off(..usize::from(length))?.into();
    let node = Node::decode(bytes)?;
    let mut number = || take(bytes).map(u64::from_le_bytes);
    Some(Entry { name, node, size: number()?, inode: number()?, stamp: number()? })
}
