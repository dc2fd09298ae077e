//! The copies in some mailboxes, known only by their names. Listing costs a small part of reading,
//! so whoever needs a few letters picks them from here.

use std::sync::{Arc, Mutex};

use foldhash::{HashMap, HashSet};

use super::entry::{Entry, is_dated, on_threads};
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
        Self::gather(network, agents, &|mailbox, folder| mailbox.entries(folder).collect())
    }

    /// The copies that `find` gives for each folder.
    pub(super) fn gather(
        network: &Network,
        agents: &[String],
        find: &(dyn Fn(&Mailbox, Folder) -> Vec<Entry> + Sync),
    ) -> Self {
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
                    copies.extend(find(mailbox, folder).into_iter().map(listed));
                }
            }
        });
        Self { mailboxes, copies: copies.into_iter().flatten().collect() }
    }

    pub fn count(&self) -> usize {
        self.copies.len()
    }

    /// About `count` copies, and none whose id has no time.
    pub fn newest(&self, count: usize) -> Self {
        let floor = floor(&mut self.ids(), count);
        self.part(&|it| it.entry.id.as_str() > floor && is_dated(&it.entry.id))
    }

    /// Enough to show the `count` newest copies, or the `count` newest of the `unread`.
    pub(super) fn latest(&self, count: usize, unread: &HashSet<&str>) -> Self {
        let of_all = floor(&mut self.ids(), count);
        let of_unread = floor(&mut unread.iter().copied(), count);
        self.part(&|copy| {
            let id = copy.entry.id.as_str();
            id > of_all || !is_dated(id) || id > of_unread && unread.contains(id)
        })
    }

    /// The ids of the copies that their owners have not read.
    pub(super) fn unread(&self) -> HashSet<&str> {
        let read: HashMap<_, _> =
            self.mailboxes.iter().map(|it| (it.owner.as_str(), it.read_ids())).collect();
        let is_read =
            |it: &Listed| read.get(&*it.agent).is_some_and(|ids| ids.contains(&it.entry.id));
        let unread = self.copies.iter().filter(|it| it.folder == Folder::Inbox && !is_read(it));
        unread.map(|it| it.entry.id.as_str()).collect()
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

/// The id that `count` of the dated ones come after. Empty if there are no more than that.
pub(super) fn floor<'a>(ids: &mut dyn Iterator<Item = &'a str>, count: usize) -> &'a str {
    let mut ids: Vec<_> = ids.filter(|id| is_dated(id)).collect();
    let older = ids.len().saturating_sub(count);
    if older == 0 { "" } else { ids.select_nth_unstable(older - 1).1 }
}
