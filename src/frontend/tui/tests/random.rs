//! Seeded keys, pastes, clicks, drags and resizes while a session streams.

use crossterm::event::{
    Event as Input, KeyCode, KeyEvent, KeyModifiers as Held, MouseButton, MouseEventKind,
};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::panes::samples::{goal_at_work, sample_events};
use super::{Bench, Message, script};
use crate::frontend::tui::actions::ACTIONS;
use crate::frontend::tui::chores::Done;
use crate::frontend::tui::widgets::Choice;
use crate::protocol::text::is_unprintable;
use crate::protocol::{Answer, Event, EventKind};

const INPUTS: usize = 100_000;
#[rustfmt::skip]
const SCRAPS: [&str; 28] = [
    "word ", "\n", "\n\n", "\r\n", "\t", "한국어", "👩‍👩‍👧", "e\u{301}", "\u{202f}", "\u{202e}", "ﾊﾞ",
    "\x1b[31m", "\x1b]0;", "&#27;", "&#x202e;", "```", "```rust\n", "> ", "- ", "1. ", "    ", "**",
    "|a|b|\n|-|-|\n", "|", "[x](y)", "# ", "<br>", "---\n",
];
#[rustfmt::skip]
const KEYS: [KeyCode; 16] = [
    KeyCode::Enter, KeyCode::Esc, KeyCode::Esc, KeyCode::Tab, KeyCode::BackTab, KeyCode::Backspace,
    KeyCode::Delete, KeyCode::Up, KeyCode::Down, KeyCode::Left, KeyCode::Right, KeyCode::Home,
    KeyCode::End, KeyCode::PageUp, KeyCode::PageDown, KeyCode::F(1),
];

struct Dice(TestRng);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit
    }

    fn pick<T: Clone>(&mut self, from: &[T]) -> T {
        from[self.below(from.len())].clone()
    }

    fn text(&mut self) -> String {
        (0..self.below(8)).map(|_| self.pick(&SCRAPS)).collect()
    }

    fn key(&mut self) -> KeyEvent {
        let letters: Vec<_> =
            "abcdefghijklnoprstuvwxyzDGJKMRS12345/@! 한\u{301}\u{202f}\u{202e}".chars().collect();
        let code =
            if self.below(2) == 0 { self.pick(&KEYS) } else { KeyCode::Char(self.pick(&letters)) };
        let held = [Held::NONE, Held::NONE, Held::NONE, Held::CONTROL, Held::ALT, Held::SHIFT];
        KeyEvent::new(code, self.pick(&held))
    }

    fn events(&mut self) -> Vec<EventKind> {
        let text = self.text();
        vec![match self.below(24) {
            0 => return script::start(&text).into(),
            1 => return script::work(),
            2 => script::reply(&self.text(), &text),
            3 => script::call("shell", &text),
            4 => script::result("shell", "failed", &text, script::diffs()),
            5 => script::approval(&text, script::diffs()),
            6..=7 => EventKind::Answered { id: 7, answer: Answer::Once },
            8..=9 => script::end("interrupted"),
            10 => EventKind::Retry { attempt: 1, wait_ms: 9, reason: text },
            11 => EventKind::Think { text },
            12 => EventKind::ToolOutput { id: "shell".into(), text },
            13..=14 => return script::dialogs().map(|(_, answer)| answer).into(),
            15 => script::molt(),
            16 => return sample_events(),
            17 => return goal_at_work(),
            _ => EventKind::Text { text },
        }]
    }

    fn stream(&mut self, bench: &mut Bench) {
        match self.below(20) {
            0 => bench.tell(Message::Done(Done::Files(
                String::new(),
                vec![Choice::new(self.text(), &self.text(), "")],
            ))),
            1 => bench.tell(Message::Done(Done::History(vec![self.text()]))),
            2..=5 => {
                let (seq, agent, at) = (bench.seq, "scout".into(), bench.now);
                bench.tell(Message::Visited(Event {
                    kind: self.events().remove(0),
                    seq,
                    agent,
                    at,
                }))
            }
            _ => bench.hear(self.events()),
        };
    }

    fn input(&mut self, bench: &mut Bench) {
        let area = bench.buffer.area;
        let mut place =
            || [area.width, area.height].map(|it| self.below(usize::from(it) + 1) as u16);
        let ([x, y], [to_x, to_y], left) = (place(), place(), MouseButton::Left);
        let click = |bench: &mut Bench| {
            bench.mouse(MouseEventKind::Down(left), x, y).mouse(MouseEventKind::Up(left), x, y);
        };
        match self.below(100) {
            0 => {
                let columns = self.pick(&[1, 2, 5, 7, 9, 12, 20, 33, 61, 100, 120]);
                let rows = self.pick(&[1, 2, 3, 5, 8, 14, 30]);
                bench.resize(columns, rows).tell(Message::Input(Input::Resize(columns, rows)));
            }
            1 => {
                bench.app.composer.set(ACTIONS[self.below(ACTIONS.len())].name);
                bench.keys("\n").wait(1000);
            }
            2..=4 => _ = bench.paste(&self.text()),
            5..=9 => {
                _ = bench.mouse(
                    self.pick(&[MouseEventKind::ScrollUp, MouseEventKind::ScrollDown]),
                    x,
                    y,
                )
            }
            10..=15 => click(bench),
            16..=17 => (0..2).for_each(|_| click(bench)),
            18..=20 => {
                bench.mouse(MouseEventKind::Down(left), x, y).mouse(
                    MouseEventKind::Drag(left),
                    to_x,
                    to_y,
                );
            }
            21..=22 => _ = bench.mouse(MouseEventKind::Up(left), x, y),
            _ => _ = bench.press(self.key()),
        }
    }
}

#[test]
fn nothing_panics_and_only_text_reaches_the_screen() {
    let mut dice = Dice(TestRng::from_seed(RngAlgorithm::XorShift, &[7; 16]));
    let mut bench = Bench::new();
    for _ in 0..INPUTS {
        dice.input(&mut bench);
        if dice.below(20) == 0 {
            dice.stream(&mut bench);
        }
        if dice.below(30) == 0 {
            let mut shown =
                bench.draw().buffer.content.iter().flat_map(|cell| cell.symbol().chars());
            assert_eq!(shown.find(|c| is_unprintable(*c) || c.is_control()), None);
            assert!(bench.caret.is_none_or(|caret| bench.buffer.area.contains(caret)));
        }
        bench.effects.clear();
    }
}
