//! Seeded keys, pastes, wheel turns and resizes while a session streams.

use crossterm::event::{
    Event as Input, KeyCode, KeyEvent, KeyModifiers as Held, MouseEvent, MouseEventKind,
};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{Bench, Message, script};
use crate::frontend::tui::actions::ACTIONS;
use crate::protocol::text::is_unprintable;
use crate::protocol::{Answer, EventKind};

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
        let letters: Vec<_> = "abcdefhjknotuvwxy123/ 한\u{301}\u{202f}\u{202e}".chars().collect();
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
            _ => EventKind::Text { text },
        }]
    }
}

#[test]
fn nothing_panics_and_only_text_reaches_the_screen() {
    let mut dice = Dice(TestRng::from_seed(RngAlgorithm::XorShift, &[7; 16]));
    let mut bench = Bench::new();
    for _ in 0..INPUTS {
        match dice.below(100) {
            0..=1 => {
                let columns = dice.pick(&[1, 2, 5, 7, 9, 12, 20, 33, 61, 100]);
                bench.resize(columns, dice.pick(&[1, 2, 3, 5, 8, 14, 30])).draw();
                let mut shown = bench.buffer.content.iter().flat_map(|cell| cell.symbol().chars());
                assert_eq!(shown.find(|c| is_unprintable(*c) || c.is_control()), None);
                assert!(bench.caret.is_none_or(|caret| bench.buffer.area.contains(caret)));
            }
            2..=6 => _ = bench.hear(dice.events()),
            7..=9 => _ = bench.paste(&dice.text()),
            10 => {
                bench.app.composer.set(ACTIONS[dice.below(ACTIONS.len())].name);
                bench.keys("\n").wait(1000);
            }
            11..=20 => {
                let kind = dice.pick(&[MouseEventKind::ScrollUp, MouseEventKind::ScrollDown]);
                let (column, row) = (dice.below(100) as u16, dice.below(30) as u16);
                let mouse = MouseEvent { kind, column, row, modifiers: Held::NONE };
                bench.tell(Message::Input(Input::Mouse(mouse)));
            }
            _ => _ = bench.press(dice.key()),
        }
        bench.effects.clear();
    }
}
