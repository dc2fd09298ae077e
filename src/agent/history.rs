//! What the model sees, as a fold over the stored events.
//!
//! A message that has been sent never changes, so each request extends the one before.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Note;
use crate::protocol::{
    Block, EventKind, Message, ModelInfo, Prefix, Role, ToolCall, ToolResult, calls_of,
};
use crate::provider::Request;

#[derive(Default)]
pub struct History {
    model: Option<ModelInfo>,
    prefix: Arc<Prefix>,
    messages: Vec<Message>,
    epoch: u64,
    /// The last message is the user's and has not been sent, so more may join it.
    last_is_open: bool,
    in_turn: bool,
    call_ids: HashSet<String>,
    notes: HashMap<String, String>,
    /// Tokens as the server last counted them, and bytes added since.
    counted_tokens: u64,
    uncounted_bytes: usize,
    message_bytes: usize,
}

impl History {
    /// An empty history that no encoder can take for this one.
    pub fn successor(&self) -> Self {
        Self { epoch: self.epoch + 1, ..Self::default() }
    }

    pub fn apply(&mut self, event: &EventKind) {
        match event {
            EventKind::Model(model) => self.model = Some(model.clone()),
            EventKind::Prefix(prefix) => {
                self.prefix = prefix.clone();
                self.epoch += 1;
                self.counted_tokens = 0;
                let prefix_bytes = serde_json::to_vec(prefix).map_or(0, |json| json.len());
                self.uncounted_bytes = prefix_bytes + self.message_bytes;
            }
            EventKind::TurnStart => self.in_turn = true,
            EventKind::User { text, images } => {
                self.add_for_user(Block::text(text));
                images.iter().for_each(|image| self.add_for_user(Block::Image(image.clone())));
            }
            EventKind::Note { source, text } => {
                self.notes.insert(source.clone(), text.clone());
                self.add_for_user(Block::text(format!(
                    "<note from=\"{source}\">\n{text}\n</note>"
                )));
            }
            EventKind::StepStart { .. } => self.last_is_open = false,
            EventKind::Reply(reply) if says_something(&reply.blocks) => {
                self.call_ids.extend(calls_of(&reply.blocks).map(|call| call.id.clone()));
                reply.blocks.iter().for_each(|block| self.count(block));
                self.messages.push(Message { role: Role::Assistant, blocks: reply.blocks.clone() });
                self.last_is_open = false;
                if reply.usage.input_tokens > 0 {
                    self.counted_tokens =
                        reply.usage.input_tokens.saturating_add(reply.usage.output_tokens);
                    self.uncounted_bytes = 0;
                }
            }
            EventKind::ToolResult { result, .. } => self.add_result(result),
            EventKind::TurnEnd { .. } => (self.in_turn, self.last_is_open) = (false, false),
            _ => {}
        }
    }

    fn add_for_user(&mut self, block: Block) {
        self.count(&block);
        match self.messages.last_mut() {
            Some(last) if self.last_is_open => last.blocks.push(block),
            _ => self.messages.push(Message { role: Role::User, blocks: vec![block] }),
        }
        self.last_is_open = true;
    }

    fn add_result(&mut self, result: &ToolResult) {
        if self.unanswered().next().is_none_or(|call| call.id != result.id) {
            return;
        }
        let block = Block::ToolResult(result.clone());
        self.count(&block);
        match self.messages.last_mut() {
            Some(last) if last.role == Role::Tool => last.blocks.push(block),
            _ => self.messages.push(Message { role: Role::Tool, blocks: vec![block] }),
        }
    }

    fn count(&mut self, block: &Block) {
        let bytes = match block {
            Block::Text { text } | Block::ToolResult(ToolResult { text, .. }) => text.len(),
            Block::ToolCall(call) => serde_json::to_vec(&call.arguments).map_or(0, |j| j.len()),
            // Whether these are read again, and at what cost, depends on the server.
            Block::Thinking { .. } | Block::Image(_) => 0,
        };
        self.uncounted_bytes += bytes;
        self.message_bytes += bytes;
    }

    /// The calls of the last reply that have no result yet.
    pub fn unanswered(&self) -> impl Iterator<Item = &ToolCall> {
        let (blocks, answered) = match self.messages.as_slice() {
            [.., reply, last] if last.role == Role::Tool => (&reply.blocks[..], last.blocks.len()),
            [.., last] => (&last.blocks[..], 0),
            [] => (&[][..], 0),
        };
        calls_of(blocks).skip(answered)
    }

    pub fn request(&self) -> Request<'_> {
        Request { prefix: &self.prefix, messages: &self.messages, epoch: self.epoch, format: None }
    }

    pub fn model(&self) -> Option<&ModelInfo> {
        self.model.as_ref()
    }

    pub fn has_prefix(&self) -> bool {
        !self.prefix.system.is_empty()
    }

    pub fn is_in_turn(&self) -> bool {
        self.in_turn
    }

    pub fn has_unsent_input(&self) -> bool {
        self.last_is_open
    }

    /// The model has not answered the last thing it was told.
    pub fn awaits_reply(&self) -> bool {
        self.messages.last().is_some_and(|last| last.role != Role::Assistant)
    }

    /// The model was already told this, and nothing else from its source since.
    pub fn knows(&self, note: &Note) -> bool {
        match self.notes.get(&note.source) {
            Some(told) => *told == note.text,
            None => self.prefix.system.contains(&note.text),
        }
    }

    pub fn has_call(&self, id: &str) -> bool {
        self.call_ids.contains(id)
    }

    /// Tokens that the server counted, and bytes that were added since.
    pub fn size(&self) -> (u64, usize) {
        (self.counted_tokens, self.uncounted_bytes)
    }
}

/// A reply with only reasoning or white space stays out of the history: servers refuse those.
pub fn says_something(blocks: &[Block]) -> bool {
    blocks.iter().any(|block| match block {
        Block::Text { text } => !text.trim().is_empty(),
        Block::Thinking { .. } => false,
        _ => true,
    })
}
