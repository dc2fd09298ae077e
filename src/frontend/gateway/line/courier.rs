//! Delivers a channel's answers: in order within a chat, and with no chat holding up another.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout};

use super::{Backoff, Line};
use crate::frontend::gateway::channel::ChannelError;
use crate::frontend::gateway::hub::Hub;
use crate::frontend::gateway::ledger::Parcel;
use crate::frontend::gateway::trial::{MOST_CRASHES, Trial};

const SEND_TIME: Duration = Duration::from_secs(120);
const DAYS_OF_TRYING: u32 = 3;
/// About an hour of failures. Days in which troop was off say nothing about the service.
const LEAST_ATTEMPTS: u32 = 20;
const DISK_PAUSE: Duration = Duration::from_secs(30);

struct Courier {
    hub: Arc<Hub>,
    line: Arc<Line>,
    /// The parcels that have failed, and when each is tried again.
    delayed: HashMap<i64, (Backoff, Instant)>,
}

/// A send that is under way is finished before a stop, or it would be sent again after it.
pub async fn deliver(hub: Arc<Hub>, line: Arc<Line>) {
    let mut courier = Courier { hub: hub.clone(), line: line.clone(), delayed: HashMap::new() };
    loop {
        let next = courier.round().await.unwrap_or_else(|error| {
            line.log(format_args!("{error:#}"));
            Some(Instant::now() + DISK_PAUSE)
        });
        tokio::select! {
            biased;
            () = hub.stopping.cancelled() => return,
            () = line.posted.notified() => {}
            () = sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
        }
    }
}

impl Courier {
    /// Tries each chat's next parcel. Says when another round is due.
    async fn round(&mut self) -> anyhow::Result<Option<Instant>> {
        let mut due = Vec::new();
        for parcel in self.hub.ledger.next_parcels(self.line.name.clone()).await? {
            let later = self.delayed.get(&parcel.number).map(|(_, time)| *time);
            due.push(match later.filter(|time| *time > Instant::now()) {
                Some(time) => time,
                None if self.hub.stopping.is_cancelled() => break,
                None => self.attempt(parcel).await,
            });
        }
        Ok(due.into_iter().min())
    }

    /// Says when its chat is next.
    async fn attempt(&mut self, Parcel { number, message, age_in_days }: Parcel) -> Instant {
        let (line, chat) = (&self.line, &message.to.chat);
        let trial = Trial::begin(&self.hub.settings.dirs, message.key.as_bytes());
        let sent = match trial.crashes < MOST_CRASHES {
            true => timeout(SEND_TIME, line.channel.send(&message)).await,
            false => Ok(Err(ChannelError::Refused("troop stopped each time it was sent".into()))),
        };
        drop(trial);
        let silence = || ChannelError::Passing("the service did not answer in time".into());
        let mut backoff = self.delayed.remove(&number).map(|it| it.0).unwrap_or_default();
        let is_overdue = age_in_days >= DAYS_OF_TRYING && backoff.attempts >= LEAST_ATTEMPTS;
        match sent.unwrap_or_else(|_| Err(silence())) {
            Ok(()) => {}
            Err(error) if matches!(error, ChannelError::Refused(_)) || is_overdue => {
                line.log(format_args!("an answer to {chat} is given up: {error}"));
            }
            Err(error) => {
                line.log(format_args!("an answer to {chat} has to wait: {error}"));
                let pause = backoff.after(Some(&error));
                let time = Instant::now() + pause;
                self.delayed.insert(number, (backoff, time));
                if matches!(error, ChannelError::Throttled(_)) {
                    // The limit may be the whole account's.
                    self.hub.pause(pause).await;
                }
                return time;
            }
        }
        // Going on with the parcel still in the outbox would send it again.
        while let Err(error) = self.hub.ledger.strike_parcel(number).await {
            line.log(format_args!("{error:#}"));
            if !self.hub.pause(DISK_PAUSE).await {
                break;
            }
        }
        Instant::now()
    }
}
