//! One chat and its session. The session gets one message at a time, so each has one answer.

mod attachments;
mod messages;
mod order;
mod progress;
mod questions;
mod standstill;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

pub use self::order::{HELP, Order};
use self::progress::{Progress, Report};
use self::questions::Questions;
use self::standstill::Standstill;
use super::hub::Hub;
use super::ledger::{Party, Place};
use super::line::Line;
use super::log;
use super::trial::{MOST_CRASHES, Trial};
use crate::platform::dirs::Dirs;
use crate::platform::lock;
use crate::platform::store::StoreError;
use crate::protocol::{Command, Event, EventKind, Level};
use crate::runtime::schedule::Book;
use crate::runtime::{Resume, Session, serve};

const LINGER: Duration = Duration::from_secs(30 * 60);
const FAULT_PAUSE: Duration = Duration::from_secs(30);
const CRASHED: &str = "troop stopped each time that I worked on it";

/// How the rest of the service gets a conversation's attention.
#[derive(Default)]
pub struct Bell {
    rung: Notify,
    /// The chats whose jobs are due. `None` stands for the jobs of no chat.
    due: Mutex<Vec<Option<String>>>,
}

impl Bell {
    pub fn ring(&self) {
        self.rung.notify_one();
    }

    fn is_rung_for_no_chat(&self) -> bool {
        lock(&self.due).contains(&None)
    }

    pub fn ring_for_jobs(&self, chat: Option<String>) {
        lock(&self.due).push(chat);
        self.ring();
    }
}

struct Conversation {
    hub: Arc<Hub>,
    line: Arc<Line>,
    bell: Arc<Bell>,
    party: Party,
    place: Place,
    open: Option<Open>,
    typing: Option<AbortOnDropHandle<()>>,
}

/// What lasts only as long as the session runs.
struct Open {
    session: Session,
    dirs: Dirs,
    progress: Progress,
    questions: Questions,
    standstill: Standstill,
    hears_mail: bool,
    /// Lasts until the stored events have been read and acted on.
    opening: Option<Trial>,
}

/// After a fault, such as a full disk, it starts again from the ledger.
pub async fn hold(hub: Arc<Hub>, key: String, bell: Arc<Bell>) {
    loop {
        let run = async {
            let (party, place) = hub.ledger.conversation(key.clone()).await?;
            let Some(line) = hub.lines.get(&party.channel).cloned() else { return Ok(()) };
            let (hub, bell) = (hub.clone(), bell.clone());
            Conversation { hub, line, bell, party, place, open: None, typing: None }.run().await
        };
        let Err(error) = run.await else { return };
        log(format_args!("{key}: {error:#}"));
        if !hub.pause(FAULT_PAUSE).await {
            return;
        }
        bell.ring();
    }
}

impl Conversation {
    async fn run(mut self) -> Result<()> {
        if self.place.is_open && self.hub.hears(&self.party).await? {
            self.start().await?;
        }
        loop {
            let event = async {
                match &mut self.open {
                    Some(open) => open.session.events.next().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                // What the session does from here on is read from its history at the next start.
                () = self.hub.stopping.cancelled() => break,
                event = event => match event {
                    Some(Event { kind: EventKind::SessionEnd { error, .. }, .. }) => self.part(error).await?,
                    Some(event) => self.hear(&event).await?,
                    None => self.part(Some("the agent stopped unexpectedly".into())).await?,
                },
                () = self.bell.rung.notified() => self.attend().await?,
            }
        }
        self.quit().await;
        Ok(())
    }

    /// Opens the session. Its events then tell what the chat is still owed.
    async fn start(&mut self) -> Result<()> {
        let work = format!("{} opens {:?}", self.party.key, self.place.session);
        let trial = Trial::begin(&self.hub.settings.dirs, work.as_bytes());
        if trial.crashes >= MOST_CRASHES {
            return match self.place.session {
                Some(_) => self.give_up().await,
                None => self.fail(CRASHED).await,
            };
        }
        let mut settings = match self.hub.settings_of(self.party.tenant.clone()).await {
            Ok(settings) => settings,
            Err(error) => return self.fail(&format!("{error:#}")).await,
        };
        if let Some(id) = self.place.session.clone() {
            match settings.store.session(&id).await {
                Ok(found) if found.workspace == settings.workspace().to_string_lossy() => {
                    settings.options.resume = Resume::Id(id);
                }
                // It was never saved, is deleted, or is of a workspace that is served no more.
                Ok(_) | Err(StoreError::NoSuchSession(_) | StoreError::SetAside(_)) => {}
                Err(error) => return self.fail(&error.to_string()).await,
            }
        }
        (settings.options.replay, settings.options.chat) = (true, Some(self.party.key.clone()));
        if self.party.is_group {
            // An avatar reports by mail, and no group hears that.
            settings.config.agents.max_depth = 0;
        }
        let waiting = self.hub.ledger.waiting(self.party.key.clone()).await?;
        let handed = waiting.iter().find(|message| Some(message.number) == self.place.handed);
        self.place.handed = handed.map(|message| message.number);
        let errand = handed.and_then(|message| messages::errand(&Order::of(&message.text)));
        let told = if self.place.is_open { self.place.told } else { u64::MAX };
        self.open = Some(Open {
            dirs: settings.dirs.clone(),
            standstill: Standstill::new(Book::from(&settings)),
            session: serve::host(settings, LINGER),
            progress: Progress::after(told, errand),
            questions: Questions::default(),
            hears_mail: false,
            opening: Some(trial),
        });
        Ok(())
    }

    async fn hear(&mut self, event: &Event) -> Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        let (report, questions) = (open.progress.hear(event), open.questions.hear(event));
        match &event.kind {
            EventKind::ToolCall { name, .. }
                if matches!(name.as_str(), "avatar" | "mail")
                    && open.progress.is_live()
                    && !(self.party.is_group || self.party.tenant.is_some()) =>
            {
                self.hub.pass_mail_to(&self.party.key).await?;
                self.bell.ring();
            }
            EventKind::Notice { level: Level::Error | Level::Warning, text } => {
                log(format_args!("{}: {text}", self.party.key));
            }
            EventKind::TurnEnd { .. } | EventKind::Answered { .. } => self.bell.ring(),
            _ => {}
        }
        if let Some(report) = report {
            self.report(report).await?;
        }
        for question in questions {
            self.ask(&question).await?;
        }
        if let EventKind::SessionStart { session, .. } = &event.kind {
            self.take_up(session).await?;
            self.open.iter_mut().for_each(|open| open.opening = None);
        }
        Ok(())
    }

