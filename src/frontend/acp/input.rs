//! What an editor sends, in troop's terms.

use std::collections::BTreeMap;
use std::path::Path;

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{
    self as acp, ContentBlock, EmbeddedResourceResource as Embedded,
};
use reqwest::Url;

use super::invalid;
use crate::protocol::text::{clip_middle, fenced, one_line};
use crate::protocol::{Command, GoalCommand, Image, McpServer};

/// `budget` is the most bytes for all that is attached as text.
pub fn command(
    blocks: Vec<ContentBlock>,
    workspace: &Path,
    budget: usize,
) -> Result<Command, Error> {
    let (mut text, mut attached, mut images) = (String::new(), Vec::new(), Vec::new());
    for block in blocks {
        let piece = match block {
            ContentBlock::Text(block) => block.text,
            ContentBlock::Image(image) => {
                images.push(Image { media_type: image.mime_type, base64: image.data });
                continue;
            }
            ContentBlock::ResourceLink(link) => mention(&link.uri, workspace),
            ContentBlock::Resource(acp::EmbeddedResource {
                resource: Embedded::TextResourceContents(it),
                ..
            }) => {
                let name = match file(&it.uri, workspace) {
                    Some((path, lines)) => path + &lines,
                    None => one_line(&it.uri, 200),
                };
                attached.push((name.clone(), it.text));
                name
            }
            ContentBlock::Resource(acp::EmbeddedResource {
                resource: Embedded::BlobResourceContents(it),
                ..
            }) => match it.mime_type.filter(|kind| kind.starts_with("image/")) {
                Some(media_type) => {
                    images.push(Image { media_type, base64: it.blob });
                    continue;
                }
                None => mention(&it.uri, workspace),
            },
            _ => return Err(invalid("troop takes text, files and images, and no other content")),
        };
        let is_apart = text.is_empty()
            || text.ends_with(char::is_whitespace)
            || piece.starts_with(char::is_whitespace);
        text.extend([if is_apart { "" } else { " " }, &piece]);
    }
    let context: String = attached
        .iter()
        .map(|(name, text)| {
            format!("\n\n{name}:\n{}", fenced("", &clip_middle(text, budget / attached.len())))
        })
        .collect();
    if let Some(("/goal", words)) = format!("{text} ").split_once(char::is_whitespace) {
        let mut goal = words.parse().map_err(invalid)?;
        if let GoalCommand::StartGoal { text, .. } = &mut goal {
            text.push_str(&context);
        }
        return Ok(Command::Goal(goal));
    }
    if text.trim().is_empty() && images.is_empty() {
        return Err(invalid("the prompt is empty"));
    }
    Ok(Command::Prompt { text: text + &context, images })
}

/// A linked file is attached as if the user had typed `@PATH`, so the sandbox judges it.
fn mention(uri: &str, workspace: &Path) -> String {
    file(uri, workspace).map_or_else(|| uri.into(), |(path, lines)| format!("@\"{path}\"{lines}"))
}

/// The path as the agent names it, and the part of the file if the address has one.
fn file(uri: &str, workspace: &Path) -> Option<(String, String)> {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
    let path = url.to_file_path().ok()?;
    let lines = url.fragment().map(|lines| format!(" ({lines})")).unwrap_or_default();
    let inside = path.strip_prefix(workspace).ok().filter(|_| path != workspace);
    Some((inside.unwrap_or(&path).display().to_string(), lines))
}

pub fn servers(servers: Vec<acp::McpServer>) -> Result<BTreeMap<String, McpServer>, Error> {
    let convert = |server| match server {
        acp::McpServer::Stdio(it) => {
            let command = Some(it.command.to_string_lossy().into_owned());
            let env = it.env.into_iter().map(|it| (it.name, it.value)).collect();
            Ok((it.name, McpServer { command, args: it.args, env, ..McpServer::default() }))
        }
        acp::McpServer::Http(it) => {
            let headers = it.headers.into_iter().map(|it| (it.name, it.value)).collect();
            Ok((it.name, McpServer { url: Some(it.url), headers, ..McpServer::default() }))
        }
        _ => Err(invalid("troop reaches MCP servers by stdio or streamable HTTP, and not by SSE")),
    };
    servers.into_iter().map(convert).collect()
}
