//! Conversation over `/api/chat`.
//!
//! Every request for a model, the warm-up included, has the same window, `truncate` and `shift`:
//! a change to them makes the server load the model again and lose its prompt cache.

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;

use super::{Facts, Server, wire};
use crate::protocol::{Arguments, ModelInfo, Reply};
use crate::provider::{
    DeltaSink, EncodedMessages, Endpoint, Provider, ProviderError, Request, Thinking, Tuning,
};

/// Ollama's own five minutes would drop the prompt cache while the user reads a diff.
const KEEP_ALIVE: &str = "30m";
/// Raw options by these names are fields of the request. Any other is a model option.
const REQUEST_FIELDS: [&str; 4] = ["keep_alive", "think", "truncate", "shift"];

pub async fn connect(endpoint: &Endpoint) -> Result<Box<dyn Provider>, ProviderError> {
    let server = Server::new(endpoint)?;
    let (name, facts) = server.find(endpoint.model.as_deref()).await?;
    let tuning = &endpoint.tuning;
    let (mut fields, mut options) = request_settings(&facts, tuning);
    let raw_window = options.get("num_ctx").and_then(|it| it.as_u64()?.try_into().ok());
    let native_tools = facts.can("tools") && tuning.native_tools != Some(false);
    let model = ModelInfo {
        provider: endpoint.profile.clone(),
        window: facts.window(&server, tuning.window.or(raw_window)),
        native_tools,
        vision: tuning.vision.unwrap_or(facts.can("vision")),
        thinking: facts.can("thinking"),
        small: tuning.small.unwrap_or(facts.is_small() || !native_tools),
        local: server.is_local() && !facts.is_relayed(),
        name,
    };
    fields.insert("model".into(), model.name.clone().into());
    options.extend(model.window.map(|tokens| ("num_ctx".into(), tokens.into())));
    let (is_relayed, messages) = (facts.is_relayed(), EncodedMessages::default());
    Ok(Box::new(Chat { server, model, is_relayed, fields, options, messages }))
}

/// The fields of every request, and its model options.
fn request_settings(facts: &Facts, tuning: &Tuning) -> (Arguments, Arguments) {
    let (mut fields, mut options) = (Arguments::new(), Arguments::new());
    fields.insert("truncate".into(), false.into());
    fields.insert("shift".into(), false.into());
    fields.insert("keep_alive".into(), KEEP_ALIVE.into());
    if let Some(thinking) = tuning.thinking.filter(|_| facts.can("thinking")) {
        // Some servers refuse a level for any other model.
        let think = match thinking {
            Thinking::Off => false.into(),
            level if facts.architecture() == "gptoss" => serde_json::json!(level),
            _ => true.into(),
        };
        fields.insert("think".into(), think);
    }

    // A model's makers know its sampling best. Ollama's defaults suit prose: they make a small
    // model stray, and penalise copying a file's text exactly. Greedy thinking tends to loop.
    let steady = if facts.is_small() && !facts.can("thinking") { 0.0 } else { 0.6 };
    for (name, value) in [("temperature", steady), ("repeat_penalty", 1.0)] {
        options.extend((!facts.sets(name)).then(|| (name.into(), value.into())));
    }
    options.extend(tuning.temperature.map(|value| ("temperature".into(), value.into())));
    options.extend(tuning.max_output.map(|tokens| ("num_predict".into(), tokens.into())));
    for (name, value) in tuning.options.clone().into_iter().flatten() {
        match value {
            Value::Object(nested) if name == "options" => options.extend(nested),
            _ if REQUEST_FIELDS.contains(&name.as_str()) => fields.extend([(name, value)]),
            _ => options.extend([(name, value)]),
        }
    }
    (fields, options)
}

struct Chat {
    server: Server,
    model: ModelInfo,
    is_relayed: bool,
    fields: Arguments,
    options: Arguments,
    messages: EncodedMessages,
}

#[derive(Serialize)]
struct Head<'a> {
    #[serde(flatten)]
    fields: &'a Arguments,
    options: &'a Arguments,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<wire::Tool<'a>>,
}

impl Chat {
    fn body(
        &mut self,
        request: Request<'_>,
        options: Option<&Arguments>,
    ) -> Result<Vec<u8>, ProviderError> {
        self.messages
            .update(request, true, &mut |out, message| wire::encode(out, message, &self.model))?;
        let head = Head {
            fields: &self.fields,
            options: options.unwrap_or(&self.options),
            format: request.format,
            tools: request.prefix.tools.iter().map(|function| wire::Tool { function }).collect(),
        };
        self.messages.body(&head, "messages")
    }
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
        let response = self.server.send(self.server.post("/api/chat", body)).await?;
        self.server.read_reply(response, sink).await
    }

    fn encode(&mut self, request: Request<'_>) -> Result<Vec<u8>, ProviderError> {
        self.body(request, None)
    }

    fn warm_up(&mut self, request: Request<'_>) -> Option<BoxFuture<'static, ()>> {
        if self.is_relayed {
            return None;
        }
        let mut options = self.options.clone();
        // Zero would mean no limit.
        options.insert("num_predict".into(), 1.into());
        let (server, body) = (self.server.clone(), self.body(request, Some(&options)).ok()?);
        Some(Box::pin(async move {
            // The first real request meets the same fault and reports it.
            if let Ok(response) = server.send(server.post("/api/chat", body)).await {
                let _ = response.bytes().await;
            }
        }))
    }
}
