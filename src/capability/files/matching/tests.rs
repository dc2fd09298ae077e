use proptest::prelude::*;

use super::{Edited, Miss, find_lines, nearest, replace};
use crate::capability::files::document::Document;
use crate::capability::files::seeded;

const BLANKS: &str = "( {0,5}|\t{0,2}|[ \t\r\u{a0}]{0,3})";

fn edited(text: &str, old: &str, new: &str) -> Result<String, Miss> {
    replace(text, old, new, false).map(|edited| edited.text)
}

/// The depth of each line of a program, which goes at most one level deeper at a time.
fn depths() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(0..4_usize, 3..20).prop_map(|wishes| {
        let mut depths = vec![0, 1];
        wishes.into_iter().for_each(|wish| depths.push(wish.min(depths[depths.len() - 1] + 1)));
        depths
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn lines_are_found_wherever_a_plain_search_finds_them(text in "[ab]{0,30}", wanted in "[ab]{1,5}") {
        let [lines, sought] = [&text, &wanted].map(|it| (0..it.len()).map(|at| &it[at..=at]).collect::<Vec<_>>());
        let expected: Vec<_> = (0..text.len()).filter(|at| text[*at..].starts_with(&wanted)).collect();
        prop_assert_eq!(find_lines(&lines, &sought, str::trim), expected);
    }

    #[test]
    fn an_exact_match_is_replaced_only_if_it_is_the_only_one(text in "[ab é\n]{0,30}", old in "[ab é\n]{1,3}") {
        let count = text.char_indices().filter(|(at, _)| text[*at..].starts_with(&old)).count();
        match (count, edited(&text, &old, "X")) {
            (1, outcome) => prop_assert_eq!(outcome, Ok(text.replace(&old, "X"))),
            (0, Ok(new)) => {
                let words = |text: &str| text.split_whitespace().collect::<String>();
                prop_assert_eq!(words(&new).replace('X', &words(&old)), words(&text));
            }
            (0, Err(_)) => prop_assert!(nearest(&text, &old, 100).is_none_or(|near| text.contains(&near.text))),
            (_, outcome) => prop_assert!(matches!(outcome, Err(Miss::Several { .. })), "{outcome:?}"),
        }
    }

    #[test]
    fn new_lines_take_the_indentation_of_the_file(
        depths in depths(),
        units in prop::sample::select(vec![("\t", "    "), ("\t", "  "), ("    ", "\t"), ("  ", "\t"), ("  ", "    ")]),
        at in any::<prop::sample::Index>(),
    ) {
        let at = at.index(depths.len() - 1);
        prop_assume!(depths[at] + depths[at + 1] > 0);
        let line = |unit: &str, number: usize| format!("{}line {number};\n", unit.repeat(depths[number]));
        let added = |unit: &str| format!("{}added;\n", unit.repeat(depths[at] + 1));
        let old = |unit: &str| line(unit, at) + &line(unit, at + 1);
        let new = |unit: &str| line(unit, at) + &added(unit) + &line(unit, at + 1);
        let text: String = (0..depths.len()).map(|number| line(units.0, number)).collect();
        prop_assume!(!text.contains(&old(units.1)));
        prop_assert_eq!(edited(&text, &old(units.1), &new(units.1)), Ok(text.replace(&old(units.0), &new(units.0))));
    }

    #[test]
    fn whatever_the_blanks_only_the_words_of_the_edit_change(
        lines in prop::collection::vec((BLANKS, "[a-c\u{e9}]{0,2}", BLANKS, BLANKS), 1..12),
        (start, count) in (any::<prop::sample::Index>(), 1..4_usize),
        new in "([ \t]{0,6}[ax]?\n?){0,4}",
        all in any::<bool>(),
    ) {
        let text: String = lines.iter().map(|(before, word, after, _)| format!("{before}{word}{after}\n")).collect();
        let copied = lines.iter().skip(start.index(lines.len())).take(count);
        let old: String = copied.map(|(_, word, _, before)| format!("{before}{word}\n")).collect();
        let words = |text: &str| text.split_whitespace().collect::<String>();
        match replace(&text, &old, &new, all) {
            Ok(Edited { text: result, places: 1 }) => {
                let [text, old, new] = [&text, &old, &new].map(|it| words(it));
                let starts = (0..=text.len()).filter(|at| text.get(*at..).is_some_and(|it| it.starts_with(&old)));
                let mut results = starts.map(|at| [&text[..at], &new, &text[at + old.len()..]].concat());
                prop_assert!(results.any(|it| it == words(&result)), "{result:?}");
            }
            Ok(Edited { text: result, places }) => {
                let size = |text: &str| words(text).len();
                prop_assert!(all && size(&result) + places * size(&old) == size(&text) + places * size(&new));
            }
            Err(miss) => prop_assert!(miss != Miss::NotFound || words(&old).is_empty()),
        }
    }

    #[test]
    fn any_text_that_opens_is_saved_as_it_was(
        mark in prop::sample::select(vec![&b""[..], b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"]),
        rest in prop::collection::vec(prop::sample::select(b"a\n\r\0\xef\xbb\xbf\xbd\xff\xfe\xd8\xdc\xf4\x8f\xb8".to_vec()), 0..12),
    ) {
        let bytes = [mark, &rest].concat();
        if let Some(document) = Document::open(&bytes) {
            prop_assert_eq!(document.save(&document.text), Ok(bytes));
        }
    }

    #[test]
    fn an_edit_leaves_every_other_byte_alone(
        bom in any::<bool>(),
        around in any::<[Vec<prop::sample::Index>; 2]>(),
    ) {
        let pieces: [&[u8]; 8] = [b"a", b" ", b"\n", b"\r\n", b"\r", b"\xe9", b"\xf0\x9f", "한".as_bytes()];
        let [before, after] = around.map(|picks| picks.iter().flat_map(|pick| pick.get(&pieces).to_vec()).collect::<Vec<_>>());
        let file = |word: &[u8]| [&b"\xef\xbb\xbf"[..3 * usize::from(bom)], &before, word, &after].concat();
        let document = Document::open(&file(b"OLD")).unwrap();
        prop_assert_eq!(document.save(&edited(&document.text, "OLD", "NEW").unwrap()), Ok(file(b"NEW")));
    }
}

#[test]
fn edits_as_models_write_them() {
    let nested = "class A:\n    def f():\n        x()\n        y()\n";
    let cases = [
        (
            nested,
            "def f():\n    x()",
            "def f():\n    if a:\n        x()",
            Ok("class A:\n    def f():\n        if a:\n            x()\n        y()\n"),
        ),
        (
            nested,
            "def f():\nx()",
            "def f():\nz()",
            Ok("class A:\n    def f():\n        z()\n        y()\n"),
        ),
        (nested, "def f():\nx()", "def f():\nw()\nx()", Err(Miss::Indentation)),
        (
            "f {\n\tif a {\n\t\tb\n\t}\n}\n",
            "if a {\n        b\n    }",
            "if c {\n        b\n        d\n    }",
            Ok("f {\n\tif c {\n\t\tb\n\t\td\n\t}\n}\n"),
        ),
        ("a  \nb\n", "a\nb", "a\nc", Ok("a  \nc\n")),
        ("a\nb", "b\n", "c\n", Ok("a\nc")),
        ("a\nb", "b", "b\n", Ok("a\nb\n")),
        ("\tx\n\t\tx\n", "    x", "    y", Err(Miss::Several { count: 2, lines: vec![1, 2] })),
        ("t = 30\n", "t = 15", "t = 30", Err(Miss::Applied { line: 1 })),
        ("use a;\nuse b;\n", "use a;", "use a;\nuse b;", Err(Miss::Applied { line: 1 })),
        ("f {\n\ta\n\tb\n}\n", "    a", "    a\n    b", Err(Miss::Applied { line: 2 })),
        ("f {\n\tb\n}\n", "    a", "    b", Err(Miss::Applied { line: 2 })),
        ("t = 15\n", "t = 10", "t = 1", Err(Miss::NotFound)),
        ("", "", "a", Ok("a")),
        ("a", "", "b", Err(Miss::Empty)),
    ];
    for (text, old, new, expected) in cases {
        assert_eq!(edited(text, old, new), expected.map(String::from), "{old:?} to {new:?}");
    }
}
