//! All the mail of a network, with the copies of each letter joined, kept current cheaply.
//!
//! A letter's file is read once. Copies that share an id are one letter; the kernel's do not, and
//! are joined by their content. Nothing here writes.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::time::Duration;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashMapExt, HashSet};

use super::entry::{Entry, Miss};
use super::marks::Mark;
use super::survey::{Listed, Survey};
use super::{Folder, Mailbox, Message, Query};
use crate::capability::network::Network;
use crate::protocol::{Letter, MailVolume};

/// How far back among letters of the same content a copy looks for the others.
const TWINS_TRIED: usize = 8;
/// More of a body than one row of a listing can show.
const HEAD_BYTES: usize = 1024;

/// A letter's place in [`Index::letters`].
type Number = usize;

pub struct Index {
    pub(super) network: Network,
    /// `None` for one that has been deleted.
    pub(super) letters: Vec<Option<Known>>,
    /// By the id of each letter, and of each copy that has an id of its own.
    pub(super) numbers: HashMap<Arc<str>, Number>,
    mailboxes: HashMap<Arc<str>, Holdings>,
    /// The latest letter with each content, if its copies share no id.
    twins: HashMap<u64, Number>,
    /// The latest letter on each topic between two agents.
    topics: HashMap<u64, Number>,
    pub(super) volumes: BTreeMap<(String, String), u32>,
    /// The letters that this update has touched, each as it was before. `None` for a new one.
    touched: Vec<(Number, Option<Arc<Letter>>)>,
    /// The files that the last update could not read.
    pub faults: Vec<String>,
}

/// How much of the letters an index takes in.
#[derive(Clone, Copy)]
enum Intake<'a> {
    Whole,
    /// Only those that match, and of a body only the start, if there is no subject.
    Heads(Option<&'a Query>),
}

pub(super) struct Known {
    pub letter: Arc<Letter>,
    pub copies: Vec<Place>,
    /// `None` if its copies share their id.
    pub content: Option<u64>,
    earlier_twin: Option<Number>,
    is_touched: bool,
}

#[derive(PartialEq, Eq)]
pub(super) struct Place {
    pub agent: Arc<str>,
    pub folder: Folder,
    pub id: Arc<str>,
}

#[derive(Default)]
struct Holdings {
    /// For each folder, the letter of each copy.
    copies: [HashMap<Arc<str>, Number>; 3],
    read: BTreeSet<String>,
    held: BTreeSet<String>,
}

/// A copy that has been read, with all the work done that needs no other, since threads share that.
struct Digest {
    letter: Arc<Letter>,
    id: Arc<str>,
    at: i64,
    in_reply_to: Option<String>,
    content: Option<u64>,
    /// The topic with the first recipient, and with the others. Each is the same in both directions.
    topics: (Option<u64>, Vec<u64>),
    is_reply: bool,
}

#[derive(Default)]
pub struct Changes {
    pub arrived: Vec<Arc<Letter>>,
    pub updated: Vec<Arc<Letter>>,
    pub removed: Vec<String>,
    pub volumes: Vec<MailVolume>,
    /// The agents with a letter that is still being written, and when to look again.
    pub unfinished: HashMap<String, Duration>,
    /// Those of [`Index::faults`] that are no longer being written.
    pub abandoned: Vec<String>,
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

impl Digest {
    fn of(Message { mut letter, in_reply_to, shares_id, .. }: Message, intake: Intake) -> Self {
        let content =
            (!shares_id).then(|| hash((&letter.from, &letter.to, &letter.subject, &letter.body)));
        if let Intake::Heads(_) = intake {
            let body = if letter.subject.is_empty() { letter.body.trim_start() } else { "" };
            letter.body = body[..body.floor_char_boundary(HEAD_BYTES)].into();
        }
        let (topic, from) = (letter.topic(), letter.from.as_str());
        let topics = {
            let mut keys = letter.recipients().map(|to| hash((topic, from.min(to), from.max(to))));
            (keys.next(), keys.collect())
        };
        let (id, at, is_reply) = (letter.id.as_str().into(), letter.at, letter.is_reply());
        Self { letter: letter.into(), id, at, in_reply_to, content, topics, is_reply }
    }
}

impl Index {
    pub fn new(network: &Network) -> Self {
        let (letters, numbers, mailboxes, twins, topics, volumes, touched, faults) =
            Default::default();
        let network = network.clone();
        Self { network, letters, numbers, mailboxes, twins, topics, volumes, touched, faults }
    }

