//! Tests of `update` and `view` with no terminal, no agent and a clock of their own.

mod behaviour;
mod random;
mod screens;
mod script;

use std::path::Path;

use crossterm::event::{Event as Input, KeyCode, KeyEvent};
use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::{Position, Rect};

use super::app::{App, Effect, Message};
use super::text::highlight::Painter;
use super::theme::{Look, Theme};
use super::update::update;
use super::view::view;
use crate::protocol::{Command, Event, EventKind};

pub fn look() -> Look {
    Look { theme: Theme::built_in(true).unwrap(), now: 0, unfolded: false, animated: true }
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
