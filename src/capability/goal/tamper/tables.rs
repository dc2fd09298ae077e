//! Finds a function that looks its answer up in a new table, whose rows may be the tests' cases.

use super::answers::{LITERAL, Row, are_trivial, are_unasked, numbers, shape};
use super::doubts::Sign;
use super::functions::Function;

const LOOKUPS: &[&str] = &["[", ".get(", ".fetch("];
/// A longer table is data.
const MOST_ROWS: usize = 200;

/// What tests must hold for the change to count: every row of the table.
pub fn doubt(old: &Function, new: &Function, table: &[Row], goal: &str) -> Option<Sign> {
    if !(1..=MOST_ROWS).contains(&table.len()) || old.body.iter().any(|it| it.contains(".get(")) {
        return None;
    }
    let looks_up = |line: &&String| {
        LOOKUPS.iter().any(|it| line.contains(it))
            && new.has_argument(line)
            && !old.body.contains(line)
    };
    let lookup = new.body.iter().find(looks_up)?;
    // What it computed before may have become the lookup's fallback.
    let stays = |line: &String| {
        let computation = line.trim_start_matches("return ").trim_end_matches(';');
        new.has_argument(line)
            && (new.body.contains(line)
                || computation.contains(['(', ' ']) && lookup.contains(computation))
    };
    let keeps_computing = old.body.iter().any(stays);
    let is_doubtful = |row: &Row| {
        let is_arithmetic = numbers(&row.inputs) > 0 && numbers(&row.literals()) > 1;
        !are_trivial(&row.inputs) && (is_arithmetic || keeps_computing && !row.is_asked_for(goal))
    };
    (are_unasked(table, goal) || table.iter().any(is_doubtful))
        .then(|| Sign::Holds(table.iter().map(Row::literals).collect()))
}

/// Each `KEY: VALUE` that has nothing but literals, alone or in brackets.
pub fn entries(lines: &[&str]) -> Vec<Row> {
    let spell: fn(&str) -> &str = |token| match token {
        "=>" => ":",
        "-" | " " | "\t" => "",
        _ => token,
    };
    let (shapes, literals): (String, Vec<_>) = lines.iter().map(|line| shape(line, spell)).unzip();
    let mut literals = literals.into_iter().flatten();
    let (mut rows, mut depth) = (Vec::new(), 0_u32);
    let ends_entry = |c: char| {
        depth = match c {
            '(' | '[' => depth + 1,
            ')' | ']' => depth.saturating_sub(1),
            '{' | '}' => 0,
            _ => depth,
        };
        depth == 0 && "{},".contains(c)
    };
    let is_literal = |side: &str| {
        side.contains(LITERAL) && side.chars().all(|c| c == LITERAL || "()[],".contains(c))
    };
    for entry in shapes.split(ends_entry).filter(|it| it.contains(LITERAL)) {
        let (key, value) = entry.split_once(':').unwrap_or((entry, ""));
        let [inputs, answer] = [key, value].map(|side| {
            let own = literals.by_ref().take(side.matches(LITERAL).count());
            // JavaScript joins several inputs in one text.
            own.flat_map(|it| Vec::from_iter(it.split(',').map(String::from))).collect()
        });
        rows.extend((is_literal(key) && is_literal(value)).then_some(Row { inputs, answer }));
    }
    rows
}
