//! The cells between the cards, and the search for a tidy line through them.
//!
//! A line is the cheapest path, where turning, crossing and running on another line cost extra. It
//! keeps its path for as long as it is drawn, so the picture holds still while others come and go.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ratatui::layout::{Margin, Position, Rect};

use super::layout::Layout;
use crate::frontend::tui::panes::agents::links::{Layer, Link};

/// Left, right, up and down. A cell's arms have a bit for each, in this order.
const STEPS: [(i16, i16); 4] = [(-1, 0), (1, 0), (0, -1), (0, 1)];
const SIDEWAYS: u32 = 2;
const UP_OR_DOWN: u32 = 3;
const TURN: u32 = 7;
const BESIDE_A_CARD: u32 = 2;
const CROSSING: u32 = 4;
const ON_ANOTHER_LINE: u32 = 16;
/// The row between two chips is a thoroughfare, so a line that ends there is hard to read.
const AT_TOP_OR_BOTTOM_OF_CHIP: u32 = 30;

#[derive(Clone, Copy, Default)]
pub struct Cell {
    /// For each layer, the ways in which its lines leave the cell.
    pub arms: [u8; 3],
    /// How many lines of contacts and mail pass.
    pub wires: u8,
    is_card: bool,
    is_beside_card: bool,
}

impl Cell {
    pub fn is_free(&self) -> bool {
        !self.is_card && self.arms == [0; 3]
    }
}

pub struct Wire {
    pub link: Link,
    /// From a cell on the edge of the first end's card to one on the second's.
    pub path: Vec<Position>,
}

pub struct Board {
    pub layout: Layout,
    pub wires: Vec<Wire>,
    cells: Vec<Cell>,
}

impl Board {
    pub fn new(layout: Layout) -> Self {
        let whole = Rect::from((Position::ORIGIN, layout.size));
        let cells = vec![Cell::default(); whole.area() as usize];
        let mut board = Self { layout, wires: Vec::new(), cells };
        for card in board.layout.cards.clone() {
            for at in card.outer(Margin::new(1, 1)).intersection(whole).positions() {
                let index = board.index(at);
                board.cells[index].is_beside_card = true;
                board.cells[index].is_card |= card.contains(at);
            }
        }
        for corners in std::mem::take(&mut board.layout.spawn_lines) {
            corners.windows(2).for_each(|ends| board.lay(Layer::Spawns, ends[0], ends[1]));
        }
        board
    }

    pub fn cell(&self, at: Position) -> Option<&Cell> {
        self.cells.get(self.index(at)).filter(|_| at.x < self.layout.size.width)
    }

    /// Leaves exactly these links wired, in this order.
    pub fn connect(&mut self, links: &[Link]) {
        let is_same = |a: &Link, b: &Link| (a.layer, a.ends) == (b.layer, b.ends);
        let mut before = std::mem::take(&mut self.wires);
        for at in before.iter().flat_map(|wire| &wire.path) {
            let index = self.index(*at);
            let cell = &mut self.cells[index];
            (cell.arms, cell.wires) = ([cell.arms[0], 0, 0], 0);
        }
        before.retain(|wire| links.iter().any(|link| is_same(link, &wire.link)));
        before.iter().for_each(|wire| self.stamp(wire));
        for &link in links {
            let wire = match before.iter().position(|wire| is_same(&link, &wire.link)) {
                Some(at) => Wire { link, ..before.swap_remove(at) },
                None => {
                    let wire = Wire { link, path: self.route(link).unwrap_or_default() };
                    self.stamp(&wire);
                    wire
                }
            };
            self.wires.push(wire);
        }
    }

    fn index(&self, at: Position) -> usize {
        usize::from(at.y) * usize::from(self.layout.size.width) + usize::from(at.x)
    }

    fn stamp(&mut self, wire: &Wire) {
        for ends in wire.path.windows(2) {
            self.lay(wire.link.layer, ends[0], ends[1]);
            let index = self.index(ends[1]);
            self.cells[index].wires = self.cells[index].wires.saturating_add(1);
        }
    }

    /// Lays a straight line.
    fn lay(&mut self, layer: Layer, mut at: Position, to: Position) {
        while at != to
            && let Some(next) = self.step(at, way(at, to))
        {
            for (cell, way) in [(at, way(at, next)), (next, way(next, at))] {
                let index = self.index(cell);
                self.cells[index].arms[layer as usize] |= 1 << way;
            }
            at = next;
        }
    }

    fn step(&self, at: Position, way: usize) -> Option<Position> {
        let (x, y) =
            (at.x.checked_add_signed(STEPS[way].0)?, at.y.checked_add_signed(STEPS[way].1)?);
        (x < self.layout.size.width && y < self.layout.size.height).then_some(Position { x, y })
    }

