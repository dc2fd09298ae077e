//! The `glob` tool, and the file patterns that `grep` takes too.

use std::path::{Path, is_separator};

use async_trait::async_trait;
use globset::{GlobBuilder, GlobMatcher};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Files;
use super::walk::{Findings, Summary, Walk};
use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::{blocking, fs};
use crate::protocol::text::one_line;

const MAX_PATTERN_BYTES: usize = 1000;
const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

pub struct Glob(pub(super) Files);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    pattern: String,
    path: Option<String>,
}

#[async_trait]
impl Tool for Glob {
    type Args = Args;

    const NAME: &'static str = "glob";
    const DESCRIPTION: &'static str = "Find files by name, such as *.py or src/**/*.ts.";

    fn title(&self, args: &Args) -> String {
        search_title(&args.pattern, args.path.as_deref())
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Reads
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let (path, pattern) = self.0.split_root(args.path.as_deref(), &args.pattern);
        let (walk, pattern, budget) = (self.0.walk(path, cx).await?, pattern.to_owned(), cx.budget);
        blocking(move || list(&walk, &FilePattern::new(&pattern, &walk)?, budget)).await
    }
}

pub fn search_title(pattern: &str, path: Option<&str>) -> String {
    match path.filter(|path| !matches!(*path, "" | ".")) {
        Some(path) => format!("{pattern} in {path}"),
        None => pattern.into(),
    }
}

impl Files {
    /// The folder to walk, and the pattern for it. A pattern that starts with a folder names its own.
    pub(super) fn split_root<'a>(
        &self,
        path: Option<&'a str>,
        pattern: &'a str,
    ) -> (&'a str, &'a str) {
        let path = path.filter(|path| !matches!(*path, "" | "."));
        let fixed = &pattern[..pattern.find(WILDCARDS).unwrap_or(pattern.len())];
        let names_root = |at: &usize| {
            Path::new(fixed).has_root()
                || fixed.starts_with("~/")
                || fixed.starts_with("../")
                || path.is_none() && self.sandbox.workspace().join(&fixed[..*at]).is_dir()
        };
        match fixed.rfind(is_separator).filter(names_root) {
            // The slash stays on the pattern, which ties it to that folder.
            Some(at) => (&pattern[..=at], &pattern[at..]),
            None => (path.unwrap_or("."), pattern),
        }
    }
}

fn list(walk: &Walk, pattern: &FilePattern, budget: usize) -> Result<ToolOutput, ToolError> {
    let findings = Findings::new(budget);
    walk.run(|| {
        |entry| {
            let path = entry.path();
            if !pattern.matches(path) {
                return;
            }
            if findings.room_for(path) == 0 {
                findings.add(path, String::new(), 1);
            } else if let Ok(Some(_)) = fs::kind(path) {
                // The walker goes by path, so a link swapped in could have led it elsewhere.
                findings.add(path, walk.name(path) + "\n", 1);
            }
        }
    })?;
    let text = match findings.summary() {
        Summary { files: 0, .. } => walk.nothing("No files match"),
        Summary { text, shown, files, .. } if shown == files => text,
        Summary { text, shown, files, .. } => {
            format!("{text}[{shown} of {files} files. For the rest, narrow the pattern or path.]")
        }
    };
    Ok(ToolOutput::text(walk.with_gaps(text)))
}

/// Without a slash it matches a file's name at any depth; with one, its path. `!` negates.
pub struct FilePattern<'a> {
    matcher: GlobMatcher,
    /// Models give paths from the searched folder and from the workspace alike.
    bases: Option<[&'a Path; 2]>,
    negated: bool,
}

impl<'a> FilePattern<'a> {
    pub fn new(pattern: &str, walk: &'a Walk) -> Result<Self, ToolError> {
        let invalid = |why: &dyn std::fmt::Display| {
            ToolError::failed(format!("{} is not a valid glob: {why}.", one_line(pattern, 80)))
        };
        if pattern.len() > MAX_PATTERN_BYTES || pattern.matches('{').count() > 20 {
            return Err(invalid(&"it is too long"));
        }
        let (negated, glob) =
            pattern.trim().strip_prefix('!').map_or((false, pattern.trim()), |rest| (true, rest));
        let other = if glob.starts_with('/') { &walk.root } else { walk.workspace() };
        let bases = glob.contains('/').then_some([&walk.root, other]);
        let glob = match glob.trim_start_matches("./").trim_start_matches('/') {
            "" | "." => "**".into(),
            folder if folder.ends_with('/') => format!("{folder}**"),
            glob => glob.to_owned(),
        };
        let glob = GlobBuilder::new(&glob).literal_separator(true).build();
        let matcher = glob.map_err(|error| invalid(error.kind()))?.compile_matcher();
        Ok(Self { matcher, bases, negated })
    }

    pub fn matches(&self, path: &Path) -> bool {
        let from =
            |base: &&Path| path.strip_prefix(base).is_ok_and(|rest| self.matcher.is_match(rest));
        self.negated
            != match self.bases {
                Some(bases) => bases.iter().any(from),
                None => path.file_name().is_some_and(|name| self.matcher.is_match(name)),
            }
    }
}
