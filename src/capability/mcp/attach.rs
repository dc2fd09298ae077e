//! What a prompt takes from servers: `@server:uri` resources and a `/server:prompt`.

use std::collections::BTreeSet;
use std::sync::Arc;

use rmcp::model::{GetPromptRequest, GetPromptRequestParams, Role, ServerResult};

use super::content::{self, Content};
use super::offer::Prompt;
use super::{Mcp, Server, request};
use crate::agent::{Attachment, Note, ToolContext, ToolError, ToolOutput};
use crate::capability::files::{mentions, without_punctuation};
use crate::capability::skills::Invocation;
use crate::protocol::text::one_line;
use crate::protocol::{Arguments, Level};

const MAX_MENTIONS: usize = 16;

pub async fn all(mcp: &Mcp, prompt: &str, cx: &ToolContext) -> Vec<Attachment> {
    let server_of = |word: &str| mcp.find(word.split_once(':').filter(|it| !it.1.is_empty())?.0);
    let mut attached = Vec::new();
    if let Some(call) = Invocation::parse(prompt)
        && let Some(server) = server_of(call.name)
    {
        let text = run_prompt(&server, &call, cx).await;
        attached.push(attachment(&server, &format!("/{}", call.name), text));
    }
    let named = mentions(prompt).filter(|word| server_of(word).is_some());
    let named: BTreeSet<_> = named.collect();
    if named.len() > MAX_MENTIONS {
        let warning = format!("only {MAX_MENTIONS} resources are attached. Mention fewer");
        mcp.place.emitter.notice(Level::Warning, warning);
    }
    let mut cx = cx.clone();
    cx.budget = cx.budget * 2 / named.len().clamp(2, MAX_MENTIONS);
    for word in named.into_iter().take(MAX_MENTIONS) {
        let (Some(server), Some((_, uri))) = (server_of(word), word.split_once(':')) else {
            continue;
        };
        attached.push(attachment(&server, &format!("@{word}"), read(&server, uri, &cx).await));
    }
    attached
}

fn attachment(server: &Server, typed: &str, got: Result<ToolOutput, ToolError>) -> Attachment {
    let source = one_line(typed, 200).replace('"', "'");
    let ToolOutput { text, images, .. } = got.unwrap_or_else(|error| {
        let warning = one_line(&format!("{source} is not attached: {error}"), 600);
        server.place.emitter.notice(Level::Warning, warning);
        ToolOutput::text(format!("Not attached: {error}"))
    });
    Attachment { note: Note { source, text }, images }
}

async fn read(server: &Arc<Server>, uri: &str, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
    let (peer, offer, _visit) = server.ready(cx).await?;
    let is_listed = offer.resources.iter().any(|resource| resource.uri == uri);
    let uri = if is_listed { uri } else { without_punctuation(uri) };
    content::read_resource(server, &peer, uri, cx).await
}

async fn run_prompt(
    server: &Arc<Server>,
    call: &Invocation<'_>,
    cx: &ToolContext,
) -> Result<ToolOutput, ToolError> {
    let (peer, offer, _visit) = server.ready(cx).await?;
    let name = &server.name;
    let prompt = offer.prompts.iter().find(|it| it.command(name).eq_ignore_ascii_case(call.name));
    let prompt = prompt.ok_or_else(|| {
        ToolError::failed(format!("{name} has no such prompt. See `troop mcp show {name}`"))
    })?;
    let wanted = GetPromptRequestParams::new(&prompt.name)
        .with_arguments(arguments(prompt, call.words()).map_err(ToolError::failed)?);
    let mut content = Content::new(server);
    content.say(format!("The user's /{} means:", call.name));
    match request::send(server, &peer, GetPromptRequest::new(wanted).into(), cx).await? {
        ServerResult::GetPromptResult(result) => {
            for message in result.messages {
                if message.role == Role::Assistant {
                    content.say("(The next part is worded as yours.)".into());
                }
                content.add(message.content);
            }
            Ok(content.finish(cx).await)
        }
        other => content.of_unknown_form(&other, cx).await,
    }
}

/// `name=value` sets that one. Other words fill the rest in order, and the last takes what is left.
fn arguments(prompt: &Prompt, words: Vec<String>) -> Result<Arguments, String> {
    let known = prompt.arguments.as_deref().unwrap_or_default();
    let (mut given, mut loose) = (Arguments::new(), Vec::new());
    for word in &words {
        match word.split_once('=').filter(|(name, _)| known.iter().any(|it| it.name == *name)) {
            Some((name, value)) => drop(given.insert(name.into(), value.into())),
            None => loose.push(word.as_str()),
        }
    }
    let open: Vec<_> = known.iter().filter(|it| !given.contains_key(&it.name)).collect();
    for (at, argument) in open.iter().enumerate() {
        let end = if at + 1 == open.len() { loose.len() } else { at + 1 };
        match loose.get(at..end).filter(|words| !words.is_empty()) {
            Some(words) => drop(given.insert(argument.name.clone(), words.join(" ").into())),
            None if argument.required == Some(true) => {
                return Err(format!("it needs `{0}`. Add {0}=VALUE", argument.name));
            }
            None => {}
        }
    }
    Ok(given)
}
