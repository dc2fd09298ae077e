//! OpenAI's chat completions, as OpenAI and the many servers that follow it take them.

mod reply;

use std::borrow::Cow;

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::reply::Counts;
use super::catalog::Vendor;
use super::gemini::FOREIGN_SIGNATURE;
use super::plan::{Content, Past, Plan, data_url, digest, effort, portable};
use super::remedy::Remedy;
use super::server::Server;
use super::{Reader, Wire};
use crate::protocol::{Block, Role, ToolCall, calls_of, text_of};
use crate::provider::{EncodedMessages, LimitField, Request, Thinking};

const MAX_ID_BYTES: usize = 40;
const MISTRAL_ID_BYTES: usize = 9;
/// Their chat template makes the same demands wherever they are served.
const MISTRAL_FAMILY: &[&str] =
    &["mistral", "mixtral", "ministral", "magistral", "devstral", "codestral", "pixtral"];

/// Where a reply's reasoning came, and so where it goes back. This is stored in its seal.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Carrier {
    ReasoningContent,
    Reasoning,
    /// OpenRouter's list of signed parts.
    ReasoningDetails(Vec<Value>),
    /// Mistral's part of the content, with its signature.
    Part(Option<String>),
}

#[derive(Serialize)]
struct Sent<'a> {
    role: &'a str,
    content: Body<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<SentCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text {
        text: &'a str,
    },
    ImageUrl {
        image_url: ImageUrl,
    },
    Thinking {
        thinking: Vec<Part<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        signature: Option<String>,
    },
}

#[derive(Serialize)]
struct ImageUrl {
    url: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct SentCall<'a> {
    id: Cow<'a, str>,
    function: SentFunction<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
}

#[derive(Serialize)]
struct SentFunction<'a> {
    name: Cow<'a, str>,
    arguments: String,
}

impl<'a> Sent<'a> {
    fn new(role: &'a str, text: impl Into<Cow<'a, str>>) -> Self {
        Self {
            role,
            content: Body::Text(text.into()),
            reasoning_content: None,
            reasoning: None,
            reasoning_details: Vec::new(),
            tool_calls: Vec::new(),
            tool_call_id: None,
        }
    }
}

#[derive(Default)]
pub struct Chat {
    after_tool: bool,
}

