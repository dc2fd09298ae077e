//! Sending what has come due anywhere in the network, whether or not its sender is running.
//!
//! Whoever leaves mail to be sent later rings a bell: one file that every process watches. Until
//! it rings again or the time comes, a process has no outbox to look in.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use super::Mailbox;
use super::entry::{Entry, complaint};
use super::outbox::{STAGING, now, random_tail};
use crate::capability::network::Network;
use crate::platform::dirs::create_private;
use crate::protocol::order::Order;

const BELL: &str = "bell";
const RETRY_MS: i64 = 60_000;
/// A parcel that has been in the making for this long was left by a crash.
const STALE_AFTER: Duration = Duration::from_hours(1);

pub struct Dispatcher {
    network: Network,
    /// What the bell said at the last round. `None` before the first.
    heard: Option<Vec<u8>>,
    next: Option<i64>,
    /// What went wrong in the last round.
    pub failures: Vec<String>,
}

fn bell_folder(network: &Network) -> PathBuf {
    network.root().join(".mail")
}

/// If this fails, the mail still goes out when a process next starts.
pub(super) fn ring(network: &Network) {
    let folder = bell_folder(network);
    let _ = create_private(&folder).and_then(|()| fs::write(folder.join(BELL), random_tail()));
}

impl Dispatcher {
    pub fn new(network: &Network) -> Self {
        Self { network: network.clone(), heard: None, next: None, failures: Vec::new() }
    }

    /// The folder whose file events call for a [`Self::run`].
    pub fn watched(&self) -> PathBuf {
        let folder = bell_folder(&self.network);
        let _ = create_private(&folder);
        folder
    }

    /// Says when there is more to do. The first call also finishes what a crash left.
    pub fn run(&mut self) -> Option<Timestamp> {
        let bell = Some(fs::read(bell_folder(&self.network).join(BELL)).unwrap_or_default());
        if bell != self.heard || self.next.is_some_and(|next| next <= now()) {
            (self.heard, self.next, self.failures) = (bell, None, Vec::new());
            for name in self.network.names() {
                if let Ok(mailbox) = Mailbox::of(&self.network, &name) {
                    self.round(&mailbox);
                }
            }
        }
        self.next.and_then(|next| Timestamp::from_millisecond(next).ok())
    }

    fn round(&mut self, mailbox: &Mailbox) {
        self.await_next(mailbox, mailbox.fire_schedules());
        let faults = [mailbox.faults_in_outbox(), mailbox.faults_in_schedules()].concat();
        self.failures.extend(complaint(&faults));
        let mut parcels: Vec<_> = mailbox.parcels().collect();
        parcels.order_by_key(|parcel| parcel.due);
        for parcel in parcels {
            let waits = parcel.due > now();
            let next =
                if waits { Ok(Some(parcel.due)) } else { mailbox.deliver(&parcel).map(|()| None) };
            self.await_next(mailbox, next);
        }
        for path in Entry::list(&mailbox.dir.join(STAGING)).map(|entry| entry.path()) {
            let changed = path.metadata().and_then(|facts| facts.modified());
            if changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > STALE_AFTER)) {
                let _ = fs::remove_dir_all(path);
            }
        }
    }

    fn await_next(&mut self, sender: &Mailbox, next: anyhow::Result<Option<i64>>) {
        let next = next.unwrap_or_else(|error| {
            self.failures
                .push(format!("Mail from {} waits in its outbox: {error:#}", sender.owner));
            Some(now() + RETRY_MS)
        });
        self.next = self.next.into_iter().chain(next).min();
    }
}
