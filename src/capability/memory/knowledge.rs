//! Knowledge entries: a Markdown file each, with a `# title`, the text, and a last line `Tags: a, b`.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{bail, ensure};

use super::shelf::{Page, Shelf};
use crate::protocol::text::one_line;

const TITLE_CHARS: usize = 80;
const ID_WORDS: usize = 6;
const ID_BYTES: usize = 60;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Entry {
    /// Empty for a short fact, which is its own title.
    pub title: String,
    pub content: String,
    pub tags: BTreeSet<String>,
}

impl Entry {
    /// Any text is an entry, so a file written by hand needs neither title nor tags.
    pub fn parse(text: &str) -> Self {
        let (rest, last) = text.rsplit_once('\n').unwrap_or(("", text));
        let (body, tags) = match last.split_once(':') {
            Some((label, tags)) if label.trim().eq_ignore_ascii_case("tags") => (rest, tags),
            _ => (text, ""),
        };
        let heading =
            body.strip_prefix("# ").map(|rest| rest.split_once('\n').unwrap_or((rest, "")));
        let (title, content) = heading.unwrap_or(("", body));
        Self { title: title.trim().into(), content: content.trim().into(), tags: tags_of([tags]) }
    }

    pub fn heading(&self) -> String {
        one_line(if self.title.is_empty() { &self.content } else { &self.title }, TITLE_CHARS)
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.title.is_empty() {
            write!(f, "# {}\n\n", one_line(&self.title, usize::MAX))?;
        }
        f.write_str(&self.content)?;
        if !self.tags.is_empty() {
            write!(
                f,
                "\n\nTags: {}",
                Vec::from_iter(self.tags.iter().map(String::as_str)).join(", ")
            )?;
        }
        Ok(())
    }
}

pub fn tags_of(lists: impl IntoIterator<Item = impl AsRef<str>>) -> BTreeSet<String> {
    let mut tags = BTreeSet::new();
    for list in lists {
        tags.extend(
            list.as_ref()
                .split([',', '\n'])
                .map(|tag| tag.trim().to_lowercase())
                .filter(|tag| !tag.is_empty()),
        );
    }
    tags
}

impl Shelf {
    /// Every entry that can be read, the latest changed first.
    pub fn entries(&self) -> impl Iterator<Item = (Page, Entry)> {
        self.knowledge().into_iter().filter_map(|page| self.entry(&page).map(|it| (page, it)))
    }

    pub(super) fn entry(&self, page: &Page) -> Option<Entry> {
        self.read(page).ok().filter(|text| !text.is_empty()).map(|text| Entry::parse(&text))
    }

    /// Never replaces another entry: one with the same title gets a number.
    pub fn submit(&self, entry: &Entry) -> anyhow::Result<Page> {
        ensure!(!entry.content.trim().is_empty(), "there is nothing to remember. Give the text");
        let heading = entry.heading().to_lowercase();
        let words = heading.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let id = words.take(ID_WORDS).collect::<Vec<_>>().join("-");
        let id = if id.is_empty() { "entry" } else { &id[..id.floor_char_boundary(ID_BYTES)] };
        let text = entry.to_string();
        for number in 1.. {
            let page =
                Page::Knowledge(if number == 1 { id.into() } else { format!("{id}-{number}") });
            let mut is_ours = false;
            self.change(&page, |there| {
                is_ours = there.is_empty() || there == text.trim();
                Ok(if is_ours { text.clone() } else { there.into() })
            })?;
            if is_ours {
                return Ok(page);
            }
        }
        bail!("there are too many entries with that title")
    }

    /// Puts one entry in the place of several. One that changes meanwhile is left in place.
    pub fn consolidate(
        &self,
        parts: Vec<(Page, Entry)>,
        mut merged: Entry,
    ) -> anyhow::Result<Page> {
        if merged.content.is_empty() {
            let untagged = parts.iter().rev().map(|(_, part)| match &*part.title {
                "" => part.content.clone(),
                title => format!("{title}: {}", part.content),
            });
            merged.content = untagged.collect::<Vec<_>>().join("\n\n");
        }
        merged.tags.extend(parts.iter().flat_map(|(_, part)| part.tags.clone()));
        let new = self.submit(&merged)?;
        for (page, part) in parts.iter().filter(|(page, _)| *page != new) {
            self.change(page, |now| {
                Ok(if Entry::parse(now) == *part { String::new() } else { now.into() })
            })?;
        }
        Ok(new)
    }
}
