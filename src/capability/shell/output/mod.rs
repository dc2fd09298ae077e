//! From a command's bytes to text that is safe to show: cleaned, then masked, then bounded.
//!
//! Nothing leaves this module unmasked, and its memory does not grow with the output.

mod clean;
mod kept;
mod live;
mod mask;
mod spill;
#[cfg(test)]
mod tests;

use clean::Cleaner;
pub use kept::Kept;
pub use live::Live;
use mask::Masker;
pub use spill::Spills;

pub struct Transcript {
    cleaner: Cleaner,
    masker: Masker,
    kept: Kept,
}

impl Transcript {
    pub fn new(secrets: &[String]) -> Self {
        Self { cleaner: Cleaner::default(), masker: Masker::new(secrets), kept: Kept::default() }
    }

    /// Gives the text that these bytes settle.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        let text = self.masker.push(self.cleaner.push(bytes));
        self.kept.push(&text);
        text
    }

    /// Gives the text that was waiting for more bytes.
    pub fn finish(&mut self) -> String {
        let text = self.masker.push(self.cleaner.finish()) + &self.masker.finish();
        self.kept.push(&text);
        text
    }

    /// The line that has not ended, as far as it is safe to show.
    pub fn unfinished(&self) -> String {
        self.masker.clone().push(self.cleaner.unfinished())
    }

    /// What has come since the last call. An unfinished line comes again once it has ended.
    pub fn take(&mut self) -> Kept {
        let mut kept = std::mem::take(&mut self.kept);
        kept.push(&self.unfinished());
        kept
    }
}
