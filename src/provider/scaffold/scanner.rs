//! Sorts the text of a streaming reply into prose, reasoning and tool calls.
//!
//! Only what may yet turn out to be markup is held back, and the result does not depend on where
//! the chunks end. Time is linear in the length of the reply.

use super::cursor::Cursor;
use super::dialects::{self, Marked};
use super::markdown::Place;
use super::offered::Offered;
use crate::protocol::{Block, ToolCall, calls_of};
use crate::provider::{Delta, DeltaSink};

/// Each may cost a pass over the rest of the reply. Markup after this many stays text.
const MAX_FALSE_STARTS: usize = 64;
const MAX_HEADER_BYTES: usize = 200;
/// Longer holds are reported, so that a call which repeats itself without end can be stopped.
/// Short ones, such as each backtick of a long reply, would add up to look like that.
const REPORTED_HOLD_BYTES: usize = 256;

#[derive(Debug, Default, PartialEq)]
pub struct Found {
    pub thinking: String,
    pub text: String,
    pub calls: Vec<ToolCall>,
}

impl Found {
    /// Keeps the server's own reasoning and calls. Some servers leave a call in the text as well.
    pub fn replace_text_in(mut self, blocks: &mut Vec<Block>) {
        self.calls.retain(|call| {
            !calls_of(blocks).any(|own| own.name == call.name && own.arguments == call.arguments)
        });
        blocks.retain(|block| !matches!(block, Block::Text { .. }));
        let first_call = blocks.iter().position(|block| matches!(block, Block::ToolCall(_)));
        let own_calls = blocks.split_off(first_call.unwrap_or(blocks.len()));
        if !self.thinking.is_empty() {
            blocks.push(Block::Thinking { text: self.thinking, seal: None });
        }
        blocks.extend((!self.text.is_empty()).then_some(Block::Text { text: self.text }));
        blocks.extend(own_calls.into_iter().chain(self.calls.into_iter().map(Block::ToolCall)));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Channel {
    /// Prose, unless a lone `</think>` shows that the template had opened the reasoning.
    Undeclared,
    Prose,
    /// Between `<think>` and `</think>`.
    Think,
    /// gpt-oss's reasoning.
    Analysis,
}

enum Piece {
    Plain,
    /// A run of backticks or tildes.
    Run(char),
    /// Looked like the start of a call, and is text.
    FalseStart {
        is_fence: bool,
    },
    Calls(Vec<ToolCall>),
    Switch(Channel),
    LoneThinkEnd,
}

pub struct Scanner<'a> {
    tools: Offered<'a>,
    held: String,
    /// What is held is parsed again only once it is this long.
    next_try: usize,
    channel: Channel,
    place: Place,
    /// Nothing but white space has come since the start or the last markup.
    is_fresh: bool,
    /// That white space.
    gap: String,
    has_markup: bool,
    false_starts: usize,
    found: Found,
    /// How much of the reasoning and of the text has gone to the sink.
    shown: (usize, usize),
}

impl<'a> Scanner<'a> {
    pub fn new(tools: Offered<'a>) -> Self {
        Self {
            tools,
            held: String::new(),
            next_try: 0,
            channel: Channel::Undeclared,
            place: Place::default(),
            is_fresh: true,
            gap: String::new(),
            has_markup: false,
            false_starts: 0,
            found: Found::default(),
            shown: (0, 0),
        }
    }

    pub fn push(&mut self, chunk: &str, sink: DeltaSink<'_>) {
        self.held.push_str(chunk);
        if self.held.len() >= self.next_try {
            self.advance(false, sink);
            self.next_try = self.held.len() + self.held.len() / 4;
        }
        if self.held.len() > REPORTED_HOLD_BYTES {
            sink(Delta::Held(&chunk[chunk.len().saturating_sub(self.held.len())..]));
        }
    }

    /// `None` if the reply was all prose.
    pub fn finish(mut self, sink: DeltaSink<'_>) -> Option<Found> {
        self.advance(true, sink);
        for text in [&mut self.found.thinking, &mut self.found.text] {
            text.truncate(text.trim_end().len());
        }
        self.has_markup.then_some(self.found)
    }

