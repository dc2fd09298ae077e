//! One channel at work: kept connected, with its messages let in and its answers delivered.

mod courier;
mod door;

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use serde::Serialize;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

pub(super) use self::courier::deliver;
use self::door::Door;
use super::channel::{Account, Channel, ChannelError, KINDS, Kind};
use super::hub::Hub;
use super::log;
use crate::platform::dirs::Dirs;
use crate::platform::lock;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// A connection that lasts this long starts the pauses anew.
const STEADY: Duration = Duration::from_secs(60);

pub struct Line {
    pub name: String,
    pub channel: Arc<dyn Channel>,
    pub has_tenants: bool,
    state: Mutex<State>,
    /// Rung when the outbox has grown.
    pub(super) posted: Notify,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "state", content = "reason", rename_all = "snake_case")]
pub enum State {
    Connecting,
    Connected,
    Retrying(String),
    /// It needs the user.
    Failed(String),
}

pub fn kind_named(name: &str) -> anyhow::Result<&'static Kind> {
    KINDS.iter().find(|kind| kind.name.eq_ignore_ascii_case(name.trim())).with_context(|| {
        let names: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
        format!("{name} is not a kind of channel. The kinds are: {}", names.join(", "))
    })
}

impl Line {
    /// Unseals the account and builds its adapter. Does not connect.
    pub fn open(account: Account, dirs: &Dirs) -> anyhow::Result<Self> {
        let account = account.unsealed(dirs)?;
        let context = || format!("channel {}", account.name);
        let kind = kind_named(&account.kind).with_context(context)?;
        Ok(Self {
            name: account.name.clone(),
            channel: (kind.open)(&account, dirs).with_context(context)?,
            has_tenants: account.tenants.unwrap_or(kind.has_tenants),
            state: Mutex::new(State::Connecting),
            posted: Notify::new(),
        })
    }

    pub fn state(&self) -> State {
        lock(&self.state).clone()
    }

    fn set_state(&self, state: State) {
        if std::mem::replace(&mut *lock(&self.state), state.clone()) != state {
            match state {
                State::Connecting => {}
                State::Connected => self.log("connected"),
                State::Retrying(reason) => self.log(format_args!("{reason}. Trying again")),
                State::Failed(reason) => self.log(reason),
            }
        }
    }

    fn log(&self, text: impl std::fmt::Display) {
        log(format_args!("{}: {text}", self.name));
    }

    /// The messages that carry `text`. A blank one takes none.
    pub(super) fn parts(&self, text: &str) -> Vec<String> {
        if text.trim().is_empty() { Vec::new() } else { self.channel.split(text) }
    }
}

pub(super) async fn listen(hub: Arc<Hub>, line: Arc<Line>) {
    let (door, mut backoff) = (Door::new(hub, line.clone()), Backoff::default());
    loop {
        let began = Instant::now();
        let ending = line.channel.listen(&door).await;
        if began.elapsed() > STEADY {
            backoff = Backoff::default();
        }
        let pause = backoff.after(ending.as_ref().err());
        line.set_state(match ending {
            Ok(()) | Err(ChannelError::Throttled(_)) => State::Connecting,
            Err(ChannelError::Fatal(reason)) => State::Failed(reason),
            Err(error) => State::Retrying(error.to_string()),
        });
        sleep(pause).await;
    }
}

/// Pauses that double, each a little longer at random, so that many bots do not return at once.
#[derive(Default)]
pub(super) struct Backoff {
    attempts: u32,
}

impl Backoff {
    pub fn after(&mut self, error: Option<&ChannelError>) -> Duration {
        let usual = FIRST_PAUSE.saturating_mul(1 << self.attempts.min(16)).min(LONGEST_PAUSE);
        self.attempts = self.attempts.saturating_add(1);
        let pause = match error {
            None => usual.min(STEADY / 4),
            Some(ChannelError::Throttled(asked)) => (*asked).clamp(FIRST_PAUSE, 12 * LONGEST_PAUSE),
            // The user may mend it on the service's side, which needs no restart here.
            Some(ChannelError::Fatal(_)) => LONGEST_PAUSE,
            Some(_) => usual,
        };
        pause + pause * (RandomState::new().hash_one(0) % 20) as u32 / 100
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit_and_none_is_shorter_than_the_service_asks() {
        let (mut backoff, dropped) = (Backoff::default(), ChannelError::Passing("dropped".into()));
        let pauses: Vec<_> = (0..40).map(|_| backoff.after(Some(&dropped))).collect();
        assert!(pauses[0] < 2 * FIRST_PAUSE && pauses[..10].is_sorted());
        assert!((LONGEST_PAUSE..2 * LONGEST_PAUSE).contains(&pauses[39]));
        let asked = Duration::from_secs(7);
        assert!((asked..2 * asked).contains(&backoff.after(Some(&ChannelError::Throttled(asked)))));
    }
}
