//! Cuts growing text into pieces that can be laid out one by one.
//!
//! Each finished line is looked at once, no piece is larger than a few kilobytes, and the pieces do
//! not depend on how the text arrived.

use std::ops::Range;

/// A longer line is taken as several.
const MAX_LINE: usize = 4000;
/// Prose beyond this is cut at the next line that is not indented, and beyond twice this at any.
const FULL_PROSE: usize = 2000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Piece {
    pub range: Range<usize>,
    pub kind: Kind,
    /// The columns of margin: those of its first line, or of its fence.
    pub indent: usize,
    /// A blank row sets it apart from the piece before.
    pub spaced: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    /// A line of text that is not Markdown.
    Plain,
    /// Markdown blocks. If they go on with a table, `table_head` is where its first two lines are.
    Prose {
        table_head: Option<Range<usize>>,
    },
    Fence,
    /// A line of the block that the piece at `fence` opened.
    Code {
        fence: usize,
    },
    FenceEnd,
}

#[derive(Debug, Clone, Default)]
struct State {
    fence: Option<Fence>,
    after_blank: bool,
    last_line: usize,
    table_head: Option<Range<usize>>,
}

#[derive(Debug, Clone, Copy)]
struct Fence {
    piece: usize,
    mark: char,
    length: usize,
    indent: usize,
}

#[derive(Debug, Default)]
pub struct Splitter {
    pub pieces: Vec<Piece>,
    /// The end of the last finished line.
    pub settled: usize,
    is_markdown: bool,
    state: State,
    /// The number of pieces and the end of the last, before the unfinished line was added.
    settled_shape: (usize, usize),
}

impl Splitter {
    pub fn markdown() -> Self {
        Self { is_markdown: true, ..Self::default() }
    }

    /// `source` starts with the text of the last call.
    pub fn advance(&mut self, source: &str) {
        self.pieces.truncate(self.settled_shape.0);
        if let Some(last) = self.pieces.last_mut() {
            last.range.end = self.settled_shape.1;
        }
        while let Some(length) = finished_line(&source[self.settled..]) {
            self.add(source, self.settled..self.settled + length);
            self.settled += length;
        }
        self.settled_shape = (self.pieces.len(), self.pieces.last().map_or(0, |it| it.range.end));

        let unfinished = source[self.settled..].trim();
        let may_be_fence = ["```", "~~~"]
            .iter()
            .any(|it| it.starts_with(unfinished) || unfinished.starts_with(it));
        if !(unfinished.is_empty() || self.is_markdown && may_be_fence) {
            let settled_state = self.state.clone();
            self.add(source, self.settled..source.len());
            self.state = settled_state;
        }
    }

    fn add(&mut self, source: &str, range: Range<usize>) {
        if !self.is_markdown {
            return self.push(range, Kind::Plain, 0, false);
        }
        let line = &source[range.clone()];
        let text = line.trim();
        let indent = line.len() - line.trim_start_matches(' ').len();
        if let Some(fence) = self.state.fence {
            let closes = text.len() >= fence.length
                && indent < fence.indent + 4
                && text.chars().all(|c| c == fence.mark);
            self.state.fence.take_if(|_| closes);
            let kind = if closes { Kind::FenceEnd } else { Kind::Code { fence: fence.piece } };
            self.push(range, kind, fence.indent, false);
        } else if text.is_empty() {
            self.state = State { after_blank: true, ..State::default() };
        } else if let Some((mark, length)) = opening_fence(past_marker(text)) {
            // A block can open on the line of its list item.
            let marker = text.len() - past_marker(text).len();
            let start = range.end - line.trim_start().len() + marker;
            if marker > 0 {
                self.add_prose(range.start..start, indent);
            }
            let indent = indent + marker;
            let fence = Fence { piece: self.pieces.len(), mark, length, indent };
            self.push(start..range.end, Kind::Fence, indent, self.state.after_blank && marker == 0);
            self.state = State { fence: Some(fence), ..State::default() };
        } else {
            self.add_prose(range.clone(), indent);
            let is_rule = text.contains('|') && text.chars().all(|c| "|-: ".contains(c));
            if is_rule && self.state.table_head.is_none() && self.state.last_line < range.start {
                let head = self.state.last_line..range.end;
                self.state.table_head = Some(head).filter(|head| head.len() < FULL_PROSE);
            }
            (self.state.after_blank, self.state.last_line) = (false, range.start);
        }
    }

