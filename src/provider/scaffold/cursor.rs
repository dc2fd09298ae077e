//! Reads text that may still be growing.
//!
//! Every look past the end is noted. A parse that never looked there would come out the same
//! however the text goes on, which is what makes results independent of chunk boundaries.

const BARS: [char; 2] = ['|', '｜'];

pub struct Cursor<'a> {
    text: &'a str,
    pub at: usize,
    pub hit_end: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, hit_end: false }
    }

    pub fn peek(&mut self) -> Option<char> {
        let next = self.text[self.at..].chars().next();
        self.hit_end |= next.is_none();
        next
    }

    pub fn next(&mut self) -> Option<char> {
        self.peek().inspect(|c| self.at += c.len_utf8())
    }

    pub fn take_while(&mut self, mut wanted: impl FnMut(char) -> bool) -> &'a str {
        let rest = &self.text[self.at..];
        let length = rest.find(|c| !wanted(c)).unwrap_or(rest.len());
        self.hit_end |= length == rest.len();
        self.at += length;
        &rest[..length]
    }

    pub fn skip_space(&mut self) -> &mut Self {
        self.take_while(char::is_whitespace);
        self
    }

    /// The name of a tool or an argument.
    pub fn word(&mut self) -> Option<&'a str> {
        let word = self.take_while(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        (!word.is_empty()).then_some(word)
    }

    /// Passes `tag` if it comes next. Models also write its bars full-width or doubled, and its
    /// underscores as `▁`.
    pub fn eat(&mut self, tag: &str) -> bool {
        let matches = |cursor: &mut Self, wanted| match wanted {
            '|' => !cursor.take_while(|c| BARS.contains(&c)).is_empty(),
            '_' => matches!(cursor.next(), Some('_' | '▁')),
            _ => cursor.next() == Some(wanted),
        };
        self.attempt(|cursor| tag.chars().all(|c| matches(cursor, c)).then_some(())).is_some()
    }

    pub fn eat_any(&mut self, tags: &[&str]) -> bool {
        tags.iter().any(|tag| self.eat(tag))
    }

    /// Passes white space and then `tag`, which must come.
    pub fn expect(&mut self, tag: &str) -> Option<()> {
        self.skip_space().eat(tag).then_some(())
    }

    /// The text up to the first `<` at which `ends` holds. The cursor stays where `ends` left it.
    pub fn until(&mut self, mut ends: impl FnMut(&mut Self) -> bool) -> Option<&'a str> {
        let start = self.at;
        loop {
            self.take_while(|c| c != '<');
            let end = self.at;
            if self.attempt(|cursor| ends(cursor).then_some(())).is_some() {
                return Some(&self.text[start..end]);
            }
            self.next()?;
        }
    }

    /// Goes back if `read` fails.
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let start = self.at;
        let found = read(self);
        if found.is_none() {
            self.at = start;
        }
        found
    }

    /// Reads ahead without moving.
    pub fn sees(&mut self, holds: impl FnOnce(&mut Self) -> bool) -> bool {
        let start = self.at;
        let seen = holds(self);
        self.at = start;
        seen
    }
}
