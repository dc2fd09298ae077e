//! Finding the text that a model means, and replacing it. No I/O; all texts have LF endings.
//!
//! An exact match always wins. Failing that, whole lines may differ in the blanks around them.
//! Nothing looser is ever applied, and neither is a match that could be in two places.

mod indent;
mod nearest;
#[cfg(test)]
mod tests;

pub use indent::Style;
pub use nearest::nearest;

use super::MAX_FILE_BYTES;

const LINES_NAMED: usize = 5;

#[derive(Debug, PartialEq, Eq)]
pub struct Edited {
    pub text: String,
    pub places: usize,
}

/// Why nothing was replaced. Lines count from 1.
#[derive(Debug, PartialEq, Eq)]
pub enum Miss {
    Empty,
    Same,
    Applied {
        line: usize,
    },
    Several {
        count: usize,
        lines: Vec<usize>,
    },
    /// The lines are there, but it is unclear how the new ones should be indented.
    Indentation,
    NotFound,
    TooLarge,
}

pub fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<Edited, Miss> {
    if old == new {
        return Err(Miss::Same);
    }
    if old.is_empty() {
        return if text.trim().is_empty() {
            Ok(Edited { text: new.into(), places: 1 })
        } else {
            Err(Miss::Empty)
        };
    }

    let Some(first) = text.find(old) else {
        let outcome = replace_lines(text, old, new, all);
        let only_blanks_differ = old.split_whitespace().eq(new.split_whitespace());
        let could_be_applied = match &outcome {
            Ok(_) => only_blanks_differ && text.contains(new) || adds_to(old, new),
            Err(miss) => *miss == Miss::NotFound,
        };
        let applied = could_be_applied.then(|| line_of_result(text, new, all)).flatten();
        return applied.map_or(outcome, |line| Err(Miss::Applied { line }));
    };
    let places = text.matches(old).count();
    // An edit that adds to its own anchor still matches after it was made.
    if adds_to(old, new) && text.matches(new).count() * new.matches(old).count() >= places {
        return Err(Miss::Applied { line: line_at(text, text.find(new).unwrap_or(first)) });
    }
    let last = text.rfind(old).unwrap_or(first);
    if last != first && !all {
        let mut starts: Vec<_> =
            text.match_indices(old).map(|(at, _)| at).take(LINES_NAMED).collect();
        // Two matches that overlap.
        starts.extend((places == 1).then_some(last));
        return Err(Miss::Several {
            count: places.max(2),
            lines: starts.into_iter().map(|at| line_at(text, at)).collect(),
        });
    }
    if (places as u64).saturating_mul(new.len() as u64) > MAX_FILE_BYTES {
        return Err(Miss::TooLarge);
    }
    Ok(Edited { text: text.replace(old, new), places })
}

fn line_at(text: &str, at: usize) -> usize {
    memchr::memchr_iter(b'\n', &text.as_bytes()[..at]).count() + 1
}

/// Where `new` already is. A part of a word, or text that is there several times, proves nothing.
fn line_of_result(text: &str, new: &str, all: bool) -> Option<usize> {
    let new = Some(new.trim()).filter(|new| !new.is_empty())?;
    let splits_word = |at: usize| {
        text[..at].ends_with(char::is_alphanumeric) && text[at..].starts_with(char::is_alphanumeric)
    };
    let whole =
        text.match_indices(new).filter(|(at, _)| !splits_word(*at) && !splits_word(at + new.len()));
    let mut lines: Vec<_> = whole.take(2).map(|(at, _)| line_at(text, at)).collect();
    if lines.is_empty() {
        lines
            .extend(find_lines(&lines_of(text), &lines_of(new), str::trim).iter().map(|at| at + 1));
    }
    lines.first().copied().filter(|_| all || lines.len() == 1)
}

fn adds_to(old: &str, new: &str) -> bool {
    new.contains(old.trim()) && new.trim() != old.trim()
}

fn replace_lines(text: &str, old: &str, new: &str, all: bool) -> Result<Edited, Miss> {
    let [lines, old, new] = [text, old, new].map(lines_of);
    let (mut old, mut new) = (&old[..], &new[..]);
    let is_blank = |line: Option<&&str>| line.is_some_and(|line| line.trim().is_empty());
    while is_blank(old.first()) && is_blank(new.first()) {
        (old, new) = (&old[1..], &new[1..]);
    }
    while is_blank(old.last()) && is_blank(new.last()) {
        (old, new) = (&old[..old.len() - 1], &new[..new.len() - 1]);
    }
    let starts = find_lines(&lines, old, str::trim);
    let Some(first) = starts.first().filter(|_| old.iter().any(|line| !line.trim().is_empty()))
    else {
        return Err(Miss::NotFound);
    };
    if starts.len() > 1 && !all {
        let lines = starts.iter().take(LINES_NAMED).map(|at| at + 1).collect();
        return Err(Miss::Several { count: starts.len(), lines });
    }
    let style = Style::of(&lines);
    let (mut result, mut done, mut places) = (String::with_capacity(text.len()), 0, 0);
    for &start in &starts {
        if result.len() as u64 > MAX_FILE_BYTES {
            return Err(Miss::TooLarge);
        }
        if start >= done {
            let fitted =
                style.fit(&lines[start..start + old.len()], old, new).ok_or(Miss::Indentation)?;
            push_lines(&mut result, &lines[done..start]);
            push_lines(&mut result, &fitted);
            (done, places) = (start + old.len(), places + 1);
        }
    }
    push_lines(&mut result, &lines[done..]);
    if !text.ends_with('\n') {
        result.pop();
    }
    if result == text {
        Err(Miss::Applied { line: first + 1 })
    } else {
        Ok(Edited { text: result, places })
    }
}

pub fn lines_of(text: &str) -> Vec<&str> {
    text.split_terminator('\n').collect()
}

pub fn push_lines(text: &mut String, lines: &[impl AsRef<str>]) {
    text.extend(lines.iter().flat_map(|line| [line.as_ref(), "\n"]));
}

/// The part of a line that counts in a comparison.
pub type LineKey = fn(&str) -> &str;

/// Every index at which `wanted` starts in `lines`, comparing by `key`, in linear time.
pub fn find_lines(lines: &[&str], wanted: &[&str], key: LineKey) -> Vec<usize> {
    let wanted: Vec<_> = wanted.iter().map(|line| key(line)).collect();
    // Knuth, Morris and Pratt: how much of a partial match still stands after a mismatch.
    let mut borders = vec![0; wanted.len() + 1];
    let step = |borders: &[usize], mut matched: usize, line: &str| {
        while matched > 0 && wanted.get(matched) != Some(&line) {
            matched = borders[matched];
        }
        matched + usize::from(wanted.get(matched) == Some(&line))
    };
    for at in 1..wanted.len() {
        borders[at + 1] = step(&borders, borders[at], wanted[at]);
    }
    let (mut starts, mut matched) = (Vec::new(), 0);
    for (at, line) in lines.iter().enumerate() {
        matched = step(&borders, matched, key(line));
        if matched == wanted.len() && matched > 0 {
            starts.push(at + 1 - matched);
        }
    }
    starts
}
