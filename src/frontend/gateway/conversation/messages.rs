//! Carries out the messages that wait in the ledger.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::progress::Errand;
use super::{CRASHED, Conversation, Open, Order, attachments};
use crate::frontend::gateway::channel::{Address, Channel};
use crate::frontend::gateway::ledger::{Place, Waiting};
use crate::frontend::gateway::trial::{MOST_CRASHES, Trial};
use crate::platform::lock;
use crate::protocol::{Answer, Command, GoalCommand, NetworkCommand, ScheduleCommand};

const GOAL_RUNS: &str = "A goal is running. Steer it by writing to me, or `/stop` it first.";

/// `None` if the order is carried out with no agent.
pub fn errand(order: &Order) -> Option<Errand> {
    match order {
        Order::Prompt => Some(Errand::Prompt),
        Order::Goal(_) => Some(Errand::Goal),
        Order::Cron(_) => Some(Errand::Cron),
        _ => None,
    }
}

impl Conversation {
    /// Takes one step, and rings again if there may be another.
    pub(super) async fn attend(&mut self) -> Result<()> {
        if self.open.as_ref().is_some_and(|open| !open.progress.is_live()) {
            return Ok(());
        }
        let waiting = self.hub.ledger.waiting(self.party.key.clone()).await?;
        if !self.hub.hears(&self.party).await? {
            lock(&self.bell.due).clear();
            return self.close(waiting.iter().map(|message| message.number).collect()).await;
        }
        self.follow_mail().await?;
        self.break_silence(&waiting).await?;
        if let Some(Open { session, .. }) = &self.open {
            let fire = |chat| Command::Schedule(ScheduleCommand::FireJobs { chat });
            lock(&self.bell.due).drain(..).for_each(|chat| session.commands.send(fire(chat)));
        }
        let mut orders = waiting.iter().map(|message| (message, Order::of(&message.text)));
        let is_free = self.place.handed.is_none()
            && self
                .open
                .as_ref()
                .is_none_or(|it| it.progress.is_in_goal() || !it.progress.is_busy());
        // A stop comes before the messages that it is to drop.
        let next = orders.clone().find(|(_, order)| *order == Order::Stop);
        match next.or_else(|| orders.find(|(_, order)| is_free || !order.takes_its_turn())) {
            Some((message, order)) => {
                self.bell.ring();
                self.carry_out(message, order, &waiting).await
            }
            None if self.open.is_none() && !lock(&self.bell.due).is_empty() => self.start().await,
            None => {
                self.show_typing(&waiting);
                Ok(())
            }
        }
    }

