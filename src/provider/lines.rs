//! Splits a streamed response into lines, wherever its chunks happen to end.

use bytes::BytesMut;

use super::{ProviderError, http};

const MAX_LINE_BYTES: usize = 32 << 20;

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

    /// The next line without its ending, empty ones included. The last needs no ending.
    pub async fn next(&mut self) -> Result<Option<BytesMut>, ProviderError> {
        loop {
            if let Some(at) = memchr::memchr(b'\n', &self.buffer[self.searched..]) {
                let mut line = self.buffer.split_to(self.searched + at + 1);
                line.truncate(line.len() - if line.ends_with(b"\r\n") { 2 } else { 1 });
                self.searched = 0;
                return Ok(Some(line));
            }
            self.searched = self.buffer.len();
            if self.searched > MAX_LINE_BYTES {
                return Err(ProviderError::fatal(
                    "the server sent a line of more than 32 MiB. Check that the address is a model server's",
                ));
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
