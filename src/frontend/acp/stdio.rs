//! One message a line, of bounded length.

use std::io;

use agent_client_protocol::{Error, Lines};
use futures_util::{Sink, Stream, sink, stream};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Stdin, Stdout};
use tokio::sync::watch;

use super::invalid;

/// The method of what stands for a request that was too long.
pub const TOO_LONG: &str = "_troop/too_long";
const MAX_OUTLINE_BYTES: usize = 4 << 10;
/// Above any prompt with images.
const MAX_LINE_BYTES: usize = 64 << 20;

/// `written` counts the messages that the editor has taken.
pub fn transport(
    written: watch::Sender<usize>,
) -> Lines<
    impl Sink<String, Error = io::Error> + Send + 'static,
    impl Stream<Item = io::Result<String>> + Send + 'static,
> {
    let incoming = stream::try_unfold(BufReader::new(tokio::io::stdin()), read);
    Lines::new(sink::unfold((tokio::io::stdout(), written), write), incoming)
}

async fn read(mut from: BufReader<Stdin>) -> io::Result<Option<(String, BufReader<Stdin>)>> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        if (&mut from).take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line).await? == 0 {
            return Ok(None);
        }
    }
    let text = match line.strip_suffix(b"\n").unwrap_or(&line).len() > MAX_LINE_BYTES {
        true => pass_over(line, &mut from).await?,
        false => String::from_utf8_lossy(line.trim_ascii()).into_owned(),
    };
    Ok(Some((text, from)))
}

/// Reads the rest of a line that is too long, and gives a short message with the same id.
async fn pass_over(mut piece: Vec<u8>, from: &mut BufReader<Stdin>) -> io::Result<String> {
    let mut outline = Outline::default();
    while !piece.is_empty() {
        outline.add(&piece);
        let is_last = piece.ends_with(b"\n");
        piece.clear();
        if !is_last {
            (&mut *from).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut piece).await?;
        }
    }
    let seen: Value = serde_json::from_slice(&outline.kept).unwrap_or_default();
    let message = match (seen.get("id"), seen.get("method")) {
        (Some(id), None) => json!({"jsonrpc": "2.0", "id": id, "error": too_long()}),
        (None, Some(_)) => json!({"jsonrpc": "2.0", "method": TOO_LONG, "params": {}}),
        _ => json!({"jsonrpc": "2.0", "id": seen["id"], "method": TOO_LONG, "params": {}}),
    };
    Ok(message.to_string())
}

pub fn too_long() -> Error {
    invalid("a message has more than 64 MiB. Attach less")
}

/// The top level of a JSON text, with each object and array in it left empty.
#[derive(Default)]
struct Outline {
    kept: Vec<u8>,
    depth: usize,
    is_in_text: bool,
    is_escaped: bool,
}

impl Outline {
    fn add(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let before = self.depth;
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' => self.is_escaped = true,
                b'"' => self.is_in_text = !self.is_in_text,
                _ if self.is_in_text => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if (before < 2 || self.depth < 2) && self.kept.len() < MAX_OUTLINE_BYTES {
                self.kept.push(byte);
            }
        }
    }
}

type Writer = (Stdout, watch::Sender<usize>);

async fn write((mut to, written): Writer, line: String) -> io::Result<Writer> {
    to.write_all((line + "\n").as_bytes()).await?;
    to.flush().await?;
    written.send_modify(|count| *count += 1);
    Ok((to, written))
}
