//! Colours code on a thread of its own, which starts on first use.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::time::Duration;

use ratatui::style::Style;
use ratatui::text::Span;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::frontend::tui::theme::Theme;

/// The grammars take megabytes, and little time to load again.
const KEEP_GRAMMARS: Duration = Duration::from_secs(30);
/// A longer line is minified or data, and can take a grammar seconds.
const MAX_LINE: usize = 1000;
/// How many blocks can be gone on with from where they stopped.
const REMEMBERED_BLOCKS: usize = 16;

type Ink = fn(&Theme) -> Style;

/// The innermost scope that starts with one of these decides; among these, the first.
const INKS: [(&str, Ink); 19] = [
    ("comment", |theme| theme.comment),
    ("string", |theme| theme.string),
    ("constant", |theme| theme.constant),
    ("support.constant", |theme| theme.constant),
    ("keyword.operator", |_| Style::new()),
    ("keyword", |theme| theme.keyword),
    ("storage", |theme| theme.keyword),
    ("variable.language", |theme| theme.keyword),
    ("entity.name.function", |theme| theme.function),
    ("entity.name.tag", |theme| theme.function),
    ("variable.function", |theme| theme.function),
    ("support.function", |theme| theme.function),
    ("support.macro", |theme| theme.function),
    ("entity", |theme| theme.type_name),
    ("support", |theme| theme.type_name),
    ("markup.inserted", |theme| theme.added),
    ("markup.deleted", |theme| theme.removed),
    ("markup.heading", |theme| theme.heading),
    ("meta.diff", |theme| theme.muted),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BlockId {
    pub document: u64,
    pub fence: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Job {
    pub block: BlockId,
    pub language: String,
    /// The number of the first of `lines` in the block.
    pub first: usize,
    pub lines: Vec<String>,
}

#[derive(Debug)]
pub struct Coloured {
    pub block: BlockId,
    pub first: usize,
    pub lines: Vec<Vec<Run>>,
}

/// The bytes of a line from the end of the run before.
#[derive(Debug, Clone, Copy)]
pub struct Run {
    end: u16,
    /// An index into `INKS`.
    ink: Option<u8>,
}

impl Run {
    pub fn spans<'a>(mut line: &'a str, runs: &[Self], theme: &Theme) -> Vec<Span<'a>> {
        let mut spans = Vec::with_capacity(runs.len() + 1);
        let mut done = 0;
        for run in runs {
            let (text, rest) = line.split_at(line.floor_char_boundary((run.end - done).into()));
            let style = run.ink.map(|ink| INKS[usize::from(ink)].1(theme));
            spans.push(Span::styled(text, style.unwrap_or_default()));
            (line, done) = (rest, run.end);
        }
        spans.push(line.into());
        spans
    }
}

/// Starts the thread. It answers each batch once, and ends when the sender is dropped.
pub fn start(answer: impl Fn(Vec<Coloured>) + Send + 'static) -> mpsc::Sender<Vec<Job>> {
    let (sender, batches) = mpsc::channel::<Vec<Job>>();
    // With no thread, code stays plain.
    let _ = std::thread::Builder::new().name("highlight".into()).spawn(move || {
        while let Ok(first) = batches.recv() {
            let mut painter = Painter::new();
            let more = std::iter::from_fn(|| batches.recv_timeout(KEEP_GRAMMARS).ok());
            for batch in [first].into_iter().chain(more) {
                answer(batch.iter().map(|job| painter.colour(job)).collect());
            }
        }
    });
    sender
}

pub struct Painter {
    grammars: SyntaxSet,
    scopes: Vec<Option<Scope>>,
    /// A block, its next line, and the state before that line.
    stopped: VecDeque<(BlockId, usize, ParseState, ScopeStack)>,
}

impl Painter {
    pub fn new() -> Self {
        let scopes = INKS.iter().map(|(name, _)| Scope::new(name).ok()).collect();
        Self { grammars: two_face::syntax::extra_newlines(), scopes, stopped: VecDeque::new() }
    }

    pub fn colour(&mut self, job: &Job) -> Coloured {
        let remembered = self.stopped.iter().position(|it| (it.0, it.1) == (job.block, job.first));
        let (mut parser, mut stack) = match remembered.and_then(|at| self.stopped.remove(at)) {
            Some((.., parser, stack)) => (parser, stack),
            None => self.begin(&job.language),
        };
        let runs = |line: &String| self.runs(line, &mut parser, &mut stack).unwrap_or_default();
        let lines = job.lines.iter().map(runs).collect();
        self.stopped.push_front((job.block, job.first + job.lines.len(), parser, stack));
        self.stopped.truncate(REMEMBERED_BLOCKS);
        Coloured { block: job.block, first: job.first, lines }
    }

    fn begin(&self, language: &str) -> (ParseState, ScopeStack) {
        let name = match language.to_lowercase().as_str() {
            "docker" | "dockerfile" | "containerfile" => "dockerfile",
            "shell" | "console" => "sh",
            "jsx" => "tsx",
            "jsonc" | "jsonl" => "json",
            "golang" => "go",
            "csharp" => "cs",
            _ => language,
        };
        let grammar = self.grammars.find_syntax_by_token(name);
        let grammar = grammar.unwrap_or_else(|| self.grammars.find_syntax_plain_text());
        let (mut parser, mut stack) = (ParseState::new(grammar), ScopeStack::new());
        if name == "dockerfile" {
            // Its grammar colours nothing before a FROM, which an excerpt lacks.
            self.runs("FROM scratch\n", &mut parser, &mut stack);
        }
        (parser, stack)
    }

    fn runs(
        &self,
        line: &str,
        parser: &mut ParseState,
        stack: &mut ScopeStack,
    ) -> Option<Vec<Run>> {
        if line.len() > MAX_LINE {
            return None;
        }
        let mut runs: Vec<Run> = Vec::new();
        let mut reach = |end: usize, stack: &ScopeStack| {
            let (end, ink) = (end as u16, self.ink(stack));
            match runs.last_mut() {
                Some(last) if last.ink == ink => last.end = end,
                Some(last) if last.end == end => {}
                _ => runs.push(Run { end, ink }),
            }
        };
        for (at, change) in parser.parse_line(line, &self.grammars).ok()? {
            reach(at, stack);
            stack.apply(&change).ok()?;
        }
        reach(line.len(), stack);
        Some(runs)
    }

    fn ink(&self, stack: &ScopeStack) -> Option<u8> {
        stack.as_slice().iter().rev().find_map(|scope| {
            let applies = |known: &Option<Scope>| known.is_some_and(|it| it.is_prefix_of(*scope));
            self.scopes.iter().position(applies).map(|at| at as u8)
        })
    }
}
