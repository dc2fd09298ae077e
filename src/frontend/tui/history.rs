//! Earlier prompts, and a place among them.

use std::collections::{HashSet, VecDeque};

const KEPT: usize = 1000;

#[derive(Default)]
pub struct History {
    /// Newest first.
    pub prompts: VecDeque<String>,
    /// The prompt being shown, and the draft that it replaced.
    visit: Option<(usize, String)>,
}

impl History {
    pub fn add(&mut self, prompt: String) {
        self.visit = None;
        if !prompt.trim().is_empty() && self.prompts.front() != Some(&prompt) {
            self.prompts.push_front(prompt);
            self.prompts.truncate(KEPT);
        }
    }

    /// `prompts` are newest first, and may repeat those that are already here.
    pub fn add_earlier(&mut self, prompts: Vec<String>) {
        let mut known: HashSet<_> = self.prompts.iter().cloned().collect();
        self.prompts.extend(prompts.into_iter().filter(|prompt| known.insert(prompt.clone())));
    }

    pub fn back(&mut self, draft: String) -> Option<String> {
        let at = self.visit.as_ref().map_or(0, |(at, _)| at + 1);
        let prompt = self.prompts.get(at)?.clone();
        self.visit.get_or_insert((at, draft)).0 = at;
        Some(prompt)
    }

    pub fn forward(&mut self) -> Option<String> {
        match &mut self.visit {
            Some((at @ 1.., _)) => {
                *at -= 1;
                self.prompts.get(*at).cloned()
            }
            visit => visit.take().map(|(_, draft)| draft),
        }
    }
}
