//! Which skills a prompt calls for, judged by its words alone.
//!
//! A wrong skill derails a small model and a missed one can still be loaded, so every rule here
//! prefers to select nothing.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use super::library::Catalog;
use super::skill::{Place, Skill};
use crate::protocol::order::Order;

const MOST_SELECTED: usize = 2;
/// A request is stated first. What follows is mostly pasted text, which matches anything.
const REQUEST_WORDS: usize = 60;
/// Long descriptions share three words with many an ordinary request.
const DESCRIBED_ALONE: usize = 4;
/// Above any count of shared words.
const NAMED: usize = 1_000;

/// A request that opens with one of these asks about a subject, not for work on it.
const QUESTIONS: &str = "explain where which why";
const NEGATIONS: &str = "not don't don\u{2019}t dont never without";
/// Words that may stand anywhere in the opening that selects a built-in skill.
const PADDING: &str = "a all can could current my new now our please staged that the these this \
                       uncommitted you";
/// Words that say nothing of a task's subject.
static COMMON: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let common = "about add after all also an and any are as ask assistant at be before builder \
        but by can change check code could create creator do does expert file fix for from get \
        guide has have help helper here how if in into is it its just like make md me more my need \
        new no now of on one only or other our out please project run script set should skill so \
        some task than that the their them then there these they this to tool up update use user using \
        want was we what when where which while who why will with work would you your";
    words(common).map(|word| stem(&word)).collect()
});

/// The best matches first.
pub fn for_prompt<'a>(catalog: &'a Catalog, prompt: &str) -> Vec<&'a Arc<Skill>> {
    let request = Request::new(prompt);
    let mut scored = ranked(catalog, |skill| request.score(skill));
    // Among many equal matches, any pick would be a guess.
    let floor = scored.get(MOST_SELECTED).map_or(0, |(score, _)| *score);
    let best = scored.first().map_or(0, |(score, _)| *score);
    scored.retain(|(score, _)| *score > floor && score * 2 > best);
    scored.into_iter().map(|(_, skill)| skill).collect()
}

/// Every skill that shares a word with `query`, the best first. With no query, all of them.
pub fn search<'a>(catalog: &'a Catalog, query: &str) -> Vec<&'a Arc<Skill>> {
    let wanted = terms(query);
    let score = |skill: &Skill| {
        let shared = |text: &str| terms(text).intersection(&wanted).count();
        if wanted.is_empty() { 1 } else { 3 * shared(&skill.name) + shared(&skill.description) }
    };
    ranked(catalog, score).into_iter().map(|(_, skill)| skill).collect()
}

fn ranked(catalog: &Catalog, score: impl Fn(&Skill) -> usize) -> Vec<(usize, &Arc<Skill>)> {
    let scored = catalog.iter().filter(|skill| skill.for_model).map(|skill| (score(skill), skill));
    let mut scored: Vec<_> = scored.filter(|(score, _)| *score > 0).collect();
    scored.order_by_key(|(score, _)| Reverse(*score));
    scored
}

struct Request {
    /// As typed, in lower case and without the punctuation around them.
    tokens: Vec<String>,
    terms: HashSet<String>,
    /// The words without padding, each followed by a space.
    opening: String,
}

impl Request {
    fn new(prompt: &str) -> Self {
        let lines = prompt.trim_start().lines().take_while(|line| !line.trim().is_empty());
        let mut tokens = Vec::new();
        let mut is_negated = false;
        for typed in lines.flat_map(str::split_whitespace).take(REQUEST_WORDS) {
            let token = typed.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
            is_negated |= is_among(NEGATIONS, &token);
            tokens.extend((!is_negated).then_some(token));
            is_negated &= !typed.ends_with(['.', ',', ';', '!', '?']);
        }
        let unpadded = tokens.iter().filter(|token| !is_among(PADDING, token));
        let opening = unpadded.flat_map(|token| [token, " "]).collect();
        // A path names its file's type, not a subject: `deploy/report.pdf` counts as `pdf`.
        let subjects = tokens.iter().filter_map(|token| match token.rsplit_once('.') {
            Some((_, extension)) => Some(extension),
            None => (!token.contains(['/', '_'])).then_some(&**token),
        });
        Self { terms: subjects.flat_map(terms).collect(), opening, tokens }
    }

    /// Zero unless the match is clear.
    fn score(&self, skill: &Skill) -> usize {
        let name = &*skill.name;
        if self.tokens.windows(2).any(|pair| pair == [name, "skill"] || pair == ["skill", name]) {
            return NAMED;
        }
        if let Place::BuiltIn { openings, .. } = skill.place {
            let rest = |opening: &str| self.opening.strip_prefix(opening)?.strip_prefix(' ');
            let opens = rest(name) == Some("") || openings.iter().any(|it| rest(it).is_some());
            return usize::from(opens);
        }
        if self.opening.split(' ').next().is_some_and(|first| is_among(QUESTIONS, first)) {
            return 0;
        }
        let name = terms(name);
        let in_name = name.intersection(&self.terms).count();
        // Most skills end here, without their descriptions being taken apart.
        if in_name == 0 && !self.may_be_in(&skill.description) {
            return 0;
        }
        let described = terms(&skill.description);
        let described =
            described.intersection(&self.terms).filter(|it| !name.contains(*it)).count();
        let covers = |percent: usize| (in_name + described) * 100 >= self.terms.len() * percent;
        let is_clear = match in_name {
            0 => described >= DESCRIBED_ALONE && covers(75),
            1 if name.len() == 1 => covers(60) || described >= 1 && covers(40) || described >= 3,
            _ if in_name == name.len() => covers(30) || described >= 2,
            _ => in_name + described >= 3 && covers(60),
        };
        if is_clear { 2 * in_name + described } else { 0 }
    }

    fn may_be_in(&self, description: &str) -> bool {
        let description = description.to_lowercase();
        self.terms.iter().filter(|term| description.contains(*term)).count() >= DESCRIBED_ALONE
    }
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1).map(str::to_lowercase)
}

fn terms(text: &str) -> HashSet<String> {
    words(text).map(|word| stem(&word)).filter(|term| !COMMON.contains(term)).collect()
}

/// The start that an English word shares with its other forms: "merges", "merging", "merged".
fn stem(word: &str) -> String {
    let cut = |ending: &str| word.strip_suffix(ending).filter(|it| it.len() >= 3);
    let mut stem = ["ing", "ies", "ed", "s"].into_iter().find_map(cut).unwrap_or(word).to_owned();
    if stem.len() > 2 && stem.ends_with(['e', 'y']) {
        stem.pop();
    }
    if matches!(stem.as_bytes(), [_, _, .., a, b] if a == b && b.is_ascii_alphabetic()) {
        stem.pop();
    }
    stem
}
