//! Streams the text out of a constrained reply that is an answer. Any other goes to the scanner.

use super::cursor::Cursor;
use super::scanner::{Found, Scanner};
use super::sloppy;
use crate::provider::{Delta, DeltaSink};

/// An answer starts with these, with any white space between them.
const OPENING: [&str; 11] =
    ["{", "\"name\"", ":", "\"answer\"", ",", "\"arguments\"", ":", "{", "\"text\"", ":", "\""];

#[derive(Default, PartialEq, Eq)]
enum State {
    #[default]
    Open,
    Closed,
    NoAnswer,
}

#[derive(Default)]
pub struct AnswerReader {
    state: State,
    /// How many parts of the opening have been read.
    matched: usize,
    written: String,
    /// How much of `written` has been read.
    read: usize,
    text: String,
}

impl AnswerReader {
    pub fn push(&mut self, chunk: &str, scanner: &mut Scanner<'_>, sink: DeltaSink<'_>) {
        match self.state {
            State::NoAnswer => return scanner.push(chunk, sink),
            State::Closed => return,
            State::Open => self.written.push_str(chunk),
        }
        let shown = self.text.len();
        while self.step() {}
        if self.state == State::NoAnswer {
            scanner.push(&self.written, sink);
        } else if shown < self.text.len() {
            sink(Delta::Text(&self.text[shown..]));
        }
    }

    /// Says whether there may be more to read.
    fn step(&mut self) -> bool {
        let cursor = &mut Cursor::new(&self.written[self.read..]);
        match OPENING.get(self.matched) {
            _ if cursor.peek().is_none() => return false,
            Some(_) if cursor.peek().is_some_and(char::is_whitespace) => _ = cursor.skip_space(),
            Some(part) if cursor.eat(part) => self.matched += 1,
            Some(_) if cursor.hit_end => return false,
            Some(_) => self.state = State::NoAnswer,
            None if cursor.eat("\"") => self.state = State::Closed,
            None => match sloppy::character(cursor) {
                Some(next) if !cursor.hit_end => self.text.push(next),
                _ => return false,
            },
        }
        self.read += cursor.at;
        self.state == State::Open
    }

    /// `None` if the reply went to the scanner, or there was none.
    pub fn finish(self) -> Option<Found> {
        (self.state != State::NoAnswer && !self.written.is_empty())
            .then(|| Found { text: self.text, ..Found::default() })
    }
}
