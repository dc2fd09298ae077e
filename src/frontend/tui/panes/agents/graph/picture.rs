//! Paints the part of the board that is in view.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::board::{Board, Wire, way};
use super::layout::port;
use crate::frontend::tui::panes::agents::links::Layer;
use crate::frontend::tui::panes::agents::roster::Node;
use crate::frontend::tui::panes::parts::words;
use crate::frontend::tui::text::{fit, spread};
use crate::frontend::tui::theme::Theme;
use crate::frontend::tui::widgets::paint;
use crate::protocol::order::Order;

/// A glyph for each set of arms.
type Pen = &'static str;

const SOLID: Pen = " ───│╯╰┴│╮╭┬│┤├┼";
const DOTTED: Pen = " ┈┈┈┊╯╰┴┊╮╭┬┊┤├┼";
/// From little mail to much.
const MAIL: [Pen; 3] = [" ╍╍╍╏┛┗┻╏┓┏┳╏┫┣╋", " ═══║╝╚╩║╗╔╦║╣╠╬", " ━━━┃┛┗┻┃┓┏┳┃┫┣╋"];
const ARROWS: [char; 4] = ['◀', '▶', '▲', '▼'];
pub const LETTER: char = '◉';
const TRAIL_CELLS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Emphasis {
    None,
    /// A line leads to it from the selected node.
    Linked,
    Selected,
}

pub struct Picture<'a> {
    pub buffer: &'a mut Buffer,
    pub area: Rect,
    /// The part of the board that `area` shows.
    pub view: Rect,
    pub board: &'a Board,
    pub theme: &'a Theme,
}

pub fn ink(layer: Layer, theme: &Theme) -> Style {
    match layer {
        Layer::Spawns => theme.muted,
        Layer::Contacts => theme.keyword,
        Layer::Mail => theme.accent,
    }
}

impl Picture<'_> {
    pub fn spawn_lines(&mut self) {
        for at in self.view.positions() {
            self.line(at, Layer::Spawns, SOLID, ink(Layer::Spawns, self.theme));
        }
    }

    /// `heaviest` is the weight that gets the thickest line.
    pub fn wire(&mut self, wire: &Wire, heaviest: u32) {
        let (link, style) = (wire.link, ink(wire.link.layer, self.theme));
        let level = u64::from(link.weight().saturating_sub(1)) * 3 / u64::from(heaviest.max(1));
        let pen = if link.layer == Layer::Mail { MAIL[(level as usize).min(2)] } else { DOTTED };
        between_cards(wire).iter().for_each(|at| self.line(*at, link.layer, pen, style));
    }

    /// The arrowheads, and for mail the number of letters.
    pub fn marks(&mut self, wire: &Wire) {
        let (link, style) = (wire.link, ink(wire.link.layer, self.theme));
        if let ([first, second, ..], [.., before_last, last]) = (&wire.path[..], &wire.path[..]) {
            for (end, (at, card)) in [(second, first), (before_last, last)].into_iter().enumerate()
            {
                if link.arriving[end] > 0 {
                    self.put(*at, ARROWS[way(*at, *card)], style);
                }
            }
        }
        let count = link.weight().to_string();
        if let Some(start) = self.room_for(wire, count.len()).filter(|_| link.layer == Layer::Mail)
        {
            for (x, digit) in (start.x..).zip(count.chars()) {
                self.put(Position { x, ..start }, digit, style.patch(self.theme.strong));
            }
        }
    }

    /// A letter that is `thousandths` of the way from the node `from`.
    pub fn letter(&mut self, wire: &Wire, from: usize, thousandths: usize) {
        let cells = between_cards(wire);
        let head = cells.len() * thousandths / 1000;
        for step in (head.saturating_sub(TRAIL_CELLS)..=head).filter(|step| *step < cells.len()) {
            let at = cells[if from == wire.link.ends[0] { step } else { cells.len() - 1 - step }];
            self.put(at, if step == head { LETTER } else { '•' }, self.theme.warning);
        }
    }

    /// `ports` says whether lines lead to it from its parent, and from it to children.
    pub fn card(&mut self, node: &Node, card: Rect, emphasis: Emphasis, ports: [bool; 2]) {
        let mut face = Buffer::empty(card);
        if card.height == 1 {
            chip(&mut face, node, emphasis, self.theme);
        } else {
            framed(&mut face, node, emphasis == Emphasis::Selected, ports, self.theme);
        }
        let shown = card.intersection(self.view);
        for at in shown.positions() {
            // A wide character that is cut in two would run over what is beside the view.
            let is_cut = at.x + 1 == shown.right() && Span::raw(face[at].symbol()).width() > 1;
            if let Some(cell) = self.cell(at).filter(|_| !is_cut) {
                *cell = face[at].clone();
            }
        }
    }

    /// The first cell of a place for text on a stretch that the wire has to itself, near its middle.
    fn room_for(&self, wire: &Wire, width: usize) -> Option<Position> {
        let cells = between_cards(wire);
        let inner = cells.get(1..cells.len().saturating_sub(1))?;
        let fits = |start: Position| {
            (0..width as u16).all(|dx| {
                let at = Position { x: start.x + dx, ..start };
                let is_in_view = self.view.contains(at);
                self.board.cell(at).filter(|_| is_in_view).is_some_and(|cell| {
                    let is_straight = matches!(cell.arms, [0, 0, 0b0011 | 0b1100]);
                    cell.is_free() || (cell.wires == 1 && is_straight && inner.contains(&at))
                })
            })
        };
        let mut places: Vec<_> = (0..inner.len()).collect();
        places.order_by_key(|at| (at * 2 + width).abs_diff(inner.len()));
        places.into_iter().map(|at| inner[at]).find(|start| fits(*start))
    }

    fn line(&mut self, at: Position, layer: Layer, pen: Pen, style: Style) {
        let arms = self.board.cell(at).map_or(0, |cell| cell.arms[layer as usize]);
        if let Some(glyph) = pen.chars().nth(arms.into()).filter(|_| arms != 0) {
            self.put(at, glyph, style);
        }
    }

    fn put(&mut self, at: Position, glyph: char, style: Style) {
        if let Some(cell) = self.cell(at) {
            cell.reset();
            cell.set_char(glyph).set_style(style);
        }
    }

    fn cell(&mut self, at: Position) -> Option<&mut ratatui::buffer::Cell> {
        let Position { x, y } = Some(at).filter(|at| self.view.contains(*at))?;
        self.buffer.cell_mut((x - self.view.x + self.area.x, y - self.view.y + self.area.y))
    }
}

