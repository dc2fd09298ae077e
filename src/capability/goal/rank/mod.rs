//! Ranks the workspace's files for a goal, with no model and no index.
//!
//! The score is BM25 over the words of the clues, with more for a word in the path or in a
//! definition, for a file that a clue names, and for one that git shows to be in use.

mod scan;
mod terms;

use std::collections::{HashMap, HashSet};
use std::path::{MAIN_SEPARATOR, PathBuf};

pub use self::scan::Finder;
use self::scan::{Corpus, Document, Hit};
use self::terms::NamedPath;
pub use self::terms::{Clues, Term, words};
use super::tamper::{is_source, is_test};
use crate::agent::ToolError;
use crate::capability::files::Walk;
use crate::capability::git::Recent;
use crate::protocol::order::Order;

/// BM25's usual constants: how fast repeats stop counting, and how much length weighs.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.6;
/// What a term in each place is worth, where its repeats in the text are worth up to 2.2.
const IN_NAME: f32 = 2.0;
const IN_FOLDER: f32 = 0.6;
const DEFINED: f32 = 0.8;
const NAMED: f32 = 40.0;
const UNCOMMITTED: f32 = 1.0;
/// A commit just like the goal is worth this many mentions of each of its first terms.
const PRECEDENT: f32 = 3.0;
const TELLING_TERMS: usize = 8;
const LEAST_LIKENESS: f32 = 0.3;
/// A commit counts half as much after this many later ones.
const HALF_LIFE: f32 = 40.0;

pub struct Ranked {
    pub path: String,
    pub reason: String,
    /// The terms in it, the most telling first.
    pub terms: Vec<Term>,
}

/// What the files hold. Git is asked meanwhile.
pub struct Survey {
    terms: Vec<Term>,
    named: Vec<NamedPath>,
    corpus: Corpus,
}

impl Survey {
    pub fn take(walk: &Walk, clues: &Clues) -> Result<Self, ToolError> {
        let (terms, named) = (clues.terms(), clues.paths(walk.workspace()));
        let corpus = scan::scan(walk, &terms, |path| named.iter().any(|it| it.names(path)))?;
        Ok(Self { terms, named, corpus })
    }

    /// The best first.
    pub fn best(mut self, recent: &Recent, most: usize) -> Vec<Ranked> {
        let history = History::new(recent, &self.terms);
        let mut absent = history.uncommitted.clone();
        absent.extend(history.precedents.keys().cloned());
        for document in &self.corpus.documents {
            absent.remove(&document.path);
        }
        let absent = absent.into_iter().map(|path| Document { path, bytes: 0, hits: Vec::new() });
        self.corpus.documents.extend(absent);

        let scorer = Scorer::new(&self, history);
        let mut scored: Vec<_> =
            self.corpus.documents.iter().map(|it| (scorer.score(it), it)).collect();
        let order = |a: &(f32, &Document), b: &(f32, &Document)| {
            b.0.total_cmp(&a.0).then_with(|| a.1.path.cmp(&b.1.path))
        };
        if scored.len() > most {
            scored.select_nth_unstable_by(most, order);
            scored.truncate(most);
        }
        scored.order_by(order);
        scored.into_iter().map(|(_, document)| scorer.explain(document)).collect()
    }
}

impl NamedPath {
    fn names(&self, path: &str) -> bool {
        path.strip_suffix(&self.path).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
    }
}

struct History {
    uncommitted: HashSet<String>,
    /// How many commits changed each path, with the older ones counting less.
    churn: HashMap<String, f32>,
    /// For each path, the likeness of the goal to the closest commit that changed it, up to 1.
    precedents: HashMap<String, f32>,
}

impl History {
    fn new(recent: &Recent, terms: &[Term]) -> Self {
        let shown = |path: &PathBuf| path.to_string_lossy().replace(MAIN_SEPARATOR, "/");
        let (mut churn, mut precedents) = (HashMap::new(), HashMap::<_, f32>::new());
        for (age, commit) in recent.commits.iter().enumerate() {
            let weight = 0.5f32.powf(age as f32 / HALF_LIFE);
            let likeness = likeness(&commit.subject, terms);
            for path in commit.files.iter().map(shown) {
                if likeness >= LEAST_LIKENESS {
                    let best = precedents.entry(path.clone()).or_default();
                    *best = best.max(likeness);
                }
                *churn.entry(path).or_default() += weight;
            }
        }
        Self { uncommitted: recent.uncommitted.iter().map(shown).collect(), churn, precedents }
    }
}

