//! A reply as `/api/chat` streams it.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

use super::Server;
use crate::protocol::{Block, Reply, Stop, Timing, ToolCall};
use crate::provider::lines::Lines;
use crate::provider::scaffold::call_from_json;
use crate::provider::{Delta, DeltaSink, ErrorKind, ProviderError, check_reply_size};

/// One line of a reply. Durations are in nanoseconds.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Frame<'a> {
    #[serde(borrow)]
    message: Received<'a>,
    error: Option<String>,
    done: bool,
    #[serde(borrow)]
    done_reason: Cow<'a, str>,
    prompt_eval_count: u64,
    eval_count: u64,
    load_duration: u64,
    prompt_eval_duration: u64,
    eval_duration: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Received<'a> {
    #[serde(borrow)]
    content: Cow<'a, str>,
    #[serde(borrow)]
    thinking: Cow<'a, str>,
    tool_calls: Option<Vec<ReceivedCall>>,
}

#[derive(Deserialize)]
struct ReceivedCall {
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

impl Server {
    pub async fn read_reply(
        &self,
        response: reqwest::Response,
        sink: DeltaSink<'_>,
    ) -> Result<Reply, ProviderError> {
        let mut lines = Lines::new(response);
        let (mut thinking, mut text, mut calls) = (String::new(), String::new(), Vec::new());
        let mut call_bytes = 0;
        while let Some(line) = lines.next().await? {
            if line.trim_ascii().is_empty() {
                continue;
            }
            let mut frame: Frame<'_> = match serde_json::from_slice(&line) {
                Ok(frame) => frame,
                Err(error) if error.is_eof() => break,
                Err(_) => return Err(self.not_ollama("a reply of another form")),
            };
            if let Some(error) = frame.error {
                return Err(self.explain(200, &error));
            }
            thinking += &frame.message.thinking;
            text += &frame.message.content;
            if let Some(more) = frame.message.tool_calls.take().filter(|it| !it.is_empty()) {
                call_bytes += line.len();
                calls.extend(more);
            }
            check_reply_size(thinking.len() + text.len() + call_bytes, calls.len())?;
            sink(Delta::Thinking(&frame.message.thinking));
            sink(Delta::Text(&frame.message.content));
            if frame.done {
                lines.release().await;
                let thinking = Some(thinking).filter(|text| !text.is_empty());
                let thinking = thinking.map(|text| Block::Thinking { text, seal: None });
                let text = Some(text).filter(|text| !text.is_empty()).map(Block::text);
                let calls = calls.into_iter().map(Block::from);
                return finish(thinking.into_iter().chain(text).chain(calls).collect(), &frame);
            }
        }
        Err(ProviderError::passing(
            "Ollama ended the reply before it was complete, as it does when the model repeats \
             one token",
        ))
    }
}

fn finish(blocks: Vec<Block>, last: &Frame<'_>) -> Result<Reply, ProviderError> {
    let stop = if last.done_reason == "length" { Stop::Length } else { Stop::Done };
    // One token is the end marker. More, with nothing to show, were a call that was dropped.
    if blocks.is_empty() && stop == Stop::Done && last.eval_count > 1 {
        let message = "Ollama dropped a call that was malformed or named an unknown tool";
        return Err(ProviderError::new(ErrorKind::MalformedCall, message));
    }
    let timing = Timing {
        load_ms: last.load_duration / 1_000_000,
        read_ms: last.prompt_eval_duration / 1_000_000,
        write_ms: last.eval_duration / 1_000_000,
        total_ms: 0,
    };
    let mut reply = Reply { blocks, stop, timing, ..Reply::default() };
    reply.usage.input_tokens = last.prompt_eval_count;
    reply.usage.output_tokens = last.eval_count;
    Ok(reply)
}

impl From<ReceivedCall> for Block {
    fn from(ReceivedCall { id, function }: ReceivedCall) -> Self {
        let arguments = match function.arguments {
            Value::String(text) => text,
            other => other.to_string(),
        };
        Self::ToolCall(ToolCall { id, ..call_from_json(&function.name, &arguments) })
    }
}
