//! A call of `SERVER__TOOL`.

use std::sync::Arc;

use rmcp::model::{CallToolRequest, CallToolRequestParams, ServerResult};
use serde_json::Value;

use super::content::Content;
use super::offer::Tool;
use super::{Server, arguments, request, search};
use crate::agent::{Effect, PreparedCall, ToolContext, ToolError, ToolOutput};
use crate::protocol::text::{clip_middle, one_line};
use crate::protocol::{Arguments, Grant, Question};

/// The server may not have started, so the name and the arguments are checked when the call runs.
pub fn prepare<'a>(server: Arc<Server>, tool: String, given: Arguments) -> PreparedCall<'a> {
    let only_reads = server.now().offer.tool(&tool).is_some_and(|tool| tool.only_reads);
    let values = given.values().map(|it| it.as_str().map_or_else(|| it.to_string(), String::from));
    PreparedCall {
        title: values.collect::<Vec<_>>().join(" "),
        effect: if only_reads { Effect::Reads } else { Effect::Changes },
        start: Box::new(|cx| Box::pin(async move { run(&server, &tool, given, &cx).await })),
    }
}

async fn run(
    server: &Arc<Server>,
    name: &str,
    given: Arguments,
    cx: &ToolContext,
) -> Result<ToolOutput, ToolError> {
    let (mut peer, offer, mut visit) = server.ready(cx).await?;
    let Some(tool) = offer.tool(name) else {
        let similar = search::best(&[(server.clone(), offer.clone())], name, cx.budget / 2);
        let similar = similar.unwrap_or_else(|| "Find its tools with the tool mcp.".into());
        let (server, name) = (&server.name, one_line(name, 80));
        return Err(ToolError::failed(format!("{server} has no tool `{name}`.\n{similar}")));
    };
    let arguments = arguments::fit(given, &tool.spec.parameters).map_err(|problem| {
        let form = search::in_full(server, tool, cx.budget);
        ToolError::failed(format!("Not run: {}.\n{form}", one_line(&problem, 200)))
    })?;
    if !tool.only_reads {
        drop(visit);
        cx.ask(question(server, tool, &arguments, cx)).await?;
        // It may have crashed and come back, or its code may have changed, while the user thought.
        (peer, _, visit) = server.ready(cx).await?;
    }
    let call = CallToolRequestParams::new(tool.own_name.clone()).with_arguments(arguments);
    let mut content = Content::new(server);
    let result = request::send(server, &peer, CallToolRequest::new(call).into(), cx).await?;
    drop(visit);
    let result = match result {
        ServerResult::CallToolResult(result) => result,
        other => return content.of_unknown_form(&other, cx).await,
    };
    result.content.into_iter().for_each(|block| content.add(block));
    if let Some(structured) = result.structured_content.filter(|_| !content.has_text()) {
        content.say(structured.to_string());
    }
    let output = content.finish(cx).await;
    if result.is_error == Some(true) { Err(ToolError::failed(output.text)) } else { Ok(output) }
}

fn question(server: &Server, tool: &Tool, arguments: &Arguments, cx: &ToolContext) -> Question {
    /// The user must see what they approve, but a screen cannot show more.
    const SHOWN_BYTES: usize = 64 << 10;
    let name = &tool.spec.name;
    let mut action = format!("{name} {}", Value::Object(arguments.clone()));
    cx.mask(&mut action);
    Question {
        action: clip_middle(&action, SHOWN_BYTES).into(),
        reason: format!("this tool of {} is not read-only, and has no sandbox", server.name),
        grants: vec![Grant::Mcp(name.clone())],
        ..Question::default()
    }
}
