//! The form for a letter from the human.

use std::collections::BTreeSet;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use super::names;
use crate::capability::network::HUMAN;
use crate::frontend::tui::panes::parts::{paint_bottom, paint_top};
use crate::frontend::tui::text::{Row, fit, hang};
use crate::frontend::tui::theme::Theme;
use crate::frontend::tui::widgets::{Editor, Field, edit, paint, pasted};
use crate::protocol::text::one_line;
use crate::protocol::{Letter, MailCommand};

const LABELS: [&str; 3] = ["To", "Cc", "Subject"];
const SUBJECT: usize = 2;
const BODY: usize = 3;

pub struct Draft {
    /// The id of the letter that it answers.
    pub answers: Option<String>,
    fields: [Field; LABELS.len()],
    body: Editor,
    at: usize,
    pub is_sending: bool,
    problem: Option<String>,
    /// Where the first field was in the last frame.
    top: u16,
}

impl Draft {
    pub fn to(agent: &str) -> Self {
        Self {
            answers: None,
            fields: [agent, "", ""].map(Field::holding),
            body: Editor::default(),
            at: if agent.is_empty() { 0 } else { SUBJECT },
            is_sending: false,
            problem: None,
            top: 0,
        }
    }

    pub fn reply(letter: &Letter, to_all: bool) -> Self {
        let (to, cc) = letter.reply_recipients(HUMAN, to_all);
        let fields = [to.join(", "), cc.join(", "), letter.reply_subject()];
        let fields = fields.map(|text| Field::holding(&text));
        Self { answers: Some(letter.id.clone()), fields, at: BODY, ..Self::to("") }
    }

    /// A line for the letter that it answers and for each field, and then the body.
    pub fn to_text(&self) -> String {
        let head = self.fields.iter().map(Field::text);
        let head = std::iter::once(self.answers.as_deref().unwrap_or_default()).chain(head);
        head.flat_map(|line| [line, "\n"]).collect::<String>() + &self.body.text()
    }

    pub fn from_text(text: &str) -> Self {
        let mut parts = text.splitn(LABELS.len() + 2, '\n');
        let mut next = || parts.next().unwrap_or_default();
        let answers = Some(next()).filter(|id| !id.is_empty()).map(String::from);
        let fields = LABELS.map(|_| Field::holding(next()));
        Self { answers, fields, body: Editor::holding(next()), at: BODY, ..Self::to("") }
    }

    /// Takes over what was written for the same letter before.
    pub fn resume(self, kept: Self) -> Self {
        if self.answers.is_some() { Self { body: kept.body, ..self } } else { kept }
    }

    pub fn is_worth_keeping(&self) -> bool {
        let has_own_subject = self.answers.is_none() && !self.fields[SUBJECT].text().is_empty();
        has_own_subject || !self.body.area.is_empty()
    }

    pub fn fail(&mut self, reason: &str) {
        (self.is_sending, self.problem) = (false, Some(one_line(reason, 600)));
    }

    /// Gives the command once the letter is to be sent.
    pub fn key(&mut self, key: KeyEvent, agents: &BTreeSet<String>) -> Option<MailCommand> {
        if self.is_sending {
            return None;
        }
        self.problem = None;
        let in_body = self.at == BODY;
        match (key.code, key.modifiers) {
            (KeyCode::Char('s'), KeyModifiers::CONTROL) => return self.send(),
            (KeyCode::BackTab, _) => self.at = (self.at + BODY) % (BODY + 1),
            (KeyCode::Tab, _) => self.advance(agents),
            (KeyCode::Enter | KeyCode::Down, _) if !in_body => self.advance(agents),
            (KeyCode::Up, _) if !in_body || self.body.area.screen_cursor().row == 0 => {
                self.at = self.at.saturating_sub(1);
            }
            (KeyCode::Char('j'), KeyModifiers::CONTROL) if in_body => {
                self.body.area.insert_newline()
            }
            _ if in_body => edit(&mut self.body.area, key),
            _ => self.fields[self.at].key(key),
        }
        None
    }

    pub fn paste(&mut self, text: &str) {
        match self.fields.get_mut(self.at) {
            _ if self.is_sending => {}
            Some(field) => field.paste(text),
            None => _ = self.body.area.insert_str(pasted(text)),
        }
    }

