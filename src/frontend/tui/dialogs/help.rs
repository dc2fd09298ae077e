//! /help: the table of actions, and the keys of each pane.

use ratatui::text::Span;

use super::Reading;
use crate::frontend::tui::actions::ACTIONS;
use crate::frontend::tui::app::App;
use crate::frontend::tui::panes::Showing;
use crate::frontend::tui::widgets::Pager;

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
            let keys = keys.iter().map(|key| Span::styled(format!("  {key}"), theme.accent));
            let name = Span::styled(format!("{name:15} "), theme.accent);
            pager.item(name, [help.into()].into_iter().chain(keys).collect());
        }
    };
    let plain = |lines: &[(&'static str, &'static str)]| {
        lines.iter().map(|(key, help)| (*key, *help, &[][..])).collect()
    };
    let (commands, others): (Vec<_>, Vec<_>) = ACTIONS
        .iter()
        .map(|action| (action.name, action.help, app.look.keys.keys(action.name)))
        .partition(|(name, ..)| name.starts_with('/'));
    let keys = others.into_iter().filter_map(|(_, help, keys)| {
        keys.split_first().map(|(first, more)| (first.as_str(), help, more))
    });
    section("In the draft", plain(&IN_THE_DRAFT));
    section("Commands", commands);
    section("Keys", keys.collect());
    for pane in app.panes().skip(1) {
        let hints = pane.hints(Showing { is_zoomed: true, has_keys: true });
        section(&format!("{}, zoomed", pane.name()), plain(&hints));
    }
    section("Mouse", plain(&MOUSE));
    app.open(Reading { title: "Help", pager });
}
