//! The `grep` tool, on ripgrep's libraries.

use std::fmt::Write;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::Files;
use super::cut::word_length;
use super::glob::{FilePattern, search_title};
use super::pieces::{self, Piece};
use super::walk::{Findings, Summary, Walk};
use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::blocking;
use crate::protocol::text::counted;

/// Of a longer line, only about this much around the match is shown.
const SHOWN_LINE_BYTES: usize = 300;
/// A file with a longer line is given up.
const MAX_LINE_BYTES: usize = 64 << 20;
const MAX_PATTERN_BYTES: usize = 10_000;
/// What a shown line has besides its text, at the least.
const LEAST_PREFIX: &str = "f:1:\n";

pub struct Grep(pub(super) Files);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    pattern: String,
    path: Option<String>,
    /// Such as *.py
    glob: Option<String>,
}

#[async_trait]
impl Tool for Grep {
    type Args = Args;

    const NAME: &'static str = "grep";
    const DESCRIPTION: &'static str = "Search inside files with a regex. Gives path:line:text.";

    fn title(&self, args: &Args) -> String {
        search_title(&args.pattern, args.path.as_deref())
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Reads
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let (path, glob) = match (args.path.as_deref(), args.glob.as_deref()) {
            // As a shell would have taken it.
            (Some(path), None) if path.contains('*') => self.0.split_root(None, path),
            (path, glob) => self.0.split_root(path, glob.unwrap_or_default()),
        };
        let (walk, glob, budget) = (self.0.walk(path, cx).await?, glob.to_owned(), cx.budget);
        blocking(move || {
            let filter = (!glob.is_empty()).then(|| FilePattern::new(&glob, &walk));
            let (matcher, note) = compile(&args.pattern)?;
            let found = search(&walk, &matcher, filter.transpose()?.as_ref(), budget)?;
            Ok(ToolOutput::text(note + &walk.with_gaps(found)))
        })
        .await
    }
}

/// The matcher, and a line for the model if the pattern had to be taken as plain text.
fn compile(pattern: &str) -> Result<(RegexMatcher, String), ToolError> {
    let pattern = pattern.trim_end_matches(['\r', '\n']);
    if pattern.is_empty() || pattern.len() > MAX_PATTERN_BYTES {
        return Err(ToolError::failed(format!(
            "The pattern must have 1 to {MAX_PATTERN_BYTES} bytes."
        )));
    }
    let mut builder = RegexMatcherBuilder::new();
    builder.multi_line(true).crlf(true);
    let error = match builder.build(pattern) {
        Ok(matcher) => return Ok((matcher, String::new())),
        Err(error) => error,
    };
    let cause = match error.kind() {
        grep_regex::ErrorKind::NotAllowed(_) => "a match cannot span lines".into(),
        _ => error.to_string().lines().last().unwrap_or_default().replace("error: ", ""),
    };
    // With these in it, a regex was meant, and a literal search would wrongly find nothing.
    let is_regex = ["(?", ".*", ".+", "\\", "|", "\n"].iter().any(|mark| pattern.contains(mark));
    match builder.fixed_strings(true).build(pattern) {
        Ok(matcher) if !is_regex => {
            Ok((matcher, "[Not a valid regex, so searched as plain text.]\n".into()))
        }
        _ => Err(ToolError::failed(format!(
            "The pattern is not a valid regex: {cause}. Put \\ before ( [ {{ to match them as text."
        ))),
    }
}

fn search(
    walk: &Walk,
    matcher: &RegexMatcher,
    filter: Option<&FilePattern>,
    budget: usize,
) -> Result<String, ToolError> {
    let (findings, is_binary) = (&Findings::new(budget), &AtomicBool::new(false));
    walk.run(|| {
        let (mut searcher, matcher) = (searcher(true), matcher.clone());
        move |entry| {
            let path = entry.path();
            let is_wanted = entry.file_type().is_some_and(|it| it.is_file())
                && filter.is_none_or(|filter| filter.matches(path));
            if !is_wanted || !walk.may_read(path) {
                return;
            }
            let file = Searched { walk, findings, matcher: &matcher, path };
            if path != walk.root {
                // In a folder, a binary file is passed over in silence.
                file.report(&[file.search(&mut searcher, &pieces::WHOLE)]);
            } else if file.report(&file.search_on_every_core()) == End::Binary {
                is_binary.store(true, Relaxed);
            }
        }
    })?;
    Ok(match findings.summary() {
        Summary { text, .. } if is_binary.load(Relaxed) => {
            format!("{text}[The search stopped at binary data. Use grep -a in shell.]")
        }
        Summary { lines: 0, .. } => walk.nothing("No matches"),
        Summary { text, shown, lines, .. } if shown == lines => text,
        Summary { text, shown, lines, files } => format!(
            "{text}[{shown} of {lines} matching lines in {}. For the rest, narrow the pattern, path or glob.]",
            counted(files, "file")
        ),
    })
}

