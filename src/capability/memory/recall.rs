//! Chooses what of the memory goes in the prompt.

use std::collections::HashMap;

use super::knowledge::Entry;
use super::shelf::{MAX_PAGE_BYTES, Page, Shelf};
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
const MOST_PROBLEMS: usize = 3;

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
    standing_among(shelf, &shelf.sized_knowledge(), budget)
}

fn standing_among(shelf: &Shelf, knowledge: &[(Page, u64)], budget: usize) -> Recalled {
    let mut recalled = covenant(shelf);
    let too_long = knowledge.iter().filter(|(_, size)| *size > MAX_PAGE_BYTES as u64);
    let problems = too_long.filter_map(|(page, _)| shelf.read(page).err()).take(MOST_PROBLEMS);
    recalled.problems.extend(problems.map(|error| format!("{error:#}")));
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
    for (page, _) in knowledge {
        let Some(entry) = shelf.entry(page) else { continue };
        let text = fact(&entry, budget);
        used += text.len();
        if used > budget {
            recalled.footnote = Some("You remember more: search with the knowledge tool.".into());
            break;
        }
        recalled.notes.push((page.clone(), text));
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
    let knowledge = shelf.sized_knowledge();
    let mut facts = standing_among(shelf, &knowledge, budget).notes;
    facts.retain(|(page, _)| page.is_knowledge());
    // For each word of the prompt, the entries that have it.
    let prompt = searched(prompt);
    let mut holders: HashMap<_, Vec<usize>> =
        words_of(&prompt).map(|it| (it, Vec::new())).collect();
    if holders.is_empty() {
        return facts;
    }
    for (at, (page, _)) in knowledge.iter().enumerate() {
        for word in words_of(&searched(&shelf.read(page).unwrap_or_default())) {
            if let Some(holders) = holders.get_mut(word).filter(|it| it.last() != Some(&at)) {
                holders.push(at);
            }
        }
    }
    let mut scored: Vec<_> = knowledge.iter().map(|(page, _)| (0_usize, page)).collect();
    let rare = holders.values().filter(|holders| holders.len() <= MOST_RELATED);
    rare.flatten().for_each(|at| scored[*at].0 += 1);
    scored.retain(|(score, page)| *score > 0 && !facts.iter().any(|(present, _)| present == *page));
    scored.order_by_key(|(score, _)| std::cmp::Reverse(*score));
    for (_, page) in scored.into_iter().take(MOST_RELATED) {
        facts.extend(shelf.entry(page).map(|entry| (page.clone(), fact(&entry, budget))));
    }
    facts
}

fn searched(text: &str) -> String {
    text[..text.floor_char_boundary(8 << 10)].to_lowercase()
}

/// Short words say little about a subject.
fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 4)
}
