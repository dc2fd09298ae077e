//! All the mail of a network, with the copies of each letter joined, kept current cheaply.
//!
//! A letter's file is read once. Copies that share an id are one letter; the kernel's do not, and
//! are joined by their content. Nothing here writes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;
use std::time::Duration;

use super::marks::Mark;
use super::{Folder, Mailbox, Message};
use crate::capability::network::Network;
use crate::protocol::{Letter, MailVolume};

/// How far back among letters of the same content a copy looks for the others.
const TWINS_TRIED: usize = 8;

pub struct Index {
    pub(super) network: Network,
    pub(super) letters: HashMap<String, Known>,
    /// The letter of each copy that has an id of its own.
    pub(super) aliases: HashMap<String, String>,
    mailboxes: HashMap<String, Holdings>,
    /// The letters with each content, oldest first, if their copies share no id.
    twins: HashMap<u64, Vec<String>>,
    /// The latest letter on each topic between two agents.
    topics: HashMap<u64, String>,
    pub(super) volumes: BTreeMap<(String, String), u32>,
}

pub(super) struct Known {
    pub letter: Arc<Letter>,
    pub copies: Vec<Place>,
    /// `None` if its copies share their id.
    content: Option<u64>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Place {
    pub agent: String,
    pub folder: Folder,
    pub id: String,
}

#[derive(Default)]
struct Holdings {
    /// For each folder, the letter of each copy.
    copies: [HashMap<String, String>; 3],
    read: BTreeSet<String>,
    held: BTreeSet<String>,
}

/// The letters that an update has touched, each as it was before. `None` for a new one.
type Touched = HashMap<String, Option<Arc<Letter>>>;

#[derive(Default)]
pub struct Changes {
    pub arrived: Vec<Arc<Letter>>,
    pub updated: Vec<Arc<Letter>>,
    pub removed: Vec<String>,
    pub volumes: Vec<MailVolume>,
    /// The agents with a letter that is still being written, and when to look again.
    pub unfinished: HashMap<String, Duration>,
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

fn topic_key(letter: &Letter, recipient: &str) -> u64 {
    let from = letter.from.as_str();
    hash((letter.topic(), from.min(recipient), from.max(recipient)))
}

fn is_reply(letter: &Letter) -> bool {
    letter.topic() != letter.subject.trim()
}

impl Index {
    pub fn new(network: &Network) -> Self {
        let (letters, aliases, mailboxes, twins, topics, volumes) = Default::default();
        Self { network: network.clone(), letters, aliases, mailboxes, twins, topics, volumes }
    }

    pub fn load(network: &Network) -> Self {
        let mut index = Self::new(network);
        index.update(&network.names());
        index
    }

    /// Looks at the mailboxes of these agents again.
    pub fn update(&mut self, agents: &[String]) -> Changes {
        let mailboxes: Vec<_> =
            agents.iter().filter_map(|name| Mailbox::of(&self.network, name).ok()).collect();
        let (mut changes, mut touched) = (Changes::default(), Touched::new());
        let (mut loaded, mut unloaded, mut shared) = (Vec::new(), Vec::new(), HashSet::new());
        // The sender's copy says the most, and with it read the others need not be.
        for folder in [Folder::Sent, Folder::Inbox, Folder::Archive] {
            for mailbox in &mailboxes {
                let agent = &mailbox.owner;
                let holdings = self.mailboxes.entry(agent.clone()).or_default();
                let mut gone = std::mem::take(&mut holdings.copies[folder as usize]);
                for entry in mailbox.entries(folder) {
                    if let Some((id, letter)) = gone.remove_entry(&entry.id) {
                        holdings.copies[folder as usize].insert(id, letter);
                        continue;
                    }
                    let place = Place { agent: agent.clone(), folder, id: entry.id.clone() };
                    let is_known = shared.contains(&entry.id)
                        || self.letters.get(&entry.id).is_some_and(|it| it.content.is_none());
                    if is_known && folder != Folder::Sent {
                        unloaded.push(place);
                    } else if let Some(message) = entry.load(&self.network) {
                        shared.extend(message.shares_id.then_some(entry.id));
                        loaded.push((place, message));
                    } else if let Some(wait) = entry.retry_after() {
                        let soonest = changes.unfinished.entry(agent.clone()).or_insert(wait);
                        *soonest = wait.min(*soonest);
                    }
                }
                for (id, letter) in gone {
                    let place = Place { agent: agent.clone(), folder, id };
                    if let Some(known) = self.touch(&letter, &mut touched) {
                        known.copies.retain(|it| *it != place);
                    }
                }
            }
        }
        // The kernel gives whole seconds, so its answer may seem to be the earlier letter.
        loaded.sort_by_key(|(_, it)| (it.letter.at / 1000, is_reply(&it.letter), it.letter.at));
        for (place, message) in loaded {
            let letter = self.take_in(&place, message, &mut touched);
            self.put(place, letter, &mut touched);
        }
        for place in unloaded {
            let letter = place.id.clone();
            self.put(place, letter, &mut touched);
        }
        mailboxes.iter().for_each(|mailbox| self.update_marks(mailbox, &mut touched));
        self.settle(touched, changes)
    }

    fn touch(&mut self, letter: &str, touched: &mut Touched) -> Option<&mut Known> {
        let known = self.letters.get_mut(letter)?;
        touched.entry(letter.into()).or_insert_with(|| Some(known.letter.clone()));
        Some(known)
    }

