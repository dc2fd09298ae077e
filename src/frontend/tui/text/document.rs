//! Text that grows at its end, with the colours of its code.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ratatui::text::Span;

use super::highlight::{BlockId, Coloured, Job, Run};
use super::split::{Kind, Piece, Splitter};
use super::{Break, Row, decoration, fit, markdown, wrap};
use crate::frontend::tui::theme::Theme;
use crate::protocol::text::printable;

const LINES_IN_A_JOB: usize = 300;

#[derive(Debug)]
pub struct Document {
    id: u64,
    source: String,
    splitter: Splitter,
    /// The first lines of each code block, by the piece that opens it.
    colours: HashMap<usize, Vec<Vec<Run>>>,
}

impl Document {
    pub fn markdown() -> Self {
        Self::with(Splitter::markdown())
    }

    /// Markdown that is all there.
    pub fn of_markdown(text: &str) -> Self {
        let mut document = Self::markdown();
        document.push(&format!("{}\n", text.trim()));
        document
    }

    pub fn plain(text: &str) -> Self {
        let mut document = Self::with(Splitter::default());
        document.push(text);
        document
    }

    fn with(splitter: Splitter) -> Self {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let id = LAST_ID.fetch_add(1, Relaxed);
        Self { id, source: String::new(), splitter, colours: HashMap::new() }
    }

    pub fn push(&mut self, text: &str) {
        self.source += &printable(text);
        self.splitter.advance(&self.source);
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn pieces(&self) -> usize {
        self.splitter.pieces.len()
    }

    /// A piece as it was written.
    pub fn piece(&self, at: usize) -> &str {
        self.splitter.pieces.get(at).map_or("", |piece| &self.source[piece.range.clone()])
    }

    /// The language and the text of each fenced block.
    pub fn code_blocks(&self) -> Vec<(&str, String)> {
        let mut blocks: Vec<(&str, String)> = Vec::new();
        for piece in &self.splitter.pieces {
            match (&piece.kind, blocks.last_mut()) {
                (Kind::Fence, _) => blocks.push((self.language(piece), String::new())),
                (Kind::Code { .. }, Some((_, code))) => {
                    *code += dedent(&self.source[piece.range.clone()], piece.indent);
                }
                _ => {}
            }
        }
        blocks
    }

    pub fn rows(&self, at: usize, width: usize, theme: &Theme) -> Vec<Row> {
        let Some(piece) = self.splitter.pieces.get(at) else { return Vec::new() };
        let margin = piece.indent.min(width / 4);
        let width = width - margin;
        let mut rows = match &piece.kind {
            Kind::Plain => return wrap(&[self.line(piece).into()], width, Break::Words),
            Kind::Prose { table_head } => {
                let head = table_head.clone().map_or("", |head| &self.source[head]);
                let lines = head.lines().chain(self.source[piece.range.clone()].lines());
                let text: String = lines.flat_map(|it| [dedent(it, piece.indent), "\n"]).collect();
                markdown::rows(&text, width, theme)
            }
            Kind::Fence => {
                let label = Span::styled(self.language(piece), decoration(theme.muted));
                vec![fit(&[Span::styled("╭─ ", theme.border), label], width)]
            }
            Kind::Code { fence } => {
                let runs = self.colours.get(fence).and_then(|lines| lines.get(at - fence - 1));
                let spans = Run::spans(self.line(piece), runs.map_or(&[], Vec::as_slice), theme);
                let mut rows = wrap(&spans, width.saturating_sub(2), Break::Code);
                rows.iter_mut()
                    .for_each(|row| row.spans.insert(0, Span::styled("│ ", theme.border)));
                rows
            }
            Kind::FenceEnd => vec![Span::styled("╰─", theme.border).into()],
        };
        if margin > 0 {
            rows.iter_mut().for_each(|row| row.spans.insert(0, " ".repeat(margin).into()));
        }
        if piece.spaced && at > 0 {
            rows.insert(0, Row::default());
        }
        rows
    }

    /// The next lines to colour, if the piece is a finished line of code that has no colours yet
    /// and is not of the same block as `last_job`.
    pub fn job(&self, at: usize, last_job: Option<&Job>) -> Option<Job> {
        let pieces = &self.splitter.pieces;
        let is_finished = |piece: &Piece| piece.range.end <= self.splitter.settled;
        let Kind::Code { fence } = pieces.get(at).filter(|it| is_finished(it))?.kind else {
            return None;
        };
        let first = self.colours.get(&fence).map_or(0, Vec::len);
        let language = self.language(&pieces[fence]);
        let block = BlockId { document: self.id, fence };
        if fence + first >= at
            || language.is_empty()
            || last_job.is_some_and(|it| it.block == block)
        {
            return None;
        }
        let rest = pieces[fence + 1 + first..].iter().take(LINES_IN_A_JOB);
        let lines = rest.take_while(|it| it.kind == Kind::Code { fence } && is_finished(it));
        Some(Job {
            block,
            language: language.into(),
            first,
            lines: lines.map(|piece| format!("{}\n", self.line(piece))).collect(),
        })
    }

    /// Takes the colours if they are its own.
    pub fn colour(&mut self, coloured: &mut Coloured) {
        if coloured.block.document == self.id {
            let lines = self.colours.entry(coloured.block.fence).or_default();
            lines.truncate(coloured.first);
            lines.append(&mut coloured.lines);
        }
    }

    fn line(&self, piece: &Piece) -> &str {
        dedent(self.source[piece.range.clone()].trim_end_matches('\n'), piece.indent)
    }

    fn language(&self, fence: &Piece) -> &str {
        let info = self.line(fence).trim_start_matches(['`', '~', ' ', '\t']);
        info.split([' ', ',', ':', '{']).next().unwrap_or_default()
    }
}

fn dedent(line: &str, columns: usize) -> &str {
    &line[line.bytes().take(columns).take_while(|byte| *byte == b' ').count()..]
}
