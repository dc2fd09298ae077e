//! /sessions: the workspace's sessions, searched by title and text, with a preview.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::style::Style;
use ratatui::text::Span;

use super::{Dialog, Placement, Reaction};
use crate::frontend::tui::app::{App, Effect};
use crate::frontend::tui::chores::{Chore, Done};
use crate::frontend::tui::keys;
use crate::frontend::tui::text::figures::ago;
use crate::frontend::tui::text::{Document, Row, fit, hang, padded};
use crate::frontend::tui::theme::{Look, Theme};
use crate::frontend::tui::widgets::{Choice, Field, Menu, Panel, Room};
use crate::platform::store::{FORK_MARK, SearchHit};
use crate::protocol::text::one_line;
use crate::protocol::{Event, EventKind, text_of};
use crate::runtime::Resume;

const MOST_ROWS: usize = 30;
/// From here up the preview stands beside the list.
const BESIDE_COLUMNS: usize = 90;
const PROMPT_CHARS: usize = 300;
const ANSWER_ROWS: usize = 8;

struct Sessions {
    query: Field,
    menu: Menu<SearchHit>,
    /// One search runs at a time. What is typed meanwhile is searched for next.
    is_searching: bool,
    /// Enter came before the list that it was meant for.
    opens_when_found: bool,
    /// The session that was last asked for, and its last messages.
    preview: (String, Vec<Said>),
    question: Option<Question>,
}

enum Said {
    Prompt(String),
    Answer(Document),
}

enum Question {
    Title(Box<Field>),
    Delete,
}

pub fn open(app: &mut App, words: &str) {
    let mut sessions = Sessions {
        query: Field::holding(words),
        menu: Menu::new([]),
        is_searching: false,
        opens_when_found: false,
        preview: Default::default(),
        question: None,
    };
    sessions.search(app);
    app.open(sessions);
}

impl Sessions {
    fn search(&mut self, app: &mut App) {
        if !std::mem::replace(&mut self.is_searching, true) {
            app.start(Chore::FindSessions(self.query.text().into()));
        }
    }

    fn selected(&self) -> Option<String> {
        self.menu.selected().map(|hit| hit.session.id.clone())
    }

    fn ask_for_preview(&mut self, app: &mut App) {
        if let Some(id) = self.selected().filter(|id| *id != self.preview.0) {
            self.preview = (id.clone(), Vec::new());
            app.start(Chore::Preview(id));
        }
    }

    fn open_selected(&self, app: &mut App) -> Reaction {
        match self.selected() {
            None => return Reaction::Stay,
            id if id == app.home().status.session => app.go_home(),
            Some(id) => app.effects.push(Effect::Open(Resume::Id(id))),
        }
        Reaction::Close
    }

    fn answer(&mut self, question: Question, key: KeyEvent, app: &mut App) {
        match (question, key.code, self.selected()) {
            (Question::Title(title), KeyCode::Enter, Some(id)) => {
                app.start(Chore::Rename { id, title: title.text().into() });
            }
            (Question::Title(mut title), ..) => {
                title.key(key);
                self.question = Some(Question::Title(title));
            }
            (Question::Delete, KeyCode::Char('y' | 'Y'), Some(id)) => app.start(Chore::Delete(id)),
            (Question::Delete, ..) => {}
        }
    }

    fn preview_rows(&self, room: Room, theme: &Theme) -> Vec<Row> {
        let Some(SearchHit { session, excerpt, .. }) = self.menu.selected() else {
            return Vec::new();
        };
        let about = Span::styled(format!("{}  {}", session.id, session.model), theme.muted);
        let mut rows = vec![fit(&[about], room.width)];
        if !excerpt.is_empty() {
            rows.extend(hang(
                Span::styled("Match: ", theme.selected),
                &[excerpt.into()],
                room.width,
            ));
        }
        let messages = self.preview.1.iter().flat_map(|said| {
            let rows = match said {
                Said::Prompt(text) => hang(
                    Span::styled("┃ ", theme.accent),
                    &[Span::styled(text, theme.strong)],
                    room.width,
                ),
                Said::Answer(text) => {
                    let mut rows =
                        (0..text.pieces()).flat_map(|at| text.rows(at, room.width, theme));
                    let mut start: Vec<_> = rows.by_ref().take(ANSWER_ROWS).collect();
                    start.extend(rows.next().map(|_| Row::from(Span::styled("…", theme.muted))));
                    start
                }
            };
            [Row::default()].into_iter().chain(rows)
        });
        let messages: Vec<_> = messages.collect();
        let skipped = messages.len().saturating_sub(room.less(rows.len()).height);
        rows.extend(messages.into_iter().skip(skipped));
        rows
    }
}

fn message(event: &Event) -> Option<Said> {
    match &event.kind {
        EventKind::User { text, .. } => Some(Said::Prompt(one_line(text, PROMPT_CHARS))),
        EventKind::Reply(reply) => {
            let text = Document::of_markdown(&text_of(&reply.blocks));
            (text.pieces() > 0).then_some(Said::Answer(text))
        }
        _ => None,
    }
}