    fn advance(&mut self, is_complete: bool, sink: DeltaSink<'_>) {
        let mut held = std::mem::take(&mut self.held);
        let mut rest = held.as_str();
        while !rest.is_empty() {
            if self.is_fresh && rest.starts_with(char::is_whitespace) {
                let (gap, after) = rest.split_at(rest.len() - rest.trim_start().len());
                self.gap.push_str(gap);
                rest = after;
                continue;
            }
            let special = |byte| matches!(byte, b'<' | b'[' | b'`' | b'~');
            let prose = || rest.bytes().position(special).unwrap_or(rest.len());
            let (piece, length) = match if self.is_fresh { 0 } else { prose() } {
                0 => {
                    let cursor = &mut Cursor::new(rest);
                    let piece = self.read(cursor);
                    if cursor.hit_end && !is_complete {
                        break;
                    }
                    (piece, cursor.at)
                }
                length => (Piece::Plain, length),
            };
            self.take(piece, &rest[..length], sink);
            rest = &rest[length..];
        }
        held.drain(..held.len() - rest.len());
        self.held = held;
        self.show(sink);
    }

    /// Always moves the cursor.
    fn read(&self, cursor: &mut Cursor<'_>) -> Piece {
        if let Some(piece) = cursor.attempt(|cursor| self.markup(cursor)) {
            return piece;
        }
        match cursor.next() {
            Some(mark @ ('`' | '~')) => {
                cursor.take_while(|c| c == mark);
                Piece::Run(mark)
            }
            _ => Piece::Plain,
        }
    }

    fn markup(&self, cursor: &mut Cursor<'_>) -> Option<Piece> {
        if self.channel == Channel::Think && !self.place.in_span() && cursor.eat("</think>") {
            return Some(Piece::Switch(Channel::Prose));
        }
        if self.place.is_quoting() || self.false_starts >= MAX_FALSE_STARTS {
            return None;
        }
        let is_undeclared = self.channel == Channel::Undeclared;
        if is_undeclared && self.is_fresh && cursor.eat("<think>") {
            return Some(Piece::Switch(Channel::Think));
        }
        let piece = if is_undeclared && cursor.eat("</think>") {
            Piece::LoneThinkEnd
        } else if let Some(piece) = cursor.attempt(|cursor| self.harmony(cursor)) {
            piece
        } else if dialects::starts_markup(cursor) {
            self.marked_calls(cursor)
        } else if self.is_fresh && !self.is_reasoning() && "{[`".contains(cursor.peek()?) {
            Piece::Calls(dialects::bare(cursor, self.tools)?)
        } else {
            return None;
        };
        let line_goes_on = |cursor: &mut Cursor<'_>| {
            cursor.take_while(|c| c == ' ');
            cursor.peek().is_some_and(|next| !next.is_whitespace())
        };
        let is_example = !matches!(piece, Piece::FalseStart { .. })
            && !self.is_reasoning()
            && self.place.in_sentence()
            && cursor.sees(line_goes_on);
        Some(if is_example { Piece::FalseStart { is_fence: false } } else { piece })
    }

    fn marked_calls(&self, cursor: &mut Cursor<'_>) -> Piece {
        match cursor.attempt(|cursor| dialects::marked(cursor, self.tools)) {
            // A call in reasoning that is closed later was only considered.
            Some(Marked::Calls(_))
                if matches!(self.channel, Channel::Think | Channel::Undeclared)
                    && cursor.sees(|cursor| self.thought_ends_later(cursor)) =>
            {
                Piece::FalseStart { is_fence: false }
            }
            Some(Marked::Calls(calls)) => Piece::Calls(calls),
            Some(Marked::Foreign) => Piece::Plain,
            None => {
                let is_fence = !cursor.take_while(|c| c == '`').is_empty();
                cursor.at += usize::from(!is_fence);
                Piece::FalseStart { is_fence }
            }
        }
    }

