//! Messages and tools as `/api/chat` spells them.

use std::borrow::Cow;

use serde::Serialize;

use crate::protocol::{
    Arguments, Block, Image, Message, ModelInfo, Role, ToolSpec, calls_of, text_of,
};
use crate::provider::EncodedMessages;

/// A model with no vision would accept an image and invent what it shows.
const UNSEEN_IMAGE: &str = "\n[An image is left out: this model cannot see images.]";

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub struct Tool<'a> {
    pub function: &'a ToolSpec,
}

#[derive(Default, Serialize)]
struct Sent<'a> {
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
    fn new(role: &'a str, content: impl Into<Cow<'a, str>>) -> Self {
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
