//! The `grep` tool, on ripgrep's libraries.

use std::fmt::Write;
use std::fs::File;
use std::io;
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
use super::walk::{Findings, Summary, Walk};
use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::{blocking, fs};
use crate::protocol::text::counted;

/// Of a longer line, only about this much around the match is shown.
const SHOWN_LINE_BYTES: usize = 300;
/// A file with a longer line is given up.
const MAX_LINE_BYTES: usize = 64 << 20;
const MAX_PATTERN_BYTES: usize = 10_000;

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
            Ok(ToolOutput::text(note + &found))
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
    let mut builder = SearcherBuilder::new();
    builder.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_LINE_BYTES));
    builder.line_terminator(LineTerminator::crlf());
    walk.run(|| {
        let (mut searcher, matcher) = (builder.build(), matcher.clone());
        move |entry| {
            let path = entry.path();
            let is_wanted = entry.file_type().is_some_and(|it| it.is_file())
                && filter.is_none_or(|filter| filter.matches(path));
            if !is_wanted || !walk.may_read(path) {
                return;
            }
            let mut hits = Hits {
                walk,
                findings,
                matcher: &matcher,
                path,
                is_binary,
                room: 0,
                text: String::new(),
                count: 0,
            };
            let searched = fs::open(path).and_then(|file| {
                searcher.search_reader(&matcher, Cancellable(file, &walk.cancel), &mut hits)
            });
            if searched.is_err() {
                walk.skip();
            }
            if hits.count > 0 {
                findings.add(path, hits.text, hits.count);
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

struct Cancellable<'a>(File, &'a CancellationToken);

impl io::Read for Cancellable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Ok(0) } else { self.0.read(buffer) }
    }
}

/// One file's matching lines. Those past the room for them are only counted.
struct Hits<'a> {
    walk: &'a Walk,
    findings: &'a Findings,
    matcher: &'a RegexMatcher,
    path: &'a Path,
    is_binary: &'a AtomicBool,
    room: usize,
    text: String,
    count: usize,
}

impl Sink for Hits<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        if self.count == 0 {
            self.room = self.findings.room_for(self.path);
        }
        self.count += 1;
        if self.text.len() < self.room {
            let line = found.bytes().strip_suffix(b"\n").unwrap_or(found.bytes());
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            let (name, number) = (self.walk.name(self.path), found.line_number().unwrap_or(0));
            let _ = writeln!(self.text, "{name}:{number}:{}", around_match(line, self.matcher));
        }
        Ok(true)
    }

    /// In a folder, a binary file is passed over. One that was asked for by name is reported.
    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        if self.path == self.walk.root {
            self.is_binary.store(true, Relaxed);
        }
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
