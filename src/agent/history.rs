//! What the model sees, as a fold over the stored events.
//!
//! A message that has been sent never changes, so each request extends the one before.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::BuildHasher;
use std::sync::Arc;

use super::window::{self, Gauge, tokens_in};
use super::{Note, handover};
use crate::protocol::text::one_line;
use crate::protocol::{
    Block, EventKind, Image, Message, ModelInfo, Molt, MoltCause, Notification, Outcome, Prefix,
    Role, ToolCall, ToolResult, calls_of,
};
use crate::provider::Request;

/// What a chat template puts around each piece.
const BLOCK_OVERHEAD: usize = 24;
/// The source of the kernel's own nudges.
pub const OWN_SOURCE: &str = "troop";
const CALLED_OFF: &str = "[The user interrupted this. Do it only if a later message asks for it.] ";
const IMAGES_LOST: &str =
    "[Images of this request did not fit and are left out. Do not guess at what they show.]";

#[derive(Default)]
pub struct History {
    model: Option<ModelInfo>,
    prefix: Arc<Prefix>,
    messages: Vec<Message>,
    epoch: u64,
    /// The last message is the user's and has not been sent, so more may join it.
    last_is_open: bool,
    in_turn: bool,
    /// The turn involves the model, unlike one that runs the user's own command.
    is_asking: bool,
    /// Hashes, since there is one for each call of the whole session.
    call_ids: HashSet<u64>,
    heard: HashSet<String>,
    notes: HashMap<String, String>,
    /// Tokens as the server last counted them, and bytes added since.
    counted_tokens: u64,
    uncounted_bytes: usize,
    message_bytes: usize,
    prefix_bytes: usize,
    open_request: Vec<String>,
    /// The images that came with it.
    open_images: Vec<Image>,
    /// The user stopped the last turn.
    was_called_off: bool,
    molts: u32,
    last_handover: String,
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
                let sent = (&prefix.system, &prefix.tools, &prefix.examples);
                self.prefix_bytes = serde_json::to_vec(&sent).map_or(0, |json| json.len());
                self.start_anew();
            }
            EventKind::Molt(molt) => self.shed(molt),
            EventKind::TurnStart => (self.in_turn, self.is_asking) = (true, false),
            EventKind::User { text, images } => {
                self.add_request(text.clone());
                images.iter().for_each(|image| self.add_for_user(Block::Image(image.clone())));
                self.open_images.extend_from_slice(images);
            }
            EventKind::Notification(news) => {
                self.heard.extend((!news.id.is_empty()).then(|| news.id.clone()));
                self.add_request(announce(news));
            }
            EventKind::Note { source, text } => {
                let is_update = source != OWN_SOURCE && self.told(source).is_some();
                let update = if is_update { "\n(This replaces the earlier text.)" } else { "" };
                self.notes.insert(source.clone(), text.clone());
                self.add_for_user(Block::text(format!(
                    "<note from=\"{source}\">\n{text}{update}\n</note>"
                )));
            }
            EventKind::StepStart { .. } => {
                (self.last_is_open, self.was_called_off, self.is_asking) = (false, false, true)
            }
            EventKind::Reply(reply) if says_something(&reply.blocks) => {
                for call in calls_of(&reply.blocks) {
                    self.call_ids.insert(self.call_ids.hasher().hash_one(&call.id));
                }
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
            EventKind::TurnEnd { .. } if !self.is_asking => self.in_turn = false,
            EventKind::TurnEnd { outcome, reason } => {
                self.was_called_off = *outcome == Outcome::Interrupted && reason.is_none();
                (self.in_turn, self.last_is_open) = (false, false);
                let is_answered = matches!(outcome, Outcome::Done | Outcome::Refused);
                // Of a row of unfinished turns, the first prompt and the latest few matter.
                let count = self.open_request.len();
                let stale = if is_answered {
                    0..count
                } else {
                    count.min(1)..count.saturating_sub(3).max(count.min(1))
                };
                self.open_request.drain(stale);
                self.open_images.retain(|_| !is_answered);
            }
            _ => {}
        }
    }

    fn add_request(&mut self, text: String) {
        if std::mem::take(&mut self.was_called_off) {
            let unmarked = self.open_request.iter_mut().filter(|it| !it.starts_with(CALLED_OFF));
            unmarked.for_each(|earlier| earlier.insert_str(0, CALLED_OFF));
        }
        self.is_asking = true;
        self.open_request.push(text.clone());
        self.add_for_user(Block::Text { text });
    }

    fn shed(&mut self, molt: &Molt) {
        let lost = self.images_lost_in(molt);
        self.open_images.drain(..lost);
        self.messages.clear();
        self.notes.clear();
        (self.message_bytes, self.last_is_open) = (0, false);
        self.start_anew();
        self.molts += 1;
        self.last_handover = molt.handover.clone();
        self.open_request = molt.request.clone();
        let opening = handover::opening(molt);
        if !opening.is_empty() {
            self.add_for_user(Block::text(opening));
            for image in self.open_images.clone() {
                self.add_for_user(Block::Image(image));
            }
            if lost > 0 && !molt.request.is_empty() {
                self.add_for_user(Block::text(IMAGES_LOST));
            }
            self.last_is_open = false;
        }
    }

    /// How many of the request's images, oldest first, there is no room for after `molt`.
    pub fn images_lost_in(&self, molt: &Molt) -> usize {
        let may_be_the_cause = molt.cause == MoltCause::Overflow && !self.has_replies();
        let room = window::images_carried(self.model.as_ref().and_then(|model| model.window));
        let kept = if may_be_the_cause || molt.request.is_empty() { 0 } else { room };
        self.open_images.len().saturating_sub(kept)
    }

    pub fn has_open_images(&self) -> bool {
        !self.open_images.is_empty()
    }

    /// The next request does not extend the last, and the server's count no longer holds.
    fn start_anew(&mut self) {
        self.epoch += 1;
        self.counted_tokens = 0;
        self.uncounted_bytes = self.prefix_bytes + self.message_bytes;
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
        let bytes = bytes_of(block) + BLOCK_OVERHEAD;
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

    /// A prompt has no finished turn yet.
    pub fn awaits_reply(&self) -> bool {
        !self.open_request.is_empty()
    }

    /// The model was already told this, and nothing else from its source since.
    pub fn knows(&self, note: &Note) -> bool {
        self.told(&note.source) == Some(&note.text)
    }

    fn told(&self, source: &str) -> Option<&String> {
        self.notes.get(source).or(self.prefix.notes.get(source))
    }

    /// Where the notes that the model has came from.
    pub fn sources(&self) -> BTreeSet<&String> {
        self.notes.keys().chain(self.prefix.notes.keys()).collect()
    }

    pub fn heard(&self) -> &HashSet<String> {
        &self.heard
    }

    pub fn has_call(&self, id: &str) -> bool {
        self.call_ids.contains(&self.call_ids.hasher().hash_one(id))
    }

    pub fn gauge(&self) -> Gauge {
        let request_bytes: usize = self.open_request.iter().map(String::len).sum();
        Gauge {
            window: self.model.as_ref().and_then(|model| model.window),
            fixed: tokens_in(self.prefix_bytes + request_bytes),
            used: self.counted_tokens.saturating_add(tokens_in(self.uncounted_bytes)),
        }
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The prompts since the last turn that the model finished.
    pub fn open_request(&self) -> &[String] {
        &self.open_request
    }

    /// The model has replied since the last molt, so there is something to shed.
    pub fn has_replies(&self) -> bool {
        self.messages.iter().any(|message| message.role == Role::Assistant)
    }

    pub fn molts(&self) -> u32 {
        self.molts
    }

    pub fn last_handover(&self) -> &str {
        &self.last_handover
    }

    /// Adds a message for one request only. [`Self::end_aside`] must follow.
    pub fn begin_aside(&mut self, text: String) {
        self.messages.push(Message { role: Role::User, blocks: vec![Block::Text { text }] });
    }

    pub fn end_aside(&mut self) {
        self.messages.pop();
        self.epoch += 1;
    }
}

/// Nothing that the sender wrote can close the tag and go on as the user.
fn announce(Notification { source, from, subject, text, id }: &Notification) -> String {
    if from.is_empty() {
        return text.clone();
    }
    let fields = [("from", from), ("subject", subject), ("id", id)].into_iter();
    let fields = fields.filter(|(_, value)| !value.is_empty()).map(|(name, value)| {
        format!(" {name}=\"{}\"", one_line(value, 200).replace(['"', '<', '>'], "'"))
    });
    let text = text.replace(&format!("</{source}"), &format!("<\\/{source}"));
    format!("<{source}{}>\n{text}\n</{source}>", fields.collect::<String>())
}

/// Whether [`announce`] made this of somebody's message.
pub fn is_announcement(text: &str) -> bool {
    let source = text.strip_prefix('<').and_then(|rest| rest.split_once(" from=\""));
    source.is_some_and(|(source, _)| text.ends_with(&format!("\n</{source}>")))
}

/// Whether thinking and images are read again, and at what cost, depends on the server.
pub fn bytes_of(block: &Block) -> usize {
    match block {
        Block::Text { text } | Block::ToolResult(ToolResult { text, .. }) => text.len(),
        Block::ToolCall(call) => serde_json::to_vec(&call.arguments).map_or(0, |json| json.len()),
        Block::Thinking { .. } | Block::Image(_) => 0,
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
