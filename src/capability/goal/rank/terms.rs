//! The words and paths to look for.

use std::path::Path;

use crate::protocol::order::Order;

/// More would slow the search, and add little.
const MOST_TERMS: usize = 40;
const MOST_PATHS: usize = 64;
const CLUE_BYTES: usize = 16 << 10;

/// What any request or failure says, whatever it is about.
const COMMON: &str = " about add added adds after all allow also and any are assert been before \
    but can change could does doing don done each error exit expected fail failed failing fails \
    failure false file files fix fixed fixes for from get has have how http https instead into \
    its just last left let like line make makes more most must need new none not now only other \
    our out pass passed passes please recent remove right same see self should some status still \
    such support than that the their them then there these they this those too traceback true \
    update use used uses using very want was way were what when where which while who why will \
    with without work would you your ";

/// What a goal's files may be told by.
#[derive(Debug, Clone, Default)]
pub struct Clues {
    pub goal: String,
    /// Of the check that fails.
    pub output: String,
    pub messages: String,
    /// The session's last handover.
    pub summary: String,
}

#[derive(Debug, Clone)]
pub struct Term {
    /// In lower case, and without its ending.
    pub stem: String,
    /// As it was written.
    pub word: String,
    pub weight: f32,
}

#[derive(Debug, Clone)]
pub struct NamedPath {
    /// The end of a path.
    pub path: String,
    pub weight: f32,
    pub source: &'static str,
}

impl Clues {
    fn weighted(&self) -> [(&str, f32, &'static str); 4] {
        [
            (&self.goal, 1.0, "the goal"),
            (&self.output, 0.5, "the failing output"),
            (&self.messages, 0.3, "a recent message"),
            (&self.summary, 0.2, "the session's summary"),
        ]
        .map(|(text, weight, source)| {
            (&text[..text.floor_char_boundary(CLUE_BYTES)], weight, source)
        })
    }

    /// The weightiest first.
    pub(super) fn terms(&self) -> Vec<Term> {
        let mut terms = Vec::<Term>::new();
        for (text, weight, _) in self.weighted() {
            let mut found = Vec::new();
            for (number, line) in text.lines().enumerate() {
                // The first line of a request says what it is about, and the rest explains.
                let weight = if number == 0 || weight < 1.0 { weight } else { weight * 0.6 };
                for name in line.split(|c: char| !c.is_alphanumeric() && c != '_') {
                    let parts = words(name);
                    let whole = (parts.len() > 1).then_some((name, weight * 1.5));
                    let all = whole.into_iter().chain(parts.into_iter().map(|it| (it, weight)));
                    found.extend(all.filter_map(|(word, weight)| term(word, weight)));
                }
            }
            found.order_by(|a, b| b.weight.total_cmp(&a.weight));
            // Each source leaves room for those after it.
            let most = terms.len() + (MOST_TERMS - terms.len()) * 2 / 3;
            for new in found {
                if terms.len() < most && !terms.iter().any(|old| old.stem == new.stem) {
                    terms.push(new);
                }
            }
        }
        terms
    }

    pub(super) fn paths(&self, workspace: &Path) -> Vec<NamedPath> {
        let root = format!("{}/", workspace.display()).replace('\\', "/");
        let mut paths = Vec::<NamedPath>::new();
        for (text, weight, source) in self.weighted() {
            let text = text.replace('\\', "/").replace(&root, " ");
            for word in text.split(|c: char| !c.is_alphanumeric() && !"_-./+".contains(c)) {
                let path = word.trim_start_matches("./").trim_end_matches('.');
                let is_new = || !paths.iter().any(|known| known.path == path);
                if path.contains('.')
                    && !path.starts_with('/')
                    && paths.len() < MOST_PATHS
                    && is_new()
                {
                    paths.push(NamedPath { path: path.into(), weight, source });
                }
            }
        }
        paths
    }
}

/// The words of a name such as `parse_url`, `parseUrl` or `parse-url.test.js`.
pub fn words(name: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for mut rest in name.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty()) {
        let is_hump = |pair: &[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
        while let Some(at) = rest.as_bytes().windows(2).position(is_hump) {
            let (word, after) = rest.split_at(at + 1);
            words.push(word);
            rest = after;
        }
        words.push(rest);
    }
    words
}

fn term(word: &str, weight: f32) -> Option<Term> {
    let lower = word.to_ascii_lowercase();
    let is_telling = (3..=60).contains(&word.len())
        && !word.starts_with(|c: char| c.is_ascii_digit())
        && !COMMON.contains(&format!(" {lower} "));
    let endings = ["ing", "ies", "ion", "ed", "es", "s", "e", "y"].iter();
    let mut stems = endings.filter_map(|ending| lower.strip_suffix(ending));
    let stem = stems.find(|stem| stem.len() >= 4).unwrap_or(&lower).to_owned();
    is_telling.then(|| Term { stem, word: word.into(), weight })
}
