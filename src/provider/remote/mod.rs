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
mod remedy;
mod responses;
mod server;
mod sse;

use async_trait::async_trait;
use bytes::Bytes;
use reqwest::Url;
use serde_json::Value;

use self::draft::Draft;
use self::failure::{Failure, Refusal};
use self::plan::{Past, Plan};
use self::remedy::Remedy;
use self::server::Server;
use self::sse::Events;
use super::{DeltaSink, EncodedMessages, Endpoint, Kind, Provider, ProviderError, Request};
use crate::protocol::{ModelInfo, Prefix, Reply};

pub async fn connect(endpoint: &Endpoint) -> Result<Box<dyn Provider>, ProviderError> {
    let server = Server::new(endpoint)?;
    let name = endpoint.model.as_deref();
    let name = name.ok_or_else(|| ProviderError::fatal("no model is named. Give --model"))?;
    let facts = catalog::facts(&server, name).await?;
    let plan = Plan::new(endpoint, &server, name, &facts);
    Ok(match endpoint.kind {
        Kind::Responses => Remote::<responses::Responses>::boxed(server, plan),
        Kind::Anthropic => Remote::<anthropic::Messages>::boxed(server, plan),
        Kind::Gemini => Remote::<gemini::Gemini>::boxed(server, plan),
        Kind::Openai | Kind::Ollama => Remote::<chat::Chat>::boxed(server, plan),
    })
}

/// The names of the models that the server offers.
pub async fn list_models(endpoint: &Endpoint) -> Result<Vec<String>, ProviderError> {
    catalog::chat_models(&Server::new(endpoint)?).await
}

/// One wire format. A value holds what encoding has to remember from message to message.
trait Wire: Default + Send + Sync + 'static {
    /// The field of a request that holds the history.
    const HISTORY: &str;

    /// What reading a reply has to remember from event to event.
    type Reader: Reader;

    fn url(server: &Server, model: &str) -> Url;

    /// The other fields. They are loose JSON because a profile's options are merged over them.
    fn head(plan: &Plan, request: Request<'_>) -> Value;

    /// What comes before the first message.
    fn start(_out: &mut EncodedMessages, _prefix: &Prefix) -> serde_json::Result<()> {
        Ok(())
    }

    fn encode(&mut self, out: &mut EncodedMessages, message: Past<'_>) -> serde_json::Result<()>;
}

trait Reader: Default + Send {
    fn read(&mut self, event: &[u8], draft: &mut Draft<'_>) -> Result<(), Failure>;

    fn finish(self, _draft: &mut Draft<'_>) {}
}

struct Remote<W> {
    server: Server,
    plan: Plan,
    wire: W,
    messages: EncodedMessages,
}

impl<W: Wire> Remote<W> {
    fn boxed(server: Server, plan: Plan) -> Box<dyn Provider> {
        Box::new(Self { server, plan, wire: W::default(), messages: EncodedMessages::default() })
    }

    fn body(&mut self, request: Request<'_>) -> Result<Bytes, ProviderError> {
        let Self { plan, wire, messages, .. } = self;
        let mut position = messages.count_in(request.epoch);
        if position == 0 {
            *wire = W::default();
        }
        messages.update(
            request,
            |out| W::start(out, request.prefix),
            |out, message| {
                position += 1;
                wire.encode(out, plan.past(message, request.epoch, position))
            },
        )?;
        let format = request.format.filter(|_| !plan.has(Remedy::NoFormat));
        let mut head = plan::sparse(W::head(plan, Request { format, ..request }));
        plan.add_options(&mut head);
        messages.body(&head, W::HISTORY).map(Bytes::from)
    }

    fn replan(&mut self, plan: Plan) {
        (self.plan, self.messages) = (plan, EncodedMessages::default());
    }

    /// Each remedy is tried once, and kept only if the server then accepts the request.
    async fn send(&mut self, request: Request<'_>) -> Result<reqwest::Response, Failure> {
        let url = W::url(&self.server, &self.plan.model.name);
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

    async fn read(&self, mut events: Events, sink: DeltaSink<'_>) -> Result<Reply, Failure> {
        let (mut reader, mut draft) = (W::Reader::default(), Draft::new(&self.plan.issuer, sink));
        while !draft.is_over {
            match events.next().await {
                Ok(Some(event)) if event == "[DONE]" => draft.is_over = true,
                Ok(Some(event)) => reader.read(&event, &mut draft)?,
                // Only the token counts can be missing after a finish reason.
                _ if draft.stop.is_some() => break,
                Ok(None) if self.plan.tuning.unfinished_streams == Some(true) => break,
                Ok(None) => return Err(Failure::Unfinished),
                Err(error) => return Err(error.into()),
            }
        }
        events.release().await;
        reader.finish(&mut draft);
        Ok(draft.into_reply())
    }
}

#[async_trait]
impl<W: Wire> Provider for Remote<W> {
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
            Ok(response) => self.read(Events::new(response), sink).await,
            Err(failure) => Err(failure),
        };
        outcome.map_err(|failure| failure.explain(&self.server))
    }
}