fn searcher(is_at_start: bool) -> Searcher {
    let mut builder = SearcherBuilder::new();
    builder.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_LINE_BYTES));
    builder.line_terminator(LineTerminator::crlf()).bom_sniffing(is_at_start).build()
}

/// One file.
#[derive(Clone, Copy)]
struct Searched<'a> {
    walk: &'a Walk,
    findings: &'a Findings,
    matcher: &'a RegexMatcher,
    path: &'a Path,
}

/// The matching lines of one piece. Those past the room for them are only counted.
#[derive(Default)]
struct Hits {
    shown: Vec<(u64, String)>,
    room: usize,
    count: usize,
    end: End,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum End {
    #[default]
    Failed,
    Binary,
    AfterLines(u64),
}

impl Searched<'_> {
    fn search(self, searcher: &mut Searcher, range: &Range<u64>) -> Hits {
        let mut hits = Hits::default();
        let Ok(mut piece) = Piece::open(self.path, range) else { return hits };
        let reader = Cancellable(&mut piece, &self.walk.cancel);
        let searched = searcher.search_reader(self.matcher, reader, Collector(self, &mut hits));
        if searched.is_ok() && hits.end != End::Binary {
            hits.end = End::AfterLines(piece.lines.unwrap_or_default());
        }
        hits
    }

    fn search_on_every_core(self) -> Vec<Hits> {
        let ranges = pieces::cut(self.path).unwrap_or_else(|_| vec![pieces::WHOLE]);
        let mut all: Vec<_> = ranges.iter().map(|_| Hits::default()).collect();
        std::thread::scope(|scope| {
            for (range, hits) in ranges.iter().zip(&mut all) {
                scope.spawn(move || *hits = self.search(&mut searcher(range.start == 0), range));
            }
        });
        all
    }

    /// Adds the pieces to the findings, up to one that ended early. Gives the last one's end.
    fn report(self, pieces: &[Hits]) -> End {
        let (mut text, mut count, mut end) = (String::new(), 0, End::AfterLines(0));
        for hits in pieces {
            let End::AfterLines(before) = end else { break };
            for (number, line) in &hits.shown {
                let _ = writeln!(text, "{}:{}:{line}", self.walk.name(self.path), before + number);
            }
            count += hits.count;
            end = match hits.end {
                End::AfterLines(lines) => End::AfterLines(before + lines),
                early => early,
            };
        }
        if end == End::Failed {
            self.walk.give_up(self.path);
        }
        if count > 0 {
            self.findings.add(self.path, text, count);
        }
        end
    }
}

struct Cancellable<'a>(&'a mut Piece, &'a CancellationToken);

impl io::Read for Cancellable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Ok(0) } else { self.0.read(buffer) }
    }
}

struct Collector<'a>(Searched<'a>, &'a mut Hits);

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let Self(file, hits) = self;
        if hits.count == 0 {
            hits.room = file.findings.room_for(file.path);
        }
        hits.count += 1;
        if hits.room > 0 {
            let line = found.bytes().strip_suffix(b"\n").unwrap_or(found.bytes());
            let line = around_match(line.strip_suffix(b"\r").unwrap_or(line), file.matcher);
            hits.room = hits.room.saturating_sub(line.len() + LEAST_PREFIX.len());
            hits.shown.push((found.line_number().unwrap_or(0), line));
        }
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.1.end = End::Binary;
        Ok(false)
    }
}

fn around_match(line: &[u8], matcher: &RegexMatcher) -> String {
    if line.len() <= SHOWN_LINE_BYTES {
        return String::from_utf8_lossy(line).into_owned();
    }
    let at = matcher.find(line).ok().flatten().map_or(0, |found| found.start());
    let start = at.saturating_sub(SHOWN_LINE_BYTES / 3).min(line.len() - SHOWN_LINE_BYTES);
    let end = start + SHOWN_LINE_BYTES;
    let (start, end) =
        (start - word_length(line[..start].iter().rev()), end + word_length(line[end..].iter()));
    let part = String::from_utf8_lossy(&line[start..end]);
    let dots = |is_cut: bool| if is_cut { "..." } else { "" };
    // The cuts may have split a character.
    let part = part.trim_matches('\u{fffd}');
    format!("{}{part}{}", dots(start > 0), dots(end < line.len()))
}
