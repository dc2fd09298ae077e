//! Encodes each message once, so that a step costs the same however long the session is.

use serde::Serialize;

use super::{ProviderError, Request};
use crate::protocol::Message;

/// The items of a request's message array, as JSON with commas between them.
#[derive(Default)]
pub struct EncodedMessages {
    epoch: Option<u64>,
    count: usize,
    json: Vec<u8>,
}

impl EncodedMessages {
    /// Encodes what `request` adds to the one before. After a change of epoch, `start` goes first
    /// and the examples and all messages follow.
    pub fn update(
        &mut self,
        request: Request<'_>,
        start: impl FnOnce(&mut Self) -> serde_json::Result<()>,
        mut encode: impl FnMut(&mut Self, &Message) -> serde_json::Result<()>,
    ) -> Result<(), ProviderError> {
        let failed = |error| ProviderError::fatal(format!("cannot encode the request: {error}"));
        if self.epoch.take() != Some(request.epoch) {
            *self = Self::default();
            start(self).map_err(failed)?;
        }
        for message in request.prefix.examples.iter().chain(request.messages).skip(self.count) {
            encode(self, message).map_err(failed)?;
            self.count += 1;
        }
        self.epoch = Some(request.epoch);
        Ok(())
    }

    /// How many messages of this epoch have been encoded, examples included.
    pub fn count_in(&self, epoch: u64) -> usize {
        if self.epoch == Some(epoch) { self.count } else { 0 }
    }

    pub fn push(&mut self, item: &impl Serialize) -> serde_json::Result<()> {
        if !self.json.is_empty() {
            self.json.push(b',');
        }
        serde_json::to_writer(&mut self.json, item)
    }

    /// The object `fields`, which has at least one, with the array added last under `key`.
    pub fn body(&self, fields: &impl Serialize, key: &str) -> Result<Vec<u8>, ProviderError> {
        let mut body = Vec::with_capacity(self.json.len() + 4096);
        serde_json::to_writer(&mut body, fields)
            .map_err(|error| ProviderError::fatal(format!("cannot encode the request: {error}")))?;
        body.pop();
        for part in [b",\"", key.as_bytes(), b"\":[", &self.json, b"]}"] {
            body.extend_from_slice(part);
        }
        Ok(body)
    }
}
