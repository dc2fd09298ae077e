//! Runs tree-sitter's bash grammar within a budget. Some broken input takes it quadratic time and
//! memory, and an `eval` inside an `eval` is read once for each way to reach it.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

/// The grammar asks for this much text at a time, so that reading it again can be counted.
const CHUNK_BYTES: usize = 256;
/// A letter to the grammar, which can be in no variable's name.
const STAND_IN: u8 = 0x7f;

/// What one command line may still cost, with all the scripts inside it.
pub struct Budget {
    /// Each is a hundred operations of the parser.
    steps: Cell<usize>,
    bytes: Cell<usize>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { steps: 100.into(), bytes: (1 << 20).into() }
    }
}

impl Budget {
    /// Says whether there was that much left.
    pub fn spend(&self, steps: usize, bytes: usize) -> bool {
        self.steps.update(|left| left.saturating_sub(steps));
        self.bytes.update(|left| left.saturating_sub(bytes));
        self.steps.get() > 0 && self.bytes.get() > 0
    }

    /// `None` once the budget is spent.
    pub fn tree(&self, text: &str) -> Option<Tree> {
        thread_local!(static PARSER: RefCell<Option<Parser>> = RefCell::new({
            let mut parser = Parser::new();
            parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok().map(|()| parser)
        }));
        if !self.spend(1, 0) {
            return None;
        }
        // The grammar hands characters to C's `isdigit`, which crashes on a large one.
        let ascii: Vec<_> = text.bytes().map(|byte| byte.min(STAND_IN)).collect();
        let mut read = |at: usize, _| {
            let chunk = ascii.get(at..ascii.len().min(at + CHUNK_BYTES)).unwrap_or_default();
            if self.spend(0, chunk.len()) { chunk } else { &[] }
        };
        let mut step = |_: &ParseState| match self.spend(1, 0) {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        let tree = PARSER.with_borrow_mut(|parser| {
            let (parser, options) = (parser.as_mut()?, ParseOptions::new());
            let tree = parser.parse_with_options(
                &mut read,
                None,
                Some(options.progress_callback(&mut step)),
            );
            // Or the next text would be taken for the rest of one that was given up.
            parser.reset();
            tree
        });
        tree.filter(|_| self.spend(0, 0))
    }
}
