//! OpenAI's Responses API. Nothing is stored on the server: reasoning travels encrypted.

use std::borrow::Cow;

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::chat::Counts;
use super::draft::{Draft, OpenCall};
use super::failure::Failure;
use super::plan::{Content, Past, Plan, data_url, effort, portable, sparse};
use super::remedy::Remedy;
use super::server::Server;
use super::{Reader, Wire};
use crate::protocol::{Block, Role, Stop, ToolSpec, Usage};
use crate::provider::{EncodedMessages, Request, Thinking};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'a str,
        content: Body<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a str>,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a Value>,
        call_id: Cow<'a, str>,
        name: Cow<'a, str>,
        arguments: String,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: Body<'a>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body<'a> {
    Text(String),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    InputText { text: &'a str },
    InputImage { image_url: String, detail: &'a str },
    OutputText { text: &'a str, annotations: [(); 0] },
}

impl<'a> Body<'a> {
    fn of(content: impl Iterator<Item = Content<'a>>) -> Self {
        let content: Vec<_> = content.collect();
        let part = |content| match content {
            Content::Text(text) => Part::InputText { text },
            Content::Image(image) => {
                Part::InputImage { image_url: data_url(image), detail: "auto" }
            }
        };
        Content::joined(&content)
            .map_or_else(|| Self::Parts(content.into_iter().map(part).collect()), Self::Text)
    }
}

pub struct Responses;

impl Wire for Responses {
    fn history_field(&self) -> &'static str {
        "input"
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<Events>::default()
    }

    fn url(&self, server: &Server, _model: &str) -> Url {
        server.url(&["responses"])
    }

    fn head(&self, plan: &Plan, request: Request<'_>) -> Value {
        // Strict schemas would make every optional argument required.
        let tool = |ToolSpec { name, description, parameters }: &ToolSpec| {
            json!({
                "type": "function", "name": name, "description": description,
                "parameters": parameters, "strict": false,
            })
        };
        let format = request.format.map(|schema| {
            json!({"format": {"type": "json_schema", "name": "reply", "schema": schema, "strict": false}})
        });
        let reasoning = match plan.tuning.thinking {
            Some(Thinking::Off) if plan.has(Remedy::OtherThinkingForm) => Value::Null,
            Some(Thinking::Off) => json!({"effort": "none"}),
            level => {
                let summary = plan.optional("summary", plan.optional("reasoning", "auto"));
                sparse(json!({"effort": level.map(effort), "summary": summary}))
            }
        };
        json!({
            "model": plan.model.name,
            "stream": true,
            "store": false,
            "include": plan.optional("include", ["reasoning.encrypted_content"]),
            "prompt_cache_key": plan.cache_key(request.prefix),
            "temperature": plan.tuning.temperature,
            "max_output_tokens": plan.tuning.max_output,
            "reasoning": reasoning,
            "text": format,
            "instructions": request.prefix.system,
            "tools": request.prefix.tools.iter().map(tool).collect::<Vec<_>>(),
        })
    }

    fn encode(&mut self, out: &mut EncodedMessages, past: Past<'_>) -> serde_json::Result<()> {
        match past.role {
            Role::Assistant => assistant(out, past),
            Role::User => {
                let content = Body::of(past.blocks.iter().filter_map(|it| past.content(it)));
                out.push(&Item::Message {
                    role: "user",
                    content,
                    id: None,
                    status: None,
                    phase: None,
                })
            }
            Role::Tool => past.results().try_for_each(|result| {
                let output = Body::of(
                    [Content::Text(&result.text)].into_iter().chain(past.images_of(result)),
                );
                out.push(&Item::FunctionCallOutput { call_id: portable(&result.id), output })
            }),
        }
    }
}

/// The server pairs reasoning with the item after it by their ids, and refuses either alone.
fn assistant(out: &mut EncodedMessages, past: Past<'_>) -> serde_json::Result<()> {
    let last_said = past.blocks.iter().rposition(|it| !matches!(it, Block::Thinking { .. }));
    let mut label = &Value::Null;
    for block in past.blocks.iter().take(last_said.map_or(0, |at| at + 1)) {
        match block {
            Block::Thinking { seal, .. } => match past.open(seal) {
                Some(item) if item["type"] == "reasoning" => out.push(item)?,
                Some(of_next_text) => label = of_next_text,
                None => {}
            },
            Block::Text { text } => {
                let label = std::mem::replace(&mut label, &Value::Null);
                let (id, phase) = (label["id"].as_str(), label["phase"].as_str());
                let content = match id {
                    Some(_) => Body::Parts(vec![Part::OutputText { text, annotations: [] }]),
                    None => Body::Text(text.clone()),
                };
                let status = id.map(|_| "completed");
                out.push(&Item::Message { role: "assistant", content, id, status, phase })?;
            }
            Block::ToolCall(call) => out.push(&Item::FunctionCall {
                id: past.open(&call.seal),
                call_id: portable(&call.id),
                name: portable(&call.name),
                arguments: serde_json::to_string(&call.arguments)?,
            })?,
            _ => {}
        }
    }
    Ok(())
}

#[derive(Deserialize)]
struct Event {
    #[serde(default, rename = "type")]
    kind: String,
    output_index: Option<u64>,
    summary_index: Option<u64>,
    #[serde(default)]
    delta: Value,
    /// Loose, because a reasoning item goes back with whatever it came with.
    #[serde(default)]
    item: Value,
    response: Option<Response>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Response {
    usage: Option<Counts>,
    incomplete_details: Option<Incomplete>,
    #[serde(default)]
    error: Value,
}

#[derive(Deserialize)]
struct Incomplete {
    reason: Option<String>,
}

#[derive(Default)]
pub struct Events {
    has_reasoning: bool,
}

impl Reader for Events {
    fn read(&mut self, data: &[u8], draft: &mut Draft<'_>) -> Result<(), Failure> {
        let event: Event = serde_json::from_slice(data)?;
        if let Some(error) = event.error {
            return Err(Failure::in_stream(error));
        }
        let piece = event.delta.as_str().unwrap_or_default();
        match event.kind.trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" => draft.text(piece),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => draft.think(piece),
            "reasoning_summary_part.added" if event.summary_index > Some(0) => draft.think("\n\n"),
            "output_item.added" => self.start_item(&event.item, event.output_index, draft),
            "function_call_arguments.delta" => {
                if let Some(call) = draft.call_at(event.output_index) {
                    call.add_arguments(event.delta);
                }
            }
            "output_item.done" => self.finish_item(event.item, event.output_index, draft),
            "completed" | "incomplete" => {
                let Response { usage, incomplete_details, .. } = event.response.unwrap_or_default();
                draft.usage = usage.map(Usage::from).unwrap_or_default();
                draft.stop = Some(match incomplete_details.and_then(|details| details.reason) {
                    Some(reason) if reason == "content_filter" => {
                        return Err(Failure::Withheld(reason));
                    }
                    None if event.kind.ends_with("completed") => Stop::Done,
                    _ => Stop::Length,
                });
                draft.is_over = true;
            }
            "failed" => return Err(Failure::in_stream(event.response.unwrap_or_default().error)),
            "error" => return Err(Failure::in_stream(serde_json::from_slice(data)?)),
            _ => {}
        }
        Ok(())
    }
}

impl Events {
    fn start_item(&self, item: &Value, index: Option<u64>, draft: &mut Draft<'_>) {
        let field = |name: &str| item[name].as_str().unwrap_or_default().to_owned();
        let id = item.get("id").filter(|_| self.has_reasoning);
        draft.close_block();
        if item["type"] == "function_call" {
            let (seal, id, name) = (id.cloned(), field("call_id"), field("name"));
            draft.open_call(OpenCall { index, id, name, seal, ..OpenCall::default() });
        } else if item["type"] == "message"
            && let label @ Value::Object(_) = sparse(json!({"id": id, "phase": item["phase"]}))
        {
            draft.seal(label);
        }
    }

    fn finish_item(&mut self, mut item: Value, index: Option<u64>, draft: &mut Draft<'_>) {
        if item["type"] == "function_call" {
            // Some servers send a call only when it is finished.
            if draft
                .call_at(index)
                .is_none_or(|call| item["call_id"].as_str().is_some_and(|id| id != call.id))
            {
                self.start_item(&item, index, draft);
            }
            let is_given = !item["arguments"].is_null() && item["arguments"] != "";
            if let Some(call) = draft.call_at(index).filter(|_| is_given) {
                call.arguments.clear();
                call.add_arguments(item["arguments"].take());
            }
        } else if item["type"] == "reasoning"
            && (item["encrypted_content"].is_string() || item["content"].get(0).is_some())
        {
            self.has_reasoning = true;
            draft.seal(item);
        }
    }
}
