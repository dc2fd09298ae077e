//! What each search engine is sent, and what it answers.

use std::fmt;

use reqwest::header::ACCEPT;
use reqwest::{Client, RequestBuilder, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::capability::web::html;
use crate::protocol::text::one_line;

pub const CHALLENGED: &str = "wants proof that a person is searching. Try later; the user can \
                              also choose another engine with `search` under [web]";
const UNREADABLE: &str = "answered in a form that troop does not know. The user must check \
                          `search` and `search_url` under [web]";
const DUCKDUCKGO: &str = "https://html.duckduckgo.com";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Engine {
    DuckDuckGo,
    SearXNG,
    Ollama,
    Brave,
}

#[derive(Deserialize)]
pub struct Hit {
    pub title: Option<String>,
    pub url: Option<String>,
    pub content: Option<String>,
    /// Brave's snippet, which is HTML with or without decorations.
    description: Option<String>,
}

#[derive(Deserialize)]
struct Results {
    results: Vec<Hit>,
    /// SearXNG's own engines that failed, each with the reason.
    #[serde(default)]
    unresponsive_engines: Vec<(String, String)>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum BraveReply {
    /// `web` is left out when nothing was found.
    Search { web: Option<Results> },
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl TryFrom<String> for Engine {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        [Self::DuckDuckGo, Self::SearXNG, Self::Ollama, Self::Brave]
            .into_iter()
            .find(|engine| engine.to_string().eq_ignore_ascii_case(text.trim()))
            .ok_or("the search engine is duckduckgo, searxng, ollama or brave")
    }
}

impl Engine {
    pub fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::Ollama => Some("OLLAMA_API_KEY"),
            Self::Brave => Some("BRAVE_API_KEY"),
            Self::DuckDuckGo | Self::SearXNG => None,
        }
    }

    pub(super) fn usual_address(self) -> Option<&'static str> {
        match self {
            Self::DuckDuckGo => Some(DUCKDUCKGO),
            Self::SearXNG => None,
            Self::Ollama => Some("https://ollama.com"),
            Self::Brave => Some("https://api.search.brave.com"),
        }
    }

    /// The server's address may be given with the endpoint's path or without.
    pub(super) fn endpoint(self, mut url: Url) -> Url {
        let path = match self {
            Self::DuckDuckGo => "/html/",
            Self::SearXNG => "/search",
            Self::Ollama => "/api/web_search",
            Self::Brave => "/res/v1/web/search",
        };
        let root = url.path().trim_end_matches('/').trim_end_matches(path.trim_end_matches('/'));
        url.set_path(&format!("{root}{path}"));
        url
    }

    pub(super) fn request(
        self,
        client: &Client,
        url: &Url,
        query: &str,
        count: usize,
        key: &str,
    ) -> RequestBuilder {
        let url = url.clone();
        match self {
            Self::DuckDuckGo => {
                client.post(url).form(&[("q", &*without_orders(query, &['!', '\\'])), ("b", "")])
            }
            Self::SearXNG => {
                let query = without_orders(query, &['!', ':', '<']);
                client.get(url).query(&[("q", &*query), ("format", "json")])
            }
            Self::Ollama => client
                .post(url)
                .bearer_auth(key)
                .json(&json!({"query": query, "max_results": count})),
            Self::Brave => client
                .get(url)
                .query(&[
                    ("q", query),
                    ("count", &count.to_string()),
                    ("text_decorations", "false"),
                ])
                .header(ACCEPT, "application/json")
                .header("x-subscription-token", key),
        }
    }

    /// An answer that cannot be read is an error, never an empty list.
    pub(super) fn read(self, reply: &str) -> Result<Vec<Hit>, String> {
        match self {
            Self::DuckDuckGo => read_duckduckgo(reply),
            Self::Brave => {
                let BraveReply::Search { web } = parse(reply)?;
                let mut hits = web.map(|web| web.results).unwrap_or_default();
                for hit in &mut hits {
                    let snippet = hit.description.as_deref().and_then(|it| html::parse(it).ok());
                    hit.content = snippet.map(|snippet| snippet.doc.text().to_string());
                }
                Ok(hits)
            }
            Self::SearXNG | Self::Ollama => {
                let Results { results, unresponsive_engines: failed } = parse(reply)?;
                if failed.is_empty() || !results.is_empty() {
                    return Ok(results);
                }
                let failed: Vec<_> =
                    failed.iter().map(|(it, why)| format!("{it}: {why}")).collect();
                let failed = one_line(&failed.join(", "), 300);
                Err(format!("found nothing, and some of its engines failed ({failed}). Try later"))
            }
        }
    }
}

fn parse<T: DeserializeOwned>(reply: &str) -> Result<T, String> {
    serde_json::from_str(reply).map_err(|_| UNREADABLE.into())
}

/// An engine takes a word such as `!important`, `:has` or `\def` for an order, unless it is quoted.
fn without_orders(query: &str, signs: &[char]) -> String {
    let quoted =
        |word: &str| if word.starts_with(signs) { format!("\"{word}\"") } else { word.into() };
    query.split(' ').map(quoted).collect::<Vec<_>>().join(" ")
}

/// It has no API, so this reads its page for browsers without JavaScript.
fn read_duckduckgo(reply: &str) -> Result<Vec<Hit>, String> {
    let page = html::parse(reply).map_err(|_| UNREADABLE)?.doc;
    let results = page.select(".web-result:not(.result--ad):not(.result--no-result)");
    let hits = results.iter().filter_map(|result| {
        let link = result.select("h2 a");
        let url = Url::parse(DUCKDUCKGO).ok()?.join(&link.attr("href")?).ok()?;
        // Some links pass through the engine's own redirect.
        let target = url.query_pairs().find(|(name, _)| name == "uddg");
        Some(Hit {
            title: Some(link.text().to_string()),
            url: Some(target.map_or_else(|| url.to_string(), |(_, target)| target.into())),
            content: Some(result.select(".result__snippet").text().to_string()),
            description: None,
        })
    });
    match hits.collect::<Vec<_>>() {
        hits if !hits.is_empty() || page.select(".no-results").exists() => Ok(hits),
        _ if page.select("#challenge-form").exists() => Err(CHALLENGED.into()),
        _ => Err(UNREADABLE.into()),
    }
}
