//! What fills the window, part by part.

use super::history::{History, bytes_of};
use crate::protocol::{Block, ContextPart, ContextReport, Role};

pub fn of(history: &History) -> ContextReport {
    let prefix = history.request().prefix;
    let mut sizes: Vec<(String, usize)> = Vec::new();
    let mut add = |name: &str, bytes: usize| match sizes.iter_mut().find(|(known, _)| known == name)
    {
        Some((_, total)) => *total += bytes,
        None => sizes.push((name.into(), bytes)),
    };
    let noted: usize = prefix.notes.values().map(String::len).sum();
    add("system prompt", prefix.system.len().saturating_sub(noted));
    prefix.notes.iter().for_each(|(source, text)| add(source, text.len()));
    add("tools", serde_json::to_vec(&prefix.tools).map_or(0, |json| json.len()));
    add("examples", prefix.examples.iter().flat_map(|message| &message.blocks).map(bytes_of).sum());
    for message in history.messages() {
        for block in &message.blocks {
            let name = match block {
                Block::Text { text } if message.role == Role::User => {
                    note_source(text).unwrap_or("your messages")
                }
                Block::ToolCall(_) => "tool calls",
                Block::ToolResult(_) => "tool results",
                _ => "replies",
            };
            add(name, bytes_of(block));
        }
    }

    let gauge = history.gauge();
    let all_bytes = sizes.iter().map(|(_, bytes)| *bytes as u64).sum::<u64>().max(1);
    let parts = sizes.into_iter().filter(|(_, bytes)| *bytes > 0).map(|(name, bytes)| {
        ContextPart { name, tokens: gauge.used.saturating_mul(bytes as u64) / all_bytes }
    });
    ContextReport { window: gauge.window, molts_at: gauge.molts_at(), parts: parts.collect() }
}

fn note_source(text: &str) -> Option<&str> {
    Some(text.strip_prefix("<note from=\"")?.split_once('"')?.0)
}
