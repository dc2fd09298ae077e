//! The `read` tool: a text file, an image or a folder.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read as _};

use async_trait::async_trait;
use base64::Engine;
use schemars::JsonSchema;
use serde::Deserialize;

use super::change::Original;
use super::document::{Document, is_binary};
use super::excerpt::{Excerpt, Wanted};
use super::gate::Target;
use super::seen::Knowledge;
use super::{Files, MAX_FILE_BYTES};
use crate::agent::{Caller, Detour, Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::blocking;
use crate::platform::fs::{self, Kind};
use crate::platform::sandbox::Access;
use crate::protocol::Image;

/// In base64 this is 5 MB, the lowest limit among the providers.
const MAX_IMAGE_BYTES: u64 = 3_750_000;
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
    entries.sort_by(|a, b| a.0.cmp(&b.0));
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
    if let Some(media_type) = image_type(head) {
        return image(source, media_type, size, &target.name, cx.caller);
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

/// The formats that every provider takes.
fn image_type(head: &[u8]) -> Option<&'static str> {
    match head {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        _ => {
            (head.starts_with(b"RIFF") && head.get(8..12) == Some(b"WEBP")).then_some("image/webp")
        }
    }
}

/// A server refuses a broken image, and then every later request that has it in its history.
fn is_complete(image: &[u8]) -> bool {
    let has = |end: &[u8]| memchr::memmem::rfind(image, end).is_some();
    match *image {
        [0x89, ..] => has(b"IEND"),
        [b'R', _, _, _, a, b, c, d, ref rest @ ..] => {
            rest.len() >= u32::from_le_bytes([a, b, c, d]) as usize
        }
        _ => has(&[0xff, 0xd9]),
    }
}

fn image(
    source: impl BufRead,
    media_type: &str,
    size: u64,
    name: &str,
    caller: Caller,
) -> io::Result<Answer> {
    let text = format!("{name} is an image ({media_type}, {size} bytes).");
    match caller {
        Caller::User => Ok(Ok(ToolOutput::text(text))),
        Caller::Model { vision: false } => {
            Ok(Ok(ToolOutput::text(text + " This model cannot see images.")))
        }
        _ if size > MAX_IMAGE_BYTES => {
            Ok(Err(format!("{text} The limit is {MAX_IMAGE_BYTES} bytes; read a smaller copy.")))
        }
        _ => {
            let mut bytes = Vec::new();
            source.take(MAX_IMAGE_BYTES).read_to_end(&mut bytes)?;
            if !is_complete(&bytes) {
                return Ok(Err(format!("{name} is an incomplete image. Make it again.")));
            }
            let base64 = base64::engine::general_purpose::STANDARD.encode(bytes);
            let images = vec![Image { media_type: media_type.into(), base64 }];
            Ok(Ok(ToolOutput { text, images, ..ToolOutput::default() }))
        }
    }
}
