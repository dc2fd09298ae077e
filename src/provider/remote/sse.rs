//! Reads server-sent events. Only their data matters: every format repeats an event's name in it.

use std::time::Duration;

use bytes::BytesMut;

use crate::provider::ProviderError;
use crate::provider::lines::Lines;

const MAX_EVENT_BYTES: usize = 32 << 20;
/// How long a finished reply waits for the end of its response.
const RELEASE_WAIT: Duration = Duration::from_millis(50);

pub struct Events {
    lines: Lines,
    /// Until the first field, the body may be one plain document, such as an error.
    is_stream: bool,
}

impl Events {
    pub fn new(response: reqwest::Response) -> Self {
        Self { lines: Lines::new(response), is_stream: false }
    }

    pub async fn next(&mut self) -> Result<Option<BytesMut>, ProviderError> {
        let mut data = BytesMut::new();
        while let Some(line) = self.lines.next().await? {
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            let field = line.split(|byte| *byte == b':').next().unwrap_or_default();
            match field {
                _ if line.is_empty() && self.is_stream && !data.is_empty() => break,
                _ if line.is_empty() => {}
                b"data" => {
                    self.is_stream = true;
                    data.extend_from_slice(if data.is_empty() { b"" } else { b"\n" });
                    data.extend_from_slice(line.get(5..).unwrap_or_default().trim_ascii());
                }
                b"" | b"event" | b"id" | b"retry" => {}
                // Gemini breaks off a stream with an error that is in no field.
                _ if !self.is_stream || !data.is_empty() || line.starts_with(b"{") => {
                    data.extend_from_slice(line);
                }
                _ => {}
            }
            if data.len() > MAX_EVENT_BYTES {
                return Err(ProviderError::fatal(
                    "the server sent an event of more than 32 MiB. Check the profile's URL",
                ));
            }
        }
        Ok(Some(data).filter(|data| !data.is_empty()))
    }

    /// Reads to the end, which lets the connection serve the next request.
    pub async fn release(mut self) {
        let to_end = async { while let Ok(Some(_)) = self.lines.next().await {} };
        let _ = tokio::time::timeout(RELEASE_WAIT, to_end).await;
    }
}
