//! Splits a streamed response into lines, wherever its chunks happen to end.

use std::time::Duration;

use bytes::BytesMut;

use super::{ProviderError, http};

const MAX_LINE_BYTES: usize = 32 << 20;
/// How long a finished reply waits for the end of its response.
const RELEASE_WAIT: Duration = Duration::from_millis(50);

pub struct Lines {
    response: reqwest::Response,
    buffer: BytesMut,
    /// How much of `buffer` is known to hold no line feed.
    searched: usize,
}

impl Lines {
    pub fn new(response: reqwest::Response) -> Self {
        Self { response, buffer: BytesMut::new(), searched: 0 }
    }

    /// Reads to the end, which lets the connection serve the next request.
    pub async fn release(mut self) {
        let to_end = async { while let Ok(Some(_)) = self.next().await {} };
        let _ = tokio::time::timeout(RELEASE_WAIT, to_end).await;
    }

    /// The next line without its ending, empty ones included. The last needs no ending.
    pub async fn next(&mut self) -> Result<Option<BytesMut>, ProviderError> {
        loop {
            let end = memchr::memchr(b'\n', &self.buffer[self.searched..]);
            self.searched = end.map_or(self.buffer.len(), |at| self.searched + at);
            if self.searched > MAX_LINE_BYTES {
                return Err(ProviderError::fatal(
                    "the server sent a line of more than 32 MiB. Check that the address is a model server's",
                ));
            }
            if end.is_some() {
                let mut line = self.buffer.split_to(std::mem::take(&mut self.searched) + 1);
                line.truncate(line.len() - if line.ends_with(b"\r\n") { 2 } else { 1 });
                return Ok(Some(line));
            }
            match self.response.chunk().await {
                Ok(Some(chunk)) => self.buffer.extend_from_slice(&chunk),
                Ok(None) => {
                    self.searched = 0;
                    return Ok(Some(self.buffer.split()).filter(|rest| !rest.is_empty()));
                }
                Err(error) if error.is_timeout() => {
                    return Err(http::timed_out(self.response.url()));
                }
                Err(error) => {
                    let cause = http::root_cause(&error);
                    return Err(ProviderError::passing(format!(
                        "the connection dropped in the middle of a reply ({cause})"
                    )));
                }
            }
        }
    }
}
