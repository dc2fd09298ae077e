//! The wire formats of OpenAI, Anthropic and Google, over one sender and one event reader.
//!
//! Servers that speak the same format differ in what they accept. When one refuses a part of a
//! request that troop can do without or say another way, the request is mended and sent again.

mod anthropic;
pub mod audio;
mod catalog;
mod chat;
mod draft;
mod failure;
mod gemini;
mod plan;
mod reader;
mod remedy;
mod responses;
mod server;
mod sse;
#[cfg(test)]
mod tests;

use async_trait::async_trait;
use bytes::Bytes;
use reqwest::Url;
use serde_json::Value;

use self::draft::Draft;
use self::failure::{Failure, Refusal};
use self::plan::{Past, Plan};
use self::reader::Reader;
use self::remedy::Remedy;
use self::server::Server;
use super::{DeltaSink, EncodedMessages, Endpoint, Kind, Provider, ProviderError, Request};
use crate::protocol::{ModelInfo, Reply};

pub async fn connect(endpoint: &Endpoint) -> Result<Box<dyn Provider>, ProviderError> {
    let server = Server::new(endpoint)?;
    let name = endpoint.model.as_deref();
    let name = name.ok_or_else(|| ProviderError::fatal("no model is named. Give --model"))?;
    let facts = catalog::facts(&server, name).await?;
    let plan = Plan::new(endpoint, &server, name, &facts);
    let (wire, messages) = (wire_of(server.kind), EncodedMessages::default());
    Ok(Box::new(Remote { server, plan, wire, messages }))
}

/// The names of the models that the server offers.
pub async fn list_models(endpoint: &Endpoint) -> Result<Vec<String>, ProviderError> {
    catalog::chat_models(&Server::new(endpoint)?).await
}

/// One wire format. A value holds what encoding has to remember from message to message.
trait Wire: Send + Sync {
    /// The field of a request that holds the history.
    fn history_field(&self) -> &'static str;

    /// The system prompt is the history's first message, and no field of its own.
    fn has_system_message(&self) -> bool {
        false
    }

    fn url(&self, server: &Server, model: &str) -> Url;

    /// The other fields. They are loose JSON because a profile's options are merged over them.
    fn head(&self, plan: &Plan, request: Request<'_>) -> Value;

    fn encode(&mut self, out: &mut EncodedMessages, message: Past<'_>) -> serde_json::Result<()>;

    fn reader(&self) -> Box<dyn Reader>;
}

fn wire_of(kind: Kind) -> Box<dyn Wire> {
    match kind {
        Kind::Responses => Box::new(responses::Responses),
        Kind::Anthropic => Box::new(anthropic::Messages),
        Kind::Gemini => Box::<gemini::Gemini>::default(),
        Kind::Openai | Kind::Ollama => Box::<chat::Chat>::default(),
    }
}

struct Remote {
    server: Server,
    plan: Plan,
    wire: Box<dyn Wire>,
    messages: EncodedMessages,
}

impl Remote {
    fn body(&mut self, request: Request<'_>) -> Result<Bytes, ProviderError> {
        let Self { server, plan, wire, messages } = self;
        let mut position = messages.count_in(request.epoch);
        if position == 0 {
            *wire = wire_of(server.kind);
        }
        messages.update(request, wire.has_system_message(), &mut |out, message| {
            position += 1;
            wire.encode(out, plan.past(message, request.epoch, position))
        })?;
        let format = request.format.filter(|_| !plan.has(Remedy::NoFormat));
        let mut head = plan::sparse(wire.head(plan, Request { format, ..request }));
        plan.add_options(&mut head);
        messages.body(&head, wire.history_field()).map(Bytes::from)
    }

    fn replan(&mut self, plan: Plan) {
        (self.plan, self.messages) = (plan, EncodedMessages::default());
    }

    /// Each remedy is tried once, and kept only if the server then accepts the request.
    async fn send(&mut self, request: Request<'_>) -> Result<reqwest::Response, Failure> {
        let url = self.wire.url(&self.server, &self.plan.model.name);
        let mut body = self.body(request)?;
        let (mut proven, mut tried) = (None, Vec::new());
        loop {
            let failure = match self.server.post(url.clone(), body.clone()).await {
                Ok(response) => return Ok(response),
                Err(failure) => failure,
            };
            let proven = proven.get_or_insert_with(|| self.plan.clone());
            if let Failure::Refused(refusal) = &failure
                && let Some(mended) = self.mend(request, refusal, &body, &mut tried)?
            {
                body = mended;
            } else {
                self.replan(proven.clone());
                return Err(failure);
            }
        }
    }

    /// The request after the first new remedy that changes it.
    fn mend(
        &mut self,
        request: Request<'_>,
        refusal: &Refusal,
        refused: &[u8],
        tried: &mut Vec<Remedy>,
    ) -> Result<Option<Bytes>, ProviderError> {
        let before = self.plan.clone();
        for remedy in remedy::suggested_by(refusal) {
            if !tried.contains(&remedy) {
                self.replan(before.with(remedy, request));
                let body = self.body(request)?;
                if body != refused {
                    tried.push(remedy);
                    return Ok(Some(body));
                }
            }
        }
        Ok(None)
    }
}

#[async_trait]
impl Provider for Remote {
    fn model(&self) -> &ModelInfo {
        &self.plan.model
    }

    fn encode(&mut self, request: Request<'_>) -> Result<Vec<u8>, ProviderError> {
        self.body(request).map(Into::into)
    }

    async fn reply(
        &mut self,
        request: Request<'_>,
        sink: DeltaSink<'_>,
    ) -> Result<Reply, ProviderError> {
        let outcome = match self.send(request).await {
            Ok(response) => {
                let draft = Draft::new(&self.plan.issuer, sink);
                let may_just_close = self.plan.tuning.unfinished_streams == Some(true);
                reader::read(response, self.wire.reader(), draft, may_just_close).await
            }
            Err(failure) => Err(failure),
        };
        outcome.map_err(|failure| failure.explain(&self.server))
    }
}
