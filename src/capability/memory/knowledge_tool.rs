//! The `knowledge` tool.

use std::sync::Arc;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Memory;
use super::knowledge::{Entry, tags_of};
use super::shelf::{Page, Shelf};
use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::blocking;
use crate::protocol::text::{clip_middle, counted, excerpt, lines_within};

const EXCERPT_CHARS: usize = 200;

pub struct KnowledgeTool(pub Arc<Memory>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Submit,
    View,
    Search,
    Tag,
    Consolidate,
    Delete,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    id: Option<String>,
    title: Option<String>,
    content: Option<String>,
    #[serde(default)]
    tags: Vec<String>,
    query: Option<String>,
}

#[async_trait]
impl Tool for KnowledgeTool {
    type Args = Args;

    const NAME: &'static str = "knowledge";
    const DESCRIPTION: &'static str = "Facts about this project that later sessions will know. \
        submit(content, title?, tags?), view(id? or tags?), search(query), tag(id, tags), \
        consolidate(tags, title?, content?) to merge the entries with those tags, delete(id).";
    const BRIEF: Option<&'static str> = Some("remember facts");

    fn title(&self, args: &Args) -> String {
        let subject =
            [&args.id, &args.title, &args.query, &args.content].into_iter().flatten().next();
        format!("{:?}", args.action).to_lowercase() + " " + subject.map_or("", String::as_str)
    }

    fn effect(&self, args: &Args) -> Effect {
        if matches!(args.action, Action::View | Action::Search) {
            Effect::Reads
        } else {
            Effect::Remembers
        }
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        if self.effect(&args) == Effect::Remembers {
            let content = args.content.as_deref().unwrap_or_default();
            self.0.permit_change(format!("knowledge {}\n{content}", self.title(&args)), cx).await?;
        }
        let (shelf, budget) = (self.0.shelf.clone(), cx.budget);
        Ok(ToolOutput::text(
            blocking(move || act(&shelf, args, budget)).await.map_err(ToolError::explain)?,
        ))
    }
}

fn act(shelf: &Shelf, args: Args, budget: usize) -> anyhow::Result<String> {
    let Args { action, id, title, content, tags, query } = args;
    let given = Entry {
        title: title.unwrap_or_default(),
        content: content.unwrap_or_default(),
        tags: tags_of(tags),
    };
    let named = || {
        let id = id.as_deref().context("give the entry's `id`; view lists them")?.trim();
        let page =
            id.parse().ok().filter(|page| matches!(page, Page::Knowledge(_) | Page::Daily(_)));
        let page = page.map_or_else(|| format!("knowledge/{id}").parse(), Ok)?;
        ensure!(!shelf.read(&page)?.is_empty(), "there is no entry {id}; view lists them");
        Ok(page)
    };
    Ok(match action {
        Action::Submit => format!("Saved as {}", shelf.submit(&given)?),
        Action::View if id.is_some() => clip_middle(&shelf.read(&named()?)?, budget).into_owned(),
        Action::View => listing(shelf, shelf.knowledge(), budget, &|text| {
            let entry = Entry::parse(text);
            entry.tags.is_superset(&given.tags).then(|| entry.heading())
        }),
        Action::Search => {
            let query = query.context("give the words to look for as `query`")?.to_lowercase();
            listing(shelf, [shelf.knowledge(), shelf.days()].concat(), budget, &|text| {
                let (lower, mut words) = (text.to_lowercase(), query.split_whitespace());
                let first = words.clone().next()?;
                words.all(|word| lower.contains(word)).then(|| excerpt(text, first, EXCERPT_CHARS))
            })
        }
        Action::Tag => {
            let page = named()?;
            shelf.change(&page, |text| {
                Ok(Entry { tags: given.tags, ..Entry::parse(text) }.to_string())
            })?;
            format!("Set the tags of {page}")
        }
        Action::Consolidate => {
            let first_tag =
                given.tags.first().context("give the `tags` of the entries to merge")?;
            let parts: Vec<_> =
                shelf.entries().filter(|(_, entry)| entry.tags.is_superset(&given.tags)).collect();
            ensure!(
                parts.len() > 1,
                "fewer than two entries have those tags, so nothing was merged"
            );
            let (count, title) =
                (parts.len(), if given.title.is_empty() { first_tag } else { &given.title });
            let page = shelf.consolidate(parts, Entry { title: title.clone(), ..given.clone() })?;
            format!("Merged {} into {page}", counted(count, "fact"))
        }
        Action::Delete => {
            let page = named()?;
            shelf.change(&page, |_| Ok(String::new()))?;
            format!("Deleted {page}")
        }
    })
}

/// A line for each page that `describe` takes, and for each that cannot be read.
fn listing(
    shelf: &Shelf,
    pages: Vec<Page>,
    budget: usize,
    describe: &dyn Fn(&str) -> Option<String>,
) -> String {
    let lines = pages.into_iter().filter_map(|page| match shelf.read(&page) {
        Ok(text) if text.is_empty() => None,
        Ok(text) => describe(&text).map(|about| format!("{page}: {about}")),
        Err(error) => Some(format!("{page}: {error:#}")),
    });
    lines_within(lines, budget).unwrap_or_else(|| "No entry matches.".into())
}
