//! The `mcp` tool, behind which every server's tools stand.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};

use super::search::{self, Shelf};
use super::{Mcp, Server, call, content};
use crate::agent::{Effect, PreparedCall, Tool, ToolContext, ToolError, ToolOutput};
use crate::protocol::text::clip_middle;
use crate::protocol::{Arguments, MCP_SEPARATOR, MCP_TOOL};

/// From its launch, one slow server holds up a search of all for at most this long.
const PATIENCE: Duration = Duration::from_secs(20);
const HOW: &str = "Call a tool by its name with use_tool. Its name as the query gives its schema.";

pub struct McpTool(pub Arc<Mcp>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Words for what you need, or a tool's name
    #[serde(default)]
    query: String,
    server: Option<String>,
    /// A resource of `server` to read
    uri: Option<String>,
}

#[async_trait]
impl Tool for McpTool {
    type Args = Args;

    const NAME: &'static str = MCP_TOOL;
    const DESCRIPTION: &'static str = "Find the tools and resources of MCP servers, or read a \
        resource. Call a tool that you found by its own name, SERVER__TOOL.";
    const BRIEF: Option<&'static str> = Some("find more tools");

    fn title(&self, Args { query, server, uri }: &Args) -> String {
        server.iter().chain(uri).chain([query]).map(String::as_str).collect::<Vec<_>>().join(" ")
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Reads
    }

    fn member(&self, name: &str, arguments: &Arguments) -> Option<PreparedCall<'_>> {
        let (server, tool) = self.split(name)?;
        Some(call::prepare(server, tool.into(), arguments.clone()))
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let [named, uri] = [args.server, args.uri].map(|it| it.filter(|it| !it.trim().is_empty()));
        let query = args.query.trim();
        let meant = self.split(query);
        let server = match named {
            Some(name) => Some(self.0.server(&name).map_err(ToolError::explain)?),
            None => meant.as_ref().map(|it| it.0.clone()).or(self.0.find(query)),
        };
        let Some(server) = server else {
            return match uri {
                Some(_) => Err(ToolError::failed("Give the `server` that has this resource.")),
                None => Ok(self.search_all(query, cx).await),
            };
        };
        let (peer, offer, _visit) = server.ready(cx).await?;
        if let Some(uri) = uri {
            return content::read_resource(&server, &peer, &uri, cx).await;
        }
        if let Some(tool) = offer.tool(meant.map_or(query, |it| it.1)) {
            return Ok(ToolOutput::text(search::in_full(&server, tool, cx.budget)));
        }
        let query = if query.eq_ignore_ascii_case(&server.name) { "" } else { query };
        let advice = server.mask(&offer.instructions);
        let advice = clip_middle(if query.is_empty() { advice.trim() } else { "" }, cx.budget / 4);
        Ok(findings(&[(server, offer.clone())], query, &advice, cx.budget))
    }
}

impl McpTool {
    fn split<'a>(&self, name: &'a str) -> Option<(Arc<Server>, &'a str)> {
        let name = name.trim();
        let plain = |name: &'a str| {
            let (server, tool) = name.split_once(MCP_SEPARATOR)?;
            Some((self.0.find(server)?, tool))
        };
        // Models have learned Claude's form too.
        plain(name).or_else(|| plain(name.strip_prefix("mcp__")?))
    }

    async fn search_all(&self, query: &str, cx: &ToolContext) -> ToolOutput {
        self.0.start();
        let waiting = self.0.servers.iter().map(|server| {
            let deadline = server.now().launched.unwrap_or_else(Instant::now) + PATIENCE;
            // One that has long been ready may be listing its tools anew.
            timeout_at(deadline.max(Instant::now() + Duration::from_secs(1)), server.settled())
        });
        join_all(waiting).await;
        let (mut shelves, mut absent) = (Vec::new(), Vec::new());
        for (server, now) in self.0.enabled().map(|server| (server, server.now())) {
            match now.peer {
                Some(_) => shelves.push((server.clone(), now.offer)),
                None => absent.push(server.describe(&now)),
            }
        }
        findings(&shelves, query, &clip_middle(&absent.join("\n"), cx.budget / 4), cx.budget)
    }
}

fn findings(shelves: &[Shelf], query: &str, remark: &str, budget: usize) -> ToolOutput {
    let room = budget.saturating_sub(remark.len() + HOW.len()).max(budget / 2);
    let found = search::best(shelves, query, room).or_else(|| {
        let miss = if query.is_empty() { "" } else { "Nothing has these words. There is:\n" };
        Some(format!("{miss}{}", search::overview(shelves, room)?))
    });
    let found = found.map_or("There is no tool to call.".into(), |found| format!("{found}\n{HOW}"));
    ToolOutput::text(format!("{remark}\n{found}").trim())
}
