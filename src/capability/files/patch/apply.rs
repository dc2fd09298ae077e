//! Places hunks in a text by their content. A line number only chooses among equal matches, and
//! only if it is exactly right: a hunk that could go in two places is refused.

use std::ops::Range;

use super::hunk::{Hunk, Mark};
use super::places::Places;
use crate::capability::files::matching::{LineKey, Style, find_lines, lines_of, push_lines};
use crate::protocol::order::Order;

#[derive(Debug, PartialEq, Eq)]
pub struct Failure {
    /// Counted from 0.
    pub hunk: usize,
    /// Completes "Hunk 1 for PATH".
    pub cause: &'static str,
    /// The old lines, if they are not in the file.
    pub sought: Option<String>,
}

const NOT_FOUND: &str = "does not match the file";
const INDENTED: &str = "is indented differently from the file";
const APPLIED: &str = "is already applied";
const SEVERAL: &str = "matches in several places; add more unchanged lines around it";
const COSTLY: &str = "takes the patch past 20000000 lines searched; split the patch, or give each \
    hunk a line that is rare in the file";
const OVERLAPS: &str = "overlaps another hunk; join the two";

struct Placer<'a> {
    lines: Vec<&'a str>,
    places: Places<'a>,
    style: Style,
    /// Where the last hunk started, and by how much its line number was off.
    cursor: usize,
    drift: isize,
}

pub fn apply(text: &str, hunks: &[Hunk]) -> Result<String, Failure> {
    let lines = lines_of(text);
    let places = Places::new(&lines, hunks);
    let mut placer = Placer { style: Style::of(&lines), places, lines, cursor: 0, drift: 0 };
    let mut final_newline = text.is_empty() || text.ends_with('\n');
    let mut edits = Vec::new();
    for (number, hunk) in hunks.iter().enumerate() {
        let placed = match (placer.place(hunk), hunk.without_blank_end()) {
            _ if placer.places.is_spent() => Err(COSTLY),
            (Err(NOT_FOUND), Some(shorter)) => placer.place(&shorter),
            (placed, _) => placed,
        };
        let (range, new) = placed.map_err(|cause| {
            let sought = [NOT_FOUND, INDENTED].contains(&cause).then(|| hunk.old().join("\n"));
            Failure { hunk: number, cause, sought }
        })?;
        if range.end + context_lengths(hunk).1 >= placer.lines.len() {
            final_newline = hunk.final_newline.unwrap_or(final_newline);
        }
        edits.push((number, (range, new)));
    }
    edits.order_by_key(|(_, (range, _))| (range.start, range.end));
    let (mut result, mut done) = (String::with_capacity(text.len()), 0);
    for (hunk, (range, new)) in edits.iter().filter(|(_, (range, new))| range.len() + new.len() > 0)
    {
        let between = placer.lines.get(done..range.start);
        push_lines(
            &mut result,
            between.ok_or(Failure { hunk: *hunk, cause: OVERLAPS, sought: None })?,
        );
        push_lines(&mut result, new);
        done = range.end;
    }
    push_lines(&mut result, &placer.lines[done..]);
    if !final_newline {
        result.pop();
    }
    Ok(result)
}

/// The lines of the file to replace, and what with.
type Edit = (Range<usize>, Vec<String>);

/// Neighbouring hunks may share their context.
fn without_context(hunk: &Hunk, range: Range<usize>, mut new: Vec<String>) -> Edit {
    let (before, after) = context_lengths(hunk);
    new.truncate(new.len() - after);
    (range.start + before..range.end - after, new.split_off(before))
}

fn context_lengths(hunk: &Hunk) -> (usize, usize) {
    let is_context = |(mark, _): &&(Mark, String)| matches!(mark, Mark::Context | Mark::Bare);
    let before = hunk.lines.iter().take_while(is_context).count();
    (before, hunk.lines[before..].iter().rev().take_while(is_context).count())
}

