//! Cutting Markdown into messages.

use super::REPEATED;

/// A longer line does not count as the start of a code block.
const MAX_FENCE_BYTES: usize = 30;

/// No part is blank or has more than `limit` UTF-16 units, the strictest way that any service
/// counts, even behind [`REPEATED`]. A code block that is cut is closed, and opened again in the
/// next part.
pub fn split(text: &str, limit: usize) -> Vec<String> {
    let room = limit - REPEATED.len() - 2 * (MAX_FENCE_BYTES + 1);
    let (mut parts, mut fence, mut rest) = (Vec::new(), None, text.trim_end());
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(cut(rest, room));
        let opening = fence.map(|line| format!("{line}\n")).unwrap_or_default();
        fence = piece.lines().fold(fence, fence_after);
        let closing = fence.map(|line| format!("\n{}", marks(line))).unwrap_or_default();
        if !piece.trim().is_empty() {
            parts.push(format!("{opening}{}{closing}", piece.trim_end()));
        }
        rest = after;
    }
    parts
}

/// After a paragraph, a line or a word, if one ends in the second half of what fits.
fn cut(text: &str, room: usize) -> usize {
    let mut units = 0;
    let is_past = |(_, c): &(usize, char)| {
        units += c.len_utf16();
        units > room
    };
    let Some((end, _)) = text.char_indices().find(is_past) else { return text.len() };
    let after =
        |gap: &str| text[..end].rfind(gap).filter(|at| *at > end / 2).map(|at| at + gap.len());
    ["\n\n", "\n", " "].into_iter().find_map(after).unwrap_or(end)
}

/// The opening line of the code block that is open after `line`.
fn fence_after<'a>(open: Option<&'a str>, line: &'a str) -> Option<&'a str> {
    let line = line.trim();
    let (run, label) = line.split_at(marks(line).len());
    match open {
        Some(open) => Some(open).filter(|open| !(label.is_empty() && run.starts_with(marks(open)))),
        None => (run.len() >= 3 && line.len() <= MAX_FENCE_BYTES && !label.contains('`'))
            .then_some(line),
    }
}

fn marks(line: &str) -> &str {
    let mark = if line.starts_with('~') { '~' } else { '`' };
    &line[..line.len() - line.trim_start_matches(mark).len()]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::frontend::gateway::channel::fuzz::seeded;

    #[test]
    fn a_code_block_that_is_cut_stays_one_in_each_part() {
        let parts = split(&format!("Run:\n```sh\n{}```\nDone.", "  make all\n".repeat(12)), 174);
        assert_eq!(parts.len(), 2);
        assert!(parts[0].ends_with("make all\n```"), "{parts:?}");
        assert!(parts[1].starts_with("```sh\n  make all") && parts[1].ends_with("```\nDone."));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn parts_fit_and_lose_nothing(text in "([a-z한\u{1d11e}]{1,90}| |\n|\n\n|\n```\n|\n~~~~\n|\r\n|`{1,40}|\n ```[a-z]{1,30}\n){0,40}") {
            let parts = split(&text, 120 + REPEATED.len());
            for part in &parts {
                prop_assert!(part.encode_utf16().count() <= 120 && !part.trim().is_empty());
            }
            let letters = |text: &str| text.replace([' ', '\r', '\n', '`', '~'], "");
            // A code block's label is repeated at each cut.
            let kept = letters(&parts.concat());
            let mut kept_letters = kept.chars();
            prop_assert!(letters(&text).chars().all(|c| kept_letters.any(|it| it == c)));
            prop_assert!(text.contains("```") || kept == letters(&text));
        }
    }
}
