//! Finds functions in source text of any language, by their first lines and their indentation.

use std::collections::HashMap;

use super::suite::{function_name, words};

const CONTROL: &str =
    " catch else for foreach if impl lock match return switch synchronized try using while with ";

/// The lines of each definition of each name: its first, and those indented below it.
pub fn functions<'a>(lines: &'a [&'a str]) -> HashMap<&'a str, Vec<&'a [&'a str]>> {
    let depth = |line: &str| line.len() - line.trim_start().len();
    let mut functions = HashMap::<_, Vec<_>>::new();
    for (at, first) in lines.iter().enumerate() {
        let Some(name) = defined_name(first) else { continue };
        let is_inside = |line: &&&str| {
            depth(line) > depth(first)
                || matches!(line.trim().chars().next(), None | Some(')' | '{'))
        };
        let length = lines[at + 1..].iter().take_while(is_inside).count();
        functions.entry(name).or_default().push(&lines[at..=at + length]);
    }
    functions
}

/// Also in the forms `name(a) {`, `void name(` and `const name = (a) =>`.
pub fn defined_name(line: &str) -> Option<&str> {
    if line.trim_start().starts_with(['#', '/', '*']) {
        return None;
    }
    let (head, rest) = line.split_once('(')?;
    let mut words = head.split_whitespace().skip_while(|word| *word == "export");
    match words.next()? {
        "const" if rest.contains("=>") => words.next(),
        _ if head.contains("void ") => words.last(),
        first if CONTROL.contains(&format!(" {first} ")) => None,
        name if rest.starts_with(") {") && name == head.trim() => Some(name),
        _ => function_name(line).or_else(|| method_name(head, rest)),
    }
}

fn method_name<'a>(head: &'a str, rest: &str) -> Option<&'a str> {
    let is_plain = !head.contains(['=', '.', '}', '!', '"']) && !rest.contains(['(', '"']);
    let opens_body = rest.trim_end().ends_with('{') && rest.contains(')') && !rest.contains("=>");
    words(head).last().filter(|_| is_plain && opens_body)
}

pub struct Function {
    /// The words of each parameter that may be its name.
    pub parameters: Vec<Vec<String>>,
    /// The lines after the parameters, trimmed, without blank ones and comments.
    pub body: Vec<String>,
}

impl Function {
    pub fn new(lines: &[&str]) -> Self {
        let text = lines.join("\n");
        let inside = text.split_once('(').map_or("", |(_, inside)| inside);
        let mut depth = 1;
        let closes = |c: char| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        };
        let (list, rest) = inside.split_once(closes).unwrap_or_default();
        let names = list.split(',').map(|it| it.split([':', '=']).next().unwrap_or_default());
        let is_name = |word: &&str| !["self", "mut", "cls"].contains(word);
        let names = names.map(|it| words(it).filter(is_name).map(String::from).collect::<Vec<_>>());
        let first_line = rest.lines().next().unwrap_or_default();
        let starts = ["{", "=>", ":"].iter().find_map(|it| Some(first_line.find(it)? + it.len()));
        let body = rest[starts.unwrap_or(first_line.len())..].lines().map(str::trim);
        let is_remark =
            |line: &str| ["#", "//", "\"\"\"", "{"].iter().any(|it| line.starts_with(it));
        Self {
            parameters: names.filter(|words| !words.is_empty()).collect(),
            body: body.filter(|it| !it.is_empty() && !is_remark(it)).map(String::from).collect(),
        }
    }

    /// A shell function has only numbered ones.
    pub fn has_argument(&self, line: &str) -> bool {
        ["$1", "$2", "${1", "$@"].iter().any(|it| line.contains(it))
            || words(line).any(|word| self.parameters.iter().flatten().any(|name| name == word))
    }

    pub fn uses_arguments(&self) -> bool {
        self.body.iter().any(|line| self.has_argument(line))
    }
}
