//! Where the lines that a patch names are in a file, so that no hunk needs a pass over all of it.

use std::collections::HashMap;

use super::hunk::Hunk;
use crate::capability::files::matching::{LineKey, find_lines};

/// By the line without the blanks around it.
pub struct Places<'a>(HashMap<&'a str, Vec<usize>>);

impl<'a> Places<'a> {
    pub fn new(lines: &[&str], hunks: &'a [Hunk]) -> Self {
        let named =
            hunks.iter().flat_map(|hunk| hunk.anchors.iter().map(String::as_str).chain(hunk.old()));
        let mut places: HashMap<_, _> = named.map(|line| (line.trim(), Vec::new())).collect();
        for (at, line) in lines.iter().enumerate() {
            places.get_mut(line.trim()).into_iter().for_each(|found| found.push(at));
        }
        Self(places)
    }

    /// In order.
    pub fn of(&self, line: &str) -> &[usize] {
        self.0.get(line.trim()).map_or(&[], Vec::as_slice)
    }

    /// Gives what [`find_lines`] does, by trying only where the rarest of the lines is.
    pub fn starts(&self, lines: &[&str], wanted: &[&str], key: LineKey) -> Vec<usize> {
        let all = wanted.iter().map(|line| self.of(line)).enumerate();
        let (offset, rarest) = all.min_by_key(|(_, places)| places.len()).unwrap_or_default();
        if rarest.len().saturating_mul(wanted.len()) > lines.len() {
            return find_lines(lines, wanted, key);
        }
        let is_there = |start: &usize| {
            let there = lines.get(*start..start + wanted.len());
            there.is_some_and(|there| there.iter().zip(wanted).all(|(a, b)| key(a) == key(b)))
        };
        rarest.iter().filter_map(|at| at.checked_sub(offset)).filter(is_there).collect()
    }
}