impl Dialog for Sessions {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        if let Some(question) = self.question.take() {
            self.answer(question, key, app);
            return Reaction::Stay;
        }
        let hit = self.menu.selected().filter(|_| !self.is_searching);
        match (keys::name(key).as_str(), hit.map(|hit| &hit.session)) {
            ("Enter", _) if self.is_searching => self.opens_when_found = true,
            ("Enter", _) => return self.open_selected(app),
            ("Ctrl+N", _) => {
                app.effects.push(Effect::Open(Resume::No));
                return Reaction::Close;
            }
            ("Ctrl+F", Some(session)) => {
                app.start(Chore::Fork { id: session.id.clone(), from: None });
                return Reaction::Close;
            }
            ("Ctrl+R", Some(session)) => {
                self.question = Some(Question::Title(Box::new(Field::holding(&session.title))));
            }
            ("Ctrl+D", Some(session))
                if app.home().status.session.as_ref() == Some(&session.id) =>
            {
                app.hint = Some("This session is open. Go to another one first".into());
            }
            ("Ctrl+D", Some(_)) => self.question = Some(Question::Delete),
            _ => {
                if self.menu.step(key.code) {
                    self.ask_for_preview(app);
                } else {
                    self.query.key(key);
                    self.search(app);
                }
            }
        }
        Reaction::Stay
    }

    fn back(&mut self, _: &mut App) -> Reaction {
        if self.question.take().is_some() { Reaction::Stay } else { Reaction::Close }
    }

    fn paste(&mut self, text: &str, app: &mut App) -> bool {
        match &mut self.question {
            Some(Question::Title(title)) => title.paste(text),
            Some(Question::Delete) => {}
            None => {
                self.query.paste(text);
                self.search(app);
            }
        }
        true
    }

    fn receive(&mut self, done: &Done, app: &mut App) -> Reaction {
        match done {
            // The selection must not change under a question about it.
            Done::Sessions { .. } if self.question.is_some() => self.is_searching = false,
            Done::Sessions { query, found } => {
                self.menu.fill(found.iter().map(|hit| {
                    let session = &hit.session;
                    // At the end of a long title the mark would be cut off.
                    let original = session.title.strip_suffix(FORK_MARK);
                    let age = ago(app.look.now - session.updated_at);
                    let age = age + original.map_or("", |_| FORK_MARK);
                    let is_open = app.home().status.session.as_ref() == Some(&session.id);
                    let title = original.unwrap_or(&session.title);
                    Choice::new(hit.clone(), title, &age).with_key(if is_open {
                        "open"
                    } else {
                        ""
                    })
                }));
                self.is_searching = false;
                self.ask_for_preview(app);
                if query != self.query.text() {
                    self.search(app);
                } else if std::mem::take(&mut self.opens_when_found) {
                    return self.open_selected(app);
                }
            }
            Done::Preview { id, messages } if *id == self.preview.0 => {
                self.preview.1 = messages.iter().filter_map(message).collect();
            }
            Done::Changed(_) => self.search(app),
            Done::Failed(_) => self.is_searching = false,
            _ => {}
        }
        Reaction::Stay
    }

    fn placement(&self) -> Placement {
        Placement::Wide
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        let (theme, cancel) = (&look.theme, ("Esc", "cancel"));
        let line = |field: &Field, label| field.row(Span::styled(label, theme.accent), room.width);
        let ((top, caret), hints) = match &self.question {
            Some(Question::Title(title)) => {
                (line(title, "Title: "), vec![("Enter", "rename"), cancel])
            }
            Some(Question::Delete) => {
                let question = Span::styled("Delete this session for good? ", theme.error);
                (Field::default().row(question, room.width), vec![("y", "delete"), cancel])
            }
            None => {
                let changes = [
                    ("Ctrl+R", "rename"),
                    ("Ctrl+F", "fork"),
                    ("Ctrl+D", "delete"),
                    ("Ctrl+N", "new"),
                ];
                (
                    line(&self.query, "Search: "),
                    [&[("Enter", "open")], &changes[..], &[("Esc", "close")]].concat(),
                )
            }
        };
        let rule = || Row::from(Span::styled("─".repeat(room.width), theme.border));
        let mut panel =
            Panel { caret: Some((caret, 0)), ..Panel::new("Sessions", vec![top, rule()], hints) };
        let (height, is_beside) =
            (room.less(2).height.min(MOST_ROWS), room.width >= BESIDE_COLUMNS);
        let list = if is_beside {
            Room { width: room.width / 2, height }
        } else {
            Room { height: height.div_ceil(2), ..room }
        };
        self.menu.add_to(&mut panel, list, theme);
        if self.menu.is_empty() {
            let text = if self.is_searching { "Searching" } else { "No session found" };
            panel.rows.push(Span::styled(text, theme.muted).into());
        } else if is_beside {
            let mut preview = self
                .preview_rows(Room { width: room.width - list.width - 3, height }, theme)
                .into_iter();
            panel.rows.resize(2 + height, Row::default());
            for row in &mut panel.rows[2..] {
                let Row { style, spans, .. } =
                    padded(std::mem::take(row), list.width, Style::new());
                let left =
                    spans.into_iter().map(|span| Span { style: style.patch(span.style), ..span });
                let right = preview.next().unwrap_or_default().spans;
                *row = left.chain([Span::styled(" │ ", theme.border)]).chain(right).collect();
            }
        } else {
            panel.rows.push(rule());
            panel.rows.extend(
                self.preview_rows(Room { height, ..room }.less(panel.rows.len() - 2), theme),
            );
        }
        panel
    }
}
