//! The network as a drawing, in three layers: who spawned whom, contacts, and mail.
//!
//! A layer with more links than the eye can follow shows only the heaviest of the selected node.

mod board;
mod layout;
mod picture;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};
use ratatui::text::Span;

use self::board::Board;
use self::layout::Layout;
use self::picture::{Emphasis, LETTER, Picture, ink};
use super::links::{FLIGHT_MS, Layer, Link, Links, pair};
use super::roster::Roster;
use crate::frontend::tui::panes::parts::paint_bottom;
use crate::frontend::tui::text::{Row, cells, fit, spread};
use crate::frontend::tui::theme::{Look, Theme};
use crate::frontend::tui::widgets::{Move, paint};

const MOST_LINKS: usize = 8;
/// Fewer letters than this never get the thickest line.
const MUCH_MAIL: u32 = 9;
const FRAME_MS: i64 = 50;
/// How much of what is around the selected node stays in view.
const SURROUNDINGS: Size = Size::new(8, 2);
const LEGEND: [(Layer, &str, &str); 3] = [
    (Layer::Spawns, "───", "spawned"),
    (Layer::Contacts, "┈┈┈", "contacts"),
    (Layer::Mail, "╍═━", "mail"),
];

#[derive(Default)]
pub struct Graph {
    is_hidden: [bool; 3],
    /// `None` once the tree has changed.
    board: Option<Board>,
    /// The part of the board that was in the last frame, and where.
    view: Rect,
    area: Rect,
    /// The node that the view was last moved to. The wheel may have moved it on since.
    followed: Option<usize>,
    legend: [Rect; 3],
}

impl Graph {
    pub fn outdate(&mut self) {
        self.board = None;
    }

    /// By its place in the legend.
    pub fn toggle(&mut self, layer: usize) {
        self.is_hidden[layer] ^= true;
    }

    pub fn neighbour(&self, node: usize, direction: (i32, i32)) -> Option<usize> {
        self.board.as_ref()?.layout.neighbour(node, direction)
    }

    /// Toggles the layer under the pointer, or gives the node there.
    pub fn click(&mut self, pointer: Position) -> Option<usize> {
        if let Some(layer) = self.legend.iter().position(|entry| entry.contains(pointer)) {
            self.toggle(layer);
        }
        let Position { x, y } = Some(pointer).filter(|at| self.area.contains(*at))?;
        let at = Position::new(x - self.area.x + self.view.x, y - self.area.y + self.view.y);
        self.board.as_ref()?.layout.cards.iter().position(|card| card.contains(at))
    }

    pub fn scroll(&mut self, movement: Move) {
        if let Move::Rows(rows) = movement {
            self.view.y = self.view.y.saturating_add_signed(rows as i16);
        }
    }

    pub fn changes_in(&self, links: &Links, look: &Look) -> Option<i64> {
        let flight = links.flights(look.now).next().filter(|_| self.shows(Layer::Mail))?;
        Some(if look.animated { FRAME_MS } else { flight.since + FLIGHT_MS - look.now })
    }

    pub fn draw(
        &mut self,
        buffer: &mut Buffer,
        mut area: Rect,
        (roster, links): (&Roster, &mut Links),
        selected: usize,
        look: &Look,
    ) {
        let (theme, legend) = (&look.theme, paint_bottom(buffer, &mut area, &[Row::default()]));
        let flights = links.flights(look.now).filter(|_| self.shows(Layer::Mail));
        let flights =
            flights.filter_map(|it| Some((it.nodes(roster)?, it.since, it.subject.clone())));
        let flights: Vec<_> = flights.collect();
        let all = links.all(roster);
        let mut wanted = self.links(all, selected);
        let is_partial = [Layer::Contacts, Layer::Mail]
            .into_iter()
            .any(|it| self.shows(it) && is_crowded(all, it));
        for ([from, to], ..) in &flights {
            let is_its = |link: &&Link| link.layer == Layer::Mail && link.ends == pair(*from, *to);
            let missing =
                all.iter().find(is_its).filter(|_| !wanted.iter().any(|link| is_its(&link)));
            wanted.extend(missing);
        }

        if self.area.as_size() != area.as_size() {
            self.board = None;
        }
        let mut board = self.board.take().unwrap_or_else(|| {
            self.followed = None;
            Board::new(Layout::of(roster, area.as_size()))
        });
        board.connect(&wanted);
        self.area = area;
        self.follow(&board.layout, selected);

        let mut picture = Picture { buffer, area, view: self.view, board: &board, theme };
        let has_spawns = self.shows(Layer::Spawns);
        if has_spawns {
            picture.spawn_lines();
        }
        let heaviest = wanted.iter().map(Link::weight).fold(MUCH_MAIL, u32::max);
        board.wires.iter().rev().for_each(|wire| picture.wire(wire, heaviest));
        board.wires.iter().rev().for_each(|wire| picture.marks(wire));
        for (at, (node, card)) in roster.nodes.iter().zip(&board.layout.cards).enumerate() {
            if card.intersects(self.view) {
                let ports = [at > 0, !node.children.is_empty()].map(|port| port && has_spawns);
                let emphasis = match wanted.iter().any(|it| it.ends == pair(at, selected)) {
                    _ if at == selected => Emphasis::Selected,
                    true => Emphasis::Linked,
                    false => Emphasis::None,
                };
                picture.card(node, *card, emphasis, ports);
            }
        }
        for ([from, to], since, _) in &flights {
            let mut wires = board.wires.iter().filter(|wire| wire.link.layer == Layer::Mail);
            let flown = if look.animated { (look.now - since) * 1000 / FLIGHT_MS } else { 500 };
            if let Some(wire) = wires.find(|wire| wire.link.ends == pair(*from, *to)) {
                picture.letter(wire, *from, flown as usize);
            }
        }

        let note = match flights.last() {
            Some((ends, _, subject)) => {
                let [from, to] = ends.map(|node| &roster.nodes[node].label);
                vec![
                    Span::styled(format!("{LETTER} "), theme.warning),
                    format!("{from} › {to}  {subject}").into(),
                ]
            }
            None => self.out_of_view(
                &board.layout,
                is_partial.then(|| &roster.nodes[selected].label),
                theme,
            ),
        };
        self.draw_legend(buffer, legend, &note, theme);
        self.board = Some(board);
    }

