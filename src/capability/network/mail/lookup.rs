//! What the user can ask of the network's mail, and do with it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};

use super::entry::{Entry, complaint};
use super::mailbox::complete_id;
use super::marks::Mark;
use super::{Folder, Index, Mailbox, Survey};
use crate::capability::network::{HUMAN, Network};
use crate::protocol::order::Order;
use crate::protocol::{Letter, MailVolume};

pub fn sort_oldest_first(letters: &mut [Arc<Letter>]) {
    letters.order_by(|a, b| (a.at, &a.id).cmp(&(b.at, &b.id)));
}

impl Index {
    /// Enough of the mail to act on these letters and to show their text. A `thread` and the marks
    /// of the kernel's blind copies need a whole index.
    pub fn about(network: &Network, given: &[String]) -> anyhow::Result<Self> {
        let names = network.names();
        let probe = |mailbox: &Mailbox, folder| {
            given.iter().filter_map(|id| Entry::probe(&mailbox.folder(folder), id)).collect()
        };
        let mut named = Survey::gather(network, &names, &probe);
        if !given.iter().all(|id| named.ids().any(|found| found == id)) {
            let all = Survey::of(network, &names);
            let ids = given.iter().map(|id| complete_id(id, &mut all.ids()));
            let ids = ids.collect::<anyhow::Result<Vec<_>>>()?;
            named = all.part(&|copy| ids.contains(&copy.entry.id));
        }
        let holders: Vec<_> = named.copies.iter().map(|it| it.agent.clone()).collect();
        let index = Self::of(network, named);
        if let Some(complaint) = complaint(&index.faults).filter(|_| index.letters.is_empty()) {
            bail!(complaint);
        }
        if index.letters.iter().flatten().all(|known| known.content.is_none()) {
            return Ok(index);
        }
        // The kernel's other copies are known only by their content.
        let letters = index.letters();
        let is_party = |agent: &&String| {
            *agent == HUMAN
                || letters.iter().any(|it| it.involves(agent))
                || holders.iter().any(|it| **it == ***agent)
        };
        let parties: Vec<_> = names.iter().filter(is_party).cloned().collect();
        Ok(Self::of(network, Survey::of(network, &parties)))
    }

    /// The copies that the hop budget has held.
    pub fn of_held(network: &Network) -> Self {
        let held = |mailbox: &Mailbox, folder| match folder {
            Folder::Inbox => {
                let (inbox, marks) = (mailbox.folder(folder), mailbox.marks());
                marks.ids_with(Mark::Held).map(|id| Entry::named(&inbox, &id)).collect()
            }
            Folder::Sent | Folder::Archive => Vec::new(),
        };
        Self::of_heads(network, Survey::gather(network, &network.names(), &held), None)
    }

    /// For a command that is about to end, a tenth of whose time would go to freeing each letter.
    pub fn abandon(self) {
        std::mem::forget(self);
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
