//! Where the nodes stand: a tree from left to right, in the largest cards with which all of it fits.
//!
//! Siblings with no children of their own fill several columns where one would be too tall. A tree
//! that does not fit even so is drawn as chips of one row, and the view moves over it.

use ratatui::layout::{Position, Rect, Size};
use unicode_width::UnicodeWidthStr;

use crate::frontend::tui::panes::agents::roster::Roster;

/// A card's size, and the gap between two.
type Scale = (Size, Size);

/// The widths and the heights that a card can have, each with its gap. The best come first.
const WIDTHS: [(u16, u16); 4] = [(30, 18), (24, 14), (20, 10), (18, 10)];
const HEIGHTS: [(u16, u16); 5] = [(6, 5), (5, 4), (4, 2), (4, 1), (3, 1)];
const CHIP_GAP: Size = Size::new(7, 1);
/// The mark and the spaces around a chip's name.
const CHIP_MARGIN: usize = 4;
const MAX_CHIP_WIDTH: usize = 20;
/// How far to the left of a column its trunk runs.
const TRUNK: u16 = 3;
/// No column of siblings is made shorter than this.
const SHORTEST_COLUMN: usize = 3;

pub struct Layout {
    /// At least the size of the view.
    pub size: Size,
    /// One for each node.
    pub cards: Vec<Rect>,
    /// For each node but the human, the corners of the line from its parent.
    pub spawn_lines: Vec<Vec<Position>>,
}

impl Layout {
    pub fn of(roster: &Roster, view: Size) -> Self {
        let chip_width = |label: &str| (label.width() + CHIP_MARGIN).min(MAX_CHIP_WIDTH) as u16;
        let widest = roster.nodes.iter().map(|node| chip_width(&node.label)).max().unwrap_or(0);
        let chips = (Size::new(widest, 1), CHIP_GAP);
        let cards = HEIGHTS.iter().flat_map(|(height, below)| {
            WIDTHS.map(|(width, beside)| (Size::new(width, *height), Size::new(beside, *below)))
        });
        let columns = |(card, gap): Scale| {
            usize::from(view.width.saturating_add(gap.width) / (card.width + gap.width))
        };
        let rows = |(card, gap): Scale| {
            usize::from(view.height.saturating_add(gap.height) / (card.height + gap.height))
        };
        let scales =
            cards.chain([chips]).filter(|it| columns(*it) * rows(*it) >= roster.nodes.len());
        let mut grids = scales.flat_map(|scale| {
            (1..=columns(scale)).map(move |it| Grid::of(roster, scale, it, view))
        });
        let grid = grids.find(|grid| {
            grid.extent().0 <= view.width.into() && grid.extent().1 <= view.height.into()
        });
        // Siblings as wide as the view leave one way to go through them: down.
        let grid = grid.unwrap_or_else(|| Grid::of(roster, chips, columns(chips).max(1), view));

        let (width, height) = grid.extent();
        let size = Size::new((width as u16).max(view.width), (height as u16).max(view.height));
        let left = (size.width - width as u16) / 2;
        let top = (size.height - height as u16) / 2 + u16::from(grid.has_rails());
        let (card, pitch) = (grid.scale.0, grid.pitch());
        let cards = grid.slots.iter().zip(&roster.nodes).map(|(slot, node)| {
            let width = if card.height == 1 { chip_width(&node.label) } else { card.width };
            Rect::new(
                left + (slot.column * pitch.0) as u16,
                top + slot.y as u16,
                width,
                card.height,
            )
        });
        let cards: Vec<_> = cards.collect();
        let spawn_line = |node: usize| {
            let (from, to) = (cards[roster.nodes[node].parent], cards[node]);
            let (start, end) = (port(from).1, port(to).0);
            let [first, own] = [from.x + pitch.0 as u16, to.x].map(|x| x - TRUNK);
            let rail = grid.slots[node].block_top.map_or(end.y, |y| top + y as u16 - 1);
            let corners = [(first, start.y), (first, rail), (own, rail), (own, end.y)];
            [start].into_iter().chain(corners.map(Position::from)).chain([end]).collect()
        };
        let spawn_lines = (1..cards.len()).map(spawn_line).collect();
        Self { size, cards, spawn_lines }
    }