    fn shows(&self, layer: Layer) -> bool {
        !self.is_hidden[layer as usize]
    }

    fn links(&self, all: &[Link], selected: usize) -> Vec<Link> {
        let layers = [Layer::Mail, Layer::Contacts].into_iter().filter(|layer| self.shows(*layer));
        let links = layers.flat_map(|layer| {
            let is_crowded = is_crowded(all, layer);
            let of_layer = all.iter().filter(move |link| link.layer == layer);
            of_layer
                .filter(move |link| !is_crowded || link.ends.contains(&selected))
                .take(MOST_LINKS)
        });
        links.copied().collect()
    }

    /// Moves the view no more than it takes to show a node that has just been selected.
    fn follow(&mut self, layout: &Layout, selected: usize) {
        let (card, Size { width, height }) = (layout.cards[selected], self.area.as_size());
        let Position { mut x, mut y } = self.view.as_position();
        if self.followed.replace(selected) != Some(selected) {
            let show = |at: u16, length: u16, start: u16, end: u16, margin: u16| {
                let margin = margin.min(length.saturating_sub(end - start) / 2);
                at.max((end + margin).saturating_sub(length)).min(start.saturating_sub(margin))
            };
            x = show(x, width, card.x, card.right(), SURROUNDINGS.width);
            y = show(y, height, card.y, card.bottom(), SURROUNDINGS.height);
        }
        let (x, y) = (x.min(layout.size.width - width), y.min(layout.size.height - height));
        self.view = Rect { x, y, width, height };
    }

    /// How many nodes lie beyond each edge, and whose links are drawn if not everyone's are.
    fn out_of_view(
        &self,
        layout: &Layout,
        whose: Option<&String>,
        theme: &Theme,
    ) -> Vec<Span<'static>> {
        let mut counts = [0; 4];
        for card in layout.cards.iter().filter(|card| !card.intersects(self.view)) {
            let beyond =
                [card.bottom() <= self.view.y, card.y >= self.view.bottom(), card.x < self.view.x];
            counts[beyond.iter().position(|is_beyond| *is_beyond).unwrap_or(3)] += 1;
        }
        let counts = "↑↓←→".chars().zip(counts).filter(|(_, count)| *count > 0);
        let counts =
            counts.map(|(arrow, count)| Span::styled(format!("{arrow}{count} "), theme.accent));
        counts
            .chain(whose.map(|name| Span::styled(format!(" links of {name}"), theme.muted)))
            .collect()
    }

    fn draw_legend(&mut self, buffer: &mut Buffer, area: Rect, note: &[Span<'_>], theme: &Theme) {
        let mut spans = Vec::new();
        for (at, (layer, line, name)) in LEGEND.into_iter().enumerate() {
            let start = cells(&spans);
            spans.push(Span::styled(format!("{} ", at + 1), theme.strong));
            spans.push(match self.shows(layer) {
                true => Span::styled(line, ink(layer, theme)),
                false => Span::styled("off", theme.muted),
            });
            spans.push(Span::styled(format!(" {name}  "), theme.muted));
            let entry =
                Rect { x: area.x + start as u16, width: (cells(&spans) - start) as u16, ..area };
            self.legend[at] = entry.intersection(area);
        }
        let width = usize::from(area.width);
        let note = fit(note, width.saturating_sub(cells(&spans) + 1));
        paint(buffer, area, &[spread(&spans, &note.spans, width)]);
    }
}

fn is_crowded(all: &[Link], layer: Layer) -> bool {
    all.iter().filter(|link| link.layer == layer).nth(MOST_LINKS).is_some()
}