    /// Goes on with what the session's stored events leave undone.
    async fn take_up(&mut self, session: &str) -> Result<()> {
        let Some(Open { progress, session: Session { commands, .. }, .. }) = &mut self.open else {
            return Ok(());
        };
        let (place, commands) = (&mut self.place, commands.clone());
        log(format_args!("{} is in session {session}", self.party.key));
        (place.session, place.is_open) = (Some(session.into()), true);
        self.bell.ring();
        let (was_lost, is_unfinished) = (progress.withdraw(), progress.is_unfinished());
        place.revivals += u32::from(was_lost || is_unfinished);
        if place.revivals >= MOST_CRASHES {
            return self.give_up().await;
        }
        if was_lost {
            place.handed = None;
        }
        if !is_unfinished {
            place.told = progress.seen();
        }
        self.save().await?;
        if is_unfinished {
            commands.send(Command::prompt(""));
        }
        Ok(())
    }

    /// What ends the process may be in the session's history by now, so that is left too.
    async fn give_up(&mut self) -> Result<()> {
        self.quit().await;
        let Place { session, handed, .. } = std::mem::take(&mut self.place);
        self.typing = None;
        self.bell.ring();
        let text = format!(
            "I have given this up: {CRASHED}. We go on afresh, and what was said is kept in \
             session {}.",
            session.unwrap_or_default()
        );
        log(format_args!("{}: {text}", self.party.key));
        self.say(Vec::from_iter(handed), &text).await
    }

    /// The session has ended by itself, mostly for want of work.
    async fn part(&mut self, error: Option<String>) -> Result<()> {
        let Some(Open { progress, .. }) = self.open.take() else { return Ok(()) };
        self.bell.ring();
        if !progress.is_live() {
            return self.fail(&error.unwrap_or_default()).await;
        }
        if self.place.handed.is_some() || progress.is_busy() {
            return self.start().await;
        }
        self.place.is_open = false;
        self.save().await
    }

    /// The session cannot be opened, which is the answer to the message that wanted it.
    async fn fail(&mut self, reason: &str) -> Result<()> {
        log(format_args!("{}: {reason}", self.party.key));
        lock(&self.bell.due).clear();
        let waiting = self.hub.ledger.waiting(self.party.key.clone()).await?;
        let needs_agent = |text: &str| messages::errand(&Order::of(text)).is_some();
        let Some(first) = waiting.iter().find(|it| needs_agent(&it.text)) else { return Ok(()) };
        (self.place.handed, self.typing) = (None, None);
        self.bell.ring();
        self.say(vec![first.number], &format!("I cannot answer: {reason}.")).await
    }

    /// Ends the session, and drops these messages unanswered.
    async fn close(&mut self, dropped: Vec<i64>) -> Result<()> {
        self.quit().await;
        (self.place.is_open, self.place.handed, self.typing) = (false, None, None);
        self.say(dropped, "").await
    }

    async fn quit(&mut self) {
        if let Some(Open { session: Session { commands, mut events }, .. }) = self.open.take() {
            commands.send(Command::Quit);
            while events.next().await.is_some() {}
        }
    }

    async fn report(&mut self, report: Report) -> Result<()> {
        self.place.revivals = 0;
        self.place.told = self.open.as_ref().map_or(0, |open| open.progress.seen());
        self.bell.ring();
        match report {
            Report::Answer(text) => {
                self.typing = None;
                let answered = Vec::from_iter(self.place.handed.take());
                self.say(answered, &text).await
            }
            Report::News(text) => self.say(Vec::new(), &text).await,
        }
    }

    /// Posts `text`, and saves the place with it.
    async fn say(&mut self, answered: Vec<i64>, text: &str) -> Result<()> {
        self.hub.ledger.advance(&self.party, &self.place, answered, self.line.parts(text)).await?;
        self.line.posted.notify_one();
        Ok(())
    }

    async fn save(&mut self) -> Result<()> {
        self.hub.ledger.advance(&self.party, &self.place, Vec::new(), Vec::new()).await
    }
}
