//! The stream of commands and events between processes: one JSON value a line, over a socket that
//! only the user can reach.

mod client;
mod launch;
mod server;

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

pub(super) use self::client::relay;
pub use self::launch::{Launch, be_the_program, detach, detached_session};
pub(super) use self::launch::{Mark, launch};
pub(super) use self::server::Server;
use super::Settings;
use crate::platform::socket::{self, Stream};

/// Above any prompt with images, and any event that lists a network's mail.
const MAX_LINE_BYTES: u64 = 256 << 20;

/// A client's first line.
#[derive(Serialize, Deserialize)]
struct Hello {
    /// Send the stored events first.
    replay: bool,
}

fn address(settings: &Settings, session: &str) -> PathBuf {
    settings.dirs.run().join(format!("{session}.sock"))
}

/// The id may come from a network's files, so it must not be able to name another socket.
pub(super) fn connect(settings: &Settings, session: &str) -> Option<Stream> {
    let is_id = session.chars().all(|c| c.is_ascii_alphanumeric());
    is_id.then(|| socket::connect(&address(settings, session)).ok()).flatten()
}

/// Whether some process hosts the session and can be attached to.
pub fn is_running(settings: &Settings, session: &str) -> bool {
    connect(settings, session).is_some()
}

/// `None` at the end of the stream, or at a line that is not a `T`.
async fn read<T: DeserializeOwned>(from: &mut (impl AsyncBufRead + Unpin)) -> Option<T> {
    let mut line = Vec::new();
    from.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await.ok()?;
    serde_json::from_slice(&line).ok()
}

async fn write(to: &mut (impl AsyncWrite + Unpin), value: &impl Serialize) -> std::io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    to.write_all(&line).await
}
