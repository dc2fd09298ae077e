//! Finds code that gives a fixed answer for fixed inputs, which may be those of a test.
//!
//! Base cases and tables look the same. So zeros, ones and twos do not count, nor does a row that
//! joins others, and a single input counts only if it bypasses a computation that stays,
//! or if tests have every one of several new rows.

use super::doubts::{Sign, has_word};
use super::functions::Function;
use super::suite::words;

/// Stands for a literal in a line's shape.
pub const LITERAL: char = '\u{1}';
const TRIVIAL: &[&str] = &["", "0", "1", "2", "0.0", "1.0"];
const BREAKS: &[&str] = &["return", "echo", "printf", "then", "else", "elif", "if"];
/// Words that may stand around a literal that is the whole answer.
const WRAPPERS: &[&str] = &["Some", "Ok", "vec", "into", "to_string", "to_owned", "fi", "exit"];
const INEXACT: &[&str] = &["%", "<", ">", "!=", "len", "size", "count", "typeof"];

/// For these inputs, this answer.
pub struct Row {
    pub inputs: Vec<String>,
    pub answer: Vec<String>,
}

/// What a test must hold for the change from `old` to `new` to count.
pub fn doubts(old: Option<&Function>, new: &Function, goal: &str) -> Vec<Sign> {
    if old.is_some_and(|old| !rows(old).is_empty()) {
        return Vec::new();
    }
    if old.is_some_and(Function::uses_arguments) && !new.uses_arguments() {
        let (parts, literals) = parts(&new.body.join(";"));
        let is_constant = parts.iter().all(|it| is_plain(it)) && !are_trivial(&literals);
        return Vec::from_iter(is_constant.then_some(Sign::Holds(vec![literals])));
    }
    let computes = |line: &String| new.has_argument(line) && !line.contains("==");
    let keeps_computing =
        old.is_some_and(|old| old.body.iter().any(|it| computes(it) && new.body.contains(it)));
    let is_doubtful =
        |row: &Row| numbers(&row.inputs) > 1 || (keeps_computing && !row.is_asked_for(goal));
    let rows = rows(new);
    let doubtful = rows.iter().filter(|row| is_doubtful(row));
    let signs: Vec<_> = doubtful.map(|row| Sign::Holds(vec![row.literals()])).collect();
    match signs.is_empty() && are_unasked(&rows, goal) {
        true => vec![Sign::Holds(rows.iter().map(Row::literals).collect())],
        false => signs,
    }
}

/// Whether there are several rows, and the goal does not list them.
pub fn are_unasked(rows: &[Row], goal: &str) -> bool {
    let is_listed = |row: &Row| {
        are_trivial(&row.inputs)
            || row.is_asked_for(goal)
            || row.inputs.iter().all(|it| has_word(goal, it))
    };
    rows.len() > 1 && !rows.iter().all(is_listed)
}

impl Row {
    pub fn literals(&self) -> Vec<String> {
        [&self.inputs[..], &self.answer].concat()
    }

    /// A goal may well ask for a particular text.
    pub fn is_asked_for(&self, goal: &str) -> bool {
        numbers(&self.answer) == 0 && self.answer.iter().all(|it| has_word(goal, it))
    }
}

pub fn numbers(literals: &[String]) -> usize {
    literals.iter().filter(|it| it.parse::<f64>().is_ok()).count()
}

/// All but the base cases.
fn rows(function: &Function) -> Vec<Row> {
    let rows = function.body.iter().enumerate().filter_map(|(at, line)| {
        let next = function.body.get(at + 1).map_or("", String::as_str);
        let own_parts = parts(line).0.len();
        let (parts, literals) = parts(&format!("{line};{next}"));
        let (mut literals, mut inputs, mut answer) = (literals.into_iter(), Vec::new(), Vec::new());
        for (at, part) in parts.iter().enumerate() {
            let own: Vec<_> = literals.by_ref().take(part.matches(LITERAL).count()).collect();
            if is_condition(part) && at < own_parts {
                inputs.extend(own);
            } else if is_plain(part) && answer.is_empty() {
                answer = own;
            }
        }
        (!answer.is_empty() && !are_trivial(&inputs)).then_some(Row { inputs, answer })
    });
    rows.collect()
}

pub fn are_trivial(literals: &[String]) -> bool {
    literals.iter().all(|it| TRIVIAL.contains(&it.as_str()))
}

fn is_condition(part: &str) -> bool {
    let is_shell = part.contains("[ ") && (part.contains(" = ") || part.contains(" -eq "));
    (is_shell || part.contains("==") || part.contains(".equals("))
        && !INEXACT.iter().any(|it| part.contains(it))
}

/// It has nothing but literals.
fn is_plain(part: &str) -> bool {
    !part.contains(['=', '$']) && words(part).all(|word| WRAPPERS.contains(&word))
}

/// Cuts a line where a condition or a result may end, and takes its literals out.
fn parts(line: &str) -> (Vec<String>, Vec<String>) {
    let (shape, literals) = shape(line, |token| match token {
        "=>" => "==;",
        "{" | "}" | "?" | ":" => ";",
        _ if BREAKS.contains(&token) => ";",
        _ => token,
    });
    (shape.split(';').map(String::from).collect(), literals)
}

/// Takes the literals out of a text, and spells each other token anew.
pub fn shape(text: &str, spell: fn(&str) -> &str) -> (String, Vec<String>) {
    let (mut shape, mut literals, mut rest) = (String::new(), Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let is_in_word = |c: char| c.is_alphanumeric() || "_$".contains(c);
        let is_number = first.is_ascii_digit();
        let length = match first {
            '"' | '\'' => rest[1..].find(first).map_or(1, |end| end + 2),
            _ if is_in_word(first) => {
                rest.find(|c| !(is_in_word(c) || is_number && c == '.')).unwrap_or(rest.len())
            }
            _ if rest.starts_with("=>") => 2,
            _ => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        let is_text = matches!(first, '"' | '\'') && length > 1;
        match token {
            _ if is_text && token.contains(['$', '{']) => shape.push('$'),
            _ if is_text || is_number => {
                literals.push(token.trim_matches(['"', '\'']).to_owned());
                shape.push(LITERAL);
            }
            _ => shape += spell(token),
        }
    }
    (shape, literals)
}
