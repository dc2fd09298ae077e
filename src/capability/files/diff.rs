//! The difference between two versions of a file, in bounded size and time.

use std::fmt::Write;
use std::time::Duration;

use similar::{ChangeTag, DiffTag, TextDiff};

use super::cut;
use super::document::{display_text, is_binary};
use crate::protocol::FileDiff;
use crate::protocol::text::counted;

const MAX_BYTES: usize = 64 << 10;
/// After this the diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_millis(200);

/// A file that does not exist on one side is empty there.
pub fn file_diff(path: &str, old: &[u8], new: &[u8]) -> FileDiff {
    let mut result = FileDiff { path: path.into(), hunks: String::new(), added: 0, removed: 0 };
    if is_binary(old) || is_binary(new) {
        return result;
    }
    let (old, new) = (display_text(old), display_text(new));
    let [old, new] = [&old, &new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(PATIENCE).diff_slices(&old, &new);
    for op in diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal) {
        result.removed += op.old_range().len();
        result.added += op.new_range().len();
    }
    let mut unshown = result.added + result.removed;
    for hunk in diff.unified_diff().iter_hunks() {
        let _ = writeln!(result.hunks, "{}", hunk.header());
        for change in hunk.iter_changes() {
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
