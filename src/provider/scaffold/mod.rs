//! What lets a weak model use tools.
//!
//! Every reply is searched for calls and reasoning that were written as text. A model without
//! native tools also gets them described in its prompt, and a history of plain text.

mod answer;
mod cursor;
mod dialects;
mod markdown;
mod offered;
mod prompted;
mod scanner;
mod sloppy;
#[cfg(test)]
mod tests;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use serde_json::Value;

use self::answer::AnswerReader;
use self::offered::Offered;
use self::prompted::{Prompted, Protocol, reply_schema};
use self::scanner::Scanner;
pub(super) use self::sloppy::call_from_json;
use super::{Delta, DeltaSink, Endpoint, ErrorKind, Kind, Provider, ProviderError, Request};
use crate::protocol::{ModelInfo, Reply, text_of};

/// Wraps a provider in what its model needs.
pub fn support(inner: Box<dyn Provider>, endpoint: &Endpoint) -> Box<dyn Provider> {
    let is_ollama = endpoint.kind == Kind::Ollama;
    let has_schemas = endpoint.tuning.schemas.unwrap_or(is_ollama);
    let protocol = if has_schemas { Protocol::Constrained } else { Protocol::Text };
    // Ollama itself joins messages of one role that follow each other.
    let prompted = (!inner.model().native_tools).then(|| Prompted::new(protocol, !is_ollama));
    Box::new(Scaffold { inner, prompted, has_schemas })
}

struct Scaffold {
    inner: Box<dyn Provider>,
    prompted: Option<Prompted>,
    has_schemas: bool,
}

impl Scaffold {
    async fn attempt(
        &mut self,
        request: Request<'_>,
        grammar: Option<&Value>,
        sink: DeltaSink<'_>,
    ) -> Result<Reply, ProviderError> {
        let sent = self.prompted.as_mut().map_or(request, |prompted| prompted.rewrite(request));
        let sent = Request { format: sent.format.or(grammar), ..sent };
        let mut scanner = Scanner::new(Offered(&request.prefix.tools));
        let mut answer = sent.format.map(|_| AnswerReader::default());
        let is_verbatim = request.format.is_some();
        let mut read = |delta: Delta<'_>| match (delta, &mut answer) {
            (Delta::Text(text), Some(answer)) if !is_verbatim => {
                answer.push(text, &mut scanner, sink);
            }
            (Delta::Text(text), None) => scanner.push(text, sink),
            _ => sink(delta),
        };
        let mut reply = self.inner.reply(sent, &mut read).await?;

        let written = self.prompted.as_ref().map(|prompted| (prompted, text_of(&reply.blocks)));
        if let Some(found) = answer.and_then(AnswerReader::finish).or_else(|| scanner.finish(sink))
        {
            found.replace_text_in(&mut reply.blocks);
        }
        if let Some((prompted, written)) = written {
            prompted.keep_wording(written, &mut reply.blocks);
        }
        Ok(reply)
    }
}

#[async_trait]
impl Provider for Scaffold {
    fn model(&self) -> &ModelInfo {
        self.inner.model()
    }

    async fn reply(
        &mut self,
        request: Request<'_>,
        sink: DeltaSink<'_>,
    ) -> Result<Reply, ProviderError> {
        let can_constrain = self.has_schemas && self.prompted.is_none() && request.format.is_none();
        match self.attempt(request, None, sink).await {
            // Asked in words, a weak model makes the same mistake again. A grammar leaves it no
            // choice, and the prompt stays as the server has it cached.
            Err(error) if error.kind == ErrorKind::MalformedCall && can_constrain => {
                self.attempt(request, Some(&reply_schema(&request.prefix.tools)), sink).await
            }
            other => other,
        }
    }

    fn encode(&mut self, request: Request<'_>) -> Result<Vec<u8>, ProviderError> {
        let sent = self.prompted.as_mut().map_or(request, |prompted| prompted.rewrite(request));
        self.inner.encode(sent)
    }

    fn warm_up(&mut self, request: Request<'_>) -> Option<BoxFuture<'static, ()>> {
        let sent = self.prompted.as_mut().map_or(request, |prompted| prompted.rewrite(request));
        self.inner.warm_up(sent)
    }
}
