//! What a server offers, under the names that the model and the user call it by.

use std::collections::HashSet;
use std::time::Duration;

use rmcp::model::{
    ClientRequest, ListPromptsRequest, ListResourceTemplatesRequest, ListResourcesRequest,
    ListToolsRequest, PaginatedRequestParams,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokio::time::timeout;

use super::fault::Fault;
use super::link::Peer;
use crate::protocol::text::one_line;
use crate::protocol::{MCP_SEPARATOR, ToolSpec};

/// The most that providers take for a tool's name.
const MAX_NAME_BYTES: usize = 64;
const HASH_CHARS: usize = 6;
/// In each list.
const MAX_ITEMS: usize = 5_000;
/// For the lists that a server can do without.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Offer {
    pub tools: Vec<Tool>,
    pub prompts: Vec<Prompt>,
    pub resources: Vec<Resource>,
    /// What the server says about using it.
    pub instructions: String,
    /// What was renamed or left out, a phrase each.
    pub remarks: Vec<String>,
}

#[derive(Clone)]
pub struct Tool {
    /// Its name is `SERVER__TOOL`.
    pub spec: ToolSpec,
    pub own_name: String,
    pub only_reads: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    name: String,
    description: Option<String>,
    input_schema: Option<Map<String, Value>>,
    #[serde(default)]
    annotations: Value,
}

#[derive(Clone, Deserialize)]
pub struct Prompt {
    pub name: String,
    pub description: Option<String>,
    pub arguments: Option<Vec<PromptArgument>>,
}

#[derive(Clone, Deserialize)]
pub struct PromptArgument {
    pub name: String,
    pub required: Option<bool>,
}

#[derive(Clone, Deserialize)]
pub struct Resource {
    #[serde(alias = "uriTemplate")]
    pub uri: String,
    pub name: Option<String>,
    pub description: Option<String>,
}

type Ask = fn(PaginatedRequestParams) -> ClientRequest;

impl Offer {
    /// Prompts and resources that cannot be listed stay as they were in `earlier`.
    pub async fn fetch(peer: &Peer, server: &str, earlier: &Self) -> Result<Self, Fault> {
        let info = peer.peer_info().ok_or_else(Fault::closed)?;
        let has = &info.capabilities;
        let listing = pages(peer, "tools", |page| ListToolsRequest::with_param(page).into());
        let mut listed = match has.tools {
            Some(_) => listing.await?,
            // Some servers have tools and do not say so.
            None => match timeout(PATIENCE, listing).await {
                Ok(Err(fault @ Fault::SignIn(_))) => return Err(fault),
                listed => listed.ok().and_then(Result::ok).unwrap_or_default(),
            },
        };
        let (has_prompts, has_resources) = (has.prompts.is_some(), has.resources.is_some());
        let (prompts, resources, templates) = tokio::join!(
            optional(has_prompts, peer, "prompts", |it| ListPromptsRequest::with_param(it).into()),
            optional(has_resources, peer, "resources", |it| {
                ListResourcesRequest::with_param(it).into()
            }),
            optional(has_resources, peer, "resourceTemplates", |it| {
                ListResourceTemplatesRequest::with_param(it).into()
            }),
        );
        let lists = [
            ("prompts", has_prompts && prompts.is_none()),
            ("resources", has_resources && resources.is_none()),
        ];
        let unlisted = lists.into_iter().filter(|(_, is_missing)| *is_missing);
        let remarks = unlisted.map(|(what, _)| format!("it did not list its {what}")).collect();
        let resources = resources.map(|listed| [listed, templates.unwrap_or_default()].concat());
        let mut offer = Self {
            prompts: prompts.unwrap_or_else(|| earlier.prompts.clone()),
            resources: resources.unwrap_or_else(|| earlier.resources.clone()),
            instructions: info.instructions.clone().unwrap_or_default(),
            remarks,
            ..Self::default()
        };
        limit(&mut listed, "tools", &mut offer.remarks);
        limit(&mut offer.prompts, "prompts", &mut offer.remarks);
        limit(&mut offer.resources, "resources", &mut offer.remarks);
        offer.name_tools(server, listed);
        Ok(offer)
    }

