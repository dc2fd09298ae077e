//! Listing some of the mail. What the names of the copies rule out is never read.

use std::sync::Arc;

use foldhash::HashSet;

use super::entry::{Entry, complaint, is_dated};
use super::survey::floor;
use super::{Folder, Index, Mailbox, Message, Query, Survey};
use crate::capability::network::Network;
use crate::protocol::Letter;
use crate::protocol::order::Order;

/// The copies that are read at first for each letter that is wanted.
const COPIES_FOR_A_LETTER: usize = 8;

/// Letters of the network, with their copies joined, for a command that then ends.
pub struct Selection<'a> {
    pub network: &'a Network,
    /// Only what is in its mailbox.
    pub agent: Option<&'a str>,
    /// Of that agent.
    pub folder: Option<Folder>,
    /// By that agent, or else by anybody.
    pub only_unread: bool,
    pub query: Option<&'a Query>,
    /// Only this many of the newest.
    pub limit: usize,
}

pub struct Selected {
    /// Oldest first.
    pub letters: Vec<Arc<Letter>>,
    pub has_older: bool,
    pub complaint: Option<String>,
}

impl Selection<'_> {
    pub fn is_unread(&self, letter: &Letter) -> bool {
        self.agent.map_or(!letter.unread_by.is_empty(), |agent| letter.is_unread_by(agent))
    }

    /// With every field. Only all of the mail tells the thread of a letter.
    pub fn whole(&self) -> Selected {
        let is_narrow = self.agent.is_some() || self.only_unread;
        if is_narrow && self.survey().count() == 0 {
            return self.among(Index::new(self.network), None);
        }
        self.among(Index::load(self.network), self.query)
    }

    /// Enough for a row each. Of one agent's mail it knows only that agent's copies.
    pub fn heads(&self) -> Selected {
        let (network, survey) = (self.network, self.survey());
        match self.query {
            // A blind copy does not name its recipient, so it would be missed.
            Some(query) if network.names().iter().any(|name| query.is_in(name)) => {
                return self.among(Index::of(network, survey), self.query);
            }
            None if self.limit < survey.count() => {}
            _ => return self.among(Index::of_heads(network, survey, self.query), None),
        }
        let (unread, mut count) = (survey.unread(), self.limit);
        loop {
            count = count.saturating_mul(COPIES_FOR_A_LETTER);
            let (part, floor) = (survey.latest(count, &unread), floor(&mut survey.ids(), count));
            let is_all = part.count() == survey.count();
            let index = Index::of_heads(network, part, None);
            let letters = index.letters();
            let newest = letters.iter().filter(|it| is_dated(&it.id) && it.id.as_str() > floor);
            // The oldest of them may lack a copy.
            if is_all || newest.count() > self.limit.saturating_mul(2) {
                return self.among(index, None);
            }
        }
    }

    /// The copies that may be wanted, and their namesakes.
    fn survey(&self) -> Survey {
        let agents = self.agent.map_or_else(|| self.network.names(), |agent| vec![agent.into()]);
        let all = Survey::of(self.network, &agents);
        let ids: HashSet<_> = match self.folder {
            _ if self.only_unread => all.unread(),
            Some(folder) => {
                let copies = all.copies.iter().filter(|it| it.folder == folder);
                copies.map(|it| it.entry.id.as_str()).collect()
            }
            None => return all,
        };
        all.part(&|copy| ids.contains(copy.entry.id.as_str()))
    }

    fn among(&self, index: Index, query: Option<&Query>) -> Selected {
        let is_in_place = |letter: &Letter, agent| {
            let mut copies = index.copies(&letter.id, agent).into_iter();
            copies.any(|(folder, _)| self.folder.is_none_or(|wanted| wanted == folder))
        };
        let mut letters = index.letters();
        letters.retain(|letter| {
            self.agent.is_none_or(|agent| is_in_place(letter, agent))
                && (!self.only_unread || self.is_unread(letter))
                && query.is_none_or(|query| query.matches(letter))
        });
        let older = letters.drain(..letters.len().saturating_sub(self.limit)).count();
        let complaint = complaint(&index.faults);
        index.abandon();
        Selected { letters, has_older: older > 0, complaint }
    }
}

/// Copies in one mailbox, as its owner lists them.
pub struct Contents {
    /// Newest first.
    pub copies: Vec<OwnCopy>,
    /// Older ones, which were not opened.
    pub left_out: usize,
    /// Among both, if nothing was searched for.
    pub unread: usize,
    pub complaint: Option<String>,
}

pub struct OwnCopy {
    pub folder: Folder,
    pub is_unread: bool,
    pub message: Message,
}

impl Mailbox {
    /// All that match, or with no query at least the `count` newest and the `count` newest unread.
    pub fn contents(&self, folders: &[Folder], query: Option<&Query>, count: usize) -> Contents {
        let list = |mailbox: &Self, folder| {
            if folders.contains(&folder) { mailbox.entries(folder).collect() } else { Vec::new() }
        };
        let all = Survey::gather(&self.network, std::slice::from_ref(&self.owner), &list);
        let unread = all.unread();
        let part = all.latest(if query.is_some() { usize::MAX } else { count }, &unread);
        let entries: Vec<_> = part.copies.iter().map(|it| &it.entry).collect();
        let loaded = Entry::load_all(&entries, &self.network, query, &|message| message);

        let (mut copies, mut faults, mut missed) = (Vec::new(), Vec::new(), 0);
        for (copy, message) in part.copies.iter().zip(loaded) {
            let is_unread = copy.folder == Folder::Inbox && unread.contains(copy.entry.id.as_str());
            match message {
                Ok(message) => copies.push(OwnCopy { folder: copy.folder, is_unread, message }),
                Err(miss) => {
                    missed += usize::from(is_unread);
                    faults.extend(copy.entry.fault(miss));
                }
            }
        }
        copies.order_by(|one, other| {
            let (one, other) = (&one.message.letter, &other.message.letter);
            (other.at, &other.id).cmp(&(one.at, &one.id))
        });
        Contents {
            copies,
            left_out: all.count() - part.count(),
            unread: unread.len().saturating_sub(missed),
            complaint: complaint(&faults),
        }
    }
}
