//! Lays out a Markdown table. No cell is ever cut: it wraps, or the table becomes a list.

use pulldown_cmark::Alignment;
use ratatui::text::Span;

use super::{Break, Row, cells, wrap};
use crate::frontend::tui::theme::Theme;

const DIVIDER: &str = " │ ";
const NARROWEST_COLUMN: usize = 6;

type Cell = Vec<Span<'static>>;

pub struct Table {
    alignments: Vec<Alignment>,
    /// Row after row, the head first.
    cells: Vec<Cell>,
}

impl Table {
    pub fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, cells: Vec::new() }
    }

    pub fn push(&mut self, cell: Cell) {
        self.cells.push(cell);
    }

    pub fn rows(&self, width: usize, theme: &Theme) -> Vec<Row> {
        let Some(widths) = self.column_widths(width) else { return self.as_list(width) };
        let mut rows = Vec::new();
        for (at, cells) in self.records().enumerate() {
            let wrapped = cells.iter().zip(&widths).map(|(it, room)| wrap(it, *room, Break::Words));
            let wrapped: Vec<_> = wrapped.collect();
            for line in 0..wrapped.iter().map(Vec::len).max().unwrap_or(0) {
                let mut row = Row::default();
                for (column, cell) in wrapped.iter().enumerate() {
                    let text = cell.get(line).cloned().unwrap_or_default();
                    let spare = widths[column].saturating_sub(text.width());
                    let before = match self.alignments[column] {
                        Alignment::Right => spare,
                        Alignment::Center => spare / 2,
                        Alignment::Left | Alignment::None => 0,
                    };
                    row.spans.extend((column > 0).then(|| Span::styled(DIVIDER, theme.border)));
                    row.push_span(" ".repeat(before));
                    row.spans.extend(text.spans);
                    row.push_span(" ".repeat(spare - before));
                }
                rows.push(row);
            }
            if at == 0 {
                let rule: Vec<_> = widths.iter().map(|room| "─".repeat(*room)).collect();
                rows.push(Span::styled(rule.join("─┼─"), theme.border).into());
            }
        }
        rows
    }

    fn records(&self) -> impl Iterator<Item = &[Cell]> {
        self.cells.chunks(self.alignments.len().max(1))
    }

    /// The widest columns give way. `None` if they would get too narrow to read.
    fn column_widths(&self, width: usize) -> Option<Vec<usize>> {
        let mut wanted = vec![1; self.alignments.len()];
        for record in self.records() {
            for (room, cell) in wanted.iter_mut().zip(record) {
                *room = cells(cell).max(*room);
            }
        }
        let room = width.checked_sub(DIVIDER.chars().count() * wanted.len().saturating_sub(1))?;
        let capped = |cap: usize| wanted.iter().map(move |wanted| cap.min(*wanted));
        let cap =
            (NARROWEST_COLUMN..=room).rev().find(|cap| capped(*cap).sum::<usize>() <= room)?;
        Some(capped(cap).collect())
    }

    fn as_list(&self, width: usize) -> Vec<Row> {
        let mut records = self.records();
        let head = records.next().unwrap_or_default();
        if self.cells.len() == head.len() {
            return head.iter().flat_map(|name| wrap(name, width, Break::Words)).collect();
        }
        let mut rows = Vec::new();
        for cells in records {
            rows.extend((!rows.is_empty()).then(Row::default));
            for (name, cell) in head.iter().zip(cells) {
                rows.extend(wrap(&[name, &[": ".into()][..], cell].concat(), width, Break::Words));
            }
        }
        rows
    }
}
