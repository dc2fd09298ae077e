//! The network's letters, by thread. A thread keeps its number until the mail is loaded anew.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use crate::capability::network::HUMAN;
use crate::protocol::Letter;

/// Oldest first.
pub type Thread = Vec<Arc<Letter>>;

#[derive(Default)]
pub struct Threads {
    threads: Vec<Thread>,
    by_key: HashMap<String, usize>,
    by_letter: HashMap<String, usize>,
    pub are_loaded: bool,
    /// Letters that the human has not read.
    pub unread: usize,
    /// Letters that are past the hop budget.
    pub held: usize,
}

impl Threads {
    pub fn with_room(letters: usize) -> Self {
        Self { by_letter: HashMap::with_capacity(letters), ..Self::default() }
    }

    pub fn letters(&self) -> usize {
        self.by_letter.len()
    }

    /// Those that have lost all their letters count too.
    pub fn count(&self) -> usize {
        self.threads.len()
    }

    pub fn with_letter(&self, id: &str) -> Option<usize> {
        self.by_letter.get(id).copied()
    }

    pub fn get(&self, thread: usize) -> &[Arc<Letter>] {
        self.threads.get(thread).map_or(&[], Vec::as_slice)
    }

    /// Adds a letter, or replaces the one with its id.
    pub fn put(&mut self, letter: &Arc<Letter>) {
        self.remove(&letter.id);
        let number = self.by_key.get(&letter.thread).copied().unwrap_or(self.threads.len());
        if number == self.threads.len() {
            self.by_key.insert(letter.thread.clone(), number);
            self.threads.push(Thread::new());
        }
        self.by_letter.insert(letter.id.clone(), number);
        self.unread += usize::from(letter.is_unread_by(HUMAN));
        self.held += usize::from(!letter.held_for.is_empty());
        let thread = &mut self.threads[number];
        let at = thread.partition_point(|it| (it.at, &it.id) < (letter.at, &letter.id));
        thread.insert(at, letter.clone());
    }

    pub fn remove(&mut self, id: &str) {
        let Some(number) = self.by_letter.remove(id) else { return };
        let thread = &mut self.threads[number];
        if let Some(at) = thread.iter().rposition(|letter| letter.id == id) {
            let letter = thread.remove(at);
            self.unread -= usize::from(letter.is_unread_by(HUMAN));
            self.held -= usize::from(!letter.held_for.is_empty());
        }
    }

    /// The threads that have a letter of `agent` among the `found`, the latest first.
    pub fn list(&self, agent: Option<&str>, found: Option<&HashSet<String>>) -> Vec<usize> {
        let passes = |letter: &Arc<Letter>| {
            agent.is_none_or(|agent| letter.involves(agent))
                && found.is_none_or(|found| found.contains(&letter.id))
        };
        let passing = self.threads.iter().enumerate().filter(|(_, it)| it.iter().any(passes));
        let mut latest: Vec<_> =
            passing.filter_map(|(number, it)| Some(Reverse((it.last()?.at, number)))).collect();
        latest.sort_unstable();
        latest.into_iter().map(|Reverse((_, number))| number).collect()
    }
}
