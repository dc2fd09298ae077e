//! /help: the table of actions.

use ratatui::text::Span;

use super::Reading;
use crate::frontend::tui::actions::ACTIONS;
use crate::frontend::tui::app::App;
use crate::frontend::tui::widgets::Pager;

pub fn open(app: &mut App, _: &str) {
    let (theme, mut pager) = (app.look.theme, Pager::new());
    for (heading, has_command) in [("Commands", true), ("Keys", false)] {
        pager.gap();
        pager.text(heading, theme.strong);
        for action in ACTIONS.iter().filter(|action| action.command.is_empty() != has_command) {
            let mut names =
                has_command.then_some(&action.command).into_iter().chain(action.keys).copied();
            let first =
                Span::styled(format!("{:14}", names.next().unwrap_or_default()), theme.accent);
            let others = names.map(|name| Span::styled(format!("  {name}"), theme.accent));
            pager.item(first, [action.help.into()].into_iter().chain(others).collect());
        }
    }
    app.open(Reading { title: "Help", pager });
}
