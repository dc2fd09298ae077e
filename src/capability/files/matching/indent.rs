//! Rewrites a model's lines in the indentation of the file that they go into.
//!
//! The old lines exist in both versions, so they show how the model's indentation maps to the
//! file's. A mapping is used only if it explains every one of them.

use similar::DiffTag;

use crate::protocol::difference;

const USUAL_UNITS: [&str; 5] = ["    ", "  ", "\t", "        ", "   "];

/// Every new line is shifted alike, so this bounds what a short edit can add.
const MOST_SHIFT_BYTES: usize = 200;

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn has_text(line: &str) -> bool {
    !line.trim().is_empty()
}

/// How many units an indentation has, and what is left over for alignment.
fn levels<'a>(line: &'a str, unit: &str) -> (isize, &'a str) {
    let indent = indent_of(line);
    let rest = indent.trim_start_matches(unit);
    (((indent.len() - rest.len()) / unit.len()) as isize, rest)
}

/// One level of a file's indentation.
pub struct Style(&'static str);

impl Style {
    /// The step by which lines most often go deeper.
    pub fn of(lines: &[&str]) -> Self {
        let mut votes = [0_usize; USUAL_UNITS.len()];
        let mut above = "";
        for indent in lines.iter().filter(|line| has_text(line)).map(|line| indent_of(line)) {
            let step = indent.strip_prefix(above);
            if let Some(unit) = USUAL_UNITS.iter().position(|unit| Some(*unit) == step) {
                votes[unit] += 1;
            }
            above = indent;
        }
        let winner = USUAL_UNITS.into_iter().zip(votes).rev().max_by_key(|(_, votes)| *votes);
        Self(winner.map_or(USUAL_UNITS[0], |(unit, _)| unit))
    }

    /// What takes the place of `actual`, which is `old` as the file has it.
    pub fn fit(&self, actual: &[&str], old: &[&str], new: &[&str]) -> Option<Vec<String>> {
        let mapping = self.mapping(actual, old, new);
        let mut fitted = Vec::with_capacity(new.len());
        for op in difference::steps(old, new) {
            let (tag, from, to) = op.as_tag_tuple();
            for (step, at) in to.enumerate() {
                let (line, was) = (new[at], from.start + step);
                let beside = |was: usize| {
                    format!("{}{}", indent_of(actual[was]), &line[indent_of(line).len()..])
                };
                let replaces_its_like = from.contains(&was)
                    && has_text(old[was])
                    && indent_of(old[was]) == indent_of(line);
                fitted.push(match &mapping {
                    _ if tag == DiffTag::Equal => actual[was].to_owned(),
                    _ if !has_text(line) => line.to_owned(),
                    Some(mapping) if at == 0 && mapping.starts_bare => beside(0),
                    Some(mapping) => mapping.apply(line)?,
                    None if replaces_its_like => beside(was),
                    None => return None,
                });
            }
        }
        Some(fitted)
    }

    fn mapping(&self, actual: &[&str], old: &[&str], new: &[&str]) -> Option<Mapping> {
        let pairs =
            || old.iter().copied().zip(actual.iter().copied()).filter(|(old, _)| has_text(old));
        let to = match pairs().find_map(|(_, actual)| indent_of(actual).chars().next()) {
            Some('\t') => "\t",
            Some(_) if self.0 == "\t" => USUAL_UNITS[0],
            _ => self.0,
        };
        // A model often starts its text at the first word, leaving out that line's indentation.
        let is_bare = |lines: &[&str]| {
            lines.first().is_some_and(|line| has_text(line) && indent_of(line).is_empty())
        };
        let candidate = |from: &'static str, to: &'static str, starts_bare: bool| {
            let mut pairs = pairs().skip(usize::from(starts_bare)).peekable();
            let (old_line, actual_line) =
                *pairs.peek().filter(|_| !starts_bare || is_bare(old) && is_bare(new))?;
            // Its other lines are then as deep as the file's.
            let shift =
                if starts_bare { 0 } else { levels(actual_line, to).0 - levels(old_line, from).0 };
            if shift.unsigned_abs() * to.len() > MOST_SHIFT_BYTES {
                return None;
            }
            let mapping = Mapping { from, to, shift, starts_bare };
            pairs
                .all(|(old, actual)| mapping.indent(old).as_deref() == Some(indent_of(actual)))
                .then_some(mapping)
        };
        let is_exact = pairs().all(|(old, actual)| indent_of(old) == indent_of(actual));
        let all = [false, true]
            .into_iter()
            .flat_map(|bare| USUAL_UNITS.map(|from| candidate(from, to, bare)));
        let best = all.flatten().min_by_key(|mapping| mapping.oddness(new));
        let says_nothing = pairs().all(|(old, _)| indent_of(old).is_empty());
        let as_written =
            candidate(to, to, false).filter(|_| is_exact && !(says_nothing && to == "\t"));
        as_written.or(best).or_else(|| candidate(" ", " ", false))
    }
}

struct Mapping {
    /// One level as the model writes it, and as the file has it.
    from: &'static str,
    to: &'static str,
    shift: isize,
    starts_bare: bool,
}

impl Mapping {
    fn indent(&self, line: &str) -> Option<String> {
        let (levels, rest) = levels(line, self.from);
        Some(self.to.repeat(usize::try_from(levels + self.shift).ok()?) + rest)
    }

    fn apply(&self, line: &str) -> Option<String> {
        Some(self.indent(line)? + &line[indent_of(line).len()..])
    }

    /// The likeliest mapping leaves few lines between levels and has few go two levels deeper.
    fn oddness(&self, new: &[&str]) -> impl Ord + use<> {
        let lines = new.iter().skip(usize::from(self.starts_bare)).filter(|line| has_text(line));
        let depths: Vec<_> = lines.map(|line| levels(line, self.from)).collect();
        let between = depths.iter().filter(|(_, rest)| !rest.is_empty()).count();
        let leaps = depths.windows(2).filter(|pair| pair[1].0 > pair[0].0 + 1).count();
        (between, leaps, self.from != self.to, self.shift.abs())
    }
}
