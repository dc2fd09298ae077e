//! Seeded text for all that lays out or matches what models and files wrote.
//!
//! `PROPTEST_CASES` makes a run longer.

use std::cell::RefCell;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};

use super::look;
use crate::frontend::tui::keys;
use crate::frontend::tui::text::highlight::{BlockId, Job, Painter, Run};
use crate::frontend::tui::text::{Document, Row, diff};
use crate::frontend::tui::widgets::{Choice, Menu, Room};
use crate::protocol::FileDiff;
use crate::protocol::text::is_unprintable;

/// Stands for a word that must reach the screen. Nothing else has this letter.
const WORD: char = 'Ж';
#[rustfmt::skip]
const BLOCKS: [&str; 17] = [
    "Ж **Ж** *Ж* `Ж` ~~Ж~~", "# Ж", "Ж\n===", "- Ж\n  - Ж\n    1. Ж", "3. Ж\n4. [x] Ж", "> Ж\n> > Ж",
    "> ```\n> Ж\n> ```", "```sh\nЖ\n\n\tЖ\n```", "- ```\n  Ж\n  ```", "    Ж", "---", "<div>Ж</div>",
    "|Ж|Ж|\n|-|-:|\n|Ж|Ж<br>Ж|", "|Ж|Ж|Ж|Ж|Ж|Ж|\n|-|-|-|-|-|-|", "[Ж](x/Ж) ![Ж](y)", "[Ж][r]", "[r]: x/Ж",
];
#[rustfmt::skip]
const SCRAPS: [&str; 48] = [
    "\n", "\n", " ", "  ", "\t", "\r", "a", "B", "É", "ß", "İ", "한", "👩‍👩‍👧", "\u{301}", "\u{a0}", "\x1b[", "\0",
    "*", "_", "`", "```", "~", "[", "]", "(", ")", "{", "}", "<", ">", "|", "-", "+", "#", "\\", "&#0;",
    "\"", "'", "/", "/*", "<<A", "$", ":", "=", "1.", "- [ ] ", "[r]:", "@@ -1,2 +9 @@",
];

fn check<S: Strategy>(share: u32, inputs: S, test: impl Fn(S::Value)) {
    let usual = ProptestConfig::default();
    let (cases, rng_seed) = (usual.cases / share, RngSeed::Fixed(1));
    let config = ProptestConfig { cases, rng_seed, failure_persistence: None, ..usual };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        test(input);
        Ok(())
    });
    outcome.unwrap();
}

fn scraps(most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(&SCRAPS[..]), 0..most).prop_map(|parts| parts.concat())
}

fn markdown() -> impl Strategy<Value = String> {
    prop::collection::vec(select(&BLOCKS[..]), 1..6).prop_map(|blocks| blocks.join("\n\n") + "\n")
}

/// With stretches replaced by scraps.
fn mutated(valid: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let changes = prop::collection::vec((any::<Index>(), 0..4_usize, scraps(6)), 0..8);
    (valid, changes).prop_map(|(mut text, changes)| {
        for (at, length, scraps) in changes {
            let start = text.floor_char_boundary(at.index(text.len() + 1));
            text.replace_range(start..text.floor_char_boundary(start + length), &scraps);
        }
        text
    })
}

fn laid_out<'a>(pieces: impl IntoIterator<Item = &'a str>, width: usize) -> Vec<Row> {
    let (mut document, theme) = (Document::markdown(), look().theme);
    pieces.into_iter().for_each(|piece| document.push(piece));
    (0..document.pieces()).flat_map(|at| document.rows(at, width, &theme)).collect()
}

fn shown(rows: &[Row]) -> String {
    let text: String = rows.iter().map(Row::to_string).collect();
    assert_eq!(text.chars().find(|c| c.is_control() || is_unprintable(*c)), None);
    text
}

#[test]
fn markdown_loses_no_word_and_keeps_to_its_width() {
    check(4, (markdown(), 20..90_usize), |(text, width)| {
        let rows = laid_out([text.as_str()], width);
        assert!(rows.iter().all(|row| row.width() <= width));
        // Of definitions with one name only the first counts.
        let repeated = text.matches("[r]:").count().saturating_sub(1);
        assert!(shown(&rows).matches(WORD).count() >= text.matches(WORD).count() - repeated);
    });
}

#[test]
fn broken_markdown_looks_the_same_however_it_arrived() {
    check(4, (mutated(markdown()), 0..60_usize), |(text, width)| {
        let rows = laid_out([text.as_str()], width);
        shown(&rows);
        // An escape sequence is taken out only if it comes in one piece.
        if !text.contains('\x1b') {
            assert_eq!(rows, laid_out(text.split_inclusive(|_| true), width));
        }
    });
}

#[test]
fn a_diff_shows_all_of_its_code() {
    let hunks = "@@ -1,3 +1,3 @@\n Ж\n-let Ж = a;\n+let Ж = b;\n\\ No newline\n@@ -9 +9 @@\n+Ж\n";
    let theme = look().theme;
    check(1, (mutated(Just(hunks.to_owned())), 0..60_usize), |(hunks, width)| {
        let code = hunks.lines().filter(|line| line.starts_with(['+', '-', ' ']));
        let words = code.flat_map(|line| line.matches(WORD)).count();
        let lines = diff::lines(&FileDiff { path: "a".into(), hunks, added: 2, removed: 1 });
        let rows: Vec<_> = lines.iter().flat_map(|line| line.rows(width, &theme)).collect();
        assert!(shown(&rows).matches(WORD).count() >= words);
    });
}

#[test]
fn a_menu_takes_any_labels_and_any_query() {
    let theme = look().theme;
    check(1, (prop::collection::vec(scraps(12), 1..4), scraps(4)), |(labels, query)| {
        let menu = || {
            let mut menu = Menu::new(labels.iter().map(|it| Choice::new((), it, &labels[0])));
            menu.searches_details = true;
            menu
        };
        let (mut typed, mut pasted) = (menu(), menu());
        query.char_indices().for_each(|(at, _)| typed.narrow(query[..at].into()));
        let [typed, pasted] = [&mut typed, &mut pasted].map(|menu| {
            menu.narrow(query.clone());
            shown(&menu.rows(Room { width: 40, height: 5 }, &theme))
        });
        assert_eq!(typed, pasted);
    });
}

#[test]
fn colouring_changes_no_text_in_any_language() {
    let grammars = two_face::syntax::extra_newlines();
    let endings = grammars.syntaxes().iter().filter_map(|it| it.file_extensions.first().cloned());
    let (painter, theme) = (RefCell::new(Painter::new()), look().theme);
    check(32, (select(endings.collect::<Vec<_>>()), scraps(200)), |(language, code)| {
        let lines: Vec<_> = code.lines().map(|line| format!("{line}\n")).collect();
        let job = Job { block: BlockId { document: 0, fence: 0 }, language, first: 0, lines };
        for (line, runs) in job.lines.iter().zip(painter.borrow_mut().colour(&job).lines) {
            let spans = Run::spans(line, &runs, &theme);
            assert_eq!(&spans.iter().map(|it| &*it.content).collect::<String>(), line);
        }
    });
}

#[test]
fn the_name_of_a_key_reads_back_as_that_key() {
    let words =
        ["ctrl+", "Alt-", "SHIFT+", "f", "1", "k", "K", "é", "up", "PgDn", "space", "tab", "+"];
    check(1, prop::collection::vec(select(words.to_vec()), 0..5), |written| {
        if let Some(name) = keys::parse(&written.concat()) {
            assert_eq!(keys::parse(&name).as_ref(), Some(&name));
        }
    });
}