impl Placer<'_> {
    fn place(&mut self, hunk: &Hunk) -> Result<Edit, &'static str> {
        let (old, new) = (hunk.old(), hunk.new_lines());
        let anchor = self.anchor(hunk);
        if old.is_empty() {
            let after_line = hunk.line.map(|line| line.saturating_add_signed(self.drift));
            let at = after_line.or(anchor.map(|at| at + 1)).filter(|_| !hunk.at_end);
            let at = at.unwrap_or(usize::MAX).min(self.lines.len());
            return Ok((at..at, new.into_iter().map(Into::into).collect()));
        }
        let (start, is_loose) = self.find(hunk, &old, anchor)?;
        let range = start..start + old.len();
        if self.holds_addition(hunk, &range, &new) {
            return Err(APPLIED);
        }
        self.cursor = start + 1;
        self.drift = hunk.line.and_then(|line| self.cursor.checked_signed_diff(line)).unwrap_or(0);
        let actual = &self.lines[range.clone()];
        let mut fitted = match is_loose {
            true => self.style.fit(actual, &old, &new).ok_or(INDENTED)?,
            false => new.into_iter().map(Into::into).collect(),
        };
        // Context stays exactly as the file has it.
        let (mut was, mut is) = (0, 0);
        for (mark, _) in &hunk.lines {
            if matches!(mark, Mark::Context | Mark::Bare) {
                fitted[is] = actual[was].into();
            }
            was += usize::from(*mark != Mark::Added);
            is += usize::from(*mark != Mark::Removed);
        }
        Ok(without_context(hunk, range, fitted))
    }

    /// The line of the innermost anchor, if the hunk has anchors and all are in the file.
    fn anchor(&self, hunk: &Hunk) -> Option<usize> {
        let mut found = None;
        for anchor in &hunk.anchors {
            let first_from = |start| self.places.anchor(&self.lines, anchor, start);
            found = Some(match found {
                Some(outer) => first_from(outer + 1)?,
                None => first_from(self.cursor).or_else(|| first_from(0))?,
            });
        }
        found
    }

    /// Where the old lines start, and whether the file indents them differently.
    fn find(
        &self,
        hunk: &Hunk,
        old: &[&str],
        anchor: Option<usize>,
    ) -> Result<(usize, bool), &'static str> {
        let told = hunk.line.map(|line| line.saturating_sub(1));
        let told = [told.map(|at| at.saturating_add_signed(self.drift)), told];
        let is_at = |at: &usize| self.lines.get(*at..).is_some_and(|rest| rest.starts_with(old));
        if let Some(at) = told.into_iter().flatten().find(is_at) {
            return Ok((at, false));
        }
        // If context lines lack their mark, a space of their indentation was taken for it.
        let unmarked = hunk.lines.iter().filter(|(mark, _)| *mark != Mark::Added);
        let unmarked: Vec<_> = unmarked
            .map(
                |(mark, text)| {
                    if *mark == Mark::Context { format!(" {text}") } else { text.clone() }
                },
            )
            .collect();
        let unmarked: Vec<_> = unmarked.iter().map(String::as_str).collect();
        let readings: [(&[&str], LineKey, bool); 4] = [
            (old, |line| line, false),
            (old, str::trim_end, false),
            (&unmarked, str::trim_end, false),
            (old, str::trim, true),
        ];
        for (wanted, key, is_loose) in readings {
            let all = self.places.starts(&self.lines, wanted, key);
            let later = &all[all.partition_point(|at| *at < anchor.unwrap_or(self.cursor))..];
            let at_end = all.last().filter(|at| hunk.at_end && *at + old.len() == self.lines.len());
            let as_told = told.iter().flatten().find(|at| all.contains(at));
            let chosen = match (at_end.or(as_told), later, &all[..]) {
                (Some(at), ..) | (_, [at], _) => at,
                (_, [at, ..], _) if anchor.is_some() => at,
                (_, _, []) => continue,
                (_, [], _) if anchor.is_some() => continue,
                (_, _, [at]) => at,
                _ => return Err(SEVERAL),
            };
            return Ok((*chosen, is_loose));
        }
        let new = hunk.new_lines();
        let has_new = hunk.lines.iter().any(|(mark, _)| *mark == Mark::Added)
            || context_lengths(hunk).0.min(context_lengths(hunk).1) > 0;
        Err(if has_new && find_lines(&self.lines, &new, str::trim).len() == 1 {
            APPLIED
        } else {
            NOT_FOUND
        })
    }

    /// A hunk that only adds before or after its context still matches once it is applied.
    fn holds_addition(&self, hunk: &Hunk, range: &Range<usize>, new: &[&str]) -> bool {
        let (before, after) = context_lengths(hunk);
        let has_words =
            new[before..new.len() - after].iter().any(|line| line.contains(char::is_alphanumeric));
        has_words
            && (before == range.len() && self.lines[range.start..].starts_with(new)
                || after == range.len() && self.lines[..range.end].ends_with(new))
    }
}