    /// A session lets go of the lead's mail only by ending, so that waits until it is idle.
    async fn follow_mail(&mut self) -> Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        let is_idle = self.place.handed.is_none() && !open.progress.is_busy();
        match (self.hub.reads_mail(&self.party.key), open.hears_mail) {
            (true, false) => {
                open.hears_mail = true;
                open.session.commands.send(Command::Network(NetworkCommand::HearMail));
                open.session.commands.send(Command::Network(NetworkCommand::WatchNetwork));
            }
            (false, true) if is_idle => self.close(Vec::new()).await?,
            _ => {}
        }
        Ok(())
    }

    async fn carry_out(&mut self, message: &Waiting, order: Order, all: &[Waiting]) -> Result<()> {
        let is_in_goal = self.open.as_ref().is_some_and(|open| open.progress.is_in_goal());
        let mut answered = vec![message.number];
        let work = format!("{} carries out {}", self.party.key, message.number);
        let trial = Trial::begin(&self.hub.settings.dirs, work.as_bytes());
        let reply = match order {
            _ if trial.crashes >= MOST_CRASHES => format!("I have given this up: {CRASHED}."),
            Order::Say(text) => text,
            Order::Status => self.status(),
            Order::Answer { code, answer } => self.answer(&code, answer),
            Order::Stop => {
                let is_dropped = |it: &&Waiting| {
                    it.number < message.number && Some(it.number) != self.place.handed
                };
                answered.extend(all.iter().filter(is_dropped).map(|it| it.number));
                self.stop(answered.len() > 1).into()
            }
            Order::New | Order::Goal(_) if is_in_goal => GOAL_RUNS.into(),
            Order::New => {
                self.quit().await;
                self.place = Place::default();
                "This is a new conversation.".into()
            }
            _ if self.open.is_none() => return self.start().await,
            Order::Goal(goal) => {
                return self.hand(message, Errand::Goal, Command::Goal(goal)).await;
            }
            Order::Cron(job) => {
                return self.hand(message, Errand::Cron, Command::Schedule(job)).await;
            }
            Order::Prompt => match self.prompt(message).await? {
                Some(prompt) => return self.hand(message, Errand::Prompt, prompt).await,
                None => "I can read text, images and files, and this message has none.".into(),
            },
        };
        self.say(answered, &reply).await
    }

    async fn prompt(&mut self, message: &Waiting) -> Result<Option<Command>> {
        let files = self.hub.ledger.attachments(message.number).await?;
        let dirs = self.open.as_ref().map_or(&self.hub.settings.dirs, |open| &open.dirs);
        Ok(attachments::prompt(message.text.clone(), files, &*self.line.channel, dirs).await)
    }

    /// The ledger knows first, so that a crash cannot give the session the message twice.
    async fn hand(&mut self, message: &Waiting, errand: Errand, command: Command) -> Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        let commands = open.session.commands.clone();
        open.progress.expect(errand);
        (self.place.handed, self.place.told) = (Some(message.number), open.progress.seen());
        self.save().await?;
        commands.send(command);
        Ok(())
    }

    /// Work that is stopped says so itself.
    fn stop(&self, has_dropped: bool) -> &'static str {
        match &self.open {
            Some(Open { session, progress, .. }) if progress.is_in_goal() => {
                session.commands.send(Command::Goal(GoalCommand::StopGoal));
                session.commands.send(Command::Interrupt);
                ""
            }
            Some(Open { session, progress, .. })
                if progress.is_busy() || self.place.handed.is_some() =>
            {
                session.commands.send(Command::Interrupt);
                ""
            }
            _ if has_dropped => "Stopped.",
            _ => "Nothing is running.",
        }
    }

    fn answer(&mut self, code: &str, answer: Answer) -> String {
        let Some(Open { session, questions, .. }) = &mut self.open else {
            return "Nothing waits for approval.".into();
        };
        let verdict = if matches!(answer, Answer::No { .. }) { "Refused." } else { "Approved." };
        questions.answer(code, answer).map_or_else(
            |advice| advice,
            |command| {
                session.commands.send(command);
                verdict.into()
            },
        )
    }

    fn status(&self) -> String {
        let is_busy = self.open.as_ref().is_some_and(|open| open.progress.is_busy());
        let state = if is_busy || self.place.handed.is_some() { "at work" } else { "idle" };
        let session = self.place.session.as_ref().map(|id| format!(" in session {id}"));
        let mut parts = vec![format!("I am {state}{}.", session.unwrap_or_default())];
        if let Some(open) = &self.open {
            parts.extend(open.progress.goal_report());
            parts.extend(open.questions.texts().map(String::from));
        }
        parts.join("\n\n")
    }

    fn show_typing(&mut self, waiting: &[Waiting]) {
        let is_asking = self.open.as_ref().is_some_and(|it| it.questions.texts().next().is_some());
        let handed = waiting.iter().find(|message| Some(message.number) == self.place.handed);
        if let Some(message) = handed.filter(|_| self.typing.is_none() && !is_asking) {
            let typing = keep_typing(self.line.channel.clone(), message.from.clone());
            self.typing = Some(AbortOnDropHandle::new(tokio::spawn(typing)));
        }
    }
}

/// It is only a courtesy, so it ends at the first failure.
async fn keep_typing(channel: Arc<dyn Channel>, to: Address) {
    while let Ok(Some(lasts)) = channel.typing(&to).await {
        sleep((lasts * 4 / 5).max(Duration::from_secs(1))).await;
    }
}
