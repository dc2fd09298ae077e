//! Turns what a server sends into a result that fits the model's window.

use std::io::{self, Write};
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rmcp::model::{
    ContentBlock, ReadResourceRequest, ReadResourceRequestParams, ResourceContents, ServerResult,
};

use super::link::Peer;
use super::{Server, request};
use crate::agent::{ToolContext, ToolError, ToolOutput};
use crate::capability::shell::Kept;
use crate::platform::sandbox::Sandbox;
use crate::platform::{blocking, random_id};
use crate::protocol::Image;
use crate::protocol::text::one_line;

const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/// Further images are saved as files.
const MAX_IMAGES: usize = 8;
const MAX_FILES: usize = 32;

pub struct Content<'a> {
    server: &'a Server,
    texts: Vec<String>,
    images: Vec<Image>,
    /// What a model cannot be shown, each with its media type.
    files: Vec<(String, Vec<u8>)>,
}

impl<'a> Content<'a> {
    pub fn new(server: &'a Server) -> Self {
        Self { server, texts: Vec::new(), images: Vec::new(), files: Vec::new() }
    }

    pub fn say(&mut self, text: String) {
        self.texts.push(text);
    }

    pub fn has_text(&self) -> bool {
        self.texts.iter().any(|text| !text.trim().is_empty())
    }

    pub fn add(&mut self, block: ContentBlock) {
        match block {
            ContentBlock::Text(block) => self.say(block.text),
            ContentBlock::Image(block) => self.add_bytes(&block.mime_type, block.data),
            ContentBlock::Audio(block) => self.add_bytes(&block.mime_type, block.data),
            ContentBlock::Resource(block) => self.add_resource(block.resource),
            ContentBlock::ResourceLink(link) => {
                let call = read_call(self.server, &link.uri);
                self.say(format!("[{}; to read it: {call}]", link.name));
            }
            _ => {}
        }
    }

    fn add_resource(&mut self, resource: ResourceContents) {
        match resource {
            ResourceContents::TextResourceContents { text, .. } => self.say(text),
            ResourceContents::BlobResourceContents { blob, mime_type, .. } => {
                self.add_bytes(mime_type.as_deref().unwrap_or("application/bin"), blob);
            }
            _ => {}
        }
    }

    fn add_bytes(&mut self, kind: &str, base64: String) {
        let media_type = one_line(kind, 80).to_lowercase().replace("/jpg", "/jpeg");
        let Ok(bytes) = BASE64_STANDARD.decode(base64.replace(['\r', '\n'], "")) else {
            return self.say(format!("[{media_type} that is not valid base64]"));
        };
        if media_type.starts_with("text/") || media_type.ends_with("json") {
            self.say(String::from_utf8_lossy(&bytes).into());
        } else if IMAGE_TYPES.contains(&&*media_type) && self.images.len() < MAX_IMAGES {
            self.images.push(Image { media_type, base64: BASE64_STANDARD.encode(bytes) });
        } else {
            self.files.push((media_type, bytes));
        }
    }

    /// For a result that is not of the kind that was asked for.
    pub async fn of_unknown_form(
        mut self,
        result: &ServerResult,
        cx: &ToolContext,
    ) -> Result<ToolOutput, ToolError> {
        if let ServerResult::InputRequiredResult(_) | ServerResult::CreateTaskResult(_) = result {
            let name = &self.server.name;
            let text = format!("{name} wants more input or a task, which troop does not support.");
            return Err(ToolError::failed(text));
        }
        let json = serde_json::json!(result);
        self.say(json.to_string());
        let output = self.finish(cx).await;
        if json["isError"] == true { Err(ToolError::failed(output.text)) } else { Ok(output) }
    }

    pub async fn finish(self, cx: &ToolContext) -> ToolOutput {
        let Self { server, mut texts, images, files } = self;
        if !files.is_empty() {
            let sandbox = server.place.sandbox.clone();
            let describe = move |(number, (kind, bytes)): (usize, (String, Vec<u8>))| {
                let place = match (number < MAX_FILES).then(|| save(&sandbox, &kind, &bytes)) {
                    Some(Ok(file)) => format!("saved as {}", file.display()),
                    Some(Err(error)) => format!("not saved: {error}"),
                    None => "left out".into(),
                };
                format!("[{kind}, {} bytes, {place}]", bytes.len())
            };
            let saving = move || files.into_iter().enumerate().map(describe).collect::<Vec<_>>();
            texts.extend(blocking(saving).await);
        }
        let mut text = server.mask(&texts.join("\n"));
        cx.mask(&mut text);
        if text.trim().is_empty() {
            text = if images.is_empty() { "(no content)" } else { "(an image)" }.into();
        }
        let mut kept = Kept::default();
        kept.push(&text);
        let text = server.place.spills.present(kept, &[], cx.budget).await;
        ToolOutput { text, images, ..ToolOutput::default() }
    }
}

fn save(sandbox: &Sandbox, media_type: &str, bytes: &[u8]) -> io::Result<PathBuf> {
    let subtype = media_type.rsplit('/').next().unwrap_or_default();
    let extension: String = subtype.chars().take_while(char::is_ascii_alphanumeric).collect();
    let file = sandbox.temp_folder()?.join(format!("mcp-{}.{extension}", random_id(6)));
    // Commands write in this folder too, and `create_new` follows no link of theirs.
    std::fs::File::create_new(&file)?.write_all(bytes)?;
    Ok(file)
}

pub fn read_call(server: &Server, uri: &str) -> String {
    format!("mcp {}", serde_json::json!({"server": server.name, "uri": uri}))
}

pub async fn read_resource(
    server: &Server,
    peer: &Peer,
    uri: &str,
    cx: &ToolContext,
) -> Result<ToolOutput, ToolError> {
    let read = ReadResourceRequest::new(ReadResourceRequestParams::new(uri));
    let mut content = Content::new(server);
    match request::send(server, peer, read.into(), cx).await? {
        ServerResult::ReadResourceResult(result) => {
            result.contents.into_iter().for_each(|resource| content.add_resource(resource));
            Ok(content.finish(cx).await)
        }
        other => content.of_unknown_form(&other, cx).await,
    }
}
