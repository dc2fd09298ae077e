//! Chooses what of the memory goes in the prompt.

use std::collections::{BTreeSet, HashSet};

use super::knowledge::Entry;
use super::shelf::{Page, Shelf};
use crate::protocol::ModelInfo;
use crate::protocol::order::Order;
use crate::protocol::text::clip_middle;

/// Each page's heading, and its share of the budget in percent. Knowledge gets what they leave.
const STANDING: [(Page, &str, usize); 6] = [
    (Page::Soul, "Your personality:\n", 15),
    (Page::User, "About the user:\n", 15),
    (Page::Name, "Your name: ", 5),
    (Page::Nickname, "Your nickname: ", 5),
    (Page::Identity, "Your role here:\n", 10),
    (Page::Pad, "Your pad:\n", 25),
];
const DAILY_SHARE: usize = 10;
const ENTRY_SHARE: usize = 25;
const MOST_RELATED: usize = 3;

#[derive(Default)]
pub struct Recalled {
    pub notes: Vec<(Page, String)>,
    /// The text of the pages that went in uncut.
    pub whole: Vec<(Page, String)>,
    /// Says that there is more knowledge than went in.
    pub footnote: Option<String>,
    pub problems: Vec<String>,
}

/// In bytes: about a seventh of the window.
pub fn budget(model: &ModelInfo) -> usize {
    model.window.map_or(8_000, |tokens| (tokens as usize / 2).clamp(1_000, 16_000))
}

/// The user's rules are never cut, and so stand outside the budget.
pub fn covenant(shelf: &Shelf) -> Recalled {
    let (mut recalled, heading) =
        (Recalled::default(), "The user's covenant, which nothing overrides:\n");
    recalled.add(shelf, Page::Covenant, heading, usize::MAX);
    recalled
}

pub fn standing(shelf: &Shelf, budget: usize) -> Recalled {
    let mut recalled = covenant(shelf);
    let mut used = 0;
    for (page, heading, share) in STANDING {
        used += recalled.add(shelf, page, heading, budget * share / 100);
    }
    if let Some(day) = shelf.days().into_iter().next() {
        used += recalled.add(
            shelf,
            day.clone(),
            &format!("Your notes, {day}:\n"),
            budget * DAILY_SHARE / 100,
        );
    }
    for (page, entry) in shelf.entries() {
        let text = fact(&entry, budget);
        used += text.len();
        if used > budget {
            recalled.footnote = Some("You remember more: search with the knowledge tool.".into());
            break;
        }
        recalled.notes.push((page, text));
    }
    recalled
}

impl Recalled {
    /// Gives the bytes that it took.
    fn add(&mut self, shelf: &Shelf, page: Page, heading: &str, most: usize) -> usize {
        let text = shelf
            .read(&page)
            .map_err(|error| self.problems.push(format!("{error:#}")))
            .unwrap_or_default();
        if text.is_empty() {
            return 0;
        }
        let note = format!("{heading}{}", clip_middle(&text, most));
        let bytes = note.len();
        self.notes.push((page.clone(), note));
        self.whole.extend((text.len() <= most).then_some((page, text)));
        bytes
    }
}

fn fact(entry: &Entry, budget: usize) -> String {
    let title =
        if entry.title.is_empty() { String::new() } else { format!("{}: ", entry.heading()) };
    format!("Remember: {title}{}", clip_middle(&entry.content, budget * ENTRY_SHARE / 100))
}

/// The newest entries, and a few older ones that share rare words with what the user wrote.
pub fn facts(shelf: &Shelf, prompt: &str, budget: usize) -> Vec<(Page, String)> {
    let mut facts = standing(shelf, budget).notes;
    facts.retain(|(page, _)| page.is_knowledge());
    let present: BTreeSet<_> = facts.iter().map(|(page, _)| page.clone()).collect();
    let asked = words_of(prompt);
    let entries: Vec<_> = shelf
        .entries()
        .map(|(page, entry)| (&words_of(&entry.to_string()) & &asked, page, entry))
        .collect();
    let is_rare = |word: &&String| {
        entries.iter().filter(|(shared, ..)| shared.contains(*word)).count() <= MOST_RELATED
    };
    let rare: HashSet<_> = asked.iter().filter(is_rare).cloned().collect();
    let mut scored: Vec<_> = entries
        .iter()
        .map(|(shared, page, entry)| (shared.intersection(&rare).count(), page, entry))
        .filter(|(score, page, _)| *score > 0 && !present.contains(page))
        .collect();
    scored.order_by_key(|(score, ..)| std::cmp::Reverse(*score));
    scored.truncate(MOST_RELATED);
    facts.extend(scored.into_iter().map(|(_, page, entry)| (page.clone(), fact(entry, budget))));
    facts
}

/// Short words say little about a subject.
fn words_of(text: &str) -> HashSet<String> {
    let start = &text[..text.floor_char_boundary(8 << 10)];
    start
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| word.len() > 4)
        .map(str::to_lowercase)
        .collect()
}
