//! Delivers a channel's answers: in order within a chat, and with no chat holding up another.
//!
//! A part is in doubt from just before it is sent until the outcome is known. One in doubt is left
//! to the service to drop as a repeat, or looked for in the chat, or else sent with a mark.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout};

use super::{Backoff, Line};
use crate::frontend::gateway::channel::{Channel, ChannelError, REPEATED, Receipt};
use crate::frontend::gateway::hub::Hub;
use crate::frontend::gateway::ledger::{Fate, Parcel};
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
                None => self.attempt(parcel).await?,
            });
        }
        Ok(due.into_iter().min())
    }

    /// Says when its chat is next.
    async fn attempt(&mut self, parcel: Parcel) -> anyhow::Result<Instant> {
        let (line, number, chat) = (self.line.clone(), parcel.number, &parcel.message.to.chat);
        let trial = Trial::begin(&self.hub.settings.dirs, parcel.message.key.as_bytes());
        let is_deadly = trial.crashes >= MOST_CRASHES;
        let sent = match is_deadly {
            true => Err(ChannelError::Refused("troop stopped each time it was sent".into())),
            false => self.send(&parcel).await?,
        };
        drop(trial);
        let mut backoff = self.delayed.remove(&number).map(|it| it.0).unwrap_or_default();
        let is_overdue = parcel.age_in_days >= DAYS_OF_TRYING && backoff.attempts >= LEAST_ATTEMPTS;
        let fate = match sent {
            Ok(receipt) => Fate::Delivered(receipt),
            Err(error) if !matches!(error, ChannelError::Refused(_)) && !is_overdue => {
                line.log(format_args!("an answer to {chat} has to wait: {error}"));
                let pause = backoff.after(Some(&error));
                let time = Instant::now() + pause;
                self.delayed.insert(number, (backoff, time));
                if matches!(error, ChannelError::Throttled(_)) {
                    // The limit may be the whole account's.
                    self.hub.pause(pause).await;
                }
                return Ok(time);
            }
            // The chat has been heard since the first setback, so the fault lies with the part.
            Err(error) if parcel.setbacks == 1 || is_deadly && parcel.setbacks == 0 => {
                line.log(format_args!("an answer to {chat} is given up: {error}"));
                Fate::Replaced(format!(
                    "An answer could not be delivered: {error}. It is in the session's history, \
                     and `/status` names the session."
                ))
            }
            Err(error) => {
                line.log(format_args!("an answer to {chat} is kept until they write: {error}"));
                Fate::SetAside
            }
        };
        // Going on with the parcel as it stands in the outbox would send it again.
        while let Err(error) = self.hub.ledger.settle(number, fate.clone()).await {
            line.log(format_args!("{error:#}"));
            if !self.hub.pause(DISK_PAUSE).await {
                break;
            }
        }
        Ok(Instant::now())
    }

    /// The outer error is the ledger's.
    async fn send(&self, parcel: &Parcel) -> anyhow::Result<Result<Receipt, ChannelError>> {
        let (ledger, was_in_doubt) = (&self.hub.ledger, parcel.doubt.is_some());
        if !was_in_doubt {
            ledger.set_doubt(parcel.number, true).await?;
        }
        let silence = |_| Err(ChannelError::Unsure("the service did not answer in time".into()));
        let sent = timeout(SEND_TIME, hand_over(&*self.line.channel, parcel)).await;
        let sent = sent.unwrap_or_else(silence);
        if !was_in_doubt && !matches!(sent, Ok(_) | Err(ChannelError::Unsure(_))) {
            ledger.set_doubt(parcel.number, false).await?;
        }
        Ok(sent)
    }
}

async fn hand_over(channel: &dyn Channel, parcel: &Parcel) -> Result<Receipt, ChannelError> {
    let (mut message, now) = (parcel.message.clone(), jiff::Timestamp::now().as_second());
    let is_forgotten = |since: i64| !(0..channel.drops_repeats_for()).contains(&(now - since));
    if let Some(doubt) = parcel.doubt.filter(|doubt| is_forgotten(doubt.since)) {
        if let Some(receipt) = channel.find(&message, doubt).await? {
            return Ok(Some(receipt));
        }
        message.text.insert_str(0, REPEATED);
    }
    channel.send(&message).await
}
