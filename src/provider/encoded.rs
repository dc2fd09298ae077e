//! Encodes each message once, so that a step costs the same however long the session is.

use serde::Serialize;
use serde_json::json;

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
    /// Encodes what `request` adds to the one before. After a change of epoch that is everything:
    /// the system prompt if the format has it as a message, the examples and all messages.
    pub fn update(
        &mut self,
        request: Request<'_>,
        has_system_message: bool,
        encode: &mut dyn FnMut(&mut Self, &Message) -> serde_json::Result<()>,
    ) -> Result<(), ProviderError> {
        if self.epoch.take() != Some(request.epoch) {
            *self = Self::default();
            if has_system_message {
                let system = json!({"role": "system", "content": request.prefix.system});
                self.push(&system).map_err(failed)?;
            }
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
        serde_json::to_writer(&mut body, fields).map_err(failed)?;
        body.pop();
        for part in [b",\"", key.as_bytes(), b"\":[", &self.json, b"]}"] {
            body.extend_from_slice(part);
        }
        Ok(body)
    }
}

fn failed(error: serde_json::Error) -> ProviderError {
    ProviderError::fatal(format!("cannot encode the request: {error}"))
}