    pub fn click(&mut self, pointer: Position) {
        if let Some(row) = pointer.y.checked_sub(self.top) {
            self.at = usize::from(row).min(BODY);
        }
    }

    pub fn draw(
        &mut self,
        buffer: &mut Buffer,
        mut area: Rect,
        agents: &BTreeSet<String>,
        theme: &Theme,
    ) -> Option<Position> {
        let (width, mut caret) = (usize::from(area.width), None);
        self.top = area.y;
        for (at, (field, label)) in self.fields.iter().zip(LABELS).enumerate() {
            let (marker, style) =
                if at == self.at { ('❯', theme.selected) } else { (' ', theme.muted) };
            let row = paint_top(buffer, &mut area, &[Row::default()]);
            let own = field.draw(buffer, row, Span::styled(format!("{marker} {label:9}"), style));
            caret = caret.or(own.filter(|_| at == self.at));
        }
        paint_top(buffer, &mut area, &[Span::styled("─".repeat(width), theme.border).into()]);
        let note = match &self.problem {
            Some(problem) => {
                hang(Span::styled("✗ ", theme.error), &[problem.as_str().into()], width)
            }
            None if self.is_sending => vec![Span::styled("Sending", theme.muted).into()],
            None if self.at < SUBJECT => {
                let text = format!("Tab completes: {}", names(self.completions(agents).take(40)));
                let is_possible = self.completions(agents).next().is_some();
                is_possible
                    .then(|| fit(&[Span::styled(text, theme.muted)], width))
                    .into_iter()
                    .collect()
            }
            None => Vec::new(),
        };
        paint_bottom(buffer, &mut area, &note);
        if self.at == BODY {
            paint(buffer, area, &[Span::styled("❯", theme.selected).into()]);
        }
        // The caret can be one column past the text.
        let body = Rect { x: area.x + 2, width: area.width.saturating_sub(3), ..area };
        let own = self.body.draw(buffer, body);
        if self.body.area.is_empty() {
            let text = Span::styled("Markdown is rendered. Ctrl+S sends.", theme.muted);
            paint(buffer, body, &[text.into()]);
        }
        caret.or(own.filter(|_| self.at == BODY))
    }

    /// The start of a name that is being typed.
    fn typed_name(&self) -> &str {
        let field = self.fields[..SUBJECT].get(self.at).map_or("", Field::text);
        field.rsplit(is_separator).next().unwrap_or_default()
    }

    fn completions<'a>(&self, agents: &'a BTreeSet<String>) -> impl Iterator<Item = &'a String> {
        let typed = self.typed_name().to_lowercase();
        agents.iter().filter(move |name| *name != HUMAN && name.to_lowercase().starts_with(&typed))
    }

    /// Completes the name, if only one fits, and goes to the next field.
    fn advance(&mut self, agents: &BTreeSet<String>) {
        let typed = self.typed_name().len();
        let is_wanted = typed > 0 || (self.at == 0 && self.fields[0].text().is_empty());
        let fitting: Vec<_> = self.completions(agents).take(2).collect();
        if let ([name], true) = (fitting.as_slice(), is_wanted) {
            let text = self.fields[self.at].text();
            self.fields[self.at] =
                Field::holding(&format!("{}{name}", &text[..text.len() - typed]));
        }
        self.at = (self.at + 1) % (BODY + 1);
    }

    fn send(&mut self) -> Option<MailCommand> {
        let [to, cc] = [0, 1].map(|at| {
            let names = self.fields[at].text().split(is_separator);
            names.filter(|name| !name.is_empty()).map(str::to_owned).collect::<Vec<_>>()
        });
        let (subject, body) = (self.fields[SUBJECT].text().trim().to_owned(), self.body.text());
        let (at, problem) = match (to.is_empty(), body.trim().is_empty()) {
            (true, _) => (0, "Name an agent to send it to."),
            (_, true) => (BODY, "Write something to send."),
            _ => {
                self.is_sending = true;
                let in_reply_to = self.answers.clone();
                return Some(MailCommand::SendMail { to, cc, subject, body, in_reply_to });
            }
        };
        (self.at, self.problem) = (at, Some(problem.into()));
        None
    }
}

fn is_separator(c: char) -> bool {
    c == ',' || c == ';' || c.is_whitespace()
}