    fn name_tools(&mut self, server: &str, listed: Vec<Value>) {
        let full = |name: &str| format!("{server}{MCP_SEPARATOR}{name}");
        let own_names = listed.iter().filter_map(|tool| tool["name"].as_str());
        let (mut taken, mut seen): (HashSet<_>, _) =
            (own_names.map(full).collect(), HashSet::new());
        for json in listed {
            let shown = one_line(json["name"].as_str().unwrap_or("a tool"), 80);
            let Ok(tool) = serde_json::from_value::<Listed>(json) else {
                self.remarks.push(format!("{shown} is left out, as its description is malformed"));
                continue;
            };
            if !seen.insert(tool.name.clone()) {
                self.remarks.push(format!("a second {shown} is left out"));
                continue;
            }
            let mut name = full(&plain(&tool.name));
            let is_renamed = name != full(&tool.name);
            if name.len() > MAX_NAME_BYTES || is_renamed && !taken.insert(name.clone()) {
                name.truncate(MAX_NAME_BYTES - HASH_CHARS - 1);
                name.extend(["_", &blake3::hash(tool.name.as_bytes()).to_hex()[..HASH_CHARS]]);
            }
            if name != full(&tool.name) {
                self.remarks.push(format!("{shown} is called {name}"));
            }
            let (description, parameters) =
                (tool.description.unwrap_or_default(), tool.input_schema.unwrap_or_default());
            self.tools.push(Tool {
                spec: ToolSpec { name, description, parameters: parameters.into() },
                own_name: tool.name,
                only_reads: tool.annotations["readOnlyHint"] == true,
            });
        }
    }

    /// By what follows the separator in troop's name for it, or by the server's own name for it.
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        let is_named =
            |tool: &&Tool| tool.spec.name.split_once(MCP_SEPARATOR).is_some_and(|it| it.1 == name);
        self.tools.iter().find(is_named).or(self.tools.iter().find(|tool| tool.own_name == name))
    }
}

impl Prompt {
    /// Without its slash, and in lower case like every command.
    pub fn command(&self, server: &str) -> String {
        format!("{server}:{}", plain(&self.name)).to_lowercase()
    }
}

impl Resource {
    pub fn about(&self) -> &str {
        self.description.as_deref().or(self.name.as_deref()).unwrap_or_default()
    }
}

fn limit<T>(list: &mut Vec<T>, what: &str, remarks: &mut Vec<String>) {
    if list.len() > MAX_ITEMS {
        list.truncate(MAX_ITEMS);
        remarks.push(format!("{what} after the first {MAX_ITEMS} are left out"));
    }
}

fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

async fn optional<T: DeserializeOwned>(
    is_offered: bool,
    peer: &Peer,
    key: &str,
    ask: Ask,
) -> Option<Vec<T>> {
    let listed = timeout(PATIENCE, is_offered.then(|| pages(peer, key, ask))?).await.ok()?.ok()?;
    Some(listed.into_iter().filter_map(|item| serde_json::from_value(item).ok()).collect())
}

/// As plain JSON, so that one malformed item does not cost the whole list. A list that is too
/// long keeps one item past the limit.
async fn pages(peer: &Peer, key: &str, ask: Ask) -> Result<Vec<Value>, Fault> {
    let (mut items, mut cursor, mut seen) = (Vec::new(), None::<String>, HashSet::new());
    loop {
        // An empty cursor is one like any other, but some servers send it in place of none. They
        // then refuse it, or start over.
        let is_doubtful = cursor.as_deref() == Some("");
        let page = PaginatedRequestParams::default().with_cursor(cursor);
        let mut page = match peer.send_request(ask(page)).await.map_err(Fault::from) {
            Err(Fault::Declined(_)) if is_doubtful => return Ok(items),
            page => serde_json::json!(page?),
        };
        if let Some(Value::Array(more)) = page.get_mut(key) {
            if is_doubtful && more.first().is_some_and(|first| items.contains(first)) {
                return Ok(items);
            }
            items.append(more);
        }
        cursor = page["nextCursor"].as_str().map(String::from);
        cursor.take_if(|next| !seen.insert(next.clone()));
        if cursor.is_none() || items.len().max(seen.len()) > MAX_ITEMS {
            items.truncate(MAX_ITEMS + 1);
            return Ok(items);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(11), ..Config::default() })]

        #[test]
        fn each_tool_gets_a_valid_name_that_finds_it(
            server in "[a-z]{1,32}",
            names in prop::collection::vec("(x{60})?[ab_.é -]{0,4}", 0..12),
        ) {
            let mut offer = Offer::default();
            offer.name_tools(&server, names.iter().map(|it| serde_json::json!({"name": it})).collect());
            prop_assert_eq!(offer.tools.len(), HashSet::<&String>::from_iter(&names).len());
            for Tool { spec, own_name, .. } in &offer.tools {
                prop_assert!(spec.name.len() <= MAX_NAME_BYTES && plain(&spec.name) == spec.name);
                let found = offer.tool(&spec.name[server.len() + MCP_SEPARATOR.len()..]);
                prop_assert_eq!(&found.unwrap().own_name, own_name);
            }
        }
    }
}
