//! The copies in some mailboxes, known only by their names. Listing costs a small part of reading,
//! so whoever needs a few letters picks them from here.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use super::entry::{Entry, on_threads};
use super::{Folder, Mailbox};
use crate::capability::network::Network;
use crate::platform::lock;

const MAILBOXES_FOR_A_THREAD: usize = 16;

pub struct Survey {
    pub(super) mailboxes: Vec<Mailbox>,
    pub(super) copies: Vec<Listed>,
}

#[derive(Clone)]
pub(super) struct Listed {
    pub agent: Arc<str>,
    pub folder: Folder,
    pub entry: Entry,
}

impl Survey {
    pub fn of(network: &Network, agents: &[String]) -> Self {
        let mailboxes: Vec<_> =
            agents.iter().filter_map(|name| Mailbox::of(network, name).ok()).collect();
        let mut copies = vec![Vec::new(); mailboxes.len()];
        let unlisted = Mutex::new(mailboxes.iter().zip(&mut copies));
        on_threads(mailboxes.len() / MAILBOXES_FOR_A_THREAD, &|| {
            for (mailbox, copies) in std::iter::from_fn(|| lock(&unlisted).next()) {
                let agent = Arc::<str>::from(mailbox.owner.as_str());
                // The inbox before the archive, so that a letter on its way there is not missed.
                for folder in Folder::ALL {
                    let listed = |entry| Listed { agent: agent.clone(), folder, entry };
                    copies.extend(mailbox.entries(folder).map(listed));
                }
            }
        });
        Self { mailboxes, copies: copies.into_iter().flatten().collect() }
    }

    pub fn count(&self) -> usize {
        self.copies.len()
    }

    /// About `count` copies. An id starts with its time, but for lingtai-node's, which are left out.
    pub fn newest(&self, count: usize) -> Self {
        let is_dated = |id: &&str| id.as_bytes().get("YYYYMMDD".len()) == Some(&b'T');
        let mut ids: Vec<_> = self.ids().filter(is_dated).collect();
        let older = ids.len().saturating_sub(count);
        let oldest = if older == 0 { "" } else { *ids.select_nth_unstable(older - 1).1 };
        self.part(&|it| it.entry.id.as_str() > oldest && is_dated(&it.entry.id.as_str()))
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &str> {
        self.copies.iter().map(|it| it.entry.id.as_str())
    }

    pub(super) fn part(&self, is_wanted: &dyn Fn(&Listed) -> bool) -> Self {
        let copies: Vec<_> = self.copies.iter().filter(|it| is_wanted(it)).cloned().collect();
        let agents: HashSet<_> = copies.iter().map(|it| &*it.agent).collect();
        let mailboxes = self.mailboxes.iter().filter(|it| agents.contains(it.owner.as_str()));
        Self { mailboxes: mailboxes.cloned().collect(), copies }
    }
}
