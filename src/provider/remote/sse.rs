//! Reads server-sent events. Only their data matters: every format repeats an event's name in it.

use bytes::BytesMut;

use crate::provider::ProviderError;
use crate::provider::lines::Lines;

const MAX_EVENT_BYTES: usize = 32 << 20;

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
        let (mut data, mut is_plain) = (BytesMut::new(), false);
        while let Some(line) = self.lines.next().await? {
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            let field = line.split(|byte| *byte == b':').next().unwrap_or_default();
            match field {
                _ if line.is_empty() && self.is_stream && !data.is_empty() => break,
                _ if line.is_empty() => {}
                b"data" => {
                    self.is_stream = true;
                    // What came before it was a field that the standard says to ignore.
                    if std::mem::take(&mut is_plain) {
                        data.clear();
                    }
                    data.extend_from_slice(if data.is_empty() { b"" } else { b"\n" });
                    data.extend_from_slice(line.get(5..).unwrap_or_default().trim_ascii());
                }
                b"" | b"event" | b"id" | b"retry" => {}
                // Gemini breaks off a stream with an error that is in no field.
                _ if !self.is_stream || is_plain || data.is_empty() && line.starts_with(b"{") => {
                    is_plain = true;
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

    pub async fn release(self) {
        self.lines.release().await;
    }
}
