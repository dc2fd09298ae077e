//! Google's Gemini API. It caches the start of a request without being asked.

use std::borrow::Cow;

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::catalog::short_name;
use super::draft::{Draft, OpenCall};
use super::failure::Failure;
use super::plan::{Content, Past, Plan, budget, effort, portable, sparse};
use super::remedy::Remedy;
use super::server::Server;
use super::{Reader, Wire};
use crate::protocol::{Arguments, Block, Role, Stop, ToolSpec, ToolStatus, Usage};
use crate::provider::{EncodedMessages, ErrorKind, ProviderError, Request, Thinking};

/// Stands for the signature of a call that Gemini did not make.
pub const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
struct Sent<'a> {
    role: &'a str,
    parts: Vec<Part<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(flatten)]
    data: Payload<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought_signature: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Payload<'a> {
    Text(&'a str),
    InlineData { mime_type: &'a str, data: &'a str },
    FunctionCall { id: &'a str, name: Cow<'a, str>, args: &'a Arguments },
    FunctionResponse { id: &'a str, name: Cow<'a, str>, response: Outcome<'a> },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Outcome<'a> {
    Output(&'a str),
    Error(&'a str),
}

impl<'a> From<Content<'a>> for Part<'a> {
    fn from(content: Content<'a>) -> Self {
        let data = match content {
            Content::Text(text) => Payload::Text(text),
            Content::Image(image) => {
                Payload::InlineData { mime_type: &image.media_type, data: &image.base64 }
            }
        };
        Self { data, thought_signature: None }
    }
}

#[derive(Default)]
pub struct Gemini {
    /// Of the last reply's calls. A result must repeat its call's name as that was written.
    call_names: Vec<String>,
}

impl Wire for Gemini {
    fn history_field(&self) -> &'static str {
        "contents"
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<Chunks>::default()
    }

    fn url(&self, server: &Server, model: &str) -> Url {
        let mut url =
            server.url(&["models", &format!("{}:streamGenerateContent", short_name(model))]);
        url.query_pairs_mut().append_pair("alt", "sse");
        url
    }

    fn head(&self, plan: &Plan, request: Request<'_>) -> Value {
        // Gemini 2 takes a budget, later models a level.
        let takes_budget = plan.is_named(&["gemini-2"]) != plan.has(Remedy::OtherThinkingForm);
        let thinking = match plan.tuning.thinking {
            None => json!(plan.model.thinking.then(|| json!({"includeThoughts": true}))),
            // This model always thinks.
            Some(Thinking::Off) if plan.has(Remedy::OtherThinkingForm) => Value::Null,
            Some(Thinking::Off) if takes_budget => json!({"thinkingBudget": 0}),
            Some(Thinking::Off) => json!({"thinkingLevel": "MINIMAL"}),
            Some(level) if takes_budget => {
                json!({"includeThoughts": true, "thinkingBudget": budget(level)})
            }
            Some(level) => {
                json!({"includeThoughts": true, "thinkingLevel": effort(level).to_uppercase()})
            }
        };
        let tool = |ToolSpec { name, description, parameters }: &ToolSpec| json!({"name": name, "description": description, "parametersJsonSchema": parameters});
        let tools: Vec<_> = request.prefix.tools.iter().map(tool).collect();
        json!({
            "generationConfig": sparse(json!({
                "temperature": plan.tuning.temperature,
                "maxOutputTokens": plan.tuning.max_output,
                "thinkingConfig": thinking,
                "responseMimeType": request.format.map(|_| "application/json"),
                "responseJsonSchema": request.format,
            })),
            "systemInstruction": {"parts": [{"text": request.prefix.system}]},
            "tools": (!tools.is_empty()).then(|| json!([{"functionDeclarations": tools}])),
        })
    }

    fn encode(&mut self, out: &mut EncodedMessages, past: Past<'_>) -> serde_json::Result<()> {
        let names = std::mem::take(&mut self.call_names);
        let (mut parts, mut text_signature) = (Vec::new(), None);
        for block in past.blocks {
            match block {
                Block::Thinking { seal, .. } => {
                    text_signature = text_signature.or(past.open(seal).and_then(Value::as_str));
                }
                Block::ToolCall(call) => {
                    // Of several calls, only the first is signed.
                    let placeholder = self.call_names.is_empty().then_some(FOREIGN_SIGNATURE);
                    let own = past.open(&call.seal).and_then(Value::as_str);
                    let name = portable(&call.name);
                    let data = Payload::FunctionCall { id: &call.id, name, args: &call.arguments };
                    parts.push(Part { data, thought_signature: own.or(placeholder) });
                    self.call_names.push(call.name.clone());
                }
                _ => parts.extend(past.content(block).map(Part::from)),
            }
        }
        if let Some(text) = parts.iter_mut().rfind(|part| matches!(part.data, Payload::Text(_))) {
            text.thought_signature = text_signature;
        }
        for (result, name) in past.results().zip(&names) {
            let outcome =
                if result.status == ToolStatus::Ok { Outcome::Output } else { Outcome::Error };
            let (name, response) = (portable(name), outcome(&result.text));
            let data = Payload::FunctionResponse { id: &result.id, name, response };
            parts.push(Part { data, thought_signature: None });
        }
        // Only the newest models take images inside a result; all take them after it.
        parts.extend(past.results().flat_map(|result| past.images_of(result)).map(Part::from));
        let role = if past.role == Role::Assistant { "model" } else { "user" };
        if parts.is_empty() { Ok(()) } else { out.push(&Sent { role, parts }) }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Chunk {
    candidates: Vec<Candidate>,
    prompt_feedback: Feedback,
    usage_metadata: Counts,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Candidate {
    content: Received,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Received {
    parts: Vec<ReceivedPart>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ReceivedPart {
    text: String,
    thought: bool,
    thought_signature: Option<Value>,
    function_call: Option<ReceivedCall>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ReceivedCall {
    id: String,
    name: String,
    args: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Feedback {
    block_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    prompt_token_count: u64,
    cached_content_token_count: u64,
    candidates_token_count: u64,
    thoughts_token_count: u64,
}

#[derive(Default)]
pub struct Chunks {
    /// Held until the end, so that it does not cut the text in two.
    text_signature: Option<Value>,
}

impl Reader for Chunks {
    fn read(&mut self, event: &[u8], draft: &mut Draft<'_>) -> Result<(), Failure> {
        let Chunk { candidates, prompt_feedback, usage_metadata: counts, error } =
            serde_json::from_slice(event)?;
        if let Some(error) = error {
            return Err(Failure::in_stream(error));
        }
        if let Some(reason) = prompt_feedback.block_reason {
            return Err(Failure::Withheld(reason));
        }
        if counts.prompt_token_count > 0 {
            draft.usage = Usage {
                input_tokens: counts.prompt_token_count,
                output_tokens: counts
                    .candidates_token_count
                    .saturating_add(counts.thoughts_token_count),
                cached_tokens: counts.cached_content_token_count,
                cost: None,
            };
        }
        let Candidate { content, finish_reason } =
            candidates.into_iter().next().unwrap_or_default();
        for ReceivedPart { text, thought, thought_signature: seal, function_call } in content.parts
        {
            if let Some(ReceivedCall { id, name, args }) = function_call {
                draft
                    .open_call(OpenCall { id, name, seal, ..OpenCall::default() })
                    .add_arguments(args);
                continue;
            }
            if thought {
                draft.think(&text)
            } else {
                draft.text(&text)
            }
            self.text_signature = seal.or(self.text_signature.take());
        }
        match finish_reason.as_deref() {
            None | Some("" | "FINISH_REASON_UNSPECIFIED") => {}
            Some("STOP") => draft.stop = Some(Stop::Done),
            Some("MAX_TOKENS" | "CONTINUATION") => draft.stop = Some(Stop::Length),
            Some(
                why @ ("MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL" | "MALFORMED_RESPONSE"),
            ) => {
                return Err(ProviderError::new(ErrorKind::MalformedCall, why).into());
            }
            Some(why) => return Err(Failure::Withheld(why.into())),
        }
        Ok(())
    }

    fn finish(&mut self, draft: &mut Draft<'_>) {
        self.text_signature.take().into_iter().for_each(|signature| draft.seal_first(signature));
    }
}
