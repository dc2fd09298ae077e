//! The hunks of one file, which both patch forms write alike. Their line counts are never used.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Context,
    /// Context whose leading space was left out.
    Bare,
    Removed,
    Added,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Hunk {
    /// The number of the first old line, or for a bare insertion the line before. It may be wrong.
    pub line: Option<usize>,
    /// Lines that come before the hunk, outermost first.
    pub anchors: Vec<String>,
    pub lines: Vec<(Mark, String)>,
    pub at_end: bool,
    /// Whether the file is to end in a newline, if the hunk says.
    pub final_newline: Option<bool>,
}

impl Hunk {
    pub fn old(&self) -> Vec<&str> {
        self.without(Mark::Added)
    }

    pub fn new_lines(&self) -> Vec<&str> {
        self.without(Mark::Removed)
    }

    /// Blank context at the end may be only stray spaces after the patch.
    pub fn without_blank_end(&self) -> Option<Self> {
        let is_blank = |(mark, text): &(Mark, String)| {
            matches!(mark, Mark::Context | Mark::Bare) && text.trim().is_empty()
        };
        let kept = &self.lines[..=self.lines.iter().rposition(|line| !is_blank(line))?];
        let shorter =
            (kept.len() < self.lines.len()).then(|| Self { lines: kept.to_vec(), ..self.clone() });
        shorter.filter(|hunk| !hunk.old().is_empty())
    }

    fn without(&self, other: Mark) -> Vec<&str> {
        self.lines
            .iter()
            .filter(|(mark, _)| *mark != other)
            .map(|(_, text)| text.as_str())
            .collect()
    }

    fn read_header(&mut self, header: &str) {
        let header = header.trim_matches(['@', ' ', '\t']);
        let digits = header.strip_prefix('-').and_then(|rest| rest.split([',', ' ']).next());
        match digits {
            Some(digits) => self.line = digits.parse().ok(),
            None if header.contains(char::is_alphanumeric) => self.anchors.push(header.into()),
            None => {}
        }
    }

    fn read_line(&mut self, line: &str) {
        let (mark, text) = match line.split_at_checked(1) {
            Some((" ", text)) => (Mark::Context, text),
            Some(("-", text)) => (Mark::Removed, text),
            Some(("+", text)) => (Mark::Added, text),
            _ if line.starts_with("\\ ") => {
                self.final_newline = self.lines.last().map(|(mark, _)| *mark == Mark::Removed);
                return self.at_end = true;
            }
            _ if line.trim_end().eq_ignore_ascii_case("*** End of File") => {
                return self.at_end = true;
            }
            _ => (Mark::Bare, line),
        };
        // git shows a file's byte-order mark as part of its first line.
        self.lines.push((mark, text.trim_start_matches('\u{feff}').into()));
    }
}

pub fn parse(body: &[&str]) -> Vec<Hunk> {
    let mut hunks = Vec::new();
    let mut open = Hunk::default();
    let mut close = |hunk: &mut Hunk| {
        // Empty lines at the end only set the hunk apart from what follows.
        while hunk.lines.pop_if(|(mark, text)| *mark == Mark::Bare && text.is_empty()).is_some() {}
        if !hunk.lines.is_empty() {
            hunks.push(std::mem::take(hunk));
        }
    };
    for line in body {
        if line.starts_with("@@") {
            close(&mut open);
            open.read_header(line);
        } else {
            open.read_line(line);
        }
    }
    close(&mut open);
    hunks
}
