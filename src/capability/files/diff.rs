//! The difference between two versions of a file, in bounded size and time.

use std::fmt::Write;

use similar::udiff::UnifiedHunkHeader;
use similar::{ChangeTag, DiffTag, group_diff_ops};

use super::cut;
use super::document::{display_text, is_binary};
use crate::protocol::text::counted;
use crate::protocol::{FileDiff, difference};

const MAX_BYTES: usize = 64 << 10;
const CONTEXT_LINES: usize = 3;

/// A file that does not exist on one side is empty there.
pub fn file_diff(path: &str, old: &[u8], new: &[u8]) -> FileDiff {
    let mut result = FileDiff { path: path.into(), hunks: String::new(), added: 0, removed: 0 };
    if is_binary(old) || is_binary(new) {
        return result;
    }
    let (old, new) = (display_text(old), display_text(new));
    let [old, new] = [&old, &new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let steps = difference::steps(&old, &new);
    for op in steps.iter().filter(|op| op.tag() != DiffTag::Equal) {
        result.removed += op.old_range().len();
        result.added += op.new_range().len();
    }
    let mut unshown = result.added + result.removed;
    for hunk in group_diff_ops(steps, CONTEXT_LINES) {
        let _ = writeln!(result.hunks, "{}", UnifiedHunkHeader::new(&hunk));
        for change in hunk.iter().flat_map(|step| step.iter_changes(&old, &new)) {
            let line = change.value().trim_end_matches(['\n', '\r']);
            let room = MAX_BYTES.saturating_sub(result.hunks.len());
            let _ = writeln!(result.hunks, "{}{}", change.tag(), cut::head(line, room));
            if line.len() >= room {
                let _ = writeln!(
                    result.hunks,
                    "\\ Cut short: {} to go",
                    counted(unshown, "changed line")
                );
                return result;
            }
            unshown -= usize::from(change.tag() != ChangeTag::Equal);
            if !change.value().ends_with('\n') {
                result.hunks.push_str("\\ No newline at end of file\n");
            }
        }
    }
    result
}
