//! Tests of `update` and `view` with no terminal, no agent and a clock of their own.

mod arranging;
mod behaviour;
mod fuzz;
mod long;
mod mcp;
mod panes;
mod random;
mod screens;
mod script;

use std::path::Path;

use crossterm::event::{
    Event as Input, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::{Position, Rect};

use super::app::{App, Effect, Message};
use super::keymap::Keymap;
use super::text::highlight::Painter;
use super::theme::{self, Look, Themes};
use super::update::update;
use super::view::view;
use crate::platform::terminal::Colors;
use crate::protocol::{Command, Event, EventKind};

pub fn look() -> Look {
    let (theme, _) = themes().built_in(theme::DEFAULT).unwrap();
    let keys = Box::leak(Box::new(Keymap::new(&Default::default()).unwrap()));
    Look { theme, keys, now: 0, unfolded: false, animated: true, ascii: false }
}

fn themes() -> Themes {
    Themes { folder: "no such folder".into(), colors: Colors::True }
}

/// One snapshot holds the screen at each size.
fn check(name: &str, bench: &mut Bench) {
    const SIZES: [(u16, u16); 3] = [(120, 32), (80, 24), (40, 16)];
    let screens = SIZES.map(|(columns, rows)| bench.resize(columns, rows).screen());
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, screens.join("\n"));
    });
}

#[track_caller]
fn shows(bench: &mut Bench, parts: &[&str]) -> String {
    let screen = bench.screen();
    for part in parts {
        assert!(screen.contains(part), "expected {part:?} in:\n{screen}");
    }
    screen
}

#[track_caller]
fn lacks(bench: &mut Bench, part: &str) {
    let screen = bench.screen();
    assert!(!screen.contains(part), "did not expect {part:?} in:\n{screen}");
}

struct Bench {
    app: App,
    now: i64,
    seq: u64,
    effects: Vec<Effect>,
    buffer: Buffer,
    caret: Option<Position>,
}

impl Bench {
    fn new() -> Self {
        let app = App::new(look(), Path::new("shop"), None);
        let buffer = Buffer::empty(Rect::new(0, 0, 80, 24));
        let mut bench = Self { app, now: 0, seq: 0, effects: Vec::new(), buffer, caret: None };
        bench.hear(script::opening());
        bench
    }

    fn tell(&mut self, message: Message) -> &mut Self {
        self.effects.extend(update(&mut self.app, message, self.now));
        self
    }

    /// A tenth of a second passes before each event.
    fn hear(&mut self, events: impl IntoIterator<Item = EventKind>) -> &mut Self {
        for kind in events {
            (self.seq, self.now) = (self.seq + 1, self.now + 100);
            self.tell(Message::Event(Event {
                kind,
                seq: self.seq,
                agent: "lead".into(),
                at: self.now,
            }));
        }
        self
    }

    fn press(&mut self, key: impl Into<KeyEvent>) -> &mut Self {
        self.tell(Message::Input(Input::Key(key.into())))
    }

    fn ctrl(&mut self, letter: char) -> &mut Self {
        self.press(KeyEvent::new(KeyCode::Char(letter), KeyModifiers::CONTROL))
    }

    /// A line feed is Enter.
    fn keys(&mut self, text: &str) -> &mut Self {
        for c in text.chars() {
            self.press(if c == '\n' { KeyCode::Enter } else { KeyCode::Char(c) });
        }
        self
    }

    fn paste(&mut self, text: &str) -> &mut Self {
        self.tell(Message::Input(Input::Paste(text.into())))
    }

    fn mouse(&mut self, kind: MouseEventKind, column: u16, row: u16) -> &mut Self {
        let event = MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE };
        self.tell(Message::Input(Input::Mouse(event)))
    }

    fn click(&mut self, x: u16, y: u16) -> &mut Self {
        self.draw().mouse(MouseEventKind::Down(MouseButton::Left), x, y);
        self.mouse(MouseEventKind::Up(MouseButton::Left), x, y)
    }

    #[track_caller]
    fn click_on(&mut self, text: &str) -> &mut Self {
        let (x, y) = self.find(text);
        self.click(x, y)
    }

    fn drag(&mut self, from: (u16, u16), to: (u16, u16)) -> &mut Self {
        self.draw().mouse(MouseEventKind::Down(MouseButton::Left), from.0, from.1);
        self.mouse(MouseEventKind::Drag(MouseButton::Left), to.0, to.1);
        self.mouse(MouseEventKind::Up(MouseButton::Left), to.0, to.1).draw()
    }

    /// The column and the row of the first place on the screen that has this text.
    #[track_caller]
    fn find(&mut self, text: &str) -> (u16, u16) {
        let screen = self.screen();
        let place = |(row, y): (&str, u16)| Some((row.split_once(text)?.0.cell_width(), y));
        let found = screen.lines().zip(0..).find_map(place);
        assert!(found.is_some(), "no {text:?} in:\n{screen}");
        found.unwrap()
    }

    fn wait(&mut self, ms: i64) -> &mut Self {
        self.now += ms;
        self.tell(Message::Frame)
    }

    fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.buffer.resize(Rect::new(0, 0, columns, rows));
        self
    }

    fn draw(&mut self) -> &mut Self {
        self.tell(Message::Frame).buffer.reset();
        self.caret = view(&mut self.app, &mut self.buffer);
        self.tell(Message::Drawn)
    }

    /// Draws until all the code on the screen has its colours.
    fn colour(&mut self, painter: &mut Painter) {
        while let Some(Effect::Highlight(jobs)) = self.draw().effects.pop() {
            self.tell(Message::Coloured(jobs.iter().map(|job| painter.colour(job)).collect()));
        }
    }

    fn screen(&mut self) -> String {
        let Buffer { area, content } = &self.draw().buffer;
        let row = |cells: &[ratatui::buffer::Cell]| {
            let (mut text, mut at) = (String::new(), 0);
            while let Some(cell) = cells.get(at) {
                text += cell.symbol();
                at += usize::from(cell.symbol().cell_width().max(1));
            }
            text.trim_end().to_owned() + "\n"
        };
        content.chunks(area.width.into()).map(row).collect()
    }

    /// The commands since this was last called.
    fn sent(&mut self) -> Vec<Command> {
        let commands = self.effects.drain(..).filter_map(|effect| match effect {
            Effect::Send(command) => Some(command),
            _ => None,
        });
        commands.collect()
    }
}
