//! Markdown as plain text with a list of styled ranges. Telegram parses nothing of it, so nothing
//! needs escaping. The text is the source less some marks, so it is never longer.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use serde::Serialize;

/// Its range is in UTF-16 units.
#[derive(Debug, PartialEq, Serialize)]
pub struct Entity {
    #[serde(rename = "type")]
    kind: &'static str,
    offset: usize,
    length: usize,
    #[serde(skip_serializing_if = "String::is_empty")]
    language: String,
}

/// A styled stretch of the source, with and without its marks.
struct Span {
    kind: &'static str,
    outer: Range<usize>,
    inner: Range<usize>,
    language: String,
}

/// Links stay as they are written, so that none can hide where it leads.
pub fn render(source: &str) -> (String, Vec<Entity>) {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let events = Parser::new_ext(source, options).into_offset_iter();
    let mut spans: Vec<Span> = Vec::new();
    for span in events.filter_map(|(event, range)| span(source, event, range)) {
        // Nothing can be styled inside a table, which is set as code.
        if spans.last().is_none_or(|last| last.kind != "pre" || last.outer.end <= span.outer.start)
        {
            spans.push(span);
        }
    }
    let mut is_mark = vec![false; source.len()];
    for Span { outer, inner, .. } in &spans {
        is_mark[outer.start..inner.start].fill(true);
        is_mark[inner.end..outer.end].fill(true);
    }
    let (mut text, mut units, mut units_before) = (String::new(), 0, vec![0; source.len() + 1]);
    for (at, c) in source.char_indices() {
        if !is_mark[at] {
            text.push(c);
            units += c.len_utf16();
        }
        units_before[at + c.len_utf8()] = units;
    }
    if text.trim().is_empty() {
        return (source.into(), Vec::new());
    }
    let entities = spans.into_iter().map(|Span { kind, inner, language, .. }| {
        let offset = units_before[inner.start];
        Entity { kind, offset, length: units_before[inner.end] - offset, language }
    });
    (text, entities.filter(|entity| entity.length > 0).collect())
}

fn span(source: &str, event: Event<'_>, range: Range<usize>) -> Option<Span> {
    let whole = source[range.clone()].trim_end();
    // `__init__` and `2*3*4` are not emphasis.
    let is_starred = whole.starts_with('*')
        && !source[..range.start].ends_with(|c: char| c.is_ascii_alphanumeric());
    let mut language = String::new();
    let (kind, before, after) = match event {
        Event::Start(Tag::Strong) if is_starred => ("bold", 2, 2),
        Event::Start(Tag::Emphasis) if is_starred => ("italic", 1, 1),
        Event::Start(Tag::Strikethrough) if whole.starts_with("~~") => ("strikethrough", 2, 2),
        Event::Start(Tag::Heading { .. }) => ("bold", whole.find(|c| !"# ".contains(c))?, 0),
        Event::Start(Tag::Table(_)) => ("pre", 0, 0),
        Event::Code(_) => whole.find(|c| c != '`').map(|marks| ("code", marks, marks))?,
        Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(label))) => {
            language = label.split_whitespace().next().unwrap_or_default().into();
            let last_line = &whole[whole.rfind('\n')?..];
            let is_closed = last_line.trim().chars().all(|c| "`~".contains(c));
            ("pre", whole.find('\n')? + 1, if is_closed { last_line.len() } else { 0 })
        }
        _ => return None,
    };
    let outer = range.start..range.start + whole.len();
    let inner = outer.start + before..outer.end.checked_sub(after)?;
    (!inner.is_empty()).then_some(Span { kind, outer, inner, language })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::frontend::gateway::channel::fuzz::seeded;

    fn styled(source: &str) -> (String, Vec<String>) {
        let (text, entities) = render(source);
        let units: Vec<_> = text.encode_utf16().collect();
        let show = |it: &Entity| {
            let part = String::from_utf16(&units[it.offset..it.offset + it.length]).unwrap();
            format!("{}{} {part}", it.kind, it.language)
        };
        (text, entities.iter().map(show).collect())
    }

    #[test]
    fn marks_become_entities_and_all_else_stays() {
        let (text, parts) = styled("## Sum\n\u{1d11e} **a `b`** *c*\n```rust\nx<y\n```\n[d](e)");
        assert_eq!(text, "Sum\n\u{1d11e} a b c\nx<y\n[d](e)");
        assert_eq!(parts, ["bold Sum", "bold a b", "code b", "italic c", "prerust x<y"]);
        let plain = r"__init__.py, 2*3*4, <b>, C:\*.rs and ~/a ~b";
        assert_eq!(styled(plain), (plain.into(), Vec::new()));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_word_is_lost_and_each_range_is_in_the_text(
            source in "([*`~#>|_ \n\t\r\\\\=<&\\[\\]()!\u{a0}\u{b}\u{3000}-]|\\*\\*|~~|\n```\n|\n\\|-\\|\n|\n- |\\]: |a|한|\u{1d11e}){0,40}",
        ) {
            let (text, _) = styled(&source);
            prop_assert!(text.len() <= source.len());
            // Only the label of a code block may go.
            if !source.contains("```") && !source.contains("~~~") {
                prop_assert_eq!(text.matches(['a', '한']).count(), source.matches(['a', '한']).count());
            }
        }
    }
}
