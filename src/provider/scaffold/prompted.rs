//! Rewrites requests for a model without native tools: the tools go in the system message, and
//! calls and results become plain text.
//!
//! The rewritten history depends on the stored one alone, so it is the same after a restart.

use std::fmt::Write;

use serde_json::{Map, Value, json};

use crate::protocol::{
    Block, Message, Prefix, Role, Seal, ToolSpec, ToolStatus, calls_of, text_of,
};
use crate::provider::Request;

const CONSTRAINED: &str = include_str!("../../../assets/prompts/tools-constrained.md");
const TEXT: &str = include_str!("../../../assets/prompts/tools-text.md");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    /// The server holds each reply to a schema: one call, or an answer.
    Constrained,
    /// The model is asked to write calls in `<tool_call>` tags.
    Text,
}

pub struct Prompted {
    protocol: Protocol,
    /// Many chat templates refuse two user messages in a row.
    joins_messages: bool,
    /// The epoch of the stored history, and how many of its messages have been rewritten.
    source: Option<(u64, usize)>,
    epoch: u64,
    prefix: Prefix,
    messages: Vec<Message>,
    format: Option<Value>,
}

impl Prompted {
    pub fn new(protocol: Protocol, joins_messages: bool) -> Self {
        let (prefix, messages) = Default::default();
        Self { protocol, joins_messages, source: None, epoch: 0, prefix, messages, format: None }
    }

    pub fn rewrite<'a>(&'a mut self, request: Request<'a>) -> Request<'a> {
        let done = match self.source {
            Some((epoch, done)) if epoch == request.epoch => done,
            _ => {
                self.start(request.prefix);
                0
            }
        };
        let sent = self.messages.len();
        for message in request.messages.iter().skip(done) {
            let (plain, count) = (self.plain(message), self.messages.len());
            match self.messages.last_mut() {
                Some(last) if self.joins_messages && last.role == plain.role => {
                    last.blocks.extend(plain.blocks);
                    self.epoch += u64::from(count == sent);
                }
                _ => self.messages.push(plain),
            }
        }
        self.source = Some((request.epoch, request.messages.len()));
        Request {
            prefix: &self.prefix,
            messages: &self.messages,
            epoch: self.epoch,
            format: request.format.or(self.format.as_ref()),
        }
    }

    /// Stores the reply as it was written, if it would otherwise go back in other words. The
    /// server has those very tokens in its cache.
    pub fn keep_wording(&self, written: String, blocks: &mut Vec<Block>) {
        // A broken call would teach the model to write more of them.
        let is_sound = calls_of(blocks).all(|call| call.fault.is_none());
        if is_sound && !written.is_empty() && written != self.wording(blocks) {
            let seal = Seal { issuer: self.issuer().into(), data: written.into() };
            blocks.insert(0, Block::Thinking { text: String::new(), seal: Some(seal) });
        }
    }

