//! /help: the table of actions, and the keys of each pane.

use ratatui::text::Span;

use super::Reading;
use crate::frontend::tui::actions::ACTIONS;
use crate::frontend::tui::app::App;
use crate::frontend::tui::panes::Showing;
use crate::frontend::tui::widgets::Pager;
use crate::protocol::order::Order;

const IN_THE_DRAFT: [(&str, &str); 3] = [
    ("/", "Run a command or a skill"),
    ("@", "Attach a file or an image"),
    ("!", "Run a shell command; the model sees its output"),
];
const MOUSE: [(&str, &str); 4] = [
    ("Click", "Focus a pane, select a row, or unfold a message"),
    ("Double click", "On a title, zoom in and out"),
    ("Drag", "Over text, copy it; on a border, resize"),
    ("Wheel", "Scroll what is under the pointer"),
];

pub fn open(app: &mut App, _: &str) {
    let (theme, mut pager) = (app.look.theme, Pager::new());
    let mut section = |heading: &str, lines: Vec<(&str, &'static str, &[String])>| {
        pager.gap();
        pager.text(heading, theme.heading);
        for (name, help, keys) in lines {
            let (beside, more) = keys.split_at(keys.len().min(name.starts_with('/').into()));
            let names = [&[name.to_owned()], beside].concat().join("  ");
            let more = more.iter().map(|key| Span::styled(format!("  also {key}"), theme.muted));
            let names = Span::styled(format!("{names:18} "), theme.accent);
            pager.item(names, [help.into()].into_iter().chain(more).collect());
        }
    };
    let plain = |lines: &[(&'static str, &'static str)]| {
        lines.iter().map(|(key, help)| (*key, *help, &[][..])).collect::<Vec<_>>()
    };
    let (commands, others): (Vec<_>, Vec<_>) = ACTIONS
        .iter()
        .map(|action| (action.name, action.help, app.look.keys.keys(action.name)))
        .partition(|(name, ..)| name.starts_with('/'));
    let keys = others.into_iter().filter_map(|(_, help, keys)| {
        keys.split_first().map(|(first, more)| (first.as_str(), help, more))
    });
    let general =
        [("In the draft", plain(&IN_THE_DRAFT)), ("Keys", keys.collect()), ("Commands", commands)];
    let of_panes = app.panes().skip(1).map(|pane| {
        let hints = pane.hints(Showing { is_zoomed: true, has_keys: true });
        (pane.name(), plain(&app.look.keys.in_panes.hints(pane, hints)))
    });
    let focused = app.panes().nth(app.focus).map(|pane| pane.name());
    let mut all: Vec<_> =
        general.into_iter().chain(of_panes).chain([("Mouse", plain(&MOUSE))]).collect();
    all.order_by_key(|(heading, _)| Some(*heading) != focused);
    all.into_iter().for_each(|(heading, lines)| section(heading, lines));
    app.open(Reading { title: "Help", pager });
}
