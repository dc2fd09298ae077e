//! What the user can ask of the network's mail, and do with it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, ensure};

use super::index::sort_oldest_first;
use super::mailbox::complete_id;
use super::{Folder, Index, Mailbox, Survey};
use crate::capability::network::{HUMAN, Network};
use crate::protocol::{Letter, MailVolume};

impl Index {
    /// Enough of the mail to act on one letter and to show its text. Its `thread` and the marks
    /// of the kernel's blind copies need a whole index.
    pub fn about(network: &Network, id: &str) -> Self {
        let all = Survey::of(network, &network.names());
        let Ok(id) = complete_id(id, &mut all.ids()) else { return Self::of(network, all) };
        let named = Self::of(network, all.part(&|copy| copy.entry.id == id));
        if named.letters.iter().flatten().all(|known| known.content.is_none()) {
            return named;
        }
        // The kernel's other copies are known only by their content.
        let letters = named.letters();
        let is_party = |agent: &str| agent == HUMAN || letters.iter().any(|it| it.involves(agent));
        Self::of(network, all.part(&|copy| is_party(&copy.agent) || copy.entry.id == id))
    }

    /// Oldest first.
    pub fn letters(&self) -> Vec<Arc<Letter>> {
        let mut letters: Vec<_> =
            self.letters.iter().flatten().map(|it| it.letter.clone()).collect();
        sort_oldest_first(&mut letters);
        letters
    }

    pub fn volumes(&self) -> Vec<MailVolume> {
        let pairs = self.volumes.iter().filter(|(_, count)| **count > 0);
        pairs
            .map(|((from, to), &count)| MailVolume { from: from.clone(), to: to.clone(), count })
            .collect()
    }

    /// By the id of any of its copies, or the start or end of that.
    pub fn find(&self, id: &str) -> anyhow::Result<Arc<Letter>> {
        let id = complete_id(id, &mut self.numbers.keys().map(|id| &**id))?;
        let known = self.known(&id).with_context(|| format!("letter {id} has been deleted"))?;
        Ok(known.letter.clone())
    }

    /// The folder and the id of each copy of a letter that an agent has.
    pub fn copies(&self, letter: &str, agent: &str) -> Vec<(Folder, String)> {
        let copies = self.known(letter).into_iter().flat_map(|known| &known.copies);
        copies.filter(|it| &*it.agent == agent).map(|it| (it.folder, it.id.to_string())).collect()
    }

    fn inbox_ids(&self, letter: &str, agent: &str) -> impl Iterator<Item = String> + use<> {
        let copies = self.copies(letter, agent).into_iter();
        copies.filter(|(folder, _)| *folder == Folder::Inbox).map(|(_, id)| id)
    }

    /// Only the human's own copies: looking at an agent's mail is not that agent reading it.
    pub fn mark_read(&self, letters: &[String]) -> anyhow::Result<()> {
        let ids: Vec<_> = letters.iter().flat_map(|id| self.inbox_ids(id, HUMAN)).collect();
        Mailbox::of(&self.network, HUMAN)?.mark_read(&ids)
    }

    /// Lets held letters wake their recipients, and gives those recipients.
    pub fn release(&self, letters: &[String]) -> anyhow::Result<Vec<String>> {
        let mut held = BTreeMap::<&String, Vec<String>>::new();
        for letter in letters.iter().filter_map(|id| self.known(id)).map(|known| &known.letter) {
            for agent in &letter.held_for {
                held.entry(agent).or_default().extend(self.inbox_ids(&letter.id, agent));
            }
        }
        ensure!(!held.is_empty(), "no such letter is held by the hop budget");
        for (agent, ids) in &held {
            Mailbox::of(&self.network, agent)?.release(ids)?;
        }
        Ok(held.into_keys().cloned().collect())
    }
}
