//! Anthropic's Messages API.

use std::borrow::Cow;

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::draft::{Draft, OpenCall};
use super::failure::Failure;
use super::plan::{Content, Past, Plan, budget, effort, portable, sparse};
use super::remedy::Remedy;
use super::server::Server;
use super::{Reader, Wire};
use crate::protocol::{Arguments, Block, Role, Stop, ToolSpec, ToolStatus, Usage};
use crate::provider::{EncodedMessages, ProviderError, Request, Thinking};

/// The API demands a limit. These apply when the profile sets none.
const LONGEST_REPLY: u32 = 64_000;
const UNKNOWN_MODELS_REPLY: u32 = 16_384;
const LEAST_BUDGET: u32 = 1024;

/// What a thinking block's seal holds.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Sealed<'a> {
    Signature(&'a str),
    Redacted(&'a str),
}

#[derive(Serialize)]
struct Sent<'a> {
    role: &'a str,
    content: Vec<Part<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text { text: &'a str },
    Image { source: Source<'a> },
    Thinking { thinking: &'a str, signature: &'a str },
    RedactedThinking { data: &'a str },
    ToolUse { id: Cow<'a, str>, name: Cow<'a, str>, input: &'a Arguments },
    ToolResult { tool_use_id: Cow<'a, str>, is_error: bool, content: Vec<Part<'a>> },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

impl<'a> From<Content<'a>> for Part<'a> {
    fn from(content: Content<'a>) -> Self {
        match content {
            Content::Text(text) => Self::Text { text },
            Content::Image(image) => Self::Image {
                source: Source { media_type: &image.media_type, data: &image.base64 },
            },
        }
    }
}

pub struct Messages;

impl Wire for Messages {
    fn history_field(&self) -> &'static str {
        "messages"
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<Events>::default()
    }

    fn url(&self, server: &Server, _model: &str) -> Url {
        server.url(&["messages"])
    }

    fn head(&self, plan: &Plan, request: Request<'_>) -> Value {
        let max_tokens = plan.tuning.max_output.unwrap_or_else(|| {
            let most = plan.output_limit.map_or(UNKNOWN_MODELS_REPLY, |it| it.min(LONGEST_REPLY));
            // Some servers count the limit against the window before they start.
            plan.model.window.map_or(most, |window| most.min(window.div_ceil(4)))
        });
        let (thinking, effort) = match (plan.tuning.thinking, plan.has(Remedy::OtherThinkingForm)) {
            (None, _) => (Value::Null, None),
            (Some(Thinking::Off), false) => (json!({"type": "disabled"}), None),
            // This model always thinks.
            (Some(Thinking::Off), true) => (Value::Null, Some("low")),
            (Some(level), false) => {
                (json!({"type": "adaptive", "display": "summarized"}), Some(effort(level)))
            }
            (Some(level), true) => {
                let tokens = budget(level).min(max_tokens / 2).max(LEAST_BUDGET);
                (json!({"type": "enabled", "budget_tokens": tokens}), None)
            }
        };
        let format = request.format.map(|schema| json!({"type": "json_schema", "schema": schema}));
        let tool = |ToolSpec { name, description, parameters }: &ToolSpec| json!({"name": name, "description": description, "input_schema": parameters});
        // One mark after the fixed prefix, which sessions share, and one that the server moves to
        // the end of each request, so that no message is ever rewritten.
        let mark = plan.optional("cache_control", json!({"type": "ephemeral"}));
        let system = json!({"type": "text", "text": request.prefix.system, "cache_control": mark});
        json!({
            "model": plan.model.name,
            "stream": true,
            "max_tokens": max_tokens,
            "temperature": plan.tuning.temperature,
            "thinking": thinking,
            "output_config": sparse(json!({"effort": effort, "format": format})),
            "cache_control": mark,
            "tools": request.prefix.tools.iter().map(tool).collect::<Vec<_>>(),
            "system": [sparse(system)],
        })
    }

    fn encode(&mut self, out: &mut EncodedMessages, past: Past<'_>) -> serde_json::Result<()> {
        let content: Vec<_> = past.blocks.iter().filter_map(|block| part(past, block)).collect();
        let role = if past.role == Role::Assistant { "assistant" } else { "user" };
        if content.is_empty() { Ok(()) } else { out.push(&Sent { role, content }) }
    }
}

fn part<'a>(past: Past<'a>, block: &'a Block) -> Option<Part<'a>> {
    Some(match block {
        Block::Thinking { text, seal } => match Sealed::deserialize(past.open(seal)?).ok()? {
            Sealed::Signature(signature) => Part::Thinking { thinking: text, signature },
            Sealed::Redacted(data) => Part::RedactedThinking { data },
        },
        Block::ToolCall(call) => Part::ToolUse {
            id: portable(&call.id),
            name: portable(&call.name),
            input: &call.arguments,
        },
        Block::ToolResult(result) => {
            let text = if result.text.trim().is_empty() { "(no output)" } else { &result.text };
            let content = [Content::Text(text)].into_iter().chain(past.images_of(result));
            Part::ToolResult {
                tool_use_id: portable(&result.id),
                is_error: result.status != ToolStatus::Ok,
                content: content.map(Part::from).collect(),
            }
        }
        Block::Text { .. } | Block::Image(_) => past.content(block)?.into(),
    })
}

#[derive(Deserialize)]
struct Event {
    #[serde(default, rename = "type")]
    kind: String,
    index: Option<u64>,
    content_block: Option<Piece>,
    delta: Option<Piece>,
    message: Option<Start>,
    usage: Option<Counts>,
    error: Option<Value>,
}

/// The start of a block, or an addition to a block or the message.
#[derive(Default, Deserialize)]
struct Piece {
    #[serde(default, rename = "type")]
    kind: String,
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    data: Option<String>,
    id: Option<String>,
    name: Option<String>,
    input: Option<Arguments>,
    partial_json: Option<String>,
    stop_reason: Option<String>,
    #[serde(default)]
    stop_details: Value,
}

#[derive(Deserialize)]
struct Start {
    usage: Option<Counts>,
}

/// Running totals. `input_tokens` leaves out those that were read from or written to the cache.
#[derive(Default, Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

#[derive(Default)]
pub struct Events {
    /// Of the open block.
    signature: String,
    fresh_tokens: u64,
    stored_tokens: u64,
}

impl Reader for Events {
    fn read(&mut self, data: &[u8], draft: &mut Draft<'_>) -> Result<(), Failure> {
        let event: Event = serde_json::from_slice(data)?;
        if let Some(error) = event.error {
            return Err(Failure::in_stream(error));
        }
        if let Some(counts) = event.usage.or(event.message.and_then(|start| start.usage)) {
            self.count(&counts, &mut draft.usage);
        }
        match event.kind.as_str() {
            "content_block_stop" if self.signature.is_empty() => draft.close_block(),
            "content_block_stop" => {
                draft.seal(json!(Sealed::Signature(&std::mem::take(&mut self.signature))));
            }
            "message_stop" => draft.is_over = true,
            _ => {}
        }
        let piece = event.content_block.or(event.delta).unwrap_or_default();
        match piece.kind.as_str() {
            "text" | "text_delta" => draft.text(&piece.text.unwrap_or_default()),
            "thinking" | "thinking_delta" | "signature_delta" => {
                draft.think(&piece.thinking.unwrap_or_default());
                self.signature.extend(piece.signature);
            }
            "redacted_thinking" => {
                draft.seal(json!(Sealed::Redacted(&piece.data.unwrap_or_default())));
            }
            "tool_use" => {
                let (id, name) = (piece.id.unwrap_or_default(), piece.name.unwrap_or_default());
                draft
                    .open_call(OpenCall { index: event.index, id, name, ..OpenCall::default() })
                    .add_arguments(piece.input.filter(|input| !input.is_empty()).into());
            }
            "input_json_delta" => {
                if let Some(call) = draft.call_at(event.index) {
                    call.arguments.extend(piece.partial_json);
                }
            }
            _ => {}
        }
        match piece.stop_reason.as_deref() {
            None => {}
            Some("max_tokens" | "model_context_window_exceeded") => draft.stop = Some(Stop::Length),
            Some("refusal") => {
                let why = piece.stop_details["explanation"].as_str();
                return Err(Failure::Withheld(why.unwrap_or("refusal").into()));
            }
            // Its calls must not run.
            Some("schema_enforcement_failed") => {
                let message = "the server gave up a reply that did not match its schema";
                return Err(ProviderError::passing(message).into());
            }
            Some(_) => draft.stop = Some(Stop::Done),
        }
        Ok(())
    }
}

impl Events {
    fn count(&mut self, counts: &Counts, usage: &mut Usage) {
        for (total, count) in [
            (&mut self.fresh_tokens, counts.input_tokens),
            (&mut self.stored_tokens, counts.cache_creation_input_tokens),
            (&mut usage.cached_tokens, counts.cache_read_input_tokens),
            (&mut usage.output_tokens, counts.output_tokens),
        ] {
            *total = count.filter(|count| *count > 0).unwrap_or(*total);
        }
        usage.input_tokens = self
            .fresh_tokens
            .saturating_add(self.stored_tokens)
            .saturating_add(usage.cached_tokens);
    }
}
