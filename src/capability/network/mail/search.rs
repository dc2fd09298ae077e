//! Searching mail with a regular expression, in any letter case.

use anyhow::{anyhow, ensure};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};

use crate::protocol::Letter;

const MAX_PATTERN_BYTES: usize = 2000;

pub struct Query {
    matcher: RegexMatcher,
    /// What it matches looks the same inside a JSON string, unless that has `\u` escapes.
    is_words: bool,
}

impl Query {
    pub fn regex(pattern: &str) -> anyhow::Result<Self> {
        Self::build(pattern, false)
    }

    /// For a pattern that is still being typed: if it is no regex, it is plain text.
    pub fn lenient(pattern: &str) -> anyhow::Result<Self> {
        Self::regex(pattern).or_else(|_| Self::build(pattern, true))
    }

    fn build(pattern: &str, is_plain: bool) -> anyhow::Result<Self> {
        ensure!(
            pattern.len() <= MAX_PATTERN_BYTES,
            "a pattern has at most {MAX_PATTERN_BYTES} bytes"
        );
        let mut builder = RegexMatcherBuilder::new();
        builder.case_insensitive(true).multi_line(true).fixed_strings(is_plain);
        let is_words = pattern.chars().all(|c| c.is_alphanumeric() || " _-|,:@#'".contains(c));
        builder.build(pattern).map(|matcher| Self { matcher, is_words }).map_err(|error| {
            let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
            anyhow!(
                "that is not a valid regex: {cause}. Put \\ before ( [ {{ to match them as text"
            )
        })
    }

    pub fn matches(&self, letter: &Letter) -> bool {
        let mut fields =
            [&*letter.from, &letter.subject, &letter.body].into_iter().chain(letter.recipients());
        fields.any(|text| self.is_in(text))
    }

    /// Whether the text of a letter's file shows, with no parsing, that it cannot match.
    pub(super) fn rules_out(&self, json: &str) -> bool {
        self.is_words
            && !self.is_in(json)
            && memchr::memmem::find(json.as_bytes(), b"\\u").is_none()
    }

    pub(super) fn is_in(&self, text: &str) -> bool {
        self.matcher.is_match(text.as_bytes()).unwrap_or(false)
    }
}
