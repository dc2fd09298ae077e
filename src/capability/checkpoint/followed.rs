//! The files that a turn's file tools have changed. No scan sees one in a folder that is left out,
//! so what the turn's commands then do to it is looked for here.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use anyhow::Result;

use super::Place;
use super::intake::{node_of, read};
use super::node::{Change, Node, RelPath};
use super::store::Store;
use super::tree::Tree;
use crate::platform::fs::tree as disk;

/// Each as it was last seen.
#[derive(Default, Clone)]
pub struct Followed(BTreeMap<RelPath, Option<Node>>);

impl Followed {
    pub fn add(&mut self, written: &[Change]) {
        let files = written.iter().filter(|it| !it.after.is_some_and(Node::is_folder));
        self.0.extend(files.map(|it| (it.path.clone(), it.after)));
    }

    /// Gives what has changed since the last look to the turn `author`, or with none to the user.
    pub fn look(&mut self, place: &Place, store: &Store, author: Option<i64>) -> Result<()> {
        for (path, seen) in &mut self.0 {
            if !Tree::leaves_out(store, path)? {
                continue;
            }
            let file = place.path(path);
            let after = match disk::facts(&file).and_then(|it| Ok((read(&file, &it)?, it))) {
                Ok((content, facts)) => Some(node_of(&facts, store.put(&content)?)),
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                // Undo will find it changed, and leave it.
                Err(_) => continue,
            };
            let before = std::mem::replace(seen, after);
            if let Some(author) = author.filter(|_| before != after) {
                store.add_changes(author, &[Change { path: path.clone(), before, after }])?;
            }
        }
        Ok(())
    }
}
