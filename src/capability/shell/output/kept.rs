//! The two ends of an output of any length.

/// How much of each end is kept for the spill file.
const END_BYTES: usize = 2 * 1024 * 1024;

#[derive(Default)]
pub struct Kept {
    /// The start and the end, joined at `seam`.
    text: String,
    seam: usize,
    /// How many bytes are missing at the seam.
    dropped: usize,
}

impl Kept {
    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
        // The slack makes each byte move a bounded number of times.
        if self.text.len() > END_BYTES * 5 / 2 {
            self.seam = self.text.floor_char_boundary(END_BYTES);
            let tail = self.text.ceil_char_boundary(self.text.len() - END_BYTES);
            self.dropped += tail - self.seam;
            self.text.drain(self.seam..tail);
        }
    }

    /// All of the output, if it has at most `bytes`.
    pub fn within(&self, bytes: usize) -> Option<&str> {
        (self.is_whole() && self.text.len() <= bytes).then_some(&self.text)
    }

    pub fn is_whole(&self) -> bool {
        self.dropped == 0
    }

    /// A start and an end of at most `bytes` together, and the size of what lies between.
    /// The end gets more, since that is where commands report.
    pub fn ends(&self, bytes: usize) -> (&str, usize, &str) {
        let bytes = bytes.min(self.text.len()).min(END_BYTES);
        let head = &self.text[..self.text.floor_char_boundary(bytes / 3)];
        let tail = &self.text[self.text.ceil_char_boundary(self.text.len() - bytes * 2 / 3)..];
        // Cut between lines, unless that loses most of the room.
        let head =
            head.rfind('\n').filter(|at| *at > head.len() / 2).map_or(head, |at| &head[..=at]);
        let tail =
            tail.find('\n').filter(|at| *at < tail.len() / 2).map_or(tail, |at| &tail[at + 1..]);
        (head, self.text.len() + self.dropped - head.len() - tail.len(), tail)
    }

    pub fn into_text(mut self) -> String {
        if !self.is_whole() {
            self.text.insert_str(self.seam, &format!("\n[{} bytes left out]\n", self.dropped));
        }
        self.text
    }
}
