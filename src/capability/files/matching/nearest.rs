//! The lines of a file that look most like a text which is not in it. Linear in the file's size.

use super::lines_of;
use crate::capability::files::cut;
use crate::capability::files::document::shown;

/// Below this share of common trigrams, the lines would only mislead.
const LEAST_LIKENESS: f64 = 0.25;
const CONTEXT_LINES: usize = 1;
const TABLE_BITS: u32 = 16;

pub struct Nearest {
    /// Where `text` starts, counting from 1.
    pub line: usize,
    pub text: String,
}

fn trigrams(line: &str) -> impl Iterator<Item = usize> {
    line.trim().as_bytes().windows(3).map(|bytes| {
        let packed =
            bytes.iter().fold(0_u32, |all, byte| all << 8 | u32::from(byte.to_ascii_lowercase()));
        (packed.wrapping_mul(0x9e37_79b1) >> (32 - TABLE_BITS)) as usize
    })
}

pub fn nearest(text: &str, sought: &str, max_bytes: usize) -> Option<Nearest> {
    let (lines, sought) = (lines_of(text), lines_of(sought.trim()));
    let mut is_sought = vec![false; 1 << TABLE_BITS];
    let wanted =
        sought.iter().flat_map(|line| trigrams(line)).map(|it| is_sought[it] = true).count();
    // Running totals of each line's trigrams: those in common, and all.
    let mut totals = vec![(0, 0)];
    for line in &lines {
        let add = |(common, all), it: usize| (common + usize::from(is_sought[it]), all + 1);
        totals.push(trigrams(line).fold(totals[totals.len() - 1], add));
    }
    let height = sought.len().min(lines.len());
    let likeness = |start: &usize| {
        let (above, below) = (totals[*start], totals[start + height]);
        2.0 * (below.0 - above.0).min(wanted) as f64 / (below.1 - above.1 + wanted).max(1) as f64
    };
    let best = (0..=lines.len() - height).rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let best = best.filter(|best| likeness(best) >= LEAST_LIKENESS)?;
    let wide = best.saturating_sub(CONTEXT_LINES)..lines.len().min(best + height + CONTEXT_LINES);
    let fits = lines[wide.clone()].iter().map(|line| line.len() + 1).sum::<usize>() <= max_bytes;
    let range = if fits { wide } else { best..best + height };
    let text = shown(cut::head(&lines[range.clone()].join("\n"), max_bytes));
    Some(Nearest { line: range.start + 1, text })
}