impl Wire for Chat {
    fn history_field(&self) -> &'static str {
        "messages"
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<reply::Chunks>::default()
    }

    fn url(&self, server: &Server, _model: &str) -> Url {
        server.url(&["chat", "completions"])
    }

    fn head(&self, plan: &Plan, request: Request<'_>) -> Value {
        let Plan { tuning, vendor, .. } = plan;
        let tools = request.prefix.tools.iter();
        let tools: Vec<_> = tools.map(|it| json!({"type": "function", "function": it})).collect();
        let format = request.format.map(|schema| {
            json!({"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}})
        });
        let usage = plan.optional("stream_options", json!({"include_usage": true}));
        let has_cache_key = matches!(vendor, Vendor::OpenAi | Vendor::Mistral);
        // Through a router, Anthropic's models cache only when asked to.
        let cache = plan.optional("cache_control", json!({"type": "ephemeral"}));
        let mut head = json!({
            "model": plan.model.name,
            "stream": true,
            "stream_options": usage.filter(|_| *vendor != Vendor::Mistral),
            "temperature": tuning.temperature,
            limit_field(plan): tuning.max_output,
            "prompt_cache_key": plan.cache_key(request.prefix).filter(|_| has_cache_key),
            "cache_control": cache.filter(|_| plan.is_named(&["anthropic/"])),
            "response_format": format,
            "tools": tools,
        });
        if let Some(level) = tuning.thinking {
            let is_on = level != Thinking::Off;
            let state = if is_on { "enabled" } else { "disabled" };
            match vendor {
                Vendor::ThinkingType => head["thinking"] = json!({"type": state}),
                Vendor::Qwen => head["enable_thinking"] = is_on.into(),
                Vendor::Template => {
                    head["chat_template_kwargs"] = json!({"enable_thinking": is_on})
                }
                _ => {}
            }
            let has_switch =
                matches!(vendor, Vendor::ThinkingType | Vendor::Qwen | Vendor::Template);
            // A model that refuses to be told not to think, or how hard, is left to itself.
            let may_omit = (has_switch || !is_on) && plan.has(Remedy::OtherThinkingForm);
            if !may_omit && (is_on || !has_switch) {
                head["reasoning_effort"] = effort(level).into();
            }
        }
        head
    }

    fn has_system_message(&self) -> bool {
        true
    }

    fn encode(&mut self, out: &mut EncodedMessages, past: Past<'_>) -> serde_json::Result<()> {
        let mut content: Vec<_> = past.blocks.iter().filter_map(|it| past.content(it)).collect();
        if past.role == Role::Assistant {
            self.after_tool = false;
            return assistant(out, past);
        }
        for result in past.results() {
            let tool_call_id = Some(call_id(past.plan, &result.id));
            out.push(&Sent { tool_call_id, ..Sent::new("tool", &result.text) })?;
            self.after_tool = true;
            // A tool message holds only text, so its images follow in a user message.
            content.extend(past.images_of(result));
        }
        if content.is_empty() {
            return Ok(());
        }
        if std::mem::take(&mut self.after_tool) && is_strict(past.plan) {
            out.push(&Sent::new("assistant", "I have the results."))?;
        }
        let part = |content| match content {
            Content::Text(text) => Part::Text { text },
            Content::Image(image) => {
                Part::ImageUrl { image_url: ImageUrl { url: data_url(image) } }
            }
        };
        let content = match Content::joined(&content) {
            Some(text) => Body::Text(text.into()),
            None => Body::Parts(content.into_iter().map(part).collect()),
        };
        out.push(&Sent { content, ..Sent::new("user", "") })
    }
}

fn assistant(out: &mut EncodedMessages, past: Past<'_>) -> serde_json::Result<()> {
    let (text, mut thinking, mut carrier) = (text_of(past.blocks), String::new(), None);
    for block in past.blocks {
        if let Block::Thinking { text, seal } = block {
            thinking.push_str(text);
            carrier = carrier.or_else(|| Carrier::deserialize(past.open(seal)?).ok());
        }
    }
    let mut sent = Sent::new("assistant", &text);
    match carrier.and_then(|carrier| past.plan.optional("reasoning", carrier)) {
        Some(Carrier::ReasoningContent) => sent.reasoning_content = Some(&thinking),
        Some(Carrier::Reasoning) => sent.reasoning = Some(&thinking),
        Some(Carrier::ReasoningDetails(details)) => sent.reasoning_details = details,
        Some(Carrier::Part(signature)) => {
            let thought =
                Part::Thinking { thinking: vec![Part::Text { text: &thinking }], signature };
            let said = (!text.is_empty()).then_some(Part::Text { text: &text });
            sent.content = Body::Parts([thought].into_iter().chain(said).collect());
        }
        None => {}
    }
    if past.plan.has(Remedy::AlwaysReasoning) {
        // Kimi takes an empty string for none.
        sent.reasoning_content.get_or_insert(" ");
    }
    for call in calls_of(past.blocks) {
        let ToolCall { id, name, arguments, seal, .. } = call;
        let needs_signature = sent.tool_calls.is_empty() && past.plan.is_named(&["gemini"]);
        let placeholder = || json!({"google": {"thought_signature": FOREIGN_SIGNATURE}});
        let extra = past.open(seal).cloned().or_else(|| needs_signature.then(placeholder));
        let arguments = serde_json::to_string(arguments)?;
        sent.tool_calls.push(SentCall {
            id: call_id(past.plan, id),
            function: SentFunction { name: portable(name), arguments },
            extra_content: extra.and_then(|extra| past.plan.optional("extra_content", extra)),
        });
    }
    out.push(&sent)
}

fn is_strict(plan: &Plan) -> bool {
    plan.vendor == Vendor::Mistral
        || plan.is_named(MISTRAL_FAMILY)
        || plan.has(Remedy::StrictHistory)
}

/// Ids are kept where they can be: Kimi reads meaning into its own.
fn call_id<'a>(plan: &Plan, id: &'a str) -> Cow<'a, str> {
    let suits_mistral =
        id.len() == MISTRAL_ID_BYTES && id.bytes().all(|it| it.is_ascii_alphanumeric());
    if suits_mistral || id.len() <= MAX_ID_BYTES && !is_strict(plan) {
        return id.into();
    }
    digest(id, MISTRAL_ID_BYTES).into()
}

fn limit_field(plan: &Plan) -> &'static str {
    let is_newer = plan
        .tuning
        .limit_field
        .map_or(plan.vendor == Vendor::OpenAi, |field| field == LimitField::MaxCompletionTokens);
    if is_newer == plan.has(Remedy::OtherLimitField) {
        "max_tokens"
    } else {
        "max_completion_tokens"
    }
}