    fn issuer(&self) -> &'static str {
        match self.protocol {
            Protocol::Constrained => "troop/constrained",
            Protocol::Text => "troop/text",
        }
    }

    fn start(&mut self, prefix: &Prefix) {
        let is_constrained = self.protocol == Protocol::Constrained;
        let tools = prefix.tools.iter().map(describe).collect::<Vec<_>>().join("\n");
        let guide = if is_constrained { CONSTRAINED } else { TEXT };
        self.prefix = Prefix {
            system: format!("{}\n\n{}", prefix.system, guide.trim_end().replace("{tools}", &tools)),
            tools: Vec::new(),
            examples: prefix.examples.iter().map(|message| self.plain(message)).collect(),
            ..Prefix::default()
        };
        self.format = is_constrained.then(|| reply_schema(&prefix.tools));
        self.messages.clear();
        self.epoch += 1;
    }

    fn plain(&self, message: &Message) -> Message {
        if message.role == Role::Assistant {
            let blocks = vec![Block::text(self.wording(&message.blocks))];
            return Message { role: Role::Assistant, blocks };
        }
        let mut blocks = Vec::new();
        for block in &message.blocks {
            let Block::ToolResult(result) = block else {
                blocks.push(block.clone());
                continue;
            };
            // A file must not be able to end its own result and go on as the user.
            let text = result.text.replace("</tool_response>", "<\\/tool_response>");
            let status = if result.status == ToolStatus::Ok { "" } else { "Error: " };
            blocks.push(Block::text(format!("<tool_response>\n{status}{text}\n</tool_response>")));
            blocks.extend(result.images.iter().cloned().map(Block::Image));
        }
        Message { role: Role::User, blocks }
    }

    /// The text of an assistant message.
    fn wording(&self, blocks: &[Block]) -> String {
        let kept = blocks.iter().find_map(|block| match block {
            Block::Thinking { seal: Some(seal), .. } if seal.issuer == self.issuer() => {
                seal.data.as_str()
            }
            _ => None,
        });
        if let Some(kept) = kept {
            return kept.into();
        }
        let text = text_of(blocks);
        let call = |name: &str, arguments| spaced(&json!({"name": name, "arguments": arguments}));
        let calls = calls_of(blocks).map(|it| call(&it.name, Value::from(it.arguments.clone())));
        let lines: Vec<_> = match self.protocol {
            Protocol::Constrained if calls_of(blocks).next().is_none() => {
                return call("answer", json!({"text": text}));
            }
            Protocol::Constrained => calls.collect(),
            Protocol::Text => {
                let calls = calls.map(|call| format!("<tool_call>{call}</tool_call>"));
                (!text.is_empty()).then_some(text).into_iter().chain(calls).collect()
            }
        };
        lines.join("\n")
    }
}

/// JSON with a space after each colon and comma, as models have mostly seen calls written.
fn spaced(value: &Value) -> String {
    let Value::Object(members) = value else { return value.to_string() };
    let members = members.iter().map(|(key, value)| format!("{}: {}", json!(key), spaced(value)));
    format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
}

/// `- read(path, limit?: integer): What it does. limit: What that means`
fn describe(tool: &ToolSpec) -> String {
    let required = tool.parameters["required"].as_array().map_or(&[][..], Vec::as_slice);
    let mut about = tool.description.clone();
    let mut arguments = Vec::new();
    for (name, schema) in tool.parameters["properties"].as_object().into_iter().flatten() {
        let mark = if required.iter().any(|needed| needed == name) { "" } else { "?" };
        arguments.push(match (&schema["enum"], schema["type"].as_str()) {
            (choices @ Value::Array(_), _) => format!("{name}{mark}: one of {choices}"),
            (_, None | Some("string")) => format!("{name}{mark}"),
            (_, Some(kind)) => format!("{name}{mark}: {kind}"),
        });
        if let Some(meaning) = schema["description"].as_str() {
            let _ = write!(about, " ({name}: {meaning})");
        }
    }
    format!("- {}({}): {about}", tool.name, arguments.join(", "))
}

pub fn reply_schema(tools: &[ToolSpec]) -> Value {
    let answer =
        json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]});
    let calls = tools.iter().map(|tool| (tool.name.as_str(), &tool.parameters));
    let choices = calls.chain([("answer", &answer)]).map(|(name, arguments)| {
        closed(&json!({
            "type": "object",
            "properties": {"name": {"const": name}, "arguments": arguments},
            "required": ["name", "arguments"],
        }))
    });
    json!({"anyOf": choices.collect::<Vec<_>>()})
}

/// Drops descriptions, and allows an object that lists its properties no others. One that lists
/// none, like the arguments of `use_tool`, stays open.
fn closed(schema: &Value) -> Value {
    let Some(mut fields) = schema.as_object().cloned() else { return schema.clone() };
    fields.shift_remove("description");
    if let Some(Value::Object(properties)) = fields.get_mut("properties") {
        *properties = Map::from_iter(properties.iter().map(|(key, it)| (key.clone(), closed(it))));
        fields.entry("additionalProperties").or_insert(false.into());
    }
    fields.into()
}