    /// Whether `</think>` is still to come, other than in a code span or in a call's arguments.
    fn thought_ends_later(&self, cursor: &mut Cursor<'_>) -> bool {
        if !cursor.sees(|cursor| cursor.until(|cursor| cursor.eat("</think>")).is_some()) {
            return false;
        }
        let sound_calls = |cursor: &mut Cursor<'_>| {
            let calls = match cursor.attempt(|cursor| self.harmony(cursor)) {
                Some(Piece::Calls(calls)) => calls,
                Some(_) => Vec::new(),
                None => match dialects::marked(cursor, self.tools)? {
                    Marked::Calls(calls) => calls,
                    Marked::Foreign => Vec::new(),
                },
            };
            calls.iter().all(|call| call.fault.is_none()).then_some(())
        };
        // Trying again after broken markup could cost a pass over the rest each time.
        let mut skips_calls = true;
        loop {
            cursor.take_while(|c| !"<[`".contains(c));
            if cursor.eat("</think>") {
                return true;
            }
            if skips_calls && (dialects::starts_markup(cursor) || starts_header(cursor)) {
                skips_calls = cursor.attempt(sound_calls).is_some();
            } else if !cursor.eat("`</think>`") && cursor.next().is_none() {
                return false;
            }
        }
    }

    /// gpt-oss: `<|start|>assistant<|channel|>NAME to=functions.TOOL<|message|>`, in any order.
    fn harmony(&self, cursor: &mut Cursor<'_>) -> Option<Piece> {
        if self.has_markup && cursor.eat_any(&["<|end|>", "<|return|>"]) {
            return Some(Piece::Switch(Channel::Prose));
        }
        let is_header = starts_header(cursor)
            || (self.is_fresh && cursor.sees(|cursor| cursor.eat("to=functions.")));
        if !is_header {
            return None;
        }
        let (start, mut channel, mut tool) = (cursor.at, Channel::Prose, None);
        while !cursor.eat("<|message|>") {
            if cursor.at - start > MAX_HEADER_BYTES {
                return None;
            } else if cursor.eat("to=") {
                tool = cursor.word().map(|name| name.trim_start_matches("functions."));
            } else if cursor.eat("<|channel|>analysis") {
                channel = Channel::Analysis;
            } else if cursor.next()? == '\n' {
                return None;
            }
        }
        let Some(tool) = tool else {
            // A reply that uses channels starts with one.
            return (self.is_fresh || self.has_markup).then_some(Piece::Switch(channel));
        };
        if !self.tools.has(tool) {
            return Some(Piece::Plain);
        }
        let calls = vec![dialects::with_json_arguments(cursor, tool)];
        dialects::close(cursor, &calls);
        Some(Piece::Calls(calls))
    }

    fn take(&mut self, piece: Piece, text: &str, sink: DeltaSink<'_>) {
        let channel = match piece {
            Piece::Plain => return self.write(text),
            Piece::Run(mark) => {
                self.place.toggle(mark, text.len());
                return self.write(text);
            }
            Piece::FalseStart { is_fence } => {
                self.false_starts += 1;
                return self.take(
                    if is_fence { Piece::Run('`') } else { Piece::Plain },
                    text,
                    sink,
                );
            }
            Piece::Calls(calls) => {
                self.found.calls.extend(calls);
                Channel::Prose
            }
            Piece::Switch(channel) => channel,
            Piece::LoneThinkEnd => {
                self.found.thinking = std::mem::take(&mut self.found.text);
                self.shown = (self.shown.1, 0);
                Channel::Prose
            }
        };
        self.show(sink);
        (self.channel, self.place) = (channel, Place::default());
        (self.is_fresh, self.has_markup) = (true, true);
    }

    fn is_reasoning(&self) -> bool {
        matches!(self.channel, Channel::Think | Channel::Analysis)
    }

    fn write(&mut self, text: &str) {
        let out = if self.is_reasoning() { &mut self.found.thinking } else { &mut self.found.text };
        if std::mem::take(&mut self.is_fresh) {
            if !self.has_markup {
                out.push_str(&self.gap);
            } else if out.ends_with(|last: char| last != '\n') {
                out.push('\n');
            }
        }
        out.push_str(text);
        self.place.pass(text);
    }

    fn show(&mut self, sink: DeltaSink<'_>) {
        let Found { thinking, text, .. } = &self.found;
        if self.shown.0 < thinking.len() {
            sink(Delta::Thinking(&thinking[self.shown.0..]));
        }
        if self.shown.1 < text.len() {
            sink(Delta::Text(&text[self.shown.1..]));
        }
        self.shown = (thinking.len(), text.len());
    }
}

fn starts_header(cursor: &mut Cursor<'_>) -> bool {
    cursor.sees(|cursor| cursor.eat_any(&["<|start|>", "<|channel|>"]))
}
