//! Replaces secret values in a stream of text, wherever its chunks end.

use memchr::memmem;

use crate::protocol::text::{MASK, printable};

#[derive(Clone)]
pub struct Masker {
    secrets: Vec<String>,
    /// The end of the text so far, which may yet turn out to start a secret.
    held: String,
    /// How many bytes of `held` a mask that is already out stands for.
    covered: usize,
}

impl Masker {
    pub fn new(secrets: &[String]) -> Self {
        // The text is cleaned before it gets here, so the secrets must be too.
        let cleaned = secrets.iter().map(|secret| printable(secret).into_owned());
        let secrets = cleaned.filter(|secret| !secret.is_empty()).collect();
        Self { secrets, held: String::new(), covered: 0 }
    }

    /// Gives the text that is now known to be safe.
    pub fn push(&mut self, text: String) -> String {
        if self.secrets.is_empty() {
            return text;
        }
        self.held.push_str(&text);
        let undecided = self.secrets.iter().filter_map(|secret| cut_off_at(&self.held, secret));
        self.release(undecided.min().unwrap_or(self.held.len()))
    }

    pub fn finish(&mut self) -> String {
        self.release(self.held.len())
    }

    /// Secrets that overlap get one mask, so that no piece of either shows.
    fn release(&mut self, end: usize) -> String {
        let mut found = Vec::new();
        for secret in &self.secrets {
            let finder = memmem::Finder::new(secret);
            let next = |from: usize| Some(from + finder.find(&self.held.as_bytes()[from..])?);
            let starts = std::iter::successors(next(0), |start| next(start + 1));
            found.extend(starts.take_while(|start| *start < end).map(|at| (at, at + secret.len())));
        }
        found.sort_unstable();
        let (mut text, mut done) = (String::new(), self.covered);
        for (start, stop) in found {
            if start >= done {
                text.push_str(&self.held[done..start]);
                text.push_str(MASK);
            }
            done = done.max(stop);
        }
        text.push_str(&self.held[done.min(end)..end]);
        self.covered = done.saturating_sub(end);
        self.held.drain(..end);
        text
    }
}

/// Where `text` ends in the start of `secret`.
fn cut_off_at(text: &str, secret: &str) -> Option<usize> {
    let (text, secret) = (text.as_bytes(), secret.as_bytes());
    ((text.len() + 1).saturating_sub(secret.len())..text.len())
        .find(|at| secret.starts_with(&text[*at..]))
}
