//! The `/api/chat` wire format.

use std::borrow::Cow;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Server;
use crate::protocol::{
    Arguments, Block, Message, ModelInfo, Reply, Role, Stop, Timing, ToolCall, ToolSpec, calls_of,
    text_of,
};
use crate::provider::lines::Lines;
use crate::provider::{
    Delta, DeltaSink, EncodedMessages, Endpoint, ErrorKind, Provider, ProviderError, Request,
};

pub async fn connect(endpoint: &Endpoint) -> Result<Box<dyn Provider>, ProviderError> {
    #[derive(Deserialize)]
    struct Shown {
        capabilities: Vec<String>,
        model_info: Arguments,
    }

    let server = endpoint.url.clone().map_or_else(Server::from_env, Server::at)?;
    let name = endpoint
        .model
        .as_deref()
        .ok_or_else(|| ProviderError::new(ErrorKind::NoModel, "run `troop setup`"))?;
    let response = server.post("/api/show", json!({"model": name}).to_string().into()).await?;
    let shown: Shown = response.json().await.map_err(|e| ProviderError::fatal(e.to_string()))?;
    let can = |what: &str| shown.capabilities.iter().any(|has| has == what);
    let fact = |end: &str| shown.model_info.iter().find(|(k, _)| k.ends_with(end))?.1.as_u64();
    let trained = fact(".context_length").map(|tokens| tokens.min(32_768) as u32);
    let model = ModelInfo {
        provider: endpoint.profile.clone(),
        name: name.into(),
        window: endpoint.tuning.window.or(trained),
        native_tools: can("tools"),
        vision: can("vision"),
        thinking: can("thinking"),
        small: !can("tools") || fact(".parameter_count").is_some_and(|n| n < 4_000_000_000),
        local: server.is_local(),
    };
    Ok(Box::new(Chat { server, model, messages: EncodedMessages::default() }))
}

struct Chat {
    server: Server,
    model: ModelInfo,
    messages: EncodedMessages,
}

#[derive(Serialize)]
struct Fields<'a> {
    model: &'a str,
    truncate: bool,
    shift: bool,
    options: Options,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<WireTool<'a>>,
}

#[derive(Serialize)]
struct Options {
    #[serde(skip_serializing_if = "Option::is_none")]
    num_ctx: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    num_predict: Option<u32>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct WireTool<'a> {
    function: &'a ToolSpec,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct WireMessage<'a> {
    #[serde(skip_deserializing)]
    role: &'a str,
    #[serde(borrow)]
    content: Cow<'a, str>,
    #[serde(borrow, skip_serializing_if = "str::is_empty")]
    thinking: Cow<'a, str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<WireCall>,
    #[serde(skip_deserializing, skip_serializing_if = "str::is_empty")]
    tool_name: &'a str,
    #[serde(skip_deserializing, skip_serializing_if = "str::is_empty")]
    tool_call_id: &'a str,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct WireCall {
    id: String,
    function: WireFunction,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct WireFunction {
    index: usize,
    name: String,
    arguments: Arguments,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Frame<'a> {
    #[serde(borrow)]
    message: WireMessage<'a>,
    error: Option<String>,
    done: bool,
    done_reason: String,
    prompt_eval_count: u64,
    eval_count: u64,
    load_duration: u64,
    prompt_eval_duration: u64,
    eval_duration: u64,
}

impl Chat {
    fn body(&mut self, request: Request<'_>, limit: Option<u32>) -> Result<Vec<u8>, ProviderError> {
        let content = request.prefix.system.as_str().into();
        let system = WireMessage { role: "system", content, ..WireMessage::default() };
        self.messages.update(request, |out| out.push(&system), encode)?;
        let fields = Fields {
            model: &self.model.name,
            truncate: false,
            shift: false,
            options: Options { num_ctx: self.model.window, num_predict: limit },
            format: request.format,
            tools: request.prefix.tools.iter().map(|function| WireTool { function }).collect(),
        };
        self.messages.body(&fields, "messages")
    }
}

fn encode(out: &mut EncodedMessages, message: &Message) -> serde_json::Result<()> {
    if message.role == Role::Tool {
        return message.blocks.iter().try_for_each(|block| match block {
            Block::ToolResult(result) => out.push(&WireMessage {
                role: "tool",
                content: result.text.as_str().into(),
                tool_name: &result.name,
                tool_call_id: &result.id,
                ..WireMessage::default()
            }),
            _ => Ok(()),
        });
    }
    let calls = calls_of(&message.blocks).enumerate().map(|(index, call)| WireCall {
        id: call.id.clone(),
        function: WireFunction {
            index,
            name: call.name.clone(),
            arguments: call.arguments.clone(),
        },
    });
    out.push(&WireMessage {
        role: if message.role == Role::User { "user" } else { "assistant" },
        content: text_of(&message.blocks).into(),
        tool_calls: calls.collect(),
        ..WireMessage::default()
    })
}

#[async_trait]
impl Provider for Chat {
    fn model(&self) -> &ModelInfo {
        &self.model
    }

    async fn reply(
        &mut self,
        request: Request<'_>,
        sink: DeltaSink<'_>,
    ) -> Result<Reply, ProviderError> {
        let body = self.body(request, None)?;
        let mut lines = Lines::new(self.server.post("/api/chat", body).await?);
        let (mut thinking, mut text, mut calls) = (String::new(), String::new(), Vec::new());
        while let Some(line) = lines.next().await? {
            let frame: Frame<'_> =
                serde_json::from_slice(&line).map_err(|e| ProviderError::passing(e.to_string()))?;
            if let Some(error) = frame.error {
                return Err(ProviderError::passing(error));
            }
            sink(Delta::Thinking(&frame.message.thinking));
            sink(Delta::Text(&frame.message.content));
            thinking += &frame.message.thinking;
            text += &frame.message.content;
            calls.extend(frame.message.tool_calls.into_iter().map(|call| {
                let WireFunction { name, arguments, .. } = call.function;
                Block::ToolCall(ToolCall { id: call.id, name, arguments, ..ToolCall::default() })
            }));
            if frame.done {
                // Reading to the end lets the connection serve the next request.
                let _ = lines.next().await;
                let mut reply = Reply::default();
                if !thinking.is_empty() {
                    reply.blocks.push(Block::Thinking { text: thinking, seal: None });
                }
                reply.blocks.extend((!text.is_empty()).then_some(Block::Text { text }));
                reply.blocks.append(&mut calls);
                reply.stop = if frame.done_reason == "length" { Stop::Length } else { Stop::Done };
                reply.usage.input_tokens = frame.prompt_eval_count;
                reply.usage.output_tokens = frame.eval_count;
                reply.timing = Timing {
                    load_ms: frame.load_duration / 1_000_000,
                    read_ms: frame.prompt_eval_duration / 1_000_000,
                    write_ms: frame.eval_duration / 1_000_000,
                    total_ms: 0,
                };
                return Ok(reply);
            }
        }
        Err(ProviderError::passing("the reply ended before it was complete"))
    }

    fn warm_up(&mut self, request: Request<'_>) -> Option<BoxFuture<'static, ()>> {
        let (server, body) = (self.server.clone(), self.body(request, Some(1)).ok()?);
        Some(Box::pin(async move {
            if let Ok(response) = server.post("/api/chat", body).await {
                let _ = response.bytes().await;
            }
        }))
    }
}
