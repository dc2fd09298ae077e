//! One parallel pass over the workspace that counts every term in every file.

use std::io::Read;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::terms::Term;
use crate::agent::ToolError;
use crate::capability::files::Walk;
use crate::platform::{fs, lock};

/// Only this much of a file is read.
const READ_BYTES: usize = 128 << 10;
const DEFINERS: [&[u8]; 9] =
    [b"def ", b"fn ", b"func ", b"function ", b"class ", b"struct ", b"enum ", b"trait ", b"type "];

pub struct Corpus {
    /// The files that have a term or are wanted.
    pub documents: Vec<Document>,
    /// Of all text files.
    pub count: usize,
    pub bytes: usize,
}

pub struct Document {
    /// From the workspace, with `/`.
    pub path: String,
    pub bytes: usize,
    pub hits: Vec<Hit>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Hit {
    pub term: usize,
    pub count: u16,
    /// It starts the name of something that the file defines.
    pub defined: bool,
    pub in_name: bool,
    pub in_folder: bool,
}

/// Finds terms at the starts of words, in any case.
pub struct Finder(AhoCorasick);

impl Finder {
    pub fn new(terms: &[Term]) -> Result<Self, ToolError> {
        let patterns = terms.iter().map(|term| {
            let mut pattern = Vec::new();
            fold(term.stem.as_bytes(), &mut pattern);
            pattern
        });
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::DFA));
        builder.build(patterns).map(Self).map_err(|error| ToolError::failed(error.to_string()))
    }

    /// Calls `found` with each term's number and place. `folded` is scratch space.
    pub fn find(&self, text: &[u8], folded: &mut Vec<u8>, mut found: impl FnMut(usize, usize)) {
        fold(text, folded);
        for hit in self.0.find_iter(folded.as_slice()) {
            let at = hit.start();
            if at == 0 || !text[at - 1].is_ascii_alphabetic() || text[at].is_ascii_uppercase() {
                found(hit.pattern().as_usize(), at);
            }
        }
    }
}

/// Makes the two cases of each ASCII letter equal, eight bytes at a time. A search that ignores
/// case by itself loses its vector instructions.
fn fold(text: &[u8], folded: &mut Vec<u8>) {
    folded.clear();
    folded.extend_from_slice(text);
    let (words, rest) = folded.as_chunks_mut::<8>();
    for word in words {
        *word = (u64::from_ne_bytes(*word) | 0x2020_2020_2020_2020).to_ne_bytes();
    }
    rest.iter_mut().for_each(|byte| *byte |= 0x20);
}

/// `is_wanted` picks files that count even with no term in them.
pub fn scan(
    walk: &Walk,
    terms: &[Term],
    is_wanted: impl Fn(&str) -> bool + Sync,
) -> Result<Corpus, ToolError> {
    let (finder, is_wanted) = (&Finder::new(terms)?, &is_wanted);
    let (documents, count, bytes) =
        (&Mutex::new(Vec::new()), &AtomicUsize::new(0), &AtomicUsize::new(0));
    let root = walk.root.as_os_str().len() + 1;
    walk.run(|| {
        let (mut buffer, mut folded) = (vec![0; READ_BYTES], Vec::new());
        let mut hits = vec![Hit::default(); terms.len()];
        move |entry| {
            if !entry.file_type().is_some_and(|it| it.is_file()) || !walk.may_read(entry.path()) {
                return;
            }
            let Some(path) = entry.path().to_str().and_then(|path| path.get(root..)) else {
                return;
            };
            let Ok(length) = fs::open(entry.path()).and_then(|mut it| it.read(&mut buffer)) else {
                return;
            };
            let text = &buffer[..length];
            if memchr::memchr(0, &text[..length.min(1024)]).is_some() {
                return;
            }
            count.fetch_add(1, Relaxed);
            bytes.fetch_add(length, Relaxed);
            let path = path.replace(std::path::MAIN_SEPARATOR, "/");
            hits.fill(Hit::default());
            finder.find(text, &mut folded, |term, at| {
                let hit = &mut hits[term];
                hit.count = hit.count.saturating_add(1);
                hit.defined = hit.defined || is_definition(&text[..at]);
            });
            let name = path.rfind('/').map_or(0, |slash| slash + 1);
            finder.find(path.as_bytes(), &mut folded, |term, at| match at >= name {
                true => hits[term].in_name = true,
                false => hits[term].in_folder = true,
            });
            let found = hits.iter().enumerate().filter(|(_, hit)| **hit != Hit::default());
            let hits: Vec<_> = found.map(|(term, hit)| Hit { term, ..*hit }).collect();
            if !hits.is_empty() || is_wanted(&path) {
                lock(documents).push(Document { path, bytes: length, hits });
            }
        }
    })?;
    let documents = std::mem::take(&mut *lock(documents));
    Ok(Corpus { documents, count: count.load(Relaxed), bytes: bytes.load(Relaxed) })
}

fn is_definition(before: &[u8]) -> bool {
    before.ends_with(b" ") && DEFINERS.iter().any(|word| before.ends_with(word))
}
