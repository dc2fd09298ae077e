//! Taking one change out of a file that has been changed again since.

use anyhow::Result;
use similar::DiffTag;

use super::limits::{MAX_MERGED_LINES, MAX_TEXT_BYTES};
use super::node::{Change, Node};
use super::store::Store;
use crate::protocol::difference;

/// What `now` would be without `change`, or why that cannot be told.
pub fn without(
    store: &Store,
    change: &Change,
    now: Option<Node>,
) -> Result<Result<Option<Node>, &'static str>> {
    use Node::{File, Folder};

    Ok(match (change.before, change.after, now) {
        (before, after, now) if now == after || now == before => Ok(before),
        (None, Some(Folder { .. }), Some(Folder { .. })) => Ok(None),
        (Some(Folder { .. }), None, Some(Folder { .. })) => Ok(now),
        (
            Some(File { mode: old_mode, content: old }),
            Some(File { mode: new_mode, content: new }),
            Some(File { mode, content }),
        ) => {
            let mode = if mode == new_mode { old_mode } else { mode };
            let content = if content == new || content == old {
                Ok(old)
            } else if old == new {
                Ok(content)
            } else {
                match merge_lines([store.get(new)?, store.get(content)?, store.get(old)?]) {
                    Ok(merged) => Ok(store.put(&merged)?),
                    Err(reason) => Err(reason),
                }
            };
            content.map(|content| Some(File { mode, content }))
        }
        (_, None, _) => Err("created again since"),
        (_, _, None) => Err("deleted since"),
        _ => Err("changed since"),
    })
}

fn merge_lines(texts: [Vec<u8>; 3]) -> Result<Vec<u8>, &'static str> {
    if texts.iter().any(|text| text.len() > MAX_TEXT_BYTES || text.contains(&0)) {
        return Err("changed since, and binary or too large to merge");
    }
    let [common, one, other] = &texts;
    if changed_lines(common, one).max(changed_lines(common, other)) > MAX_MERGED_LINES {
        return Err("changed since, in too many lines to merge");
    }
    diffy::merge_bytes(common, one, other).map_err(|_| "the same lines were edited since")
}

fn changed_lines(old: &[u8], new: &[u8]) -> usize {
    let texts = [old, new].map(String::from_utf8_lossy);
    let [old, new] = texts.each_ref().map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let changes = difference::steps(&old, &new).into_iter().filter(|it| it.tag() != DiffTag::Equal);
    changes.map(|it| it.old_range().len() + it.new_range().len()).sum()
}

/// Two changes to one path as one, leaving out where possible what others did between them.
pub fn combine(store: &Store, earlier: &Change, later: &Change) -> Result<Change> {
    let before = without(store, earlier, later.before)?.unwrap_or(earlier.before);
    Ok(Change { before, ..later.clone() })
}
