//! One message a line, of bounded length.

use std::io;

use agent_client_protocol::Lines;
use futures_util::{Sink, Stream, sink, stream};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Stdin, Stdout};

/// Above any prompt with images.
const MAX_LINE_BYTES: usize = 64 << 20;

pub fn transport() -> Lines<
    impl Sink<String, Error = io::Error> + Send + 'static,
    impl Stream<Item = io::Result<String>> + Send + 'static,
> {
    let incoming = stream::try_unfold(BufReader::new(tokio::io::stdin()), read);
    Lines::new(sink::unfold(tokio::io::stdout(), write), incoming)
}

async fn read(mut from: BufReader<Stdin>) -> io::Result<Option<(String, BufReader<Stdin>)>> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        if (&mut from).take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line).await? == 0 {
            return Ok(None);
        }
    }
    if line.len() > MAX_LINE_BYTES {
        return Err(io::Error::other("a message has more than 64 MiB. Attach less"));
    }
    Ok(Some((String::from_utf8_lossy(line.trim_ascii()).into_owned(), from)))
}

async fn write(mut to: Stdout, line: String) -> io::Result<Stdout> {
    to.write_all((line + "\n").as_bytes()).await?;
    to.flush().await?;
    Ok(to)
}
