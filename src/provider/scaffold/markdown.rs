//! Follows enough of Markdown to tell markup that is shown from markup that is meant.

#[derive(Default)]
pub struct Place {
    /// The mark and length of the open code fence.
    fence: Option<(char, usize)>,
    /// The number of backticks that opened the code span. A span ends with its line.
    span: Option<usize>,
    /// The first and last characters of this line that are not white space.
    first_visible: Option<char>,
    last_visible: Option<char>,
    after_space: bool,
}

impl Place {
    pub fn pass(&mut self, text: &str) {
        let line = text.rsplit_once('\n').map_or(text, |(_, line)| {
            (self.span, self.first_visible, self.last_visible) = (None, None, None);
            line
        });
        self.first_visible = self.first_visible.or_else(|| line.trim_start().chars().next());
        self.last_visible = line.trim_end().chars().next_back().or(self.last_visible);
        self.after_space = text.ends_with(char::is_whitespace);
    }

    /// Notes a whole run of backticks or tildes, before it is passed.
    pub fn toggle(&mut self, mark: char, length: usize) {
        let is_fence = length >= 3 && self.last_visible.is_none();
        match (self.fence, self.span) {
            (Some((open, least)), _) if is_fence && mark == open && length >= least => {
                self.fence = None;
            }
            (Some(_), _) => {}
            (None, None) if is_fence => self.fence = Some((mark, length)),
            (None, None) if mark == '`' => self.span = Some(length),
            (None, Some(open)) if mark == '`' && length == open => self.span = None,
            (None, _) => {}
        }
    }

    /// In code or a block quote.
    pub fn is_quoting(&self) -> bool {
        self.fence.is_some() || self.in_span() || self.first_visible == Some('>')
    }

    pub fn in_span(&self) -> bool {
        self.span.is_some()
    }

    pub fn in_sentence(&self) -> bool {
        self.last_visible
            .is_some_and(|last| "\"'(“".contains(last) || self.after_space && !".!?".contains(last))
    }
}
