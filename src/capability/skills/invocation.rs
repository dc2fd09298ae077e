//! A prompt of the form `/NAME arguments`, and putting those arguments into a text.

pub struct Invocation<'a> {
    pub name: &'a str,
    arguments: &'a str,
}

impl<'a> Invocation<'a> {
    /// `None` for any other prompt, such as one that starts with a path.
    pub fn parse(prompt: &'a str) -> Option<Self> {
        let line = prompt.trim().strip_prefix('/')?;
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let is_name = name.starts_with(char::is_alphanumeric) && !name.contains('/');
        is_name.then(|| Self { name, arguments: arguments.trim() })
    }

    /// The arguments, split as a shell would.
    pub fn words(&self) -> Vec<String> {
        // A backslash and `#` mean nothing special here: `C:\src` and `#12` are ordinary arguments.
        let words =
            shlex::split(&self.arguments.replace('\\', "\u{e000}").replace('#', "\u{e001}"));
        let restore = |word: String| word.replace('\u{e000}', "\\").replace('\u{e001}', "#");
        match words {
            Some(words) => words.into_iter().map(restore).collect(),
            None => self.arguments.split_whitespace().map(Into::into).collect(),
        }
    }

    /// Fills `$ARGUMENTS`, `$ARGUMENTS[0]` and, if `is_positional`, `$1` to `$9`.
    /// What is filled in is not searched again. An argument that would take more than is left of
    /// `room` bytes is only pointed to, since the prompt holds it too.
    pub fn fill(&self, text: &str, is_positional: bool, mut room: usize) -> String {
        let words = self.words();
        let word = |at: usize| words.get(at).map_or("", String::as_str);
        let mut pieces = text.split('$');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let [value, rest] = match (piece.strip_prefix("ARGUMENTS"), piece.as_bytes()) {
                (Some(rest), _) => {
                    indexed(rest).map_or([self.arguments, rest], |(at, rest)| [word(at), rest])
                }
                (_, [_, b'0'..=b'9', ..] | [_, b'.' | b',', b'0'..=b'9', ..]) => ["$", piece],
                (_, [digit @ b'1'..=b'9', ..]) if is_positional => {
                    [word(usize::from(digit - b'1')), &piece[1..]]
                }
                _ => ["$", piece],
            };
            let fits = value == "$" || value.len() <= room;
            room -= if fits { value.len().min(room) } else { 0 };
            filled.extend([if fits { value } else { "(see the user's message)" }, rest]);
        }
        filled
    }
}

/// The number in a leading `[2]`, and what follows it.
fn indexed(text: &str) -> Option<(usize, &str)> {
    let (number, rest) = text.strip_prefix('[')?.split_once(']')?;
    Some((number.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_go_in_once_and_prices_stay() {
        for (prompt, text, filled) in [
            ("/x a  \"b c\"", "$2|$1|$3|$ARGUMENTS", "b c|a||a  \"b c\""),
            ("/x #12 C:\\src", "$1 $ARGUMENTS[1]", "#12 C:\\src"),
            ("/x it's $1", "$1 $2", "it's $1"),
            ("/x a", "$100 $1.50 $HOME $ $1.", "$100 $1.50 $HOME $ a."),
        ] {
            assert_eq!(Invocation::parse(prompt).unwrap().fill(text, true, 100), filled);
        }
        assert_eq!(Invocation::parse("/x a").unwrap().fill("$1 $ARGUMENTS", false, 100), "$1 a");
        let long = Invocation::parse("/x abcd").unwrap();
        assert_eq!(long.fill("$1 $1", true, 6), "abcd (see the user's message)");
    }
}
