//! Talking to model servers: one module for each wire format, all over the same history.

mod encoded;
mod endpoint;
mod error;
#[cfg(test)]
mod fuzz;
pub mod http;
mod lines;
pub mod ollama;
mod priced;
mod profile;
mod remote;
mod scaffold;
pub mod websocket;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use serde_json::Value;

pub use encoded::EncodedMessages;
pub use endpoint::{Endpoint, Kind, LimitField, Prices, Thinking, Tuning};
pub use error::{ErrorKind, ProviderError};
pub use profile::{OLLAMA, Profile, presets};
pub use remote::audio;

use crate::protocol::{Message, ModelInfo, Prefix, Reply};

/// Many times what any model writes, so only a server that never stops comes to it.
const MAX_REPLY_BYTES: usize = 16 << 20;
/// What each call, or other block, counts for besides its text.
const BLOCK_BYTES: usize = 512;

fn check_reply_size(text_bytes: usize, blocks: usize) -> Result<(), ProviderError> {
    if text_bytes + blocks * BLOCK_BYTES <= MAX_REPLY_BYTES {
        return Ok(());
    }
    Err(ProviderError::fatal(
        "the server sent a reply of more than 16 MiB. Set max_output in the profile, or try \
         another model",
    ))
}

/// Learns what the model can do, and gives it the support that it needs to use tools.
pub async fn connect(endpoint: &Endpoint) -> Result<Box<dyn Provider>, ProviderError> {
    let provider = match endpoint.kind {
        Kind::Ollama => ollama::connect(endpoint).await?,
        _ => remote::connect(endpoint).await?,
    };
    let provider = scaffold::support(provider, endpoint);
    Ok(match endpoint.tuning.prices {
        Some(prices) => Box::new(priced::Priced(provider, prices)),
        None => provider,
    })
}

/// The names of the models that can be chatted with.
pub async fn list_models(endpoint: &Endpoint) -> Result<Vec<String>, ProviderError> {
    match endpoint.kind {
        Kind::Ollama => ollama::list_models(endpoint).await,
        _ => remote::list_models(endpoint).await,
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub prefix: &'a Prefix,
    /// Every call in here has its result.
    pub messages: &'a [Message],
    /// While this stays the same, so does `prefix`, and `messages` only grows.
    pub epoch: u64,
    /// A JSON schema that the reply's text must match, for servers that can enforce one.
    pub format: Option<&'a Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delta<'a> {
    Thinking(&'a str),
    Text(&'a str),
    /// Text that is kept from the user because it may be a tool call.
    Held(&'a str),
}

pub type DeltaSink<'a> = &'a mut (dyn FnMut(Delta<'_>) + Send);

/// One model on one server.
#[async_trait]
pub trait Provider: Send + Sync {
    fn model(&self) -> &ModelInfo;

    /// Makes one attempt; the brain decides on retries. Dropping the future cancels the request.
    async fn reply(
        &mut self,
        request: Request<'_>,
        sink: DeltaSink<'_>,
    ) -> Result<Reply, ProviderError>;

    /// The body that [`Self::reply`] would send.
    fn encode(&mut self, request: Request<'_>) -> Result<Vec<u8>, ProviderError>;

    /// Work that makes a local server load the model and read `request` ahead of time.
    fn warm_up(&mut self, _request: Request<'_>) -> Option<BoxFuture<'static, ()>> {
        None
    }
}
