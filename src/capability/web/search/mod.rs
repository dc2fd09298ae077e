//! The `web_search` tool.

mod engines;

use async_trait::async_trait;
use reqwest::{StatusCode, Url};
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::engines::Engine;
use self::engines::Hit;
use super::WebConfig;
use super::admit::host_of;
use super::fetch::{body, lost};
use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::blocking;
use crate::protocol::text::{lines_within, one_line};
use crate::protocol::{Grant, Question};
use crate::provider::http;

const USUAL_COUNT: usize = 5;
/// The lowest limits among the engines.
const MAX_COUNT: usize = 10;
const MAX_QUERY_CHARS: usize = 400;
const MAX_QUERY_WORDS: usize = 50;
/// Ollama sends whole pages.
const MAX_REPLY_MIB: usize = 8;
const SNIPPET_CHARS: usize = 300;

pub struct WebSearch {
    pub config: WebConfig,
    pub key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    query: String,
    /// Results, up to 10
    count: Option<usize>,
}

impl WebSearch {
    fn address(&self, engine: Engine) -> Result<Url, ToolError> {
        let given = self.config.search_url.as_deref().or(engine.usual_address());
        let url = given.and_then(|url| Url::parse(url.trim()).ok());
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            ToolError::failed(format!(
                "The user must set `search_url` under [web] to the address of {engine}, with its \
                 http:// or https://."
            ))
        })?;
        Ok(engine.endpoint(url))
    }

    fn key(&self, engine: Engine) -> Result<&str, ToolError> {
        match (engine.key_variable(), &self.key) {
            (Some(variable), None) => Err(ToolError::failed(format!(
                "{engine} needs a key. The user must set {variable}."
            ))),
            (_, key) => Ok(key.as_deref().unwrap_or_default()),
        }
    }
}

#[async_trait]
impl Tool for WebSearch {
    type Args = Args;

    const NAME: &'static str = "web_search";
    const DESCRIPTION: &'static str = "Search the web. Read a result with web_read.";
    const BRIEF: Option<&'static str> = Some("");

    fn title(&self, args: &Args) -> String {
        args.query.clone()
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Reads
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let query = args.query.split_whitespace().collect::<Vec<_>>().join(" ");
        if !(1..=MAX_QUERY_CHARS).contains(&query.chars().count())
            || query.split(' ').count() > MAX_QUERY_WORDS
        {
            return Err(ToolError::failed(format!(
                "Give a query of 1 to {MAX_QUERY_CHARS} characters, in up to {MAX_QUERY_WORDS} words."
            )));
        }
        let count = args.count.filter(|count| *count > 0).unwrap_or(USUAL_COUNT).min(MAX_COUNT);
        let engine = self.config.search.unwrap_or(Engine::DuckDuckGo);
        let (url, key) = (self.address(engine)?, self.key(engine)?);
        // To name an engine is to agree that queries go there.
        if self.config.search.is_none() {
            let (action, host) = (format!("web_search {query}"), host_of(&url));
            let (reason, grants) = (format!("the query goes to {host}"), vec![Grant::host(host)]);
            cx.ask(Question { action, reason, grants, diffs: Vec::new() }).await?;
        }

        let client = self.config.client(&url).and_then(|client| Ok(http::build(client)?));
        let request =
            engine.request(&client.map_err(ToolError::explain)?, &url, &query, count, key);
        let response = request.send().await.map_err(|error| lost(&url, &error))?;
        let status = response.status();
        let reply = body(response, MAX_REPLY_MIB).await?;
        let hits = blocking(move || hits_in(engine, status, &String::from_utf8_lossy(&reply)));
        let hits = hits.await.map_err(|why| ToolError::failed(format!("{engine} {why}.")))?;
        let entries = hits.iter().filter_map(entry).take(count).zip(1..);
        let text =
            lines_within(entries.map(|(text, number)| format!("{number}. {text}")), cx.budget);
        Ok(ToolOutput::text(text.unwrap_or_else(|| "No results. Try other words.".into())))
    }
}

/// The error says what the engine did, and what to do about it.
fn hits_in(engine: Engine, status: StatusCode, reply: &str) -> Result<Vec<Hit>, String> {
    let is_bad_key = matches!(status.as_u16(), 401 | 403) || reply.contains("TOKEN_INVALID");
    match (status.as_u16(), engine.key_variable()) {
        (200, _) => engine.read(reply),
        (_, Some(variable)) if is_bad_key => {
            Err(format!("refused the key. The user must correct {variable}"))
        }
        (202 | 403, _) if engine == Engine::DuckDuckGo => Err(engines::CHALLENGED.into()),
        (403, _) => Err("does not serve JSON. The user must add json to search.formats in its \
                         settings.yml"
            .into()),
        (402 | 429, _) => Err("is limiting requests, or the quota is spent. Try later".into()),
        (300..400 | 404 | 405, _) => {
            Err(format!("answered {status}. The user must check `search_url` under [web]"))
        }
        _ if reply.starts_with('{') => Err(format!("answered {status}: {}", one_line(reply, 300))),
        _ => Err(format!("answered {status}. Try later")),
    }
}

fn entry(hit: &Hit) -> Option<String> {
    let url = Url::parse(hit.url.as_deref()?).ok().filter(|it| it.scheme().starts_with("http"))?;
    let [title, snippet] = [(&hit.title, 150), (&hit.content, SNIPPET_CHARS)]
        .map(|(text, most)| one_line(text.as_deref().unwrap_or_default(), most));
    Some(format!("{title}\n   {url}\n   {snippet}").trim_end().into())
}
