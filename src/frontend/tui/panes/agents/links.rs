//! Who knows whom, who mails whom, and the letters that are on their way.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, VecDeque};

use super::roster::Roster;
use crate::protocol::order::Order;
use crate::protocol::text::one_line;
use crate::protocol::{MailEvent, MailVolume};

/// How long a letter takes along its edge.
pub const FLIGHT_MS: i64 = 1400;
/// More at once could not be followed by eye.
const MAX_FLIGHTS: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    Spawns,
    Contacts,
    Mail,
}

#[derive(Debug, Clone, Copy)]
pub struct Link {
    pub layer: Layer,
    /// Two nodes, the lower first.
    pub ends: [usize; 2],
    /// How much arrives at each end.
    pub arriving: [u32; 2],
}

/// Two nodes as the ends of a link.
pub fn pair(a: usize, b: usize) -> [usize; 2] {
    [a.min(b), a.max(b)]
}

impl Link {
    pub fn weight(&self) -> u32 {
        self.arriving[0].saturating_add(self.arriving[1])
    }
}

pub struct Flight {
    pub from: String,
    pub to: String,
    pub subject: String,
    pub since: i64,
}

impl Flight {
    /// Its sender and its recipient, if both are drawn.
    pub fn nodes(&self, roster: &Roster) -> Option<[usize; 2]> {
        Some([roster.find(&self.from)?, roster.find(&self.to)?])
    }
}

#[derive(Default)]
pub struct Links {
    volumes: HashMap<(String, String), u32>,
    /// `None` once the agents or the mail have changed.
    links: Option<Vec<Link>>,
    flights: VecDeque<Flight>,
}

impl Links {
    pub fn outdate(&mut self) {
        self.links = None;
    }

    pub fn fold(&mut self, event: &MailEvent, at: i64) {
        let volumes = match event {
            MailEvent::MailLoaded { volumes, .. } => {
                self.volumes.clear();
                volumes
            }
            MailEvent::MailChanged { arrived, volumes, .. } => {
                for letter in &arrived[arrived.len().saturating_sub(MAX_FLIGHTS)..] {
                    let recipients = letter.recipients().filter(|to| *to != letter.from);
                    self.flights.extend(recipients.take(MAX_FLIGHTS).map(|to| Flight {
                        from: letter.from.clone(),
                        to: to.to_owned(),
                        subject: one_line(&letter.subject, 100),
                        since: at,
                    }));
                }
                self.flights.drain(..self.flights.len().saturating_sub(MAX_FLIGHTS));
                volumes
            }
            _ => return,
        };
        let entry =
            |MailVolume { from, to, count }: &MailVolume| ((from.clone(), to.clone()), *count);
        self.volumes.extend(volumes.iter().map(entry));
        self.links.take_if(|_| !volumes.is_empty() || self.volumes.is_empty());
    }

    /// The oldest first.
    pub fn flights(&self, now: i64) -> impl Iterator<Item = &Flight> {
        self.flights.iter().filter(move |it| (0..FLIGHT_MS).contains(&now.saturating_sub(it.since)))
    }

    /// Contacts and mail, the heaviest first.
    pub fn all(&mut self, roster: &Roster) -> &[Link] {
        self.links.get_or_insert_with(|| {
            let contacts = roster.agents().flat_map(|agent| {
                agent.contacts.iter().map(move |contact| (Layer::Contacts, &agent.name, contact, 1))
            });
            let mail =
                self.volumes.iter().map(|((from, to), count)| (Layer::Mail, from, to, *count));
            let mut pairs: BTreeMap<_, [u32; 2]> = BTreeMap::new();
            for (layer, from, to, count) in contacts.chain(mail) {
                if let (Some(from), Some(to), 1..) = (roster.find(from), roster.find(to), count)
                    && from != to
                {
                    let arriving = pairs.entry((layer, pair(from, to))).or_default();
                    arriving[usize::from(to > from)] = count;
                }
            }
            let links =
                pairs.into_iter().map(|((layer, ends), arriving)| Link { layer, ends, arriving });
            let mut links: Vec<_> = links.collect();
            links.order_by_key(|link| Reverse((link.layer, link.weight())));
            links
        })
    }
}
