//! Reads what is typed after `/goal`.
//!
//! The text is prose, so an apostrophe opens nothing: quotes count only around a whole value.

use std::str::FromStr;

use super::{GoalCommand, LimitChoices};

const CHECK: &str = "--check";
const MAX_ROUNDS: &str = "--max-rounds";

impl FromStr for GoalCommand {
    type Err = String;

    /// `TEXT [--check CMD]... [--max-rounds N]`, `resume` or `stop`.
    fn from_str(line: &str) -> Result<Self, String> {
        match line.trim().to_ascii_lowercase().as_str() {
            "resume" => return Ok(Self::ResumeGoal),
            "stop" => return Ok(Self::StopGoal),
            _ => {}
        }
        let (text, _, mut rest) = value(line);
        if text.is_empty() {
            return Err("say what to achieve: /goal TEXT [--check COMMAND]".to_owned());
        }
        let (mut checks, mut limits) = (Vec::new(), LimitChoices::default());
        while let Some((name, after)) = option(rest) {
            let (given, quoted, next) = value(after);
            if name == MAX_ROUNDS {
                let rounds = given.parse().ok().filter(|rounds| *rounds > 0);
                limits.rounds = Some(rounds.ok_or("--max-rounds takes a number from 1 up")?);
            } else if given.is_empty() {
                return Err("--check needs a command after it".to_owned());
            } else if !quoted && next.starts_with(CHECK) {
                // As in `black --check .`, the word may belong to the command.
                return Err("put each command in quotes: --check \"cargo test\"".to_owned());
            } else {
                checks.push(given.to_owned());
            }
            rest = next;
        }
        Ok(Self::StartGoal { text: text.to_owned(), checks, limits })
    }
}

/// The option that `text` starts with, and what follows it.
fn option(text: &str) -> Option<(&'static str, &str)> {
    [CHECK, MAX_ROUNDS].into_iter().find_map(|name| {
        let rest = text.strip_prefix(name)?;
        let ends = rest.is_empty() || rest.starts_with(char::is_whitespace);
        rest.strip_prefix('=').or(ends.then_some(rest)).map(|rest| (name, rest))
    })
}

/// The value that `text` starts with, whether it was in quotes, and the options after it.
fn value(text: &str) -> (&str, bool, &str) {
    let text = text.trim();
    for quote in ['"', '\'', '`'] {
        if let Some((inside, rest)) = text.strip_prefix(quote).and_then(|t| t.split_once(quote))
            && (rest.is_empty() || option(rest.trim_start()).is_some())
        {
            return (inside.trim(), true, rest.trim_start());
        }
    }
    let starts_word = |at: usize| at == 0 || text[..at].ends_with(char::is_whitespace);
    let mut dashes = text.match_indices("--").map(|(at, _)| at);
    let end = dashes.find(|at| starts_word(*at) && option(&text[*at..]).is_some());
    let (value, rest) = text.split_at(end.unwrap_or(text.len()));
    (value.trim_end(), false, rest)
}
