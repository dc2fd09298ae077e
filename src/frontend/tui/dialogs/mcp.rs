//! /mcp: the servers and their state, and for each its tools and its log.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::style::Style;
use ratatui::text::Span;

use super::{Dialog, Placement, Reaction, waiting};
use crate::frontend::tui::app::App;
use crate::frontend::tui::text::figures::tokens;
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Choice, Menu, Pager, Panel, Room};
use crate::protocol::text::counted;
use crate::protocol::{Command, EventKind, McpCommand, McpEvent, McpState, McpStatus};

const TITLE: &str = "MCP servers";
const KEYS: [(&str, &str); 3] = [("r", "restart"), ("d", "disable"), ("s", "sign in")];

struct Servers {
    /// `None` until the list has come.
    servers: Option<Vec<McpStatus>>,
    menu: Menu<String>,
    /// Of the selected server.
    details: Option<Pager>,
}

pub fn open(app: &mut App, _: &str) {
    app.send(Command::Mcp(McpCommand::ListMcp));
    app.open(Servers { servers: None, menu: Menu::new([]), details: None });
}

fn summary(server: &McpStatus) -> String {
    let McpStatus { state, reason, tools, schema_tokens, .. } = server;
    match state {
        McpState::Ready => {
            let (tools, cost) = (counted(tools.len(), "tool"), tokens(*schema_tokens));
            format!("{state}, {tools}, {cost} tokens on demand")
        }
        _ if reason.is_empty() => state.to_string(),
        _ => format!("{state}: {reason}"),
    }
}

fn details(server: &McpStatus, look: &Look) -> Pager {
    let (mut pager, theme) = (Pager::new(), &look.theme);
    let style = match server.state {
        McpState::Ready => theme.ok,
        McpState::Failed => theme.error,
        _ => theme.warning,
    };
    pager.text(summary(server), style);
    pager.text(format!("{} ({})", server.target, server.source), theme.muted);
    for (heading, lines) in server.sections() {
        pager.gap();
        pager.text(heading, theme.strong);
        for line in lines {
            pager.item("  ".into(), vec![Span::styled(line, Style::new())]);
        }
    }
    pager
}

impl Servers {
    fn selected(&self) -> Option<&McpStatus> {
        self.servers.iter().flatten().find(|server| Some(&server.name) == self.menu.selected())
    }

    fn renew(&mut self, look: &Look) {
        let selected = self.menu.selected().cloned();
        let choice = |it: &McpStatus| Choice::new(it.name.clone(), &it.name, &summary(it));
        self.menu.fill(self.servers.iter().flatten().map(choice));
        self.menu.select(|name| Some(name) == selected.as_ref());
        if let Some(earlier) = self.details.take() {
            self.details = self.selected().map(|server| details(server, look));
            self.details.iter_mut().zip([earlier]).for_each(|(now, it)| now.scroll = it.scroll);
        }
    }
}

impl Dialog for Servers {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        let Some(server) = self.menu.selected().cloned() else { return Reaction::Stay };
        match (key.code, &mut self.details) {
            (KeyCode::Char('r'), _) => app.send(Command::Mcp(McpCommand::RestartMcp { server })),
            (KeyCode::Char('a'), _) => app.send(Command::Mcp(McpCommand::ApproveMcp { server })),
            (KeyCode::Char('d'), _) => app.send(Command::Mcp(McpCommand::DisableMcp { server })),
            (KeyCode::Char('s'), _) => {
                app.send(Command::Mcp(McpCommand::SignInMcp { server }));
                app.show_the_end();
                return Reaction::Close;
            }
            (KeyCode::Enter, _) => {
                // The log grows with no event.
                app.send(Command::Mcp(McpCommand::ListMcp));
                self.details = self.selected().map(|server| details(server, &app.look));
            }
            (_, Some(pager)) => pager.key(key),
            (code, None) => drop(self.menu.step(code)),
        }
        Reaction::Stay
    }

    fn back(&mut self, _: &mut App) -> Reaction {
        self.details.take().map_or(Reaction::Close, |_| Reaction::Stay)
    }

    fn hear(&mut self, event: &EventKind, app: &mut App) -> Reaction {
        match event {
            EventKind::Mcp(McpEvent::McpServers { servers }) => {
                self.servers = Some(servers.clone())
            }
            EventKind::Mcp(McpEvent::McpChanged { server }) => {
                let known = self.servers.iter_mut().flatten();
                known.filter(|it| it.name == server.name).for_each(|it| it.clone_from(server));
            }
            _ => return Reaction::Stay,
        }
        self.renew(&app.look);
        Reaction::Stay
    }

    fn placement(&self) -> Placement {
        if self.details.is_some() { Placement::Wide } else { Placement::Middle }
    }

    fn pager(&mut self) -> Option<&mut Pager> {
        self.details.as_mut()
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        let waits = self.selected().is_some_and(|it| it.state == McpState::NeedsApproval);
        let approve = waits.then_some(("a", "approve"));
        let hints = |enter, escape| {
            [&[("Enter", enter)], approve.as_slice(), &KEYS, &[("Esc", escape)]].concat()
        };
        match (self.menu.selected().cloned(), &mut self.details) {
            (None, _) if self.servers.is_none() => waiting(TITLE, "Reading the servers", look),
            (None, _) => waiting(TITLE, "There are none. `troop mcp add` adds one.", look),
            (Some(name), Some(pager)) => {
                Panel::new(name, pager.rows(room, look), hints("refresh", "back"))
            }
            (Some(_), None) => {
                let mut panel = Panel::new(TITLE, Vec::new(), hints("details", "close"));
                self.menu.add_to(&mut panel, room, &look.theme);
                panel
            }
        }
    }
}