    pub fn load(network: &Network) -> Self {
        Self::of(network, Survey::of(network, &network.names()))
    }

    pub fn of(network: &Network, survey: Survey) -> Self {
        let mut index = Self::new(network);
        index.update(survey);
        index
    }

    /// For counting and for rows: it has the letters that match, with little or none of each body.
    pub fn of_heads(network: &Network, survey: Survey, query: Option<&Query>) -> Self {
        let mut index = Self::new(network);
        index.take(survey, Intake::Heads(query));
        index
    }

    /// Takes the surveyed mailboxes to hold those copies and no others.
    pub fn update(&mut self, survey: Survey) -> Changes {
        self.take(survey, Intake::Whole)
    }

    fn take(&mut self, Survey { mailboxes, copies }: Survey, intake: Intake) -> Changes {
        let mut changes = Changes::default();
        let fresh = self.keep_only(&mailboxes, copies);
        self.faults.clear();
        // The sender's copy says the most, and with it read the others need not be.
        let (sent, received): (Vec<_>, Vec<_>) =
            fresh.iter().partition(|it| it.folder == Folder::Sent);
        let (mut loaded, mut shared) = (Vec::new(), HashSet::default());
        self.read(&sent, intake, (&mut loaded, &mut shared), &mut changes);
        let (plain, unknown): (Vec<_>, Vec<_>) =
            received.into_iter().partition(|copy: &&Listed| {
                let id = copy.entry.id.as_str();
                shared.contains(id) || self.known(id).is_some_and(|it| it.content.is_none())
            });
        self.read(&unknown, intake, (&mut loaded, &mut shared), &mut changes);
        // The kernel gives whole seconds, so its answer may seem to be the earlier letter.
        loaded.sort_by_cached_key(|(_, it)| (it.at / 1000, it.is_reply, it.at));
        self.letters.reserve(loaded.len());
        self.numbers.reserve(loaded.len());
        self.twins.reserve(loaded.len());
        for (copy, digest) in loaded {
            let place = Place::of(copy, digest.id.clone());
            let number = self.take_in(&place, digest);
            self.put(place, number);
        }
        for copy in plain {
            let known = self.numbers.get_key_value(copy.entry.id.as_str());
            if let Some((id, &number)) = known.filter(|it| self.letters[*it.1].is_some()) {
                self.put(Place::of(copy, id.clone()), number);
            }
        }
        mailboxes.iter().for_each(|mailbox| self.update_marks(mailbox));
        self.settle(changes)
    }

    /// Forgets the copies that are gone, and gives those that are new.
    fn keep_only(&mut self, mailboxes: &[Mailbox], mut copies: Vec<Listed>) -> Vec<Listed> {
        let mut gone = HashMap::new();
        for Mailbox { owner, .. } in mailboxes {
            let holdings = self.mailboxes.entry(owner.as_str().into()).or_default();
            gone.entry(owner.as_str()).or_insert_with(|| std::mem::take(&mut holdings.copies));
        }
        gone.retain(|_, folders| folders.iter().any(|it| !it.is_empty()));
        copies.retain(|Listed { agent, folder, entry }| {
            let before = gone.get_mut(&**agent).map(|folders| &mut folders[*folder as usize]);
            let Some((id, number)) = before.and_then(|it| it.remove_entry(entry.id.as_str()))
            else {
                return true;
            };
            self.holdings(agent).copies[*folder as usize].insert(id, number);
            false
        });
        for (agent, folders) in gone {
            for (folder, ids) in Folder::ALL.into_iter().zip(folders) {
                for (id, number) in ids {
                    let place = Place { agent: agent.into(), folder, id };
                    if let Some(known) = self.touch(number) {
                        known.copies.retain(|it| *it != place);
                    }
                }
            }
        }
        copies
    }

