//! Telling what the writer of a mail wrote from what their mail program added.

/// Without the signature and, in a reply, the earlier mail below it. A quote that the writer
/// answers underneath stays.
pub fn own_words(text: &str, is_reply: bool) -> &str {
    let text = before(text, "\n-- \n");
    if !is_reply {
        return text.trim();
    }
    // Outlook and others mark only where the earlier mail starts.
    let rules = ["\n-----Original Message-----", "\n________________________________\n"];
    let text = rules.into_iter().fold(text, before).trim_end();
    let lines =
        text.rsplit('\n').take_while(|line| line.starts_with('>') || line.trim().is_empty());
    let quoted: usize = lines.map(|line| line.len() + 1).sum();
    let own = text[..text.len().saturating_sub(quoted)].trim();
    // "On Monday, Ann <ann@example.org> wrote:", in any language, and perhaps wrapped.
    let (above, last) = own.rsplit_once("\n\n").or(own.rsplit_once('\n')).unwrap_or(("", own));
    let introduces =
        last.ends_with([':', '：']) && last.contains(|c: char| c == '@' || c.is_ascii_digit());
    if quoted > 0 && introduces && last.lines().count() <= 2 { above.trim() } else { own }
}

fn before<'a>(text: &'a str, mark: &str) -> &'a str {
    text.split_once(mark).map_or(text, |(start, _)| start)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::frontend::gateway::channel::fuzz::seeded;

    #[test]
    fn a_reply_loses_the_earlier_mail_and_nothing_of_its_own() {
        let cases = [
            ("yes\n\nOn 2 Jan, troop <a@b.test>\nwrote:\n\n> May I?\n>\n> Say so\n", "yes"),
            ("/stop\n\n-- \nAnn\n\nAm 2.1. schrieb troop:\n> Hi", "/stop"),
            ("好\n在 2027年1月2日，troop 写道：\n> 你好", "好"),
            ("Go on\n\n-----Original Message-----\nFrom: troop", "Go on"),
            (
                "> Which?\nThe first.\n> Why?\nIt is short.",
                "> Which?\nThe first.\n> Why?\nIt is short.",
            ),
            ("Fix these 2:", "Fix these 2:"),
            ("> only a quote", ""),
        ];
        for (text, own) in cases {
            assert_eq!(own_words(text, true), own);
        }
        assert_eq!(own_words("Explain:\n> a saying\n", false), "Explain:\n> a saying");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_first_paragraph_stays_whatever_follows(
            rest in "(\n|\n>|\n-- \n|\n-----Original Message-----|[ \r@1:：a好\u{3000}]){0,20}",
            is_reply: bool,
        ) {
            let text = format!("好\n\n{rest}");
            let own = own_words(&text, is_reply);
            prop_assert!(own.starts_with('好') && text.starts_with(own));
            prop_assert!(rest.contains(own_words(&rest, is_reply)));
        }
    }
}
