//! Splits a streamed response into lines, wherever its chunks happen to end.

use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};

use super::{ProviderError, http};

const MAX_LINE_BYTES: usize = 32 << 20;
/// How long a finished reply waits for the end of its response.
const RELEASE_WAIT: Duration = Duration::from_millis(50);
/// Reading chunks one by one costs more than handling them, so a torrent is left to gather.
const GATHER: Duration = Duration::from_millis(25);
/// A torrent has lasted this long, so that no short reply is held up.
const TORRENT_AGE: Duration = Duration::from_millis(500);
const TORRENT_GAP: Duration = Duration::from_millis(3);
/// A chunk that takes longer had not arrived yet.
const AT_HAND: Duration = Duration::from_micros(200);

pub struct Lines {
    response: reqwest::Response,
    buffer: BytesMut,
    /// How much of `buffer` is known to hold no line feed.
    searched: usize,
    began: Instant,
    chunks: u32,
    has_caught_up: bool,
}

impl Lines {
    pub fn new(response: reqwest::Response) -> Self {
        let (buffer, began) = (BytesMut::new(), Instant::now());
        Self { response, buffer, searched: 0, began, chunks: 0, has_caught_up: false }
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
            match self.chunk().await {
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

    async fn chunk(&mut self) -> reqwest::Result<Option<Bytes>> {
        if self.has_caught_up && is_torrent(self.chunks, self.began.elapsed()) {
            tokio::time::sleep(GATHER).await;
        }
        let asked = Instant::now();
        let chunk = self.response.chunk().await;
        (self.chunks, self.has_caught_up) =
            (self.chunks.saturating_add(1), asked.elapsed() > AT_HAND);
        chunk
    }
}

fn is_torrent(chunks: u32, age: Duration) -> bool {
    (TORRENT_AGE..TORRENT_GAP * chunks).contains(&age)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_short_reply_nor_a_slow_one_is_held_up() {
        let holds_up = |chunks, millis| is_torrent(chunks, Duration::from_millis(millis));
        assert!(holds_up(900, 1_000));
        assert!(!holds_up(10_000, 100) && !holds_up(2_000, 10_000) && !holds_up(0, 1_000));
    }
}
