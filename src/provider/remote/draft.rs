//! A reply as its events arrive, in the order of its blocks.

use serde_json::Value;

use crate::protocol::{Block, Reply, Seal, Stop, ToolCall, Usage};
use crate::provider::scaffold::call_from_json;
use crate::provider::{Delta, DeltaSink, ProviderError, check_reply_size};

pub struct Draft<'a> {
    issuer: &'a str,
    sink: DeltaSink<'a>,
    blocks: Vec<Block>,
    /// More text or reasoning may join the last block.
    last_is_open: bool,
    pub calls: Vec<OpenCall>,
    pub usage: Usage,
    pub stop: Option<Stop>,
    /// No event will follow.
    pub is_over: bool,
}

#[derive(Default)]
pub struct OpenCall {
    /// The number by which the server's events refer to the call.
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    /// JSON, as far as it has come.
    pub arguments: String,
    pub seal: Option<Value>,
}

impl OpenCall {
    /// Servers send arguments as pieces of JSON text, or as one object.
    pub fn add_arguments(&mut self, more: Value) {
        match more {
            Value::Null => {}
            Value::String(piece) => self.arguments.push_str(&piece),
            whole => self.arguments = whole.to_string(),
        }
    }
}

impl<'a> Draft<'a> {
    pub fn new(issuer: &'a str, sink: DeltaSink<'a>) -> Self {
        let (blocks, calls, usage) = Default::default();
        Self { issuer, sink, blocks, last_is_open: false, calls, usage, stop: None, is_over: false }
    }

    pub fn text(&mut self, piece: &str) {
        match self.blocks.last_mut() {
            _ if piece.is_empty() => return,
            Some(Block::Text { text }) if self.last_is_open => text.push_str(piece),
            _ => self.blocks.push(Block::text(piece)),
        }
        self.last_is_open = true;
        (self.sink)(Delta::Text(piece));
    }

    pub fn think(&mut self, piece: &str) {
        match self.blocks.last_mut() {
            _ if piece.is_empty() => return,
            Some(Block::Thinking { text, .. }) if self.last_is_open => text.push_str(piece),
            _ => self.blocks.push(Block::Thinking { text: piece.into(), seal: None }),
        }
        self.last_is_open = true;
        (self.sink)(Delta::Thinking(piece));
    }

    pub fn close_block(&mut self) {
        self.last_is_open = false;
    }

    /// Seals the reasoning that is open. With none, the seal gets an empty block of its own.
    pub fn seal(&mut self, data: Value) {
        let made = Some(Seal { issuer: self.issuer.into(), data });
        match self.blocks.last_mut() {
            Some(Block::Thinking { seal, .. }) if self.last_is_open => *seal = made,
            _ => self.blocks.push(Block::Thinking { text: String::new(), seal: made }),
        }
        self.close_block();
    }

    /// Seals all of the reply's reasoning as one.
    pub fn seal_first(&mut self, data: Value) {
        let made = Some(Seal { issuer: self.issuer.into(), data });
        match self.blocks.first_mut() {
            Some(Block::Thinking { seal, .. }) => *seal = made,
            _ => self.blocks.insert(0, Block::Thinking { text: String::new(), seal: made }),
        }
    }

    pub fn open_call(&mut self, call: OpenCall) -> &mut OpenCall {
        self.blocks.push(Block::ToolCall(ToolCall::default()));
        self.calls.push_mut(call)
    }

    pub fn call_at(&mut self, index: Option<u64>) -> Option<&mut OpenCall> {
        self.calls.iter_mut().rfind(|call| call.index == index)
    }

    pub fn check_size(&self) -> Result<(), ProviderError> {
        let texts = self.blocks.iter().map(|block| match block {
            Block::Text { text } | Block::Thinking { text, .. } => text.len(),
            _ => 0,
        });
        let calls = self.calls.iter().map(|call| call.name.len() + call.arguments.len());
        check_reply_size(texts.chain(calls).sum(), self.blocks.len())
    }

    pub fn into_reply(mut self) -> Reply {
        let places = self.blocks.iter_mut().filter(|block| matches!(block, Block::ToolCall(_)));
        for (place, OpenCall { id, name, arguments, seal, .. }) in places.zip(self.calls) {
            let seal = seal.map(|data| Seal { issuer: self.issuer.into(), data });
            *place = Block::ToolCall(ToolCall { id, seal, ..call_from_json(&name, &arguments) });
        }
        let stop = self.stop.unwrap_or_default();
        Reply { blocks: self.blocks, stop, usage: self.usage, ..Reply::default() }
    }
}
