//! The `history` tool: the whole of this session, also what a molt took out of the window.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::blocking;
use crate::platform::store::Store;
use crate::protocol::text::{excerpt, lines_within};
use crate::protocol::{Event, EventKind, surviving, text_of};

const EXCERPT_CHARS: usize = 200;

pub struct History(pub Store);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Words that must all occur; leave out for the latest entries
    query: Option<String>,
    /// Read this entry instead
    entry: Option<u64>,
    /// The byte of the entry to start at
    offset: Option<usize>,
}

#[async_trait]
impl Tool for History {
    type Args = Args;

    const NAME: &'static str = "history";
    const DESCRIPTION: &'static str =
        "Search or read everything that was said and done in this session.";
    const BRIEF: Option<&'static str> = Some("");

    fn title(&self, args: &Args) -> String {
        args.entry
            .map(|number| format!("entry {number}"))
            .or(args.query.clone())
            .unwrap_or_default()
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Reads
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let events = self
            .0
            .events(&cx.session)
            .await
            .map_err(|error| ToolError::failed(error.to_string()))?;
        let budget = cx.budget;
        blocking(move || {
            let entries = entries(surviving(events));
            match args.entry {
                Some(number) => read(&entries, number, args.offset.unwrap_or(0), budget),
                None => Ok(search(&entries, &args.query.unwrap_or_default(), budget)),
            }
        })
        .await
        .map(ToolOutput::text)
    }
}

struct Entry {
    number: u64,
    label: String,
    text: String,
}

/// Earlier look-ups are left out, or each search would find itself.
fn entries(events: Vec<Event>) -> Vec<Entry> {
    let mut own_calls = std::collections::HashSet::new();
    let entry = |Event { seq: number, kind, .. }| {
        let (label, text) = match kind {
            EventKind::User { text, .. } => ("user".into(), text),
            EventKind::Notification(news) => (
                format!("{} {}", news.source, news.from).trim().into(),
                format!("{}\n{}", news.subject, news.text).trim().into(),
            ),
            EventKind::Reply(reply) => ("you".into(), text_of(&reply.blocks)),
            EventKind::Molt(molt) => ("handover".into(), molt.handover),
            EventKind::ToolCall { id, name, .. } if name == History::NAME => {
                return own_calls.insert(id).then_some(None)?;
            }
            EventKind::ToolCall { name, arguments, .. } => {
                (name, serde_json::to_string(&arguments).ok()?)
            }
            EventKind::ToolResult { result, .. } if !own_calls.contains(&result.id) => {
                ("result".into(), result.text)
            }
            _ => return None,
        };
        (!text.trim().is_empty()).then_some(Entry { number, label, text })
    };
    events.into_iter().filter_map(entry).collect()
}

fn search(entries: &[Entry], query: &str, budget: usize) -> String {
    let words: Vec<_> = query.split_whitespace().map(str::to_lowercase).collect();
    let has_all = |entry: &&Entry| {
        let text = entry.text.to_lowercase();
        words.iter().all(|word| text.contains(word))
    };
    let first = words.first().map_or("", String::as_str);
    let line = |entry: &Entry| {
        format!("{} {}: {}", entry.number, entry.label, excerpt(&entry.text, first, EXCERPT_CHARS))
    };
    match lines_within(entries.iter().rev().filter(has_all).map(line), budget) {
        Some(lines) => format!("Newest first. Pass a number as `entry` to read it whole.\n{lines}"),
        None => "No entry has all of those words.".into(),
    }
}

fn read(entries: &[Entry], number: u64, offset: usize, budget: usize) -> Result<String, ToolError> {
    let found = entries.iter().find(|entry| entry.number == number);
    let text = &found
        .ok_or_else(|| {
            ToolError::failed(format!("There is no entry {number}. Search with `query`."))
        })?
        .text;
    let (start, end) =
        (text.floor_char_boundary(offset), text.floor_char_boundary(offset.saturating_add(budget)));
    let more = if end < text.len() {
        format!("\n[{} bytes in all; go on with offset {end}]", text.len())
    } else {
        String::new()
    };
    Ok(format!("{}{more}", &text[start..end]))
}