fn between_cards(wire: &Wire) -> &[Position] {
    wire.path.get(1..wire.path.len().saturating_sub(1)).unwrap_or_default()
}

fn title(node: &Node, style: Style, theme: &Theme) -> [Span<'static>; 2] {
    let standing = node.standing(theme);
    [
        Span::styled(format!("{} ", standing.mark), standing.style),
        Span::styled(node.label.clone(), style),
    ]
}

fn chip(face: &mut Buffer, node: &Node, emphasis: Emphasis, theme: &Theme) {
    let (area, is_selected) = (face.area, emphasis == Emphasis::Selected);
    let style = if emphasis == Emphasis::None { Style::new() } else { theme.selected };
    let (open, close) = if is_selected { ("[", "]") } else { (" ", " ") };
    let mut row = fit(&title(node, style, theme), usize::from(area.width).saturating_sub(2));
    row.spans.insert(0, Span::styled(open, style));
    row.push_span(Span::styled(close, style));
    paint(face, area, &[row]);
    face.set_style(area, if is_selected { theme.cursor } else { Style::new() });
}

fn framed(face: &mut Buffer, node: &Node, is_selected: bool, ports: [bool; 2], theme: &Theme) {
    let (area, standing) = (face.area, node.standing(theme));
    let (shape, border, tees) = match is_selected {
        true => (BorderType::Thick, theme.selected, ['┨', '┠']),
        false => (BorderType::Rounded, theme.muted, ['┤', '├']),
    };
    Block::bordered().border_type(shape).border_style(border).render(area, face);
    for ((at, tee), is_joined) in <[_; 2]>::from(port(area)).into_iter().zip(tees).zip(ports) {
        if is_joined {
            face[at].set_char(tee);
        }
    }
    let width = usize::from(area.width - 4);
    let mut name =
        fit(&title(node, if is_selected { theme.selected } else { theme.strong }, theme), width);
    name.spans.insert(0, " ".into());
    name.push_span(" ");
    let top = Rect::new(area.x + 1, area.y, name.width() as u16, 1);
    Clear.render(top, face);
    paint(face, top, &[name]);
    let spend = Span::styled(node.spend(), theme.muted);
    let mut rows = vec![spread(&[Span::styled(standing.word, standing.style)], &[spend], width)];
    let style = if node.doing().is_some() { Style::new() } else { theme.muted };
    let mut line = words(&node.line(), style, width);
    // The last row takes all that is left, and so says where that is cut.
    let rest = line.split_off(usize::from(area.height.saturating_sub(4)).min(line.len()));
    let rest: Vec<_> = rest.iter().map(|row| row.to_string().trim_end().to_owned()).collect();
    rows.extend(line.into_iter().chain([fit(&[Span::styled(rest.join(" "), style)], width)]));
    paint(face, Rect::new(area.x + 2, area.y + 1, area.width - 4, area.height - 2), &rows);
}