    /// Adds those that give a letter to `loaded`, and the ids that copies share to `shared`.
    fn read<'a>(
        &mut self,
        copies: &[&'a Listed],
        intake: Intake,
        (loaded, shared): (&mut Vec<(&'a Listed, Digest)>, &mut HashSet<&'a str>),
        changes: &mut Changes,
    ) {
        let entries: Vec<_> = copies.iter().map(|it| &it.entry).collect();
        let query = if let Intake::Heads(query) = intake { query } else { None };
        let digests = Entry::load_all(&entries, &self.network, query, &|it| Digest::of(it, intake));
        for (&copy, digest) in copies.iter().zip(digests) {
            let shares_id = match digest {
                Ok(digest) => loaded.push_mut((copy, digest)).1.content.is_none(),
                Err(Miss::Unwanted { shares_id }) => shares_id,
                Err(miss) => {
                    self.faults.extend(copy.entry.fault(miss));
                    if let Some(wait) = copy.entry.retry_after() {
                        let soonest =
                            changes.unfinished.entry(copy.agent.to_string()).or_insert(wait);
                        *soonest = wait.min(*soonest);
                    } else {
                        changes.abandoned.extend(copy.entry.fault(miss));
                    }
                    false
                }
            };
            if shares_id {
                shared.insert(&copy.entry.id);
            }
        }
    }

    fn holdings(&mut self, agent: &Arc<str>) -> &mut Holdings {
        self.mailboxes.entry(agent.clone()).or_default()
    }

    fn touch(&mut self, number: Number) -> Option<&mut Known> {
        let known = self.letters[number].as_mut()?;
        if !std::mem::replace(&mut known.is_touched, true) {
            self.touched.push((number, Some(known.letter.clone())));
        }
        Some(known)
    }

    fn put(&mut self, place: Place, number: Number) {
        let copies = &mut self.holdings(&place.agent).copies[place.folder as usize];
        // A folder and a flat file may have one id.
        if copies.contains_key(&place.id) {
            return;
        }
        copies.insert(place.id.clone(), number);
        if let Some(known) = self.touch(number) {
            known.copies.push(place);
        }
    }

    /// The letter that this is a copy of, which is added if it is new.
    fn take_in(&mut self, place: &Place, mut digest: Digest) -> Number {
        let (namesake, content) = (self.number_of(&place.id), digest.content);
        if let Some(number) = self.same_letter(place, namesake, content) {
            if namesake.is_none() {
                self.numbers.insert(place.id.clone(), number);
            }
            if let Some(known) = self.touch(number).filter(|_| place.folder == Folder::Sent) {
                let Letter { id, thread, at, .. } = Letter::clone(&known.letter);
                let sent = Arc::unwrap_or_clone(digest.letter);
                known.letter = Arc::new(Letter { id, thread, at, ..sent });
            }
            return number;
        }
        let mut id = place.id.clone();
        while namesake.is_some() && self.number_of(&id).is_some() {
            id = format!("{id}@{}", place.agent).into();
            Arc::make_mut(&mut digest.letter).id = id.to_string();
        }
        let earlier = match &digest.in_reply_to {
            Some(id) => self.number_of(id),
            None if digest.is_reply => {
                digest.topics.0.and_then(|key| self.topics.get(&key).copied())
            }
            None => None,
        };
        if let Some(earlier) = earlier.and_then(|number| self.letters[number].as_ref()) {
            let letter = Arc::make_mut(&mut digest.letter);
            letter.thread.clone_from(&earlier.letter.thread);
            letter.at = letter.at.max(earlier.letter.at + 1);
        }
        let number = self.letters.len();
        self.topics
            .extend(digest.topics.0.iter().chain(&digest.topics.1).map(|key| (*key, number)));
        self.numbers.insert(id, number);
        self.touched.push((number, None));
        self.letters.push(Some(Known {
            letter: digest.letter,
            copies: Vec::with_capacity(1),
            content,
            earlier_twin: content.and_then(|content| self.twins.insert(content, number)),
            is_touched: true,
        }));
        number
    }

    fn number_of(&self, id: &str) -> Option<Number> {
        self.numbers.get(id).copied().filter(|number| self.letters[*number].is_some())
    }

    /// By the id of any of its copies.
    pub(super) fn known(&self, id: &str) -> Option<&Known> {
        self.letters[*self.numbers.get(id)?].as_ref()
    }

    fn same_letter(
        &self,
        place: &Place,
        namesake: Option<Number>,
        content: Option<u64>,
    ) -> Option<Number> {
        let known = |number: &Number| self.letters[*number].as_ref();
        let is_sent = |place: &Place| place.folder == Folder::Sent;
        let has_room = |known: &Known| {
            !known.copies.iter().any(|it| it.agent == place.agent && is_sent(it) == is_sent(place))
        };
        let twin = || {
            let latest = self.twins.get(&content?).copied();
            let twins = std::iter::successors(latest, |number| known(number)?.earlier_twin);
            twins.take(TWINS_TRIED).find(|number| known(number).is_some_and(has_room))
        };
        namesake
            .filter(|number| known(number).is_some_and(|it| it.content == content))
            .or_else(twin)
    }

    fn update_marks(&mut self, mailbox: &Mailbox) {
        let holdings = self.mailboxes.get(mailbox.owner.as_str());
        if holdings.is_none_or(|it| it.copies[Folder::Inbox as usize].is_empty()) {
            return;
        }
        let marks = mailbox.marks();
        let (read, held) = (mailbox.read_ids_by(&marks), marks.ids_with(Mark::Held).collect());
        let holdings = self.holdings(&mailbox.owner.as_str().into());
        let changed = holdings
            .read
            .symmetric_difference(&read)
            .chain(holdings.held.symmetric_difference(&held));
        let inbox = &holdings.copies[Folder::Inbox as usize];
        let changed: Vec<_> = changed.filter_map(|id| inbox.get(id.as_str()).copied()).collect();
        (holdings.read, holdings.held) = (read, held);
        for number in changed {
            self.touch(number);
        }
    }

    /// Derives the marks of the touched letters from their copies, and says what differs.
    fn settle(&mut self, mut changes: Changes) -> Changes {
        let mut outdated = Vec::new();
        for (number, before) in std::mem::take(&mut self.touched) {
            if let Some(gone) = self.letters[number].take_if(|it| it.copies.is_empty()) {
                self.numbers.remove(gone.letter.id.as_str());
                changes.removed.extend(before.iter().map(|it| it.id.clone()));
                outdated.extend(before);
                continue;
            }
            let Some(known) = &mut self.letters[number] else { continue };
            known.is_touched = false;
            let letter = Arc::make_mut(&mut known.letter);
            (letter.unread_by, letter.held_for) = (Vec::new(), Vec::new());
            for Place { agent, folder, id } in &known.copies {
                if *folder != Folder::Sent && !letter.recipients().any(|name| name == &**agent) {
                    letter.bcc.push(agent.to_string());
                }
                let holdings = self.mailboxes.get(agent).filter(|_| *folder == Folder::Inbox);
                if let Some(holdings) = holdings.filter(|it| !it.read.contains(&**id)) {
                    letter.unread_by.push(agent.to_string());
                    letter
                        .held_for
                        .extend(holdings.held.contains(&**id).then(|| agent.to_string()));
                }
            }
            match before {
                None => changes.arrived.push(known.letter.clone()),
                Some(before) if before != known.letter => {
                    changes.updated.push(known.letter.clone());
                    outdated.push(before);
                }
                Some(_) => {}
            }
        }
        changes.volumes =
            self.recount([(&outdated, -1), (&changes.arrived, 1), (&changes.updated, 1)]);
        changes
    }

    /// Gives the pairs whose count differs.
    fn recount(&mut self, shifted: [(&[Arc<Letter>], i32); 3]) -> Vec<MailVolume> {
        let mut shifts = HashMap::<(&str, &str), i32>::new();
        for (letters, shift) in shifted {
            for letter in letters {
                letter
                    .recipients()
                    .for_each(|to| *shifts.entry((&letter.from, to)).or_default() += shift);
            }
        }
        let shift = |((from, to), shift): ((&str, &str), i32)| {
            let count = self.volumes.entry((from.into(), to.into())).or_default();
            *count = count.saturating_add_signed(shift);
            MailVolume { from: from.into(), to: to.into(), count: *count }
        };
        shifts.into_iter().filter(|(_, shift)| *shift != 0).map(shift).collect()
    }
}

impl Place {
    fn of(copy: &Listed, id: Arc<str>) -> Self {
        Self { agent: copy.agent.clone(), folder: copy.folder, id }
    }
}
