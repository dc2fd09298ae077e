//! The text that carries the work across a molt.

use super::history::{History, is_announcement};
use crate::protocol::text::{clip_middle, one_line};
use crate::protocol::{Block, Molt, Role, ToolStatus};

pub const REST_IS_IN_HISTORY: &str = "[The history tool has the whole of this message.]";
const LINE_CHARS: usize = 160;

/// What the model wrote, or else the last handover, and then as many of the latest steps as fit in
/// `budget` bytes: a weak model's own account often leaves out what it has just done.
pub fn compose(written: Option<&str>, history: &History, budget: usize) -> String {
    let account = match written {
        Some(text) => clip_middle(text.trim(), budget),
        None => clip_middle(history.last_handover(), budget / 2),
    };
    let mut room = if written.is_some() { budget / 3 } else { budget - account.len().min(budget) };
    let blocks = history.messages().iter().skip(usize::from(history.molts() > 0));
    let blocks =
        blocks.flat_map(|message| message.blocks.iter().map(|block| (message.role, block)));
    let mut latest = Vec::new();
    for line in blocks.rev().filter_map(|(role, block)| describe(role, block)) {
        let Some(left) = room.checked_sub(line.len() + 1) else { break };
        room = left;
        latest.push(line);
    }
    if latest.is_empty() {
        return account.into_owned();
    }
    latest.reverse();
    format!("{account}\n\nThe latest steps:\n{}", latest.join("\n")).trim_start().to_owned()
}

fn describe(role: Role, block: &Block) -> Option<String> {
    let (label, text) = match block {
        Block::Text { text } if text.starts_with("<note ") || text.trim().is_empty() => {
            return None;
        }
        Block::Text { text } if role == Role::User => ("The user said".into(), text.into()),
        Block::Text { text } => ("You said".into(), text.into()),
        Block::ToolCall(call) => {
            (format!("You called {}", call.name), serde_json::to_string(&call.arguments).ok()?)
        }
        Block::ToolResult(result) if result.status == ToolStatus::Ok => {
            ("Result".into(), result.text.clone())
        }
        Block::ToolResult(result) => (String::from("It failed"), result.text.clone()),
        Block::Thinking { .. } | Block::Image(_) => return None,
    };
    Some(one_line(&format!("- {label}: {text}"), LINE_CHARS))
}

/// Keeps the user's own words, what began the turn, and about `budget` bytes of the latest mail and
/// reports. In a long turn the rest would fill the window for good. Gives how many were dropped.
pub fn drop_old_news(request: &mut Vec<String>, budget: usize) -> usize {
    let (before, mut kept_bytes) = (request.len(), 0);
    for at in (1..before).rev() {
        if !is_announcement(&request[at]) {
            continue;
        }
        if kept_bytes < budget {
            kept_bytes += request[at].len();
        } else {
            request.remove(at);
        }
    }
    before - request.len()
}

/// The message that a context starts with after a molt.
pub fn opening(molt: &Molt) -> String {
    let mut text = String::new();
    if !molt.handover.is_empty() {
        text = format!(
            "<note from=\"handover\">\nYour context was cleared. Where things stand:\n{}\n</note>",
            molt.handover
        );
    }
    if !molt.request.is_empty() {
        text += &format!(
            "\n\nGo on with this request; do not redo what is done:\n\n{}",
            molt.request.join("\n\n")
        );
    }
    text.trim_start().to_owned()
}
