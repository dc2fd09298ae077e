//! Clicks, drags and the wheel, against where things were in the last frame.

use crossterm::event::{KeyCode, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Margin, Position, Rect};

use super::app::App;
use super::layout::{self, LEAST_ROWS};
use super::panes::Pointer;
use super::update::press;
use super::widgets::Move;
use crate::protocol::order::Order;

const WHEEL_ROWS: isize = 3;
const DOUBLE_CLICK_MS: i64 = 400;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// A pane with its border.
    Frame(usize),
    Body(usize),
    /// A pane's name in a title.
    Tab(usize),
    ZoomButton(usize),
    HideButton(usize),
    /// Between the conversation and the side panes.
    Divider,
    /// Between two side panes.
    Edge {
        above: usize,
        below: usize,
    },
    Composer,
    Approval,
    /// The inside of a dialog.
    Dialog,
    /// Rows of a menu, with the screen row of the selected one.
    Choices {
        selected: u16,
    },
}

#[derive(Default)]
pub struct Mouse {
    /// The terminal's own selection works instead.
    pub is_free: bool,
    pub screen: Rect,
    /// A later one lies over an earlier one.
    pub targets: Vec<(Rect, Target)>,
    pub selection: Option<Selection>,
    held: Option<(Position, Rect, Target)>,
    has_dragged: bool,
    last_click: Option<(Position, i64)>,
}

pub struct Selection {
    area: Rect,
    ends: [Position; 2],
    /// The button is up, and the next frame reads the text.
    pub is_to_copy: bool,
}

impl Selection {
    pub fn rows(&self) -> impl Iterator<Item = Rect> + use<> {
        let (area, mut ends) = (self.area, self.ends);
        ends.order_by_key(|end| (end.y, end.x));
        let [first, last] = ends;
        (first.y..=last.y).map(move |y| {
            let x = if y == first.y { first.x } else { area.x };
            let right = if y == last.y { last.x + 1 } else { area.right() };
            Rect::new(x, y, right.saturating_sub(x), 1).intersection(area)
        })
    }
}

impl Mouse {
    pub fn frame_of(&self, pane: usize) -> Option<Rect> {
        self.area_of(Target::Frame(pane))
    }

    pub fn body_of(&self, pane: usize) -> Option<Rect> {
        self.area_of(Target::Body(pane))
    }

    pub fn area_of(&self, wanted: Target) -> Option<Rect> {
        self.targets.iter().find(|(_, target)| *target == wanted).map(|(area, _)| *area)
    }

    fn under(&self, pointer: Position) -> Option<(Rect, Target)> {
        self.targets.iter().rev().copied().find(|(area, _)| area.contains(pointer))
    }
}

pub fn point(app: &mut App, event: MouseEvent) {
    let at = Position::new(event.column, event.row);
    match event.kind {
        MouseEventKind::ScrollUp => turn_wheel(app, at, -WHEEL_ROWS),
        MouseEventKind::ScrollDown => turn_wheel(app, at, WHEEL_ROWS),
        MouseEventKind::Down(MouseButton::Left) => {
            let mouse = &mut app.mouse;
            mouse.held = mouse.under(at).map(|(area, target)| (at, area, target));
            (mouse.has_dragged, mouse.selection, app.hint) = (false, None, None);
        }
        MouseEventKind::Drag(MouseButton::Left) => drag(app, at),
        MouseEventKind::Up(MouseButton::Left) => match app.mouse.held.take() {
            Some((_, _, target)) if !app.mouse.has_dragged => click(app, at, target),
            Some(_) => app.mouse.selection.iter_mut().for_each(|it| it.is_to_copy = true),
            None => {}
        },
        _ => {}
    }
}

