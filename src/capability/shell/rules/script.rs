//! What a command line would run, read and write.

use super::word::Word;

/// How much of a command line the rules understand.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Clarity {
    /// Simple commands in lists, pipes, subshells and substitutions.
    #[default]
    Plain,
    /// Every command is known, but loops, variables or functions may change what they mean.
    Elaborate,
    /// It may run commands that cannot be told from its text.
    Opaque,
}

/// A simple command that needs to be read-only or allowed.
#[derive(Debug)]
pub struct Part {
    pub words: Vec<Word>,
    pub writes_file: bool,
}

#[derive(Debug, Default)]
pub struct Script {
    pub clarity: Clarity,
    pub parts: Vec<Part>,
    /// Everything that may run, for the rules that restrict: wrappers and what they wrap.
    pub commands: Vec<Vec<Word>>,
    /// Words from text that could not be parsed, a run for each statement. A command may start at
    /// any of them.
    guesses: Vec<Vec<Word>>,
    /// The files named by `<`.
    pub reads: Vec<Word>,
    /// The files named by `>`.
    pub writes: Vec<Word>,
}

impl Script {
    /// A command line in a language that the rules do not parse.
    pub fn foreign(text: &str) -> Self {
        let mut script = Self { clarity: Clarity::Opaque, ..Self::default() };
        script.guess(text);
        script
    }

    pub fn blur(&mut self, clarity: Clarity) {
        self.clarity = self.clarity.max(clarity);
    }

    pub fn guess(&mut self, text: &str) {
        let bare = text.replace("\\\n", "").replace(['\'', '"', '\\', '$'], "");
        for statement in bare.split(|c| ";&|()`\n".contains(c)) {
            // `a=b` may be one option's value, or a variable that holds a command.
            let spaced = statement.contains('=').then(|| statement.replace('=', " "));
            for reading in spaced.as_deref().into_iter().chain([statement]) {
                let words = reading.split(|c: char| c.is_whitespace() || ",<>{}".contains(c));
                self.guesses.push(words.filter(|word| !word.is_empty()).map(Word::exact).collect());
            }
        }
    }

    /// Every command that may run. None is empty.
    pub fn suspects(&self) -> impl Iterator<Item = &[Word]> {
        // The bound keeps the work in proportion to the text.
        const LONGEST_GUESS: usize = 32;
        let guessed = self.guesses.iter().flat_map(|words| {
            (0..words.len()).map(|start| &words[start..words.len().min(start + LONGEST_GUESS)])
        });
        self.commands.iter().map(Vec::as_slice).chain(guessed)
    }
}
