//! How the user has arranged the panes, and the sizes that follow from it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::app::App;
use crate::protocol::order::Order;

/// From here up the panes stand side by side. Below it they are tabs.
pub const SIDE_BY_SIDE_COLUMNS: u16 = 100;
/// A border and one row.
pub const LEAST_ROWS: u16 = 3;
const LEAST_COLUMNS: u16 = 30;

/// Panes go by their names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Layout {
    pub side_columns: Option<u16>,
    pub hidden: BTreeSet<String>,
    pub heights: BTreeMap<String, u16>,
    /// Where the user was in the last session, for when it is resumed.
    pub left: Option<Left>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Left {
    pub session: String,
    pub focus: String,
    pub is_zoomed: bool,
}

/// What a side pane asks for, in rows with its border.
#[derive(Clone, Copy)]
pub struct Claim {
    pub rows: u16,
    /// The user chose the height.
    pub is_fixed: bool,
    /// How well it could use rows that nobody asks for.
    pub appetite: usize,
}

impl Layout {
    pub fn side_width(&self, columns: u16) -> u16 {
        let wanted = self.side_columns.unwrap_or((columns / 5 * 2).min(88));
        wanted.min(columns.saturating_sub(LEAST_COLUMNS + 10)).max(LEAST_COLUMNS).min(columns)
    }
}

/// Shares a column out: to fixed claims first, then evenly, with none getting more than it asks.
pub fn share(claims: &[Claim], total: u16) -> Vec<u16> {
    let least = LEAST_ROWS.min(total / claims.len().max(1) as u16);
    let mut heights = vec![least; claims.len()];
    let mut spare = total - least * claims.len() as u16;
    let mut order: Vec<_> = (0..claims.len()).collect();
    order.order_by_key(|at| (!claims[*at].is_fixed, claims[*at].rows));
    for (served, &at) in order.iter().enumerate() {
        let sharers = if claims[at].is_fixed { 1 } else { (claims.len() - served) as u16 };
        let more = claims[at].rows.saturating_sub(least).min(spare / sharers);
        (heights[at], spare) = (least + more, spare - more);
    }
    if let Some(at) = order.iter().max_by_key(|at| (!claims[**at].is_fixed, claims[**at].appetite))
    {
        heights[*at] += spare;
    }
    heights
}

/// The layout, with where the user is now.
pub fn to_remember(app: &App) -> Layout {
    let mut layout = app.layout.clone();
    if let (Some(session), Some(pane)) = (&app.home().status.session, app.panes().nth(app.focus)) {
        layout.left.take_if(|left| left.session == *session);
        if app.focus != 0 || app.is_zoomed {
            let (session, focus) = (session.clone(), pane.name().into());
            layout.left = Some(Left { session, focus, is_zoomed: app.is_zoomed });
        }
    }
    layout
}

/// The composer keeps the keys: the user may be typing already.
pub fn go_back_to_where_it_was_left(app: &mut App) {
    let session = app.scene.status.session.as_ref();
    if let Some(left) = app.layout.left.take_if(|left| Some(&left.session) == session)
        && let Some(pane) = app.pane_named(&left.focus)
    {
        app.is_zoomed = left.is_zoomed;
        app.focus_on(pane);
        app.pane_has_keys = false;
    }
}

pub fn toggle_hidden(app: &mut App, pane: usize) {
    let name = app.panes().nth(pane).filter(|_| pane != 0).map(|pane| pane.name());
    let Some(name) = name else { return };
    if !app.layout.hidden.remove(name) {
        app.layout.hidden.insert(name.into());
        if app.focus == pane {
            app.show_conversation();
        }
    }
}

pub fn widen_side(app: &mut App, columns: i16) {
    let all = app.mouse.screen.width;
    app.layout.side_columns = Some(app.layout.side_width(all).saturating_add_signed(columns));
}

pub fn heighten(app: &mut App, pane: usize, rows: i16) {
    if let Some(area) = app.mouse.frame_of(pane).filter(|_| pane != 0) {
        set_height(app, pane, area.height.saturating_add_signed(rows));
    }
}

pub fn set_height(app: &mut App, pane: usize, rows: u16) {
    let name = app.panes().nth(pane).map(|pane| pane.name().to_owned());
    app.layout.heights.extend(name.map(|name| (name, rows.max(LEAST_ROWS))));
}