    /// The nearest node in a direction, in line with `node` if there is one.
    pub fn neighbour(&self, node: usize, (right, down): (i32, i32)) -> Option<usize> {
        let from = self.cards.get(node)?;
        let distances = self.cards.iter().enumerate().filter_map(|(at, card)| {
            let dx = i32::from(card.x) - i32::from(from.x);
            let dy = i32::from(card.y) - i32::from(from.y);
            let (along, across) = (dx * right + dy * down, (dx * down + dy * right).abs());
            (along > 0).then_some((along + across * 4, at))
        });
        distances.min().map(|(_, at)| at)
    }
}

/// The cells of a card where the line from its parent ends, and those to its children start.
pub fn port(card: Rect) -> (Position, Position) {
    let y = card.y + u16::from(card.height > 1);
    (Position::new(card.x, y), Position::new(card.right() - 1, y))
}

#[derive(Clone, Copy, Default)]
struct Slot {
    column: usize,
    y: usize,
    /// Set in a later column of siblings, which is reached by a rail above the first of them.
    block_top: Option<usize>,
}

struct Grid {
    scale: Scale,
    slots: Vec<Slot>,
}

impl Grid {
    fn of(roster: &Roster, scale: Scale, columns: usize, view: Size) -> Self {
        let mut grid = Self { scale, slots: vec![Slot::default(); roster.nodes.len()] };
        grid.place(roster, 0, 0, columns, view);
        grid
    }

    fn pitch(&self) -> (usize, usize) {
        let (card, gap) = self.scale;
        ((card.width + gap.width).into(), (card.height + gap.height).into())
    }

    fn has_rails(&self) -> bool {
        self.slots.iter().any(|slot| slot.block_top.is_some())
    }

    fn extent(&self) -> (usize, usize) {
        let most = |of: fn(&Slot) -> usize| self.slots.iter().map(of).max().unwrap_or(0);
        let card = self.scale.0;
        // Lines reach a chip from its right.
        let lanes = if card.height == 1 { TRUNK } else { 0 };
        let width = most(|slot| slot.column) * self.pitch().0 + usize::from(card.width + lanes);
        (width, most(|slot| slot.y) + usize::from(card.height) + usize::from(self.has_rails()))
    }

    /// Places a node, whose column is set, and its descendants from `top` down. Gives the next free row.
    fn place(
        &mut self,
        roster: &Roster,
        node: usize,
        top: usize,
        columns: usize,
        view: Size,
    ) -> usize {
        let (children, pitch) = (&roster.nodes[node].children, self.pitch().1);
        let (leaves, branches): (Vec<usize>, Vec<usize>) =
            children.iter().partition(|child| roster.nodes[**child].children.is_empty());
        let (column, mut next) = (self.slots[node].column + 1, top);
        for branch in branches {
            self.slots[branch].column = column;
            next = self.place(roster, branch, next, columns, view);
        }
        let rows = leaves.len().div_ceil(columns).max(SHORTEST_COLUMN).min(leaves.len());
        for (at, leaf) in leaves.into_iter().enumerate() {
            let block_top = (at >= rows).then_some(next);
            self.slots[leaf] =
                Slot { column: column + at / rows, y: next + at % rows * pitch, block_top };
        }
        let ys = || children.iter().map(|child| self.slots[*child].y);
        let (first, last) = (ys().min().unwrap_or(top), ys().max().unwrap_or(top));
        // A parent stays in view of its first children, however many follow.
        self.slots[node].y = first + (last - first).min(view.height.into()) / 2;
        (next + rows * pitch).max(top + pitch)
    }
}
