//! The question whether a call may cross the sandbox's boundary.
//!
//! It stands above the composer, which keeps the keys. It takes them only on Tab, or when the draft
//! is empty and no key has come for a moment, and no letter ever means yes.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::text::Span;
use unicode_width::UnicodeWidthChar;

use crate::frontend::tui::text::fit;
use crate::frontend::tui::theme::{Look, Theme};
use crate::frontend::tui::widgets::{Choice, Field, Menu, Pager, Panel, Room};
use crate::protocol::{Answer, Command, NetworkCommand, Question};

const QUIET_MS: i64 = 600;

pub struct Approval {
    pub id: u64,
    /// Who asks, unless it is the workbench's own session or one of its workers.
    pub other_agent: Option<String>,
    pub has_keys: bool,
    pub pager: Pager,
    title: String,
    asked_at: i64,
    /// Each with its key. `None` is no.
    answers: Vec<(char, Option<Answer>)>,
    menu: Menu<char>,
    /// Being typed, after a no.
    reason: Option<Field>,
}

impl Approval {
    pub fn new(id: u64, agent: &str, question: &Question, look: &Look) -> Self {
        let theme = &look.theme;
        let mut pager = Pager::new();
        question.action.split('\n').for_each(|line| pager.exact(revealed(line, theme)));
        pager.gap();
        pager.item(Span::styled("Why: ", theme.muted), vec![question.reason.clone().into()]);
        for grant in &question.grants {
            pager.item(Span::styled("Needs: ", theme.muted), revealed(&grant.to_string(), theme));
        }
        pager.diffs(&question.diffs);

        let mut offers = vec![('1', Some(Answer::Once), "Yes, once")];
        if !question.grants.is_empty() {
            offers.push(('2', Some(Answer::Session), "Yes, for this session"));
            offers.push(('3', Some(Answer::Always), "Yes, always in this workspace"));
        }
        offers.push(('n', None, "No, and say why"));
        let choices =
            offers.iter().map(|(key, _, text)| Choice::new(*key, &format!("{key}. {text}"), ""));
        Self {
            id,
            other_agent: None,
            has_keys: false,
            pager,
            title: format!("{agent} asks for approval"),
            asked_at: look.now,
            menu: Menu::new(choices),
            answers: offers.into_iter().map(|(key, answer, _)| (key, answer)).collect(),
            reason: None,
        }
    }

    /// It has waited behind another, whose answer must not carry over to it.
    pub fn come_forward(&mut self, now: i64) {
        self.asked_at = now;
    }

    pub fn take_keys_if_quiet(&mut self, last_key_at: i64, now: i64) {
        self.has_keys |= now - self.asked_at.max(last_key_at) >= QUIET_MS;
    }

    /// Says whether it took the key.
    pub fn key(&mut self, key: KeyEvent, commands: &mut Vec<Command>) -> bool {
        let is_plain = (key.modifiers - KeyModifiers::SHIFT).is_empty();
        let answer = match (&mut self.reason, key.code) {
            _ if !self.has_keys => return false,
            (_, KeyCode::PageUp | KeyCode::PageDown | KeyCode::Tab) => return false,
            (_, KeyCode::Char('c')) if !is_plain => return false,
            (Some(reason), KeyCode::Enter) => Some(Answer::No { reason: reason.text().into() }),
            (reason @ Some(_), KeyCode::Esc) => reason.take().and(None),
            (Some(reason), _) => {
                reason.key(key);
                None
            }
            (None, KeyCode::Esc) if self.other_agent.is_some() => {
                Some(Answer::No { reason: String::new() })
            }
            (None, KeyCode::Esc) => {
                commands.push(Command::Interrupt);
                None
            }
            (None, KeyCode::Up | KeyCode::Down) => return self.menu.step(key.code),
            (None, KeyCode::Enter) if key.modifiers.is_empty() => {
                self.menu.selected().copied().and_then(|key| self.choose(key))
            }
            (None, KeyCode::Char(c)) if is_plain && self.answers.iter().any(|it| it.0 == c) => {
                self.choose(c)
            }
            (None, _) => {
                // The key may be the start of a message.
                self.has_keys = false;
                return false;
            }
        };
        let id = self.id;
        commands.extend(answer.map(|answer| match self.other_agent.clone() {
            Some(agent) => Command::Network(NetworkCommand::AnswerFor { agent, id, answer }),
            None => Command::Answer { id, answer },
        }));
        true
    }

    fn choose(&mut self, key: char) -> Option<Answer> {
        let answer = self.answers.iter().find(|it| it.0 == key)?.1.clone();
        self.reason = answer.is_none().then(Field::default);
        answer
    }

    pub fn paste(&mut self, text: &str) -> bool {
        match &mut self.reason {
            Some(reason) if self.has_keys => reason.paste(text),
            _ => self.has_keys = false,
        }
        self.has_keys
    }

    pub fn panel(&mut self, room: Room, look: &Look) -> Panel {
        let theme = &look.theme;
        let below = if self.reason.is_some() { 1 } else { self.answers.len() };
        let height = room.less(below + 1).height.max(2);
        let mut panel =
            Panel::new(&self.title, self.pager.rows(Room { height, ..room }, look), Vec::new());
        panel.rows.push(Default::default());
        if let Some(reason) = &self.reason {
            let (row, column) =
                reason.row(Span::styled("No, because: ", theme.selected), room.width);
            panel.caret = Some((column, panel.rows.len()));
            panel.rows.push(row);
            panel.hints = vec![("Enter", "refuse"), ("Esc", "back")];
        } else {
            let rows = self.menu.rows(Room { height: below, ..room }, theme);
            panel.rows.extend(rows.into_iter().map(|row| match self.has_keys {
                true => row,
                false => {
                    fit(&[Span::styled(row.to_string().replace('❯', " "), theme.muted)], room.width)
                }
            }));
            let escape = if self.other_agent.is_some() { "refuse" } else { "stop the turn" };
            panel.hints = vec![("Enter", "confirm"), ("↑↓", "choose"), ("Esc", escape)];
        }
        if !self.has_keys {
            panel.hints = vec![(look.key("next-pane"), "to answer; your draft is kept")];
        }
        panel
    }
}

/// Spells out each character that would draw nothing, or would pass for a space.
fn revealed(text: &str, theme: &Theme) -> Vec<Span<'static>> {
    const BLANK_LETTERS: [char; 4] = ['\u{115f}', '\u{2800}', '\u{3164}', '\u{ffa0}'];
    let is_hidden = |c: char| {
        c.is_control()
            || c.width().unwrap_or(0) == 0
            || (c.is_whitespace() && c != ' ')
            || BLANK_LETTERS.contains(&c)
    };
    let mut spans = Vec::new();
    for part in text.split_inclusive(is_hidden) {
        let hidden = part.chars().next_back().filter(|c| is_hidden(*c));
        let plain = &part[..part.len() - hidden.map_or(0, char::len_utf8)];
        spans.push(Span::styled(plain.to_owned(), theme.strong));
        spans.extend(
            hidden.map(|c| Span::styled(c.escape_default().to_string(), theme.error.reversed())),
        );
    }
    spans
}
