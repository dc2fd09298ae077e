//! One word of a command, as far as it can be known before the shell runs.

use globset::{GlobBuilder, GlobSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// The program gets exactly this text.
    Exact,
    /// File names or alternatives in braces take its place.
    Pattern,
    /// A variable or another command decides.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Word {
    /// Without its quotes.
    pub text: String,
    pub kind: Kind,
}

impl Word {
    pub fn exact(text: impl Into<String>) -> Self {
        Self { text: text.into(), kind: Kind::Exact }
    }

    /// Removes quotes as bash does, and notes what bash would expand.
    pub fn read(source: &str) -> Self {
        let (mut text, mut kind) = (String::new(), Kind::Exact);
        let (mut quote, mut in_braces) = (None, false);
        let mut chars = source.chars().peekable();
        while let Some(mut c) = chars.next() {
            let next = chars.peek().copied();
            match (quote, c) {
                (Some(open), _) if open == c => {
                    quote = None;
                    continue;
                }
                (Some('\''), _) => {}
                (None, '\'' | '"') => {
                    quote = Some(c);
                    continue;
                }
                (_, '\\') if chars.next_if_eq(&'\n').is_some() => continue,
                (_, '\\') => {
                    c = chars.next_if(|c| quote.is_none() || "$`\"\\".contains(*c)).unwrap_or(c);
                }
                (Some(_), '$') if next == Some('"') => {}
                (_, '$' | '`') | (None, ' ' | '\t' | '\n' | ';' | '&' | '|' | '<' | '>' | '(') => {
                    kind = Kind::Unknown;
                }
                (None, '~') if text.is_empty() || text.ends_with(['=', ':']) => {
                    kind = Kind::Unknown
                }
                (None, '{') => in_braces = true,
                (None, '*' | '?' | '[') => kind = kind.max(Kind::Pattern),
                (None, ',' | '.') if in_braces => kind = kind.max(Kind::Pattern),
                _ => {}
            }
            text.push(c);
        }
        Self { text, kind: if quote.is_some() { Kind::Unknown } else { kind } }
    }

    pub fn is_exact(&self) -> bool {
        self.kind == Kind::Exact
    }

    pub fn is_option(&self) -> bool {
        self.text.len() > 1 && self.text.starts_with('-')
    }

    /// The letters of a cluster of short options such as `-rf`.
    pub fn letters(&self) -> Option<&str> {
        self.text.strip_prefix('-').filter(|rest| !rest.is_empty() && !rest.starts_with('-'))
    }

    /// The name and value of `NAME=value`.
    pub fn assignment(&self) -> Option<(&str, &str)> {
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '+';
        self.text.split_once('=').filter(|(name, _)| !name.is_empty() && name.chars().all(is_name))
    }

    /// The program that this word may run, in whatever folder. File names can ignore case.
    pub fn program(&self) -> Option<String> {
        let name = self.text.rsplit('/').next()?.to_ascii_lowercase();
        let is_spelled_out = self.text.contains('/')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c));
        (self.is_exact() || is_spelled_out).then(|| name.trim_end_matches(".exe").to_owned())
    }

    /// The name of a program that is surely the system's. `./cargo` is not `cargo`.
    pub fn trusted_name(&self) -> &str {
        let name = ["/usr/bin/", "/bin/"].iter().find_map(|folder| self.text.strip_prefix(folder));
        name.filter(|name| !name.contains('/')).unwrap_or(&self.text)
    }
}

/// Whether bash could expand `pattern` to `name`. Only a written dot matches a leading dot.
pub fn could_expand_to(pattern: &str, name: &str) -> bool {
    let glob = GlobBuilder::new(pattern).empty_alternates(true).build();
    !(name.starts_with('.') && pattern.starts_with(['*', '?', '[']))
        && // Unlike a single glob's matcher, a set does not panic on a pattern too large to compile.
glob.and_then(|glob| GlobSet::new([glob])).is_ok_and(|set| set.is_match(name))
}

/// Whether `words` has one of these short options or one of these long ones.
pub fn has_option(words: &[Word], letters: &str, long: &[&str]) -> bool {
    words.iter().any(|word| match word.letters() {
        Some(given) => given.chars().any(|letter| letters.contains(letter)),
        None => long.contains(&word.text.split('=').next().unwrap_or_default()),
    })
}

/// Whether `word` is in a list that is written with spaces between.
pub fn is_one_of(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The words as they would be typed.
pub fn join(words: &[Word]) -> String {
    let is_bare = |c: char| c.is_alphanumeric() || "-_=+.,:/@%".contains(c);
    let quoted = words.iter().map(|word| match shlex::try_quote(&word.text) {
        Ok(quoted)
            if word.is_exact() && (word.text.is_empty() || !word.text.chars().all(is_bare)) =>
        {
            quoted
        }
        _ => word.text.as_str().into(),
    });
    quoted.collect::<Vec<_>>().join(" ")
}
