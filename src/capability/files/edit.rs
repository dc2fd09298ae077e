//! The `edit` tool. When it changes nothing, it gives the model real text to try again from.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::change::{Change, Original, open_text, too_large, unchanged};
use super::document::Document;
use super::excerpt::{Excerpt, Wanted};
use super::gate::Target;
use super::matching::{self, Miss};
use super::read::read_first;
use super::seen::{ALL_LINES, Knowledge};
use super::{Files, NOTE_BYTES, Recorder};
use crate::agent::{Caller, Detour, Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::blocking;
use crate::protocol::text::counted;

pub struct Edit(pub(super) Files, pub(super) Arc<dyn Recorder>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
}

#[async_trait]
impl Tool for Edit {
    type Args = Args;

    const NAME: &'static str = "edit";
    const DESCRIPTION: &'static str = "Replace text in a file. Copy old_string exactly from the file; it must occur once, unless replace_all.";

    fn title(&self, args: &Args) -> String {
        args.path.clone()
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Writes
    }

    async fn detour(&self, args: Args) -> Option<Detour> {
        let path = args.path.clone();
        let look = move |document: &Document, is_news| {
            let [old, new] = [&args.old_string, &args.new_string].map(|text| document.plain(text));
            match matching::replace(&document.text, &old, &new, args.replace_all == Some(true))
                .err()?
            {
                _ if is_news => Some(read_first(args.path)),
                Miss::NotFound => {
                    let (old, new) = changed_word(&old, &new, &document.text)?;
                    let arguments =
                        [("path", &*args.path), ("old_string", old), ("new_string", new)];
                    let arguments = arguments.map(|(name, value)| (name.into(), value.into()));
                    Some(Detour { tool: Self::NAME, arguments: arguments.into_iter().collect() })
                }
                _ => None,
            }
        };
        self.0.peek(&path, look).await
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let target = self.0.changeable(&args.path, cx).await?;
        if target.kind.is_none() && !args.old_string.is_empty() {
            return Err(self.0.missing(&target, cx).await);
        }
        let (files, context) = (self.0.clone(), cx.clone());
        let (change, text) = blocking(move || plan(&files, target, args, &context)).await?;
        let diffs = self.0.commit(Self::NAME, vec![change], &self.1, cx).await?;
        Ok(ToolOutput { text, diffs, ..ToolOutput::default() })
    }
}

fn plan(
    files: &Files,
    target: Target,
    args: Args,
    cx: &ToolContext,
) -> Result<(Change, String), ToolError> {
    let name = target.name.clone();
    let Some(before) = Original::load(&target)? else {
        if !args.old_string.is_empty() {
            return Err(unchanged(&target, "it has just been deleted"));
        }
        return Ok((Change::new(target, None, args.new_string.into()), format!("Created {name}")));
    };
    let document = open_text(&target, &before.bytes)?;
    // A model that saw the file through shell may copy its byte-order mark.
    let [old, new] = [&args.old_string, &args.new_string].map(|text| document.plain(text));
    let edited = matching::replace(&document.text, &old, &new, args.replace_all == Some(true));
    let edited = edited.map_err(|miss| {
        let mut error = unchanged(&target, &explain(&miss, &old, &document.text));
        let budget = cx.budget.saturating_sub(error.text.len());
        let sought = match miss {
            Miss::NotFound | Miss::Indentation => Some(old.as_str()),
            Miss::Applied { .. } => Some(new.as_str()),
            _ => None,
        };
        let evidence = Evidence { target: &target, original: &before, document: &document, sought };
        error.text += &files.show(&evidence, budget, cx);
        error
    })?;
    let after = document.save(&edited.text).map_err(|why| unchanged(&target, why))?;
    let text = match edited.places {
        1 => format!("Edited {name}"),
        places => format!("Edited {name} in {}", counted(places, "place")),
    };
    Ok((Change::new(target, Some(before), after), text))
}

/// The one word that an edit changes, if only its punctuation is wrong: that word occurs once, on
/// a line with just the same words, as `port = 80` has with `"port": 80,`.
fn changed_word<'a>(old: &'a str, new: &'a str, text: &str) -> Option<(&'a str, &'a str)> {
    let pairs = || old.split(' ').zip(new.split(' ')).filter(|(old, new)| old != new);
    let (from, to) = pairs().next()?;
    let words = |text: &str| -> Vec<String> {
        text.split(|c: char| !c.is_alphanumeric())
            .filter(|it| !it.is_empty())
            .map(Into::into)
            .collect()
    };
    let is_plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    let is_clear = old.split(' ').count() == new.split(' ').count()
        && pairs().count() == 1
        && is_plain(from)
        && is_plain(to)
        && text.matches(from).count() == 1
        && text.lines().any(|line| line.contains(from) && words(line) == words(old));
    is_clear.then_some((from, to))
}

fn explain(miss: &Miss, old: &str, text: &str) -> String {
    match miss {
        Miss::Empty => "old_string is empty. To add text, give a line beside it as old_string and repeat that line in new_string".into(),
        Miss::TooLarge => too_large(),
        Miss::Same => "old_string and new_string are the same".into(),
        Miss::Applied { line } => format!("the edit seems already applied, since new_string is at line {line}"),
        Miss::Several { count, lines } => {
            let more = if *count > lines.len() { ", ..." } else { "" };
            let lines = lines.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
            format!("old_string matches {count} times (lines {lines}{more}). Add a neighbouring line to it, or set replace_all")
        }
        Miss::Indentation => "old_string is indented differently there".into(),
        Miss::NotFound if old.contains('\u{fffd}') => {
            "old_string was not found. \u{fffd} stands for bytes that are not UTF-8; use text without it".into()
        }
        Miss::NotFound if text.contains('\r') && !text.contains('\n') => "old_string was not found. The file's lines end in a lone CR; edit one at a time".into(),
        Miss::NotFound => "old_string was not found".into(),
    }
}

/// A file that a change did not fit.
pub struct Evidence<'a> {
    pub target: &'a Target,
    pub original: &'a Original,
    pub document: &'a Document,
    /// The text whose nearest lines are worth showing.
    pub sought: Option<&'a str>,
}

impl Files {
    /// The whole text if the agent has not read it and it fits, or else the nearest lines.
    pub(super) fn show(&self, evidence: &Evidence, budget: usize, cx: &ToolContext) -> String {
        let Evidence { target, original, document, sought } = evidence;
        cx.touch(&target.real);
        let room = budget.saturating_sub(2 * NOTE_BYTES);
        let is_news = cx.caller != Caller::User
            && matches!(
                self.seen.knowledge(&target.real, original.hash),
                Knowledge::Unread | Knowledge::Stale
            );
        if !is_news || document.text.len() > room {
            let Some(sought) = sought else { return String::new() };
            if let Some(nearest) = matching::nearest(&document.text, sought, room) {
                return format!(" The nearest text, at line {}:\n{}", nearest.line, nearest.text);
            }
        }
        let wanted = Wanted { lines: ALL_LINES, budget: room + NOTE_BYTES, to_the_end: true };
        let Ok(excerpt) = Excerpt::read(&original.bytes[..], &wanted, &cx.cancel) else {
            return String::new();
        };
        self.seen.record(&target.real, original.hash, excerpt.lines());
        // A weak model heeds only what comes last, and gives up unless that is the next step.
        let text = excerpt.render().unwrap_or_default();
        format!(
            " The file's text:\n{text}\n[Call edit again, with old_string copied from this text.]"
        )
    }
}
