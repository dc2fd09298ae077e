//! Attaches the files and images that a prompt names with `@`, as `read` would give them.

use std::collections::BTreeSet;

use async_trait::async_trait;

use super::Files;
use super::read::{Args, Read};
use crate::agent::{Attachment, Hook, Note, Tool, ToolContext};
use crate::platform::sandbox::Access;
use crate::protocol::text::one_line;

const MAX_MENTIONS: usize = 16;
/// A pasted log may hold any number of words that only look like mentions.
const MAX_CANDIDATES: usize = 200;
const LEAST_BUDGET: usize = 600;

#[async_trait]
impl Hook for Files {
    async fn attachments(&self, prompt: &str, cx: &ToolContext) -> Vec<Attachment> {
        let (mut targets, mut known) = (Vec::new(), BTreeSet::new());
        let mut words = mentions(prompt);
        for word in words.by_ref().take(MAX_CANDIDATES) {
            // The sentence's punctuation is part of the name only if there is such a file.
            for path in [word, without_punctuation(word)] {
                if let Ok(target) = self.resolve(path).await
                    && !path.is_empty()
                    && target.kind.is_some()
                {
                    targets.extend(known.insert(target.real.clone()).then_some((path, target)));
                    break;
                }
            }
        }
        if targets.len() > MAX_MENTIONS {
            cx.warn(format!("only the first {MAX_MENTIONS} files are attached. Mention fewer"));
        } else if words.next().is_some() {
            cx.warn(format!(
                "an @ after the first {MAX_CANDIDATES} attaches nothing. Put pasted text in a fenced block"
            ));
        }
        targets.truncate(MAX_MENTIONS);
        let mut cx = cx.clone();
        cx.budget = (cx.budget * 2 / targets.len().max(2)).max(LEAST_BUDGET);
        let mut attached = Vec::new();
        for (path, target) in targets {
            let (text, images) = match self.sandbox.read_access(&target.real) {
                Access::Ask(reason) | Access::Denied(reason) => {
                    (format!("Not attached: {reason}."), Vec::new())
                }
                Access::Allowed => match Read(self.clone()).run(Args::whole(path), &cx).await {
                    Ok(output) => (output.text, output.images),
                    Err(error) => (error.text, Vec::new()),
                },
            };
            let source = format!("@{}", one_line(&target.name, 200).replace('"', "'"));
            attached.push(Attachment { note: Note { source, text }, images });
        }
        attached
    }
}

pub fn without_punctuation(word: &str) -> &str {
    word.trim_end_matches(['.', ',', ';', ':', '!', '?', ')'])
}

/// What follows each `@` that starts a word: up to the next blank, or between double quotes.
/// A fenced block is somebody else's text, and has none.
pub fn mentions(prompt: &str) -> impl Iterator<Item = &str> {
    let mut fence = 0;
    let is_own = move |line: &&str| {
        let rest = line.trim().trim_start_matches('`');
        match line.trim().len() - rest.len() {
            ticks if ticks < 3 || rest.contains('`') => return fence == 0,
            ticks if fence > 0 && ticks >= fence && rest.is_empty() => fence = 0,
            // A block that troop appends must hold even if the user left a shorter one open.
            ticks => fence = fence.max(ticks),
        }
        false
    };
    prompt.lines().filter(is_own).flat_map(mentions_in_line)
}

fn mentions_in_line(line: &str) -> impl Iterator<Item = &str> {
    let starts_word =
        |at: &usize| line[..*at].chars().next_back().is_none_or(|c| c.is_whitespace() || c == '(');
    line.match_indices('@').map(|(at, _)| at).filter(starts_word).filter_map(|at| {
        let rest = &line[at + 1..];
        match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => rest.split(char::is_whitespace).next(),
        }
    })
}
