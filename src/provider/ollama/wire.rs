//! Messages and frames as `/api/chat` spells them.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::protocol::{
    Arguments, Block, Image, Message, ModelInfo, Role, ToolCall, ToolSpec, calls_of, text_of,
};
use crate::provider::EncodedMessages;
use crate::provider::scaffold::call_from_json;

/// A model with no vision would accept an image and invent what it shows.
const UNSEEN_IMAGE: &str = "\n[An image is left out: this model cannot see images.]";

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub struct Tool<'a> {
    pub function: &'a ToolSpec,
}

#[derive(Default, Serialize)]
pub struct Sent<'a> {
    role: &'a str,
    content: Cow<'a, str>,
    #[serde(skip_serializing_if = "String::is_empty")]
    thinking: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<SentCall<'a>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    tool_name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    tool_call_id: &'a str,
}

#[derive(Serialize)]
struct SentCall<'a> {
    id: &'a str,
    function: SentFunction<'a>,
}

#[derive(Serialize)]
struct SentFunction<'a> {
    index: usize,
    name: &'a str,
    arguments: &'a Arguments,
}

impl<'a> Sent<'a> {
    pub fn new(role: &'a str, content: impl Into<Cow<'a, str>>) -> Self {
        Self { role, content: content.into(), ..Self::default() }
    }

    fn show(&mut self, image: &'a Image, model: &ModelInfo) {
        if model.vision {
            self.images.push(&image.base64);
        } else {
            self.content.to_mut().push_str(UNSEEN_IMAGE);
        }
    }
}

pub fn encode(
    out: &mut EncodedMessages,
    message: &Message,
    model: &ModelInfo,
) -> serde_json::Result<()> {
    let role = if message.role == Role::Assistant { "assistant" } else { "user" };
    let mut sent = Sent::new(role, text_of(&message.blocks));
    for block in &message.blocks {
        match block {
            Block::Thinking { text, .. } if model.thinking => sent.thinking += text,
            Block::Image(image) => sent.show(image, model),
            Block::ToolResult(result) => {
                let mut answer = Sent::new("tool", &result.text);
                (answer.tool_name, answer.tool_call_id) = (&result.name, &result.id);
                result.images.iter().for_each(|image| answer.show(image, model));
                out.push(&answer)?;
            }
            _ => {}
        }
    }
    sent.tool_calls.extend(calls_of(&message.blocks).enumerate().map(|(index, call)| SentCall {
        id: &call.id,
        function: SentFunction { index, name: &call.name, arguments: &call.arguments },
    }));
    if message.role == Role::Tool { Ok(()) } else { out.push(&sent) }
}

/// One line of a reply. Durations are in nanoseconds.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Frame<'a> {
    #[serde(borrow)]
    pub message: Received<'a>,
    pub error: Option<String>,
    pub done: bool,
    #[serde(borrow)]
    pub done_reason: Cow<'a, str>,
    pub prompt_eval_count: u64,
    pub eval_count: u64,
    pub load_duration: u64,
    pub prompt_eval_duration: u64,
    pub eval_duration: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Received<'a> {
    #[serde(borrow)]
    pub content: Cow<'a, str>,
    #[serde(borrow)]
    pub thinking: Cow<'a, str>,
    pub tool_calls: Option<Vec<ReceivedCall>>,
}

#[derive(Deserialize)]
pub struct ReceivedCall {
    #[serde(default)]
    id: String,
    function: ReceivedFunction,
}

#[derive(Deserialize)]
struct ReceivedFunction {
    name: String,
    #[serde(default)]
    arguments: Value,
}

impl From<ReceivedCall> for Block {
    fn from(ReceivedCall { id, function }: ReceivedCall) -> Self {
        let call = match function.arguments {
            Value::Object(arguments) => {
                ToolCall { name: function.name, arguments, ..ToolCall::default() }
            }
            Value::Null => call_from_json(&function.name, ""),
            Value::String(text) => call_from_json(&function.name, &text),
            other => call_from_json(&function.name, &other.to_string()),
        };
        Self::ToolCall(ToolCall { id, ..call })
    }
}
