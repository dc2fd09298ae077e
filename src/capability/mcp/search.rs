//! Finds tools and resources by words, and words the findings for the model.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Server;
use super::content::read_call;
use super::offer::{Offer, Tool};
use crate::agent::schema::signature;
use crate::capability::goal::words;
use crate::protocol::order::Order;
use crate::protocol::text::{clip_middle, lines_within, one_line};

const MOST_FOUND: usize = 8;
const MOST_WORDS: usize = 16;
/// A description says what a tool is for at its start.
const SEARCHED_CHARS: usize = 600;
const SHOWN_CHARS: usize = 160;
const IN_NAME: f32 = 3.0;
/// Two words are forms of one if the shorter starts the longer, and has this many letters.
const STEM_BYTES: usize = 4;

pub type Shelf = (Arc<Server>, Arc<Offer>);

struct Item {
    name: Vec<String>,
    about: Vec<String>,
    line: String,
}

fn terms(text: &str) -> Vec<String> {
    let singular = |word: &str| word.to_lowercase().trim_end_matches('s').replace("ie", "y");
    words(text).into_iter().map(singular).collect()
}

fn has(terms: &[String], wanted: &str) -> bool {
    terms.iter().any(|term| {
        let is_form = term.starts_with(wanted) || wanted.starts_with(term.as_str());
        term == wanted || is_form && term.len().min(wanted.len()) >= STEM_BYTES
    })
}

fn items((server, offer): &Shelf) -> impl Iterator<Item = Item> {
    let tools = offer
        .tools
        .iter()
        .map(|it| (it.spec.name.clone(), it.spec.description.as_str(), signature(&it.spec)));
    let resources = offer.resources.iter().map(|it| {
        (format!("{} resource {}", server.name, it.uri), it.about(), read_call(server, &it.uri))
    });
    tools.chain(resources).map(|(name, about, form)| {
        let about = one_line(&server.mask(about), SEARCHED_CHARS);
        let line = format!("{}: {}", one_line(&form, 400), one_line(&about, SHOWN_CHARS));
        Item { name: terms(&name), about: terms(&about), line }
    })
}

/// The best matches, a line each. A word counts for more the fewer items have it.
pub fn best(shelves: &[Shelf], query: &str, budget: usize) -> Option<String> {
    let mut scored: Vec<_> = shelves.iter().flat_map(items).map(|item| (0.0, item)).collect();
    let wanted: BTreeSet<_> = terms(query).into_iter().take(MOST_WORDS).collect();
    for word in wanted.iter().filter(|word| !word.is_empty()) {
        let weigh = |(_, item): &(f32, Item)| match has(&item.name, word) {
            true => IN_NAME,
            false => f32::from(u8::from(has(&item.about, word))),
        };
        let weights: Vec<_> = scored.iter().map(weigh).collect();
        let holders = weights.iter().filter(|weight| **weight > 0.0).count().max(1);
        let rarity = (1.0 + scored.len() as f32 / holders as f32).ln();
        scored.iter_mut().zip(weights).for_each(|(item, weight)| item.0 += weight * rarity);
    }
    scored.retain(|(score, _)| *score > 0.0);
    scored.order_by(|a, b| b.0.total_cmp(&a.0).then(a.1.name.len().cmp(&b.1.name.len())));
    let more = scored.len().saturating_sub(MOST_FOUND);
    let lines = scored.into_iter().take(MOST_FOUND).map(|(_, item)| item.line);
    lines_within(lines.chain((more > 0).then(|| format!("[{more} weaker matches]"))), budget)
}

/// All that the servers have: a line each if that fits, and else the tools' names.
pub fn overview(shelves: &[Shelf], budget: usize) -> Option<String> {
    let lines: Vec<_> = shelves.iter().flat_map(items).map(|item| item.line).collect();
    if lines.iter().map(|line| line.len() + 1).sum::<usize>() <= budget {
        return lines_within(lines.into_iter(), usize::MAX);
    }
    let names = |(server, offer): &Shelf| {
        let names = offer.tools.iter().map(|tool| tool.spec.name.clone());
        let names = lines_within(names, budget / shelves.len()).unwrap_or_default();
        let (name, resources) = (&server.name, offer.resources.len());
        format!("{name} ({resources} resources): {}", names.replace('\n', " "))
    };
    lines_within(shelves.iter().map(names), usize::MAX)
}

pub fn in_full(server: &Server, Tool { spec, .. }: &Tool, budget: usize) -> String {
    let schema = server.mask(&spec.parameters.to_string());
    let schema = clip_middle(&schema, budget);
    let about = server.mask(&spec.description);
    let about = clip_middle(&about, budget.saturating_sub(schema.len()).max(budget / 4));
    format!("{}: {about}\nSchema: {schema}", spec.name)
}
