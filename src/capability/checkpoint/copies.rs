//! Plain copies of the files that an undo removes or overwrites.
//!
//! A file does not say who wrote it or where its content came from, so one of them may be the
//! user's, or all that is left of a file in a folder that is left out. Redo lasts only until the
//! next turn.

use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, Result};

use super::Place;
use super::node::{Change, Node, Why};
use super::store::Store;
use crate::platform::dirs::create_private;
use crate::platform::fs::open;
use crate::platform::fs::tree::below;

const UNDOS_KEPT: usize = 10;

/// Gives their folder, if there are any.
pub fn keep(place: &Place, store: &Store, steps: &[Change]) -> Result<Option<PathBuf>> {
    let all = store.folder.join("undone");
    let folder = all.join(jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.6f").to_string());
    for step in steps {
        let bytes = match step.before {
            Some(Node::File { content, .. }) => Some(store.get(content)?),
            Some(Node::LeftOut { why: Why::TooLarge, .. }) => None,
            _ => continue,
        };
        let (file, copy) = (place.path(&step.path), below(&folder, &step.path));
        create_private(copy.parent().unwrap_or(&folder))
            .and_then(|()| match bytes {
                Some(bytes) => fs::write(&copy, bytes),
                None => io::copy(&mut open(&file)?, &mut fs::File::create(&copy)?).map(drop),
            })
            .with_context(|| {
                format!("nothing was undone, as {} cannot be written", copy.display())
            })?;
    }
    let mut kept =
        Vec::from_iter(fs::read_dir(all).into_iter().flatten().flatten().map(|it| it.path()));
    kept.sort();
    kept.iter().rev().skip(UNDOS_KEPT).for_each(|old| drop(fs::remove_dir_all(old)));
    Ok(folder.exists().then_some(folder))
}
