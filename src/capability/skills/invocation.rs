//! A prompt of the form `/NAME arguments`, and putting those arguments into a text.

pub struct Invocation<'a> {
    pub name: &'a str,
    arguments: &'a str,
}

impl<'a> Invocation<'a> {
    /// `None` for any other prompt, such as one that starts with a path or a space.
    pub fn parse(prompt: &'a str) -> Option<Self> {
        let line = prompt.trim().strip_prefix('/').filter(|_| !prompt.starts_with(' '))?;
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let is_name = name.starts_with(char::is_alphanumeric) && !name.contains('/');
        is_name.then(|| Self { name, arguments: arguments.trim() })
    }

    /// The arguments, split at blanks. Quotes around a word or a `name=` value group it; any other,
    /// as in `don't`, is a letter like `\` and `#`.
    pub fn words(&self) -> Vec<String> {
        let (mut words, mut rest, mut unclosed) = (Vec::new(), self.arguments, Vec::new());
        while !rest.is_empty() {
            let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            let mut quoted = || {
                let (at, quote) = word.char_indices().find(|(_, c)| matches!(c, '"' | '\''))?;
                let (name, inner) = (&rest[..at], &rest[at + 1..]);
                if !(name.is_empty() || name.ends_with('=')) || unclosed.contains(&quote) {
                    return None;
                }
                let ends_word =
                    |at: &usize| inner[at + 1..].chars().next().is_none_or(char::is_whitespace);
                let end = inner.match_indices(quote).map(|(at, _)| at).find(ends_word);
                unclosed.extend(end.is_none().then_some(quote));
                end.map(|end| (format!("{name}{}", &inner[..end]), &inner[end + 1..]))
            };
            let (word, after) = quoted().unwrap_or((word.into(), after));
            words.push(word);
            rest = after.trim_start();
        }
        words
    }

    /// Fills `$ARGUMENTS`, `$ARGUMENTS[0]` and, if a number stands for the `first` argument, `$N`.
    /// What is filled in is not searched again. An argument that would take more than is left of
    /// `room` bytes is only pointed to, since the prompt holds it too.
    pub fn fill(&self, text: &str, first: Option<usize>, mut room: usize) -> String {
        let words = self.words();
        let word = |at: usize| words.get(at).map_or("", String::as_str);
        let mut pieces = text.split('$');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let position = number(piece).and_then(|number| number.checked_sub(first?));
            let [value, rest] = match (piece.strip_prefix("ARGUMENTS"), position) {
                (Some(rest), _) => {
                    indexed(rest).map_or([self.arguments, rest], |(at, rest)| [word(at), rest])
                }
                (_, Some(at)) => [word(at), &piece[1..]],
                _ => ["$", piece],
            };
            let fits = value == "$" || value.len() <= room;
            room -= if fits { value.len().min(room) } else { 0 };
            filled.extend([if fits { value } else { "(see the user's message)" }, rest]);
        }
        filled
    }
}

/// Claude Code once counted arguments from `$1` and now counts from `$0`, so the text must tell.
pub fn first_number(text: &str) -> usize {
    usize::from(!text.split('$').skip(1).any(|piece| number(piece) == Some(0)))
}

/// The digit after a `$`, unless it starts a price such as `100` or `1.50`.
fn number(piece: &str) -> Option<usize> {
    match piece.as_bytes() {
        [_, b'0'..=b'9', ..] | [_, b'.' | b',', b'0'..=b'9', ..] => None,
        [digit @ b'0'..=b'9', ..] => Some(usize::from(digit - b'0')),
        _ => None,
    }
}

/// The number in a leading `[2]`, and what follows it.
fn indexed(text: &str) -> Option<(usize, &str)> {
    let (number, rest) = text.strip_prefix('[')?.split_once(']')?;
    Some((number.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(11), ..Config::default() })]

        #[test]
        fn quoted_words_come_back_and_no_letter_is_lost(
            words in prop::collection::vec("[aé'\\\\#$= ]{0,5}", 0..5),
            noise in "[aé'\"=\u{a0} ]{0,16}",
            text in "(\\$|ARGUMENTS|[\\[\\]019é.]){0,10}",
        ) {
            let prompt: String = words.iter().map(|word| format!(" \"{word}\"")).collect();
            prop_assert_eq!(Invocation::parse(&format!("/x{prompt}")).unwrap().words(), words);
            let prompt = format!("/x {noise}");
            let call = Invocation::parse(&prompt).unwrap();
            let letters = |text: &str| text.replace(|c: char| !c.is_alphabetic(), "");
            prop_assert_eq!(letters(&call.words().concat()), letters(&noise));
            let filled = call.fill(&text, Some(first_number(&text)), 8);
            prop_assert!(filled.matches("ARGUMENTS").count() <= text.matches("ARGUMENTS").count() - text.matches("$ARGUMENTS").count());
        }
    }

    #[test]
    fn arguments_go_in_once_and_prices_stay() {
        for (prompt, text, filled) in [
            ("/x a  \"b c\"", "$2|$1|$3|$ARGUMENTS", "b c|a||a  \"b c\""),
            ("/x #12 C:\\src", "$1 $ARGUMENTS[1]", "#12 C:\\src"),
            ("/x it's $1", "$1 $2", "it's $1"),
            ("/x don't touch Ann's", "$1|$2|$3", "don't|touch|Ann's"),
            ("/x 'it's so' a=\"b c\" 'd", "$1|$2|$3", "it's so|a=b c|'d"),
            ("/x a b", "$0 $1 $0.50", "a b $0.50"),
            ("/x a", "$100 $1.50 $HOME $ $1.", "$100 $1.50 $HOME $ a."),
        ] {
            let first = Some(first_number(text));
            assert_eq!(Invocation::parse(prompt).unwrap().fill(text, first, 100), filled);
        }
        assert_eq!(Invocation::parse("/x a").unwrap().fill("$1 $ARGUMENTS", None, 100), "$1 a");
        let long = Invocation::parse("/x abcd").unwrap();
        assert_eq!(long.fill("$1 $1", Some(1), 6), "abcd (see the user's message)");
    }
}