    fn put(&mut self, place: Place, letter: String, touched: &mut Touched) {
        if let Some(known) = self.touch(&letter, touched) {
            known.copies.push(place.clone());
        }
        let holdings = self.mailboxes.entry(place.agent).or_default();
        holdings.copies[place.folder as usize].insert(place.id, letter);
    }

    /// The id of the letter that this is a copy of, which is added if it is new.
    fn take_in(&mut self, place: &Place, message: Message, touched: &mut Touched) -> String {
        let Message { mut letter, in_reply_to, shares_id, .. } = message;
        let content =
            (!shares_id).then(|| hash((&letter.from, &letter.to, &letter.subject, &letter.body)));
        if let Some(id) = self.same_letter(place, content) {
            if id != place.id {
                self.aliases.insert(place.id.clone(), id.clone());
            }
            if let Some(known) = self.touch(&id, touched).filter(|_| place.folder == Folder::Sent) {
                let Letter { thread, at, .. } = Letter::clone(&known.letter);
                known.letter = Arc::new(Letter { id: id.clone(), thread, at, ..letter });
            }
            return id;
        }
        while self.letters.contains_key(&letter.id) {
            letter.id = format!("{}@{}", letter.id, place.agent);
        }
        let by_topic = || {
            let recipient = letter.recipients().next().filter(|_| is_reply(&letter))?;
            self.topics.get(&topic_key(&letter, recipient))
        };
        if let Some(earlier) = in_reply_to.as_ref().or_else(by_topic).and_then(|id| self.known(id))
        {
            letter.thread.clone_from(&earlier.letter.thread);
            letter.at = letter.at.max(earlier.letter.at + 1);
        }
        let id = letter.id.clone();
        self.topics.extend(letter.recipients().map(|name| (topic_key(&letter, name), id.clone())));
        if let Some(content) = content {
            self.twins.entry(content).or_default().push(id.clone());
        }
        self.letters
            .insert(id.clone(), Known { letter: letter.into(), copies: Vec::new(), content });
        touched.insert(id.clone(), None);
        id
    }

    /// By the id of any of its copies.
    pub(super) fn known(&self, id: &str) -> Option<&Known> {
        self.letters.get(id).or_else(|| self.letters.get(self.aliases.get(id)?))
    }

    fn same_letter(&self, place: &Place, content: Option<u64>) -> Option<String> {
        let is_sent = |place: &Place| place.folder == Folder::Sent;
        let has_room = |known: &&Known| {
            !known.copies.iter().any(|it| it.agent == place.agent && is_sent(it) == is_sent(place))
        };
        let twin = || {
            let latest = self.twins.get(&content?)?.iter().rev().take(TWINS_TRIED);
            latest.filter_map(|id| self.letters.get(id)).find(has_room)
        };
        let same = self.known(&place.id).filter(|known| known.content == content).or_else(twin);
        same.map(|known| known.letter.id.clone())
    }

    fn update_marks(&mut self, mailbox: &Mailbox, touched: &mut Touched) {
        let marks = mailbox.marks().by_id.into_iter();
        let held = marks.filter(|(_, mark)| *mark == Mark::Held).map(|(id, _)| id).collect();
        let (read, holdings) =
            (mailbox.read_ids(), self.mailboxes.entry(mailbox.owner.clone()).or_default());
        let changed = holdings
            .read
            .symmetric_difference(&read)
            .chain(holdings.held.symmetric_difference(&held));
        let inbox = &holdings.copies[Folder::Inbox as usize];
        let changed: Vec<_> = changed.filter_map(|id| inbox.get(id).cloned()).collect();
        (holdings.read, holdings.held) = (read, held);
        for letter in changed {
            self.touch(&letter, touched);
        }
    }

    /// Derives the marks of the touched letters from their copies, and says what differs.
    fn settle(&mut self, touched: Touched, mut changes: Changes) -> Changes {
        let mut shifts = BTreeMap::<(String, String), i32>::new();
        let mut count = |letter: &Letter, shift: i32| {
            for name in letter.recipients() {
                *shifts.entry((letter.from.clone(), name.into())).or_default() += shift;
            }
        };
        for (id, before) in touched {
            let Some(known) = self.letters.get_mut(&id) else { continue };
            before.iter().for_each(|letter| count(letter, -1));
            if known.copies.is_empty() {
                self.letters.remove(&id);
                changes.removed.push(id);
                continue;
            }
            let letter = Arc::make_mut(&mut known.letter);
            (letter.unread_by, letter.held_for) = (Vec::new(), Vec::new());
            for Place { agent, folder, id } in &known.copies {
                if *folder != Folder::Sent && !letter.recipients().any(|name| name == agent) {
                    letter.bcc.push(agent.clone());
                }
                let holdings = self.mailboxes.get(agent).filter(|_| *folder == Folder::Inbox);
                if let Some(holdings) = holdings.filter(|it| !it.read.contains(id)) {
                    letter.unread_by.push(agent.clone());
                    letter.held_for.extend(holdings.held.contains(id).then(|| agent.clone()));
                }
            }
            count(letter, 1);
            match before {
                None => changes.arrived.push(known.letter.clone()),
                Some(before) if before != known.letter => {
                    changes.updated.push(known.letter.clone())
                }
                Some(_) => {}
            }
        }
        changes.arrived.sort_by(|a, b| (a.at, &a.id).cmp(&(b.at, &b.id)));
        for ((from, to), shift) in shifts.into_iter().filter(|(_, shift)| *shift != 0) {
            let count = self.volumes.entry((from.clone(), to.clone())).or_default();
            *count = count.saturating_add_signed(shift);
            changes.volumes.push(MailVolume { from, to, count: *count });
        }
        changes
    }
}
