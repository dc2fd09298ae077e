//! Who is heard: pairing, the allow list, proof of the sender, and the length of the queue.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;

use super::{Line, State};
use crate::frontend::gateway::channel::{ChannelError, Incoming, Intake, Reader};
use crate::frontend::gateway::conversation::{HELP, Order};
use crate::frontend::gateway::hub::Hub;
use crate::frontend::gateway::ledger::{Admission, Party};
use crate::frontend::gateway::trial::Trial;
use crate::platform::dirs::workspace_key;
use crate::platform::{accounts, blocking, lock};
use crate::protocol::text::one_line;

const MOST_WAITING: u32 = 100;
/// So few that the turns which these crashes cut off are not given up with the message.
const MOST_CRASHES: u32 = 3;
/// A sender who is turned away is told so, or logged, only so often within this time.
const QUIET: Duration = Duration::from_secs(3600);
/// Whoever forges an address must not be able to flood it with troop's questions.
const MOST_QUESTIONS: u32 = 10;
const MOST_TURNED_AWAY: usize = 1000;
const QUOTED_CHARS: usize = 300;

const UNPROVEN: &str = "I cannot tell that this is from you, so I have not acted on it. If you \
                        sent it to me, reply yes, and I will. Do not forward this message.";
const FULL: &str = "Too many messages are waiting, so I am dropping new ones. /stop clears them.";

pub struct Door {
    hub: Arc<Hub>,
    line: Arc<Line>,
    /// Since when, and how often.
    turned_away: Mutex<HashMap<(String, Cause), (Instant, u32)>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cause {
    Stranger,
    Unproven,
    Full,
}

impl Door {
    pub fn new(hub: Arc<Hub>, line: Arc<Line>) -> Self {
        Self { hub, line, turned_away: Mutex::default() }
    }

    async fn receive(&self, message: Incoming) -> anyhow::Result<()> {
        let (ledger, dirs) = (&self.hub.ledger, self.hub.settings.dirs.clone());
        let (name, sender) = (self.line.name.clone(), message.sender.clone());
        let who = format!("{} ({})", one_line(&sender, 80), one_line(&message.sender_name, 40));
        if let Some(code) = ledger.pairing_in(name.clone(), message.text.clone()).await? {
            blocking(move || accounts::set_allowed(&dirs, &name, &sender, true)).await?;
            ledger.spend_pairing(code).await?;
            self.line.log(format_args!("paired with {who}"));
            return self.dismiss(&message, &format!("You are paired.\n\n{HELP}")).await;
        }
        let party = self.party(&message);
        if !self.hub.hears(&party).await? {
            if self.is_news(&sender, Cause::Stranger) {
                self.line.log(format_args!(
                    "{who} is not heard. `troop channel allow` or `troop channel pair` lets them in"
                ));
            }
            return Ok(());
        }
        if !message.is_proven {
            let text = format!("{UNPROVEN}\n\n\"{}\"", one_line(&message.text, QUOTED_CHARS));
            return self.turn_away(&message, Cause::Unproven, &text).await;
        }
        lock(&self.turned_away).remove(&(sender.to_lowercase(), Cause::Unproven));
        // The order that empties a full queue must get into it.
        let most = MOST_WAITING * if Order::of(&message.text) == Order::Stop { 2 } else { 1 };
        match ledger.admit(party.clone(), message.clone(), most).await? {
            Admission::Full => self.turn_away(&message, Cause::Full, FULL).await?,
            Admission::Queued => {
                lock(&self.turned_away).remove(&(sender.to_lowercase(), Cause::Full));
                self.hub.wake(&party.key);
                self.line.posted.notify_one();
            }
            Admission::Repeat => {}
        }
        Ok(())
    }

    /// A conversation has one sender, also in a group, so all that it does is known to be theirs.
    fn party(&self, message: &Incoming) -> Party {
        let (channel, sender) = (self.line.name.clone(), message.sender.trim().to_lowercase());
        let person = format!("{channel}:{sender}");
        let tenant = self.line.has_tenants.then(|| workspace_key(Path::new(&person)));
        let (chat, owner) = (&message.from.chat, tenant.as_ref().unwrap_or(&sender));
        let suffix = if owner == chat { String::new() } else { format!(":{owner}") };
        let key = format!("{channel}:{chat}{suffix}");
        Party { key, channel, tenant, sender, is_group: message.is_group }
    }

    async fn turn_away(&self, message: &Incoming, cause: Cause, text: &str) -> anyhow::Result<()> {
        let why = if cause == Cause::Full { "too many wait" } else { "nothing proves its sender" };
        let sender = one_line(&message.sender, 80);
        self.line.log(format_args!("a message from {sender} is turned away: {why}"));
        match self.is_news(&message.sender, cause) {
            true => self.dismiss(message, text).await,
            false => Ok(()),
        }
    }

    async fn dismiss(&self, message: &Incoming, text: &str) -> anyhow::Result<()> {
        let (name, parts) = (self.line.name.clone(), self.line.parts(text));
        self.hub.ledger.dismiss(name, message.clone(), parts).await?;
        self.line.posted.notify_one();
        Ok(())
    }

    fn is_news(&self, sender: &str, cause: Cause) -> bool {
        let mut known = lock(&self.turned_away);
        known.retain(|_, (time, _)| time.elapsed() < QUIET);
        if cause == Cause::Stranger && known.len() >= MOST_TURNED_AWAY {
            return false;
        }
        let (_, count) = known.entry((sender.to_lowercase(), cause)).or_insert((Instant::now(), 0));
        *count = count.saturating_add(1);
        *count <= if cause == Cause::Unproven { MOST_QUESTIONS } else { 1 }
    }
}

/// The service keeps the message, and it comes again with the next connection.
fn passing(error: anyhow::Error) -> ChannelError {
    ChannelError::Passing(format!("{error:#}"))
}

#[async_trait]
impl Intake for Door {
    fn connected(&self) {
        self.line.set_state(State::Connected);
    }

    async fn accept(&self, delivery: Vec<u8>, read: Reader) -> Result<(), ChannelError> {
        let (dirs, line) = (self.hub.settings.dirs.clone(), self.line.clone());
        let read = blocking(move || {
            let trial = Trial::begin(&dirs, &delivery);
            if trial.crashes >= MOST_CRASHES {
                line.log("a message is skipped: troop stopped each time it was read");
                trial.keep_on_record();
                return Ok(None);
            }
            Ok(read(&delivery)?.map(|message| (message, trial)))
        });
        let Some((message, _trial)) = read.await.map_err(passing)? else { return Ok(()) };
        self.receive(message).await.map_err(passing)
    }

    async fn chats(&self) -> Result<Vec<(String, bool)>, ChannelError> {
        self.hub.ledger.chats(self.line.name.clone()).await.map_err(passing)
    }

    async fn unmet(&self) -> Result<Vec<String>, ChannelError> {
        let (name, dirs) = (self.line.name.clone(), self.hub.settings.dirs.clone());
        let all = blocking(move || accounts::load(&dirs)).await.map_err(passing)?;
        let allowed = all.into_iter().find(|it| it.name == name).unwrap_or_default().allow;
        self.hub.ledger.unmet(name, allowed).await.map_err(passing)
    }

    async fn cursor(&self) -> Result<Option<String>, ChannelError> {
        self.hub.ledger.bookmark(self.line.name.clone()).await.map_err(passing)
    }

    async fn save_cursor(&self, cursor: &str) -> Result<(), ChannelError> {
        self.hub.ledger.set_bookmark(self.line.name.clone(), cursor.into()).await.map_err(passing)
    }
}