fn turn_wheel(app: &mut App, at: Position, rows: isize) {
    let movement = Move::Rows(rows);
    app.mouse.selection = None;
    let arrow = if rows < 0 { KeyCode::Up } else { KeyCode::Down };
    match (app.dialog.as_mut().and_then(|it| it.pager()), app.mouse.under(at)) {
        (Some(pager), _) => pager.scroll.go(movement),
        (_, Some((_, Target::Choices { .. }))) => press(app, arrow.into()),
        (_, Some((_, Target::Body(pane) | Target::Frame(pane)))) => {
            let pointer = Pointer::Wheel(at, movement);
            app.tell_pane(pane, |pane, showing, effects| pane.point(pointer, showing, effects));
        }
        (_, Some((_, Target::Approval))) => {
            app.approvals.iter_mut().take(1).for_each(|it| it.pager.scroll.go(movement));
        }
        _ => {}
    }
}

fn drag(app: &mut App, to: Position) {
    let Some((from, area, target)) = app.mouse.held else { return };
    app.mouse.has_dragged |= from != to;
    match target {
        _ if !app.mouse.has_dragged => {}
        Target::Divider => {
            // It is two borders wide, and either may have been taken hold of.
            let side_x = to.x.saturating_add(area.right() - 1 - from.x);
            app.layout.side_columns = Some(app.mouse.screen.width.saturating_sub(side_x));
        }
        Target::Edge { above, below } => {
            let (Some(upper), Some(lower)) = (app.mouse.frame_of(above), app.mouse.frame_of(below))
            else {
                return;
            };
            let both = upper.height + lower.height;
            let rows = to.y.saturating_add(area.bottom() - 1 - from.y).saturating_sub(upper.y);
            let rows = rows.min(both.saturating_sub(LEAST_ROWS)).max(LEAST_ROWS);
            layout::set_height(app, above, rows);
            layout::set_height(app, below, both.saturating_sub(rows));
        }
        Target::Body(_) | Target::Dialog | Target::Approval => {
            let area =
                if target == Target::Approval { area.inner(Margin::new(2, 1)) } else { area };
            app.mouse.selection = Some(Selection { area, ends: [from, to], is_to_copy: false });
        }
        _ => {}
    }
}

fn click(app: &mut App, at: Position, target: Target) {
    let (now, before) = (app.look.now, app.mouse.last_click.take());
    let is_double = before.is_some_and(|(place, time)| place == at && now - time < DOUBLE_CLICK_MS);
    app.mouse.last_click = (!is_double).then_some((at, now));
    match target {
        Target::Choices { .. } if is_double => press(app, KeyCode::Enter.into()),
        Target::Choices { selected } => {
            let arrow = if at.y < selected { KeyCode::Up } else { KeyCode::Down };
            (0..at.y.abs_diff(selected)).for_each(|_| press(app, arrow.into()));
        }
        _ if app.dialog.is_some() => {}
        Target::Tab(pane) | Target::Frame(pane) | Target::Edge { below: pane, .. } if is_double => {
            toggle_zoom(app, pane);
        }
        Target::ZoomButton(pane) => toggle_zoom(app, pane),
        Target::HideButton(pane) => layout::toggle_hidden(app, pane),
        Target::Tab(pane) | Target::Frame(pane) | Target::Edge { below: pane, .. } => {
            app.focus_on(pane)
        }
        Target::Body(pane) => {
            if app.focus != pane || !app.pane_has_keys {
                app.focus_on(pane);
            }
            let double = is_double.then_some(Pointer::DoubleClick(at));
            let pointer = double.unwrap_or(Pointer::Click(at));
            app.tell_pane(pane, |pane, showing, effects| pane.point(pointer, showing, effects));
        }
        Target::Composer => app.start_typing(),
        Target::Approval => app.approvals.iter_mut().take(1).for_each(|it| it.has_keys = true),
        Target::Divider | Target::Dialog => {}
    }
}

pub fn toggle_zoom(app: &mut App, pane: usize) {
    if app.is_zoomed && app.focus == pane {
        app.is_zoomed = false;
        app.show_conversation();
    } else {
        app.zoom(pane);
    }
}
