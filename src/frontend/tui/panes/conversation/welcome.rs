//! What an empty conversation shows.

use ratatui::text::Span;

use crate::frontend::tui::text::{Row, fit};
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::Room;

const WORDMARK: [&str; 4] = [
    "▄█▄▄ ▄ ▄▄  ▄▄▄   ▄▄▄  ▄▄▄▄",
    " █   █▀   █   █ █   █ █   █",
    " ▀▄▄ █    ▀▄▄▄▀ ▀▄▄▄▀ █▄▄▄▀",
    "                      ▀",
];
const IDEAS: [&str; 3] = [
    "Explain how this project is laid out",
    "/goal make the tests pass",
    "/spawn scout look for dead code",
];

pub fn rows(room: Room, look: &Look) -> Vec<Row> {
    let theme = &look.theme;
    let keys = [
        ("@", "attach a file"),
        ("!", "run a command"),
        (look.key("plan"), "plan without changing anything"),
        (look.key("sessions"), "go back to an earlier session"),
        (look.key("theme"), "try other colours"),
        (look.key("palette"), "find any command"),
    ];
    let name = if look.ascii || room.height < 15 { &["t r o o p"][..] } else { &WORDMARK };
    let mut block: Vec<Row> =
        name.iter().map(|it| Span::styled(*it, theme.accent).into()).collect();
    block.push(Row::default());
    block.extend(IDEAS.map(|idea| vec![Span::styled("❯ ", theme.muted), idea.into()].into()));
    block.push(Row::default());
    block.extend(keys.map(|(key, what)| {
        vec![Span::styled(format!("{key:10} "), theme.accent), Span::styled(what, theme.muted)]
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
