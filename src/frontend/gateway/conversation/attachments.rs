//! Turns a message and its attachments into a prompt. The model sees images, and gets the path of
//! any other file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use tokio::time::{sleep, timeout};

use crate::frontend::gateway::channel::{Attachment, Channel, ChannelError, Content};
use crate::frontend::gateway::line::Backoff;
use crate::platform::dirs::{Dirs, create_private, remove_stale};
use crate::platform::{blocking, random_id};
use crate::protocol::text::one_line;
use crate::protocol::{Command, Image};

const MOST_FILES: usize = 10;
const NAME_CHARS: usize = 60;
const ATTEMPTS: u32 = 3;
const FETCH_TIME: Duration = Duration::from_secs(120);

enum Received {
    Image(Image),
    File(PathBuf),
}

/// `None` if there is nothing in the message.
pub async fn prompt(
    text: String,
    attachments: Vec<Attachment>,
    channel: &dyn Channel,
    dirs: &Dirs,
) -> Option<Command> {
    let (mut lines, mut images) = (vec![text], Vec::new());
    let left_out = attachments.len().saturating_sub(MOST_FILES);
    for Attachment { name, content } in attachments.into_iter().take(MOST_FILES) {
        // With an @, a name could attach one of the workspace's files.
        let shown = one_line(&name.replace('@', " "), NAME_CHARS);
        // No agent can write in the cache, so none can have planted a link there.
        let folder = dirs.cache.join("attachments");
        let received = async {
            let bytes = timeout(FETCH_TIME, fetch(content, channel)).await;
            let bytes = bytes.context("the service took too long")??;
            blocking(move || receive(&bytes, &name, &folder)).await
        };
        match received.await {
            Ok(Received::Image(image)) => images.push(image),
            Ok(Received::File(path)) => lines.push(format!("[Attached: {}]", path.display())),
            Err(error) => lines.push(format!("[The attachment {shown} is missing: {error:#}]")),
        }
    }
    lines.extend((left_out > 0).then(|| format!("[Attachments left out: {left_out}]")));
    let text = lines.join("\n").trim().to_owned();
    (!text.is_empty() || !images.is_empty()).then_some(Command::Prompt { text, images })
}

async fn fetch(content: Content, channel: &dyn Channel) -> anyhow::Result<Vec<u8>> {
    let handle = match content {
        Content::Base64(text) => return Ok(BASE64.decode(text)?),
        Content::Remote(handle) => handle,
    };
    let mut backoff = Backoff::default();
    for _ in 1..ATTEMPTS {
        match channel.download(&handle).await {
            Ok(bytes) => return Ok(bytes),
            Err(error @ (ChannelError::Refused(_) | ChannelError::Fatal(_))) => bail!(error),
            Err(error) => sleep(backoff.after(Some(&error))).await,
        }
    }
    Ok(channel.download(&handle).await?)
}

fn receive(bytes: &[u8], name: &str, folder: &Path) -> anyhow::Result<Received> {
    if let Some(image) = Image::of(bytes) {
        return Ok(Received::Image(image));
    }
    create_private(folder)?;
    remove_stale(folder);
    let plain: Vec<_> =
        name.chars().filter(|c| c.is_alphanumeric() || "._-".contains(*c)).collect();
    let ending: String = plain[plain.len().saturating_sub(NAME_CHARS)..].iter().collect();
    let file = folder.join(format!("{}-{ending}", random_id(6)));
    std::fs::write(&file, bytes)?;
    Ok(Received::File(file))
}
