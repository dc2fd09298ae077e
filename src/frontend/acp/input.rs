//! What an editor sends, in troop's terms.

use std::collections::BTreeMap;
use std::path::Path;

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{
    self as acp, ContentBlock, EmbeddedResourceResource as Embedded,
};
use reqwest::Url;

use super::invalid;
use crate::capability::files::mentions;
use crate::protocol::text::{clip_middle, fenced, one_line};
use crate::protocol::{Command, GoalCommand, Image, McpServer};

/// `budget` is the most bytes for all that is attached as text.
pub fn command(
    blocks: Vec<ContentBlock>,
    workspace: &Path,
    budget: usize,
) -> Result<Command, Error> {
    let (mut text, mut attached, mut images) = (String::new(), Vec::new(), Vec::new());
    // A goal's options are read from the user's words alone.
    let (mut words, mut named) = (String::new(), String::new());
    for block in blocks {
        let is_words = matches!(block, ContentBlock::Text(_));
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
                let name = file(&it.uri, workspace).map(|(path, lines)| path + &lines);
                let name = inert(&name.unwrap_or(it.uri));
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
        append(&mut text, &piece);
        append(if is_words { &mut words } else { &mut named }, &piece);
    }
    let context: String = attached
        .iter()
        .map(|(name, text)| {
            format!("\n\n{name}:\n{}", fenced("text", &clip_middle(text, budget / attached.len())))
        })
        .collect();
    if let Some(("/goal", words)) = format!("{words} ").split_once(char::is_whitespace) {
        let mut goal = words.parse().map_err(invalid)?;
        match &mut goal {
            _ if !images.is_empty() => {
                return Err(invalid("a goal takes no image. Send it in a message first"));
            }
            _ if named.is_empty() => {}
            GoalCommand::StartGoal { text, .. } => text.extend(["\n\n", &named, &context]),
            _ => return Err(invalid("only a new goal takes files. Send them in a message first")),
        }
        return Ok(Command::Goal(goal));
    }
    if text.trim().is_empty() && images.is_empty() {
        return Err(invalid("the prompt is empty"));
    }
    Ok(Command::Prompt { text: text + &context, images })
}

fn append(text: &mut String, piece: &str) {
    let is_apart = text.is_empty()
        || text.ends_with(char::is_whitespace)
        || piece.starts_with(char::is_whitespace);
    text.extend([if is_apart { "" } else { " " }, piece]);
}

/// A linked file is attached as if the user had typed `@PATH`, so the sandbox judges it.
fn mention(uri: &str, workspace: &Path) -> String {
    let typed = file(uri, workspace).and_then(|(path, lines)| {
        let typed = format!("@\"{path}\"{lines}");
        let is_exact = mentions(&typed).eq([path.as_str()]);
        is_exact.then_some(typed)
    });
    typed.unwrap_or_else(|| inert(uri))
}

/// A name that the user did not write must not attach another file.
fn inert(name: &str) -> String {
    let name = one_line(name, 2_000).replace('`', "%60");
    if mentions(&name).next().is_some() { name.replace('@', "%40") } else { name }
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(11), ..Config::default() })]

        #[test]
        fn only_a_link_attaches_a_file_and_only_its_own(
            words in "[a` \n]{0,8}",
            name in "x?([a@\"`(# é]|%22|%0A|%20|%60){1,8}x",
            text in "(@a|@\"a\"|[`a \n\r]|```|````){0,10}",
            budget in 0..40_usize,
        ) {
            let (workspace, uri) = (std::env::temp_dir(), Url::from_directory_path(std::env::temp_dir()).unwrap());
            let uri = format!("{uri}{name}");
            let content = Embedded::TextResourceContents(acp::TextResourceContents::new(text, &uri));
            let embedded = ContentBlock::Resource(acp::EmbeddedResource::new(content));
            let link = ContentBlock::ResourceLink(acp::ResourceLink::new("a", &uri));
            let own = file(&uri, &workspace).map(|(path, _)| path);
            for (block, may_attach) in [(embedded, None), (link, own.as_deref())] {
                let blocks = vec![words.clone().into(), block];
                let Ok(Command::Prompt { text, .. }) = command(blocks, &workspace, budget) else {
                    panic!("it is no prompt");
                };
                prop_assert!(mentions(&text).all(|it| Some(it) == may_attach), "{text:?}");
            }
        }
    }
}
