//! The `read` tool: a text file, an image or a folder.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read as _};
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::change::Original;
use super::document::{Document, is_binary};
use super::excerpt::{Excerpt, Wanted};
use super::gate::Target;
use super::seen::Knowledge;
use super::{Files, MAX_FILE_BYTES};
use crate::agent::{Detour, Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::blocking;
use crate::platform::fs::{self, Kind};
use crate::platform::sandbox::{Access, Sandbox};
use crate::protocol::Image;
use crate::protocol::order::Order;

const CHUNK_BYTES: usize = 64 << 10;

pub struct Read(pub(super) Files);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    /// First line
    offset: Option<u64>,
    /// Line count
    limit: Option<u64>,
}

impl Args {
    pub fn whole(path: &str) -> Self {
        Self { path: path.into(), offset: None, limit: None }
    }
}

impl Files {
    /// Shows `look` the text at `path`, and whether the agent does not know it.
    pub(super) async fn peek<T: Send + 'static>(
        &self,
        path: &str,
        look: impl FnOnce(&Document, bool) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let (target, files) = (self.resolve(path).await.ok()?, self.clone());
        blocking(move || {
            if target.kind != Some(Kind::File)
                || files.sandbox.read_access(&target.real) != Access::Allowed
            {
                return None;
            }
            let original = Original::load(&target).ok()??;
            let known = files.seen.knowledge(&target.real, original.hash);
            let is_news = matches!(known, Knowledge::Unread | Knowledge::Stale);
            look(&Document::open(&original.bytes).filter(|it| !it.text.is_empty())?, is_news)
        })
        .await
    }
}

pub(super) fn read_first(path: String) -> Detour {
    Detour { tool: Read::NAME, arguments: [("path".into(), path.into())].into_iter().collect() }
}

#[async_trait]
impl Tool for Read {
    type Args = Args;

    const NAME: &'static str = "read";
    const DESCRIPTION: &'static str = "Read a file or image, or list a folder.";

    fn title(&self, args: &Args) -> String {
        args.path.clone()
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Reads
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let target = self.0.readable(&args.path, cx).await?;
        // Models write 0 for "from the start" and for "no limit".
        let first = args.offset.unwrap_or(1).clamp(1, u64::MAX - 1);
        let count = args.limit.filter(|count| *count > 0).unwrap_or(u64::MAX);
        let wanted = Wanted {
            lines: first..first.saturating_add(count),
            budget: cx.budget,
            to_the_end: true,
        };
        let (files, cx) = (self.0.clone(), cx.clone());
        blocking(move || {
            let read = match target.kind {
                Some(Kind::Folder) => folder(&target, &wanted, &cx),
                Some(Kind::File) => file(&files, &target, wanted, &cx),
                _ => return Err(target.not_a_file()),
            };
            match read {
                Err(_) if cx.cancel.is_cancelled() => Err(ToolError::interrupted("Interrupted.")),
                Err(error) => Err(target.cannot("read", &error)),
                Ok(answer) => answer.map_err(ToolError::failed),
            }
        })
        .await
    }
}

/// What to show, or why there is nothing to show.
type Answer = Result<ToolOutput, String>;

fn folder(target: &Target, wanted: &Wanted, cx: &ToolContext) -> io::Result<Answer> {
    let mut entries = fs::list(&target.real)?;
    if entries.is_empty() {
        return Ok(Ok(ToolOutput::text("(empty folder)")));
    }
    entries.order_by(|a, b| a.0.cmp(&b.0));
    let lines = entries.iter().map(|(name, kind)| {
        let name = name.to_string_lossy().replace('\n', "\\n");
        name + if *kind == Kind::Folder { "/\n" } else { "\n" }
    });
    let listing: String = lines.collect();
    Ok(Excerpt::read(listing.as_bytes(), wanted, &cx.cancel)?.render().map(ToolOutput::text))
}

fn file(
    files: &Files,
    target: &Target,
    mut wanted: Wanted,
    cx: &ToolContext,
) -> io::Result<Answer> {
    let file = fs::open(&target.real)?;
    let size = file.metadata()?.len();
    let mut source = BufReader::with_capacity(CHUNK_BYTES, Hashing { file, hasher: None });
    // Only a file that the tools can change needs its content remembered.
    wanted.to_the_end = size <= MAX_FILE_BYTES;
    source.get_mut().hasher = wanted.to_the_end.then(blake3::Hasher::new);
    let head = source.fill_buf()?;
    if Image::type_of(head).is_some() {
        return image(source, size, &target.name);
    }
    if is_binary(head) || head.starts_with(b"%PDF-") {
        return Ok(Err(format!(
            "{} is a binary file of {size} bytes. Use shell to inspect it.",
            target.name
        )));
    }
    let excerpt = Excerpt::read(&mut source, &wanted, &cx.cancel)?;
    if let Some(hasher) = &source.get_ref().hasher {
        files.seen.record(&target.real, hasher.finalize(), excerpt.lines());
    }
    Ok(excerpt.render().map(ToolOutput::text))
}

/// Hashes the very bytes that were read, which a second pass could not promise.
struct Hashing {
    file: File,
    hasher: Option<blake3::Hasher>,
}

impl io::Read for Hashing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        if let Some(hasher) = &mut self.hasher {
            hasher.update(&buffer[..count]);
        }
        Ok(count)
    }
}

/// The agent checks and scales it.
fn image(source: impl io::Read, size: u64, name: &str) -> io::Result<Answer> {
    let bytes = match whole(source, size, Image::MAX_BYTES, name)? {
        Ok(bytes) => bytes,
        Err(too_large) => return Ok(Err(too_large)),
    };
    let image = Image::of(&bytes).ok_or(io::ErrorKind::InvalidData)?;
    let text = format!("{name} is an image ({}, {size} bytes).", image.media_type);
    Ok(Ok(ToolOutput { text, images: vec![image], ..ToolOutput::default() }))
}

fn whole(
    source: impl io::Read,
    size: u64,
    most: u64,
    name: &str,
) -> io::Result<Result<Vec<u8>, String>> {
    if size > most {
        let limit = most >> 20;
        return Ok(Err(format!(
            "{name} has {size} bytes, and the limit is {limit} MiB. Use a smaller copy."
        )));
    }
    let mut bytes = Vec::new();
    source.take(most).read_to_end(&mut bytes)?;
    Ok(Ok(bytes))
}

/// A whole file for another capability's tool, under the rules of `read`.
pub async fn load(
    sandbox: &Arc<Sandbox>,
    path: &str,
    most: u64,
    cx: &ToolContext,
) -> Result<Vec<u8>, ToolError> {
    let target =
        Files { sandbox: sandbox.clone(), seen: Arc::default() }.readable(path, cx).await?;
    if target.kind != Some(Kind::File) {
        return Err(target.not_a_file());
    }
    blocking(move || {
        let read = fs::open(&target.real)
            .and_then(|file| whole(&file, file.metadata()?.len(), most, &target.name));
        read.map_err(|error| target.cannot("read", &error))?.map_err(ToolError::failed)
    })
    .await
}