/// The share of a commit's subject that the terms have too.
fn likeness(subject: &str, terms: &[Term]) -> f32 {
    let own = Clues { goal: subject.into(), ..Clues::default() }.terms();
    let shared = own.iter().filter_map(|own| terms.iter().find(|term| term.stem == own.stem));
    shared.map(|term| term.weight.min(1.0)).sum::<f32>() / (own.len() + 1) as f32
}

struct Scorer<'a> {
    survey: &'a Survey,
    history: History,
    /// Each term's weight times its rarity.
    worth: Vec<f32>,
    /// How many files each named path may mean.
    meanings: Vec<usize>,
    usual_bytes: f32,
    /// What a commit just like the goal is worth.
    ideal: f32,
}

impl<'a> Scorer<'a> {
    fn new(survey: &'a Survey, history: History) -> Self {
        let Survey { terms, named, corpus } = survey;
        let mut holders = vec![0.0f32; terms.len()];
        corpus.documents.iter().flat_map(|it| &it.hits).for_each(|hit| holders[hit.term] += 1.0);
        let count = corpus.count.max(1) as f32;
        let rarity = |holders: f32| (1.0 + (count - holders + 0.5) / (holders + 0.5)).ln();
        let worth = terms.iter().zip(holders).map(|(term, holders)| term.weight * rarity(holders));
        let worth: Vec<_> = worth.collect();
        let meanings =
            |named: &NamedPath| corpus.documents.iter().filter(|it| named.names(&it.path)).count();
        Self {
            survey,
            history,
            ideal: PRECEDENT * worth.iter().take(TELLING_TERMS).sum::<f32>(),
            worth,
            meanings: named.iter().map(meanings).collect(),
            usual_bytes: (corpus.bytes as f32 / count).max(1.0),
        }
    }

    fn score(&self, document: &Document) -> f32 {
        let path = &document.path;
        let words: f32 = document.hits.iter().map(|hit| self.hit(document, hit)).sum();
        let named = self
            .named(path)
            .map_or(0.0, |(named, meanings)| NAMED * named.weight / meanings as f32);
        let is_uncommitted = self.history.uncommitted.contains(path);
        let (factor, floor) = if is_uncommitted { (1.5, UNCOMMITTED) } else { (1.0, 0.0) };
        let churn = self.history.churn.get(path).map_or(0.0, |churn| churn.ln_1p());
        let precedent = self.history.precedents.get(path).map_or(0.0, |it| it * self.ideal);
        (words * (1.0 + 0.4 * churn) * factor + floor) * likelihood(path) + named + precedent
    }

    fn hit(&self, document: &Document, hit: &Hit) -> f32 {
        let length = 1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * document.bytes as f32 / self.usual_bytes;
        let count = f32::from(hit.count);
        let in_text = count * (SATURATION + 1.0) / (count + SATURATION * length);
        let places = [(hit.in_name, IN_NAME), (hit.in_folder, IN_FOLDER), (hit.defined, DEFINED)];
        let elsewhere: f32 = places.iter().filter(|place| place.0).map(|place| place.1).sum();
        self.worth[hit.term] * (in_text + elsewhere)
    }

    fn named(&self, path: &str) -> Option<(&NamedPath, usize)> {
        let mut all = self.survey.named.iter().zip(self.meanings.iter().copied());
        all.find(|(named, _)| named.names(path))
    }

    fn explain(&self, document: &Document) -> Ranked {
        let path = document.path.clone();
        let mut hits = document.hits.clone();
        hits.order_by(|a, b| self.hit(document, b).total_cmp(&self.hit(document, a)));
        hits.truncate(4);
        let terms: Vec<_> = hits.iter().map(|hit| self.survey.terms[hit.term].clone()).collect();
        let words = terms.iter().map(|term| term.word.as_str()).collect::<Vec<_>>().join(", ");
        let reasons = [
            self.named(&path).map(|(named, _)| format!("named in {}", named.source)),
            (!terms.is_empty()).then(|| format!("matches {words}")),
            self.history.uncommitted.contains(&path).then(|| "has uncommitted changes".into()),
            match self.history.precedents.contains_key(&path) {
                true => Some("in a commit like the goal".into()),
                false => self.history.churn.contains_key(&path).then(|| "in recent commits".into()),
            },
        ];
        Ranked { path, reason: reasons.into_iter().flatten().collect::<Vec<_>>().join("; "), terms }
    }
}

/// How likely a file of this kind is to need the work, beside source code.
fn likelihood(path: &str) -> f32 {
    const GENERATED: [&str; 8] =
        [".lock", "-lock.json", "-lock.yaml", ".sum", ".min.js", ".map", ".svg", ".snap"];
    match path {
        _ if GENERATED.iter().any(|ending| path.ends_with(ending)) => 0.3,
        _ if is_test(path) => 0.75,
        _ if is_source(path) => 1.0,
        _ => 0.75,
    }
}
