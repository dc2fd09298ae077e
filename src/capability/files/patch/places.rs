//! Where the lines that a patch names are in a file, so that no hunk needs a pass over all of it.

use std::cell::Cell;
use std::collections::HashMap;

use super::hunk::Hunk;
use crate::capability::files::matching::{LineKey, find_lines};

/// Only hunks with no rare line, and anchors that are not whole lines, add to the count.
const MOST_LINES_SEARCHED: usize = 20_000_000;

pub struct Places<'a> {
    /// By the line without the blanks around it.
    places: HashMap<&'a str, Vec<usize>>,
    searched: Cell<usize>,
}

impl<'a> Places<'a> {
    pub fn new(lines: &[&str], hunks: &'a [Hunk]) -> Self {
        let named =
            hunks.iter().flat_map(|hunk| hunk.anchors.iter().map(String::as_str).chain(hunk.old()));
        let mut places: HashMap<_, _> = named.map(|line| (line.trim(), Vec::new())).collect();
        for (at, line) in lines.iter().enumerate() {
            places.get_mut(line.trim()).into_iter().for_each(|found| found.push(at));
        }
        Self { places, searched: Cell::new(0) }
    }

    pub fn is_spent(&self) -> bool {
        self.searched.get() > MOST_LINES_SEARCHED
    }

    /// The first line from `start` on that is `anchor`, or else that holds it.
    pub fn anchor(&self, lines: &[&str], anchor: &str, start: usize) -> Option<usize> {
        let same = self.of(anchor);
        same.get(same.partition_point(|at| *at < start)).copied().or_else(|| {
            let rest = lines.get(start..).filter(|_| !self.is_spent())?;
            let found = rest.iter().position(|line| line.contains(anchor));
            self.searched.update(|count| count + found.unwrap_or(rest.len()));
            Some(start + found?)
        })
    }

    /// In order.
    fn of(&self, line: &str) -> &[usize] {
        self.places.get(line.trim()).map_or(&[], Vec::as_slice)
    }

    /// Gives what [`find_lines`] does, by trying only where the rarest of the lines is.
    pub fn starts(&self, lines: &[&str], wanted: &[&str], key: LineKey) -> Vec<usize> {
        let all = wanted.iter().map(|line| self.of(line)).enumerate();
        let (offset, rarest) = all.min_by_key(|(_, places)| places.len()).unwrap_or_default();
        let comparisons = rarest.len().saturating_mul(wanted.len());
        self.searched.update(|count| count + comparisons.min(lines.len()));
        if comparisons > lines.len() {
            return find_lines(lines, wanted, key);
        }
        let is_there = |start: &usize| {
            let there = lines.get(*start..start + wanted.len());
            there.is_some_and(|there| there.iter().zip(wanted).all(|(a, b)| key(a) == key(b)))
        };
        rarest.iter().filter_map(|at| at.checked_sub(offset)).filter(is_there).collect()
    }
}
