//! Small files that a prompt names, which troop reads for a small model before it replies.
//!
//! Left to itself, such a model edits without reading, and guesses at the file's text.

use crate::platform::sandbox::{Access, Sandbox};
use crate::protocol::{Arguments, ToolCall};

const MOST_FILES: usize = 2;
const MOST_WORDS: usize = 200;

pub fn reads(prompt: &str, sandbox: &Sandbox, max_bytes: usize) -> Vec<ToolCall> {
    let is_small_file = |word: &&str| {
        let Ok(real) = dunce::canonicalize(sandbox.workspace().join(word)) else { return false };
        real.starts_with(sandbox.workspace())
            && sandbox.read_access(&real) == Access::Allowed
            && real
                .metadata()
                .is_ok_and(|it| it.is_file() && (1..=max_bytes as u64).contains(&it.len()))
    };
    let words =
        prompt.split(|c: char| c.is_whitespace() || "`'\"(),;:?!".contains(c)).take(MOST_WORDS);
    let mut paths = Vec::new();
    for path in words.map(|word| word.trim_end_matches('.')).filter(is_small_file) {
        paths.extend((!paths.contains(&path)).then_some(path));
    }
    let read = |path: &str| {
        let arguments = Arguments::from_iter([("path".into(), path.into())]);
        ToolCall { name: "read".into(), arguments, ..ToolCall::default() }
    };
    paths.into_iter().take(MOST_FILES).map(read).collect()
}
