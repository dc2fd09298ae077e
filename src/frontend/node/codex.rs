//! The `codex` tool: the node's knowledge, kept in the files that troop's own agents use.

use anyhow::{Context, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Node, needed, own_files};
use crate::capability::memory::{Entry, Page, tags_of};
use crate::platform::dirs::read_optional;

pub const DESCRIPTION: &str = "Knowledge that outlasts a session. view(tags?), submit(title, \
    content, tags?), consolidate(tag) to merge the entries with that tag, delete(id).";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    View,
    Submit,
    Consolidate,
    Delete,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    action: Action,
    id: Option<String>,
    title: Option<String>,
    content: Option<String>,
    tags: Option<Vec<String>>,
    tag: Option<String>,
}

/// An entry of lingtai-node's `codex/codex.json`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Foreign {
    title: String,
    content: String,
    tags: Vec<String>,
}

fn id_of(page: &Page) -> String {
    page.to_string().replacen("knowledge/", "", 1)
}

pub(super) fn run(node: &Node, args: Args) -> anyhow::Result<Value> {
    let (shelf, tags) = (node.shelf(), tags_of(args.tags.iter().flatten().chain(&args.tag)));
    let tagged =
        || shelf.entries().filter(|(_, it)| tags.is_empty() || !it.tags.is_disjoint(&tags));
    Ok(match args.action {
        Action::View => {
            let show = |(page, it): (Page, Entry)| json!({"id": id_of(&page), "title": it.heading(), "content": it.content, "tags": it.tags});
            let entries: Vec<_> = tagged().map(show).collect();
            json!({"total": entries.len(), "entries": entries})
        }
        Action::Submit => {
            let (title, content) =
                (needed(&args.title, "title")?, needed(&args.content, "content")?);
            let entry = Entry { title: title.into(), content: content.into(), tags: tags.clone() };
            json!({"status": "submitted", "id": id_of(&shelf.submit(&entry)?)})
        }
        Action::Consolidate => {
            let (title, parts) = (needed(&args.tag, "tag")?.into(), tagged().collect::<Vec<_>>());
            let count = parts.len();
            if count < 2 {
                return Ok(
                    json!({"status": "noop", "reason": "fewer than two entries have that tag"}),
                );
            }
            let merged = shelf.consolidate(parts, Entry { title, ..Entry::default() })?;
            json!({"status": "consolidated", "id": id_of(&merged), "merged_count": count})
        }
        Action::Delete => {
            let id = needed(&args.id, "id")?;
            shelf.change(&format!("knowledge/{id}").parse()?, |text| {
                ensure!(!text.is_empty(), "there is no entry {id}; view lists them");
                Ok(String::new())
            })?;
            json!({"status": "deleted", "id": id})
        }
    })
}

/// Takes over, once, what lingtai-node kept in this directory. Its file is left as it is.
pub(super) fn import(node: &Node) -> anyhow::Result<()> {
    let [file, done] = ["codex.json", ".imported"].map(|name| node.dir.join("codex").join(name));
    let Some(text) = read_optional(&file)?.filter(|_| !done.exists()) else { return Ok(()) };
    let entries: Vec<Foreign> =
        serde_json::from_str(&text).with_context(|| format!("cannot import {}", file.display()))?;
    for Foreign { title, content, tags } in entries {
        if !content.trim().is_empty() {
            node.shelf().submit(&Entry { title, content, tags: tags_of(tags) })?;
        }
    }
    own_files::write(&done, "")
}