    fn add_prose(&mut self, range: Range<usize>, indent: usize) {
        let State { after_blank, table_head, .. } = self.state.clone();
        if let Some(last) = self.pieces.last_mut()
            && matches!(last.kind, Kind::Prose { .. })
            && indent >= last.indent
        {
            let size = range.start - last.range.start;
            let belongs_inside = indent > last.indent && size < 2 * FULL_PROSE;
            if belongs_inside || (!after_blank && size < FULL_PROSE) {
                last.range.end = range.end;
                return;
            }
        }
        self.push(range, Kind::Prose { table_head }, indent, after_blank);
    }

    fn push(&mut self, range: Range<usize>, kind: Kind, indent: usize, spaced: bool) {
        self.pieces.push(Piece { range, kind, indent, spaced });
    }
}

/// The length of the first line of `text`, if all of it is there.
fn finished_line(text: &str) -> Option<usize> {
    let start = &text[..text.floor_char_boundary(MAX_LINE)];
    let after = |at| at + 1;
    let cut = || start.rfind(' ').filter(|at| *at > MAX_LINE / 2).map_or(start.len(), after);
    start.find('\n').map(after).or_else(|| (text.len() > MAX_LINE).then(cut))
}

/// What follows a list item's marker, or all of `text` if it has none.
fn past_marker(text: &str) -> &str {
    let unnumbered = text.trim_start_matches(|c: char| c.is_ascii_digit());
    ["- ", "* ", "+ ", ". ", ") "].iter().find_map(|it| unnumbered.strip_prefix(it)).unwrap_or(text)
}

fn opening_fence(text: &str) -> Option<(char, usize)> {
    let mark = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let info = text.trim_start_matches(mark);
    let length = text.len() - info.len();
    (length >= 3 && !info.contains(mark)).then_some((mark, length))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn pieces(source: &str) -> Vec<Piece> {
        let mut splitter = Splitter::markdown();
        splitter.advance(source);
        splitter.pieces
    }

    #[test]
    fn no_piece_grows_with_the_text() {
        let table = format!("|a|b|\n|-|-|\n{}", "|1|2|\n".repeat(30_000));
        let code = format!("```\n{}", "let x = 1;\n".repeat(20_000));
        let list = format!("- a\n{}", "  - b\n".repeat(30_000));
        for source in [table, code, list, "é".repeat(100_000), "word ".repeat(40_000)] {
            let largest = pieces(&source).iter().map(|piece| piece.range.len()).max().unwrap();
            assert!(largest <= 2 * FULL_PROSE + MAX_LINE, "{largest} bytes of {}", &source[..8]);
        }
    }

    #[test]
    fn a_block_that_opens_on_its_item_ends_at_its_fence() {
        let pieces = pieces("1. ```sh\n   ls\n   ```\nAfter.");
        let kinds: Vec<_> = pieces.into_iter().map(|piece| piece.kind).collect();
        let prose = || Kind::Prose { table_head: None };
        assert_eq!(kinds, [prose(), Kind::Fence, Kind::Code { fence: 1 }, Kind::FenceEnd, prose()]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 200,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn pieces_do_not_depend_on_how_the_text_arrived(
            parts in prop::collection::vec(
                prop::sample::select(&["\n", "\n", "```", "`", "~~~", "  ", "- ", "|", "-", "é a"][..]),
                0..60,
            ),
        ) {
            let (mut source, mut splitter) = (String::new(), Splitter::markdown());
            for part in parts {
                source += part;
                splitter.advance(&source);
                prop_assert_eq!(&splitter.pieces, &pieces(&source));
            }
        }
    }
}
