//! What an empty conversation shows.

use ratatui::text::Span;

use crate::frontend::tui::text::{Row, fit};
use crate::frontend::tui::theme::Theme;
use crate::frontend::tui::widgets::Room;

const WORDMARK: [&str; 3] = ["╺┳╸┏━┓┏━┓┏━┓┏━┓", " ┃ ┣┳┛┃ ┃┃ ┃┣━┛", " ╹ ╹┗╸┗━┛┗━┛╹"];
const IDEAS: [&str; 2] =
    ["Explain how this project is laid out", "Run the tests and fix what fails"];
const KEYS: [(&str, &str); 4] = [
    ("Shift+Tab", "plan without changing anything"),
    ("/undo", "take back a turn's changes"),
    ("/model", "pick another model"),
    ("/help", "all keys and commands"),
];

pub fn rows(room: Room, theme: &Theme) -> Vec<Row> {
    let mut block: Vec<Row> = WORDMARK.map(|line| Span::styled(line, theme.accent).into()).into();
    block.push(Row::default());
    block.extend(IDEAS.map(|idea| vec![Span::styled("❯ ", theme.muted), idea.into()].into()));
    block.push(Row::default());
    block.extend(KEYS.map(|(key, what)| {
        vec![Span::styled(format!("{key:11}"), theme.accent), Span::styled(what, theme.muted)]
            .into()
    }));
    let margin = room.width.saturating_sub(block.iter().map(Row::width).max().unwrap_or(0)) / 2;
    let above = room.height.saturating_sub(block.len()) / 2;
    let placed = block.into_iter().map(|mut row| {
        row.spans.insert(0, " ".repeat(margin).into());
        fit(&row.spans, room.width)
    });
    std::iter::repeat_n(Row::default(), above).chain(placed).collect()
}