    /// A* over a cell and the way in which it is entered.
    fn route(&self, link: Link) -> Option<Vec<Position>> {
        let [from, to] = link.ends.map(|node| self.layout.cards[node]);
        // Chips have too few sides for a line each, so the lines of a layer may share cells.
        let shared = (from.height == 1).then_some(link.layer as usize);
        let estimate = |at: Position| {
            let gap = |at: u16, start: u16, end: u16| {
                start.saturating_sub(at).max(at.saturating_sub(end - 1))
            };
            let (dx, dy) = (gap(at.x, to.x, to.right()), gap(at.y, to.y, to.bottom()));
            let least = u32::from(dx) * SIDEWAYS + u32::from(dy) * UP_OR_DOWN;
            // Among many chips a good path found soon is better than the best one.
            if shared.is_some() { least * 3 / 2 } else { least }
        };
        // The way in which the cell before was entered, plus one. Zero is not reached yet.
        let mut came_by = vec![[0_u8; 4]; self.cells.len()];
        let mut open = BinaryHeap::new();
        for at in from.positions() {
            for way in (0..4).filter(|way| is_door(from, at, *way)) {
                open.push(Reverse((estimate(at), 0, at, way, way)));
            }
        }
        while let Some(Reverse((_, cost, at, way, before))) = open.pop() {
            let reached = &mut came_by[self.index(at)][way];
            if *reached != 0 {
                continue;
            }
            *reached = before as u8 + 1;
            if to.contains(at) {
                let back = |&(at, way): &(Position, usize)| {
                    let before = usize::from(came_by[self.index(at)][way]) - 1;
                    self.step(at, way ^ 1).filter(|_| !from.contains(at)).map(|at| (at, before))
                };
                let steps = std::iter::successors(Some((at, way)), back);
                let mut path: Vec<_> = steps.map(|(at, _)| at).collect();
                path.reverse();
                return Some(path);
            }
            let here = &self.cells[self.index(at)];
            for onward in
                (0..4).filter(|onward| *onward == way || (*onward != way ^ 1 && !here.is_card))
            {
                let Some(next) = self.step(at, onward) else { continue };
                let there = &self.cells[self.index(next)];
                if there.is_card && !(to.contains(next) && is_door(to, next, onward ^ 1)) {
                    continue;
                }
                let cost = cost + toll(here, there, onward != way, onward, shared);
                open.push(Reverse((cost + estimate(next), cost, next, onward, way)));
            }
        }
        None
    }
}

/// The way from one cell to another in its row or column.
pub fn way(from: Position, to: Position) -> usize {
    if from.y == to.y { usize::from(to.x > from.x) } else { 2 + usize::from(to.y > from.y) }
}

/// Whether a line may leave a card from this cell in this way. None leaves near a corner.
fn is_door(card: Rect, at: Position, way: usize) -> bool {
    let is_in_side = card.height == 1 || (at.y > card.y && at.y + 1 < card.bottom());
    let margin = (card.width / 4).max(2);
    let is_in_width = at.x >= card.x + margin && at.x + margin < card.right();
    match way {
        0 => is_in_side && at.x == card.x,
        1 => is_in_side && at.x + 1 == card.right(),
        2 => is_in_width && at.y == card.y,
        _ => is_in_width && at.y + 1 == card.bottom(),
    }
}

/// The cost of a step. Following a line of the `shared` layer costs next to nothing.
fn toll(here: &Cell, there: &Cell, is_turn: bool, way: usize, shared: Option<usize>) -> u32 {
    let arms = |cell: &Cell| {
        let others = cell.arms.iter().enumerate().filter(|(layer, _)| Some(*layer) != shared);
        others.fold(0, |all, (_, arms)| all | arms)
    };
    let (step, axis) = if way < 2 { (SIDEWAYS, 0b0011) } else { (UP_OR_DOWN, 0b1100) };
    if shared.is_some_and(|layer| here.arms[layer] & (1 << way) != 0) {
        return 1;
    }
    let tolls = [
        (is_turn, TURN),
        // An arrowhead cannot show a corner.
        (is_turn && here.is_beside_card, TURN),
        (is_turn && arms(here) != 0, ON_ANOTHER_LINE),
        (there.is_beside_card, BESIDE_A_CARD),
        (shared.is_some() && way >= 2 && (here.is_card || there.is_card), AT_TOP_OR_BOTTOM_OF_CHIP),
        (arms(there) != 0, CROSSING),
        (arms(there) & axis != 0, ON_ANOTHER_LINE),
    ];
    step + tolls.iter().filter(|(applies, _)| *applies).map(|(_, toll)| toll).sum::<u32>()
}
